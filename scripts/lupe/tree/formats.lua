local buffer = require "string.buffer"
local json = require "lupe.json"
local outline = require "lupe.tree.outline"
local tables = require "lupe.tables"
local text = require "lupe.text"

---The renderers of a tree, by suffix. Each takes the tree and a lupe.TreeView.
local formats = {}

local MOST_LINES_ON_PAGE, SPILL_SIZE = 2000, 2 ^ 16

---@param words string
---@return string[]
local function list_of(words)
  local list = {}
  for word in words:gmatch "%S+" do
    list[#list + 1] = word
  end
  return list
end

local USAGE = "start finish elapsed utime stime minflt majflt "
local PROCESS_KEYS =
  list_of("id parent pid ppid name argv " .. USAGE .. "nvcsw nivcsw peak_memory exit signal threads")
local THREAD_KEYS = list_of("tid name " .. USAGE)
local TOTAL_KEYS = list_of "processes tasks elapsed utime stime minflt majflt peak_memory on_core on_cpu"

---@param tree lupe.Tree
---@param lines lupe.TreeLine[]
---@return lupe.Table[]
---@return string[] footnotes
local function tables_of(tree, lines)
  local list, remarks = { outline.usage(lines) }, {}
  for _, entry in ipairs(tree.results) do
    list[#list + 1] = outline.group(entry, lines, remarks)
  end
  return list, outline.footnotes(tree, lines, remarks)
end

---@param tree lupe.Tree
---@param view? lupe.TreeView
---@return string
function formats.txt(tree, view)
  view = view or {}
  local lines, parts = outline.lines(tree, view), {}
  if view.plot then
    local pictures = require "lupe.tree.pictures"
    local size = view.output and { height = 9, width = 80, color = false } or { height = 9 }
    for i, plot in ipairs(pictures.plots(tree)) do
      parts[i] = plot:text(size) .. "\n"
    end
    parts[#parts + 1] = pictures.gantt_text(tree, lines)
  end
  local list, footnotes = tables_of(tree, lines)
  for _, rows in ipairs(list) do
    parts[#parts + 1] = tables.text(rows)
  end
  for i, sentence in ipairs(footnotes) do
    footnotes[i] = text.wrap(text.printable(sentence), 120, "  ") .. "\n"
  end
  parts[#parts + 1] = table.concat(footnotes)
  return table.concat(parts, "\n")
end

local PAGE_STYLE = "<style>tbody th:first-child { white-space: pre; font-family: ui-monospace, monospace }"
  .. ".gantt td { width: 100% } .usage td:last-child, .usage thead th:last-child { text-align: left }</style>\n"

---@param tree lupe.Tree
---@param view? lupe.TreeView
---@return string
function formats.html(tree, view)
  local markup, pictures = require "lupe.markup", require "lupe.tree.pictures"
  local out, lines = buffer.new():put(PAGE_STYLE, markup.facts(tree)), outline.lines(tree, view or {})
  local function warn(sentence) out:put('<p class="notice">', markup.escape(sentence), "</p>\n") end
  for _, notice in ipairs(tree.notices or {}) do
    warn("Note: " .. notice .. ".")
  end
  if #lines > MOST_LINES_ON_PAGE then
    warn(
      ("These are the first %d of %d lines. CSV and JSON list every process."):format(
        MOST_LINES_ON_PAGE,
        #lines
      )
    )
    lines = table.move(lines, 1, MOST_LINES_ON_PAGE, 1, {})
  end
  out:put '<section><h2>Over time</h2><div class="plots">'
  for _, plot in ipairs(pictures.plots(tree)) do
    out:put(plot:svg { width = 600, height = 160 })
  end
  out:put("</div>", pictures.gantt_html(tree, lines), "</section>\n")
  local list, footnotes = tables_of(tree, lines)
  for i, rows in ipairs(list) do
    out:put(i == 1 and '<section class="usage">' or "<section>", markup.plain_table(rows), "</section>\n")
  end
  for _, sentence in ipairs(footnotes) do
    out:put('<p class="faint">', markup.escape(sentence), "</p>\n")
  end
  return markup.page(tree.command and text.command_line(tree.command) or "Processes", out:tostring())
end

---The names that any process has in its counts, or its subtree in its counts or metrics.
---@param tree lupe.Tree
---@return string[] own
---@return string[] counts
---@return string[] metrics
local function names_in(tree)
  local own, counts, metrics = {}, {}, {}
  local function note(names, map)
    for name in pairs(map or names) do
      names[name] = true
    end
  end
  for _, process in ipairs(tree.processes[1].total.counts and tree.processes or {}) do
    note(own, process.counts)
    note(counts, process.total.counts)
    note(metrics, process.total.metrics)
  end
  return text.keys(own), text.keys(counts), text.keys(metrics)
end

---@param tree lupe.Tree
---@param writer lupe.JsonWriter
---@param next_line fun()
local function write_processes(tree, writer, next_line)
  local out, own, counts, metrics = writer.out, names_in(tree)
  local function object(lead, map, keys)
    if not map then return end
    out:put(lead)
    writer.fields(map, keys)
    out:put "}"
  end
  local function optional(lead, value)
    if not value then return end
    out:put(lead)
    writer.value(value)
  end
  for _, process in ipairs(tree.processes) do
    local total, threads = process.total, process.thread_list
    next_line()
    out:put "{"
    writer.fields(process, PROCESS_KEYS)
    out:put ', "total": {'
    writer.fields(total, TOTAL_KEYS)
    optional(', "incomplete": ', total.incomplete)
    object(', "counts": {', total.counts, counts)
    object(', "metrics": {', total.metrics, metrics)
    optional(', "quality": ', total.quality)
    out:put "}"
    optional(', "note": ', process.note)
    object(', "counts": {', process.counts, own)
    for i = 1, threads and #threads or 0 do
      object(i == 1 and ', "thread_list": [{' or ", {", threads and threads[i], THREAD_KEYS)
    end
    out:put(threads and "]}" or "}")
  end
end

---@param values (number|false)[]
---@return table
local function with_nulls(values)
  local list = {}
  for i, value in ipairs(values) do
    list[i] = value or json.null
  end
  return list
end

---@param tree lupe.Tree
---@param _? lupe.TreeView
---@param spill? fun(piece: string.buffer)
---@return string
function formats.json(tree, _, spill)
  local document, timeline = {}, { at = tree.timeline.at, cpus = {}, metrics = {} }
  for key, value in pairs(tree) do
    document[key] = value
  end
  for i, cpu in ipairs(tree.timeline.cpus) do
    timeline.cpus[i] = { cpu = cpu.cpu, busy = with_nulls(cpu.busy) }
  end
  for i, metric in ipairs(tree.timeline.metrics) do
    timeline.metrics[i] = { group = metric.group, name = metric.name, values = with_nulls(metric.values) }
  end
  document.processes, document.timeline =
    json.lines(function(...) write_processes(tree, ...) end, spill), timeline
  document.missing_in_processes = json.object(tree.missing_in_processes)
  return require "lupe.formats.json"(document)
end

---One line a process: its own values, and then those of its subtree.
---@param tree lupe.Tree
---@param _? lupe.TreeView
---@param spill? fun(piece: string.buffer)
---@return string
function formats.csv(tree, _, spill)
  local header, extra = { unpack(PROCESS_KEYS) }, {}
  for _, key in ipairs(TOTAL_KEYS) do
    header[#header + 1] = key:find "^on_" and key or "total_" .. key
  end
  for _, entry in ipairs(tree.processes[1].total.counts and tree.results or {}) do
    for _, kind in ipairs { "counts", "metrics" } do
      for _, name in ipairs(kind == "counts" and entry.count_names or entry.metric_names) do
        if not extra[name] then
          extra[#extra + 1], extra[name], header[#header + 1] = { kind, name }, true, name
        end
      end
    end
  end
  header[#header + 1] = "note"
  local out = buffer.new():put(tables.csv_line(header))
  local translated = tree.results[1] and tree.results[1].time_source ~= "native" and "translated time"
  local commands = {}
  for _, process in ipairs(tree.processes) do
    local row, total, argv = {}, process.total, process.argv
    commands[argv] = commands[argv] or text.command_line(argv)
    for i, key in ipairs(PROCESS_KEYS) do
      row[i] = key == "argv" and commands[argv] or process[key] or false
    end
    for _, key in ipairs(TOTAL_KEYS) do
      row[#row + 1] = total[key] or false
    end
    for _, column in ipairs(extra) do
      row[#row + 1] = (total[column[1]] or {})[column[2]] or false
    end
    row[#row + 1] = process.note
      or total.incomplete and "a descendant was not followed to its end"
      or translated
      or ""
    out:put(tables.csv_line(row))
    if spill and #out > SPILL_SIZE then
      spill(out)
      out:reset()
    end
  end
  return out:tostring()
end

formats.trace = function(tree, _, spill) return require "lupe.tree.trace"(tree, spill) end

return formats

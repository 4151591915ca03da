local notes = require "lupe.notes"
local text = require "lupe.text"
local totals = require "lupe.tree.totals"

---A tree as lines, with look-alike siblings folded, and the tables that text and pages make of them.
local outline = {}

---@class lupe.TreeLine
---@field label string The branches and the name.
---@field members lupe.Process[] One, or those that are folded.
---@field total lupe.Subtree Of several, the sum; their elapsed times add up too.
---@field thread? table The line is of this thread of the one member.

---@class lupe.TreeView
---@field all? boolean Fold nothing.
---@field threads? boolean Give threads lines of their own.
---@field plot? boolean In text, add the plots.
---@field output? string The file that the text is for.

local MOST_UNFOLDED, DEEPEST_INDENT, LONGEST_COMMAND = 3, 16, 48

---Splits siblings into the members of each line. Below a fold, all that look alike are folded.
---@param siblings lupe.Process[]
---@param most integer
---@return lupe.Process[][]
local function sort_alike(siblings, most)
  local by_name, set_of, sets = {}, {}, {}
  for i = 1, #siblings do
    local process = siblings[i]
    local by_exit, exit = by_name[process.name] or {}, process.exit or -1
    local set = by_exit[exit] or {}
    by_exit[exit], set[#set + 1] = set, process
    by_name[process.name], set_of[i] = by_exit, set
  end
  for i = 1, #siblings do
    local set = set_of[i]
    sets[#sets + 1] = #set <= most and { siblings[i] } or set[1] == siblings[i] and set or nil
  end
  return sets
end

---@param tree lupe.Tree
---@param members lupe.Process[]
---@param metrics lupe.Metric[]
---@return lupe.Subtree
local function sum_of(tree, members, metrics)
  if not members[2] then return members[1].total end
  local sum = { processes = 0, tasks = 0, utime = 0, stime = 0, minflt = 0, majflt = 0, elapsed = 0 }
  for name in pairs(members[1].total.counts or {}) do
    sum.counts = sum.counts or {}
    sum.counts[name] = 0
  end
  for _, process in ipairs(members) do
    totals.merge(sum, process.total)
    sum.elapsed = sum.elapsed + (process.total.elapsed or 0)
  end
  if sum.utime then
    sum.on_core, sum.on_cpu = totals.load(sum.utime, sum.stime, sum.elapsed, #tree.cpus)
  end
  totals.evaluate(sum, metrics, sum.utime ~= nil)
  return sum
end

---@param lines lupe.TreeLine[]
---@param process lupe.Process
---@param indent string
---@param cpus integer
local function add_threads(lines, process, indent, cpus)
  for _, thread in ipairs(process.thread_list or {}) do
    local total = setmetatable({ tasks = 1 }, { __index = thread })
    if thread.utime then
      total.on_core, total.on_cpu = totals.load(thread.utime, thread.stime, thread.elapsed, cpus)
    end
    local label = ("%s   {%s}"):format(indent, text.printable(thread.name))
    lines[#lines + 1] = { label = label, members = { process }, total = total, thread = thread }
  end
end

---@param tree lupe.Tree
---@param view lupe.TreeView
---@return lupe.TreeLine[]
function outline.lines(tree, view)
  local children, listed, roots, lines, stack = {}, {}, {}, {}, {}
  for _, process in ipairs(tree.processes) do
    local parent = listed[process.parent] and process.parent
    if parent then children[parent] = children[parent] or {} end
    table.insert(parent and children[parent] or roots, process)
    listed[process.id] = true
  end
  local function push(siblings, folded, indent, depth)
    local sets = sort_alike(siblings, view.all and math.huge or folded and 1 or MOST_UNFOLDED)
    for i = #sets, 1, -1 do
      stack[#stack + 1] = { members = sets[i], indent = indent, depth = depth, last = i == #sets }
    end
  end
  push(roots, false, "", 0)
  local metrics = totals.formulas(tree)
  while stack[1] do
    local line = table.remove(stack)
    local members, below, indent = line.members, {}, line.indent
    local branch = line.depth == 0 and "" or line.last and "└─ " or "├─ "
    if line.depth > DEEPEST_INDENT then branch = ("(%d) "):format(line.depth) end
    line.label = indent
      .. branch
      .. text.printable(members[1].name)
      .. (members[2] and " ×" .. #members or "")
    line.total, lines[#lines + 1] = sum_of(tree, members, metrics), line
    if line.depth > 0 and line.depth <= DEEPEST_INDENT then
      indent = indent .. (line.last and "   " or "│  ")
    end
    if view.threads and not members[2] then add_threads(lines, members[1], indent, #tree.cpus) end
    for _, process in ipairs(members) do
      local own = children[process.id]
      if own then table.move(own, 1, #own, #below + 1, below) end
    end
    push(below, members[2] ~= nil, indent, line.depth + 1)
  end
  return lines
end

local function fixed(value) return value and ("%.3f"):format(value) or "-" end

---@param line lupe.TreeLine
---@return string
local function command_of(line)
  local argv = line.members[1].argv
  for _, process in ipairs(line.members) do
    if process.argv ~= argv then return "" end
  end
  return line.thread and "" or text.shorten(text.command_line(argv), LONGEST_COMMAND)
end

---@param line lupe.TreeLine
---@return number?
local function own_time(line)
  local sum = 0
  for _, task in ipairs(line.thread and { line.thread } or line.members) do
    if not task.utime then return nil end
    sum = sum + task.utime + task.stime
  end
  return sum
end

local HEADER =
  "Process PID Start Elapsed User System Own On_Core On_CPU Tasks Minflt Majflt Peak Exit Command"

---@param lines lupe.TreeLine[]
---@return lupe.Table
function outline.usage(lines)
  local rows = { header = {}, align = "l" .. ("r"):rep(13) .. "l" }
  for word in HEADER:gmatch "%S+" do
    table.insert(rows.header, word)
  end
  for i, line in ipairs(lines) do
    local total, first = line.total, line.thread or line.members[1]
    local unknown = total.processes == 1 and not first.utime and {} or total
    rows[i] = {
      line.label .. (total.incomplete and " *" or ""),
      line.members[2] and "" or tostring(first.tid or first.pid),
      fixed(first.start),
      fixed(total.elapsed),
      fixed(unknown.utime),
      fixed(unknown.stime),
      fixed(own_time(line)),
      fixed(unknown.on_core),
      fixed(unknown.on_cpu),
      total.tasks,
      unknown.minflt or false,
      unknown.majflt or false,
      total.peak_memory and text.bytes(total.peak_memory) or "-",
      line.thread and "" or first.exit or first.elapsed and "running" or "-",
      command_of(line),
    }
  end
  return rows
end

---A group's table, with the metrics that the run has. A group with none shows its counts.
---@param entry lupe.Entry
---@param lines lupe.TreeLine[]
---@param remarks table Gets the footnotes, as a list and as a set.
---@return lupe.Table?
function outline.group(entry, lines, remarks)
  if not lines[1].total.counts then return nil end
  local rows, columns = { header = { entry.group } }, {}
  for _, kind in ipairs { "counts", "metrics" } do
    for _, name in ipairs(kind == "counts" and entry.count_names or entry.metric_names) do
      local shown = entry.total[kind][name] and not name:find "^Runtime"
      if kind == "counts" and entry.metric_names[1] then shown = shown and name == entry.count_names[1] end
      if shown then
        columns[#columns + 1], rows.header[#columns + 2] = { kind, name }, name
      end
      for _, remark in ipairs((shown or kind == "metrics") and notes.remarks(entry, kind, name) or {}) do
        if not remarks[remark] then
          remarks[#remarks + 1], remarks[remark] = remark, {}
        end
        table.insert(remarks[remark], name)
      end
    end
  end
  rows.align = "l" .. ("r"):rep(#columns)
  for _, line in ipairs(lines) do
    local row, total = { line.label }, line.total
    for c, column in ipairs(columns) do
      local value = (total[column[1]] or {})[column[2]]
      row[c + 1] = text.number(value) .. (value and total.quality and total.quality[column[2]] and "*" or "")
    end
    rows[#rows + 1] = not line.thread and row or nil
  end
  return rows
end

---The sentences under the tables.
---@param tree lupe.Tree
---@param lines lupe.TreeLine[]
---@param remarks table From outline.group.
---@return string[]
function outline.footnotes(tree, lines, remarks)
  local sentences = {
    ("Times are in seconds. A line covers a process and its descendants; Own is its own CPU time. On_CPU is over %s."):format(
      text.counted(#tree.cpus, "CPU")
    ),
  }
  for _, line in ipairs(lines) do
    if line.total.incomplete then sentences[2] = "* A process there was not followed to its end." end
  end
  if tree.results[1] and tree.results[1].time_source ~= "native" then
    sentences[#sentences + 1] = "All times are those of the translated run, which may be slower."
  end
  for _, remark in ipairs(remarks) do
    if remark ~= notes.translated then
      sentences[#sentences + 1] = ("%s (%s)"):format(remark, table.concat(remarks[remark], ", "))
    end
  end
  local names, reasons = {}, tree.missing_in_processes
  for _, name in ipairs(text.keys(reasons)) do
    names[reasons[name]] = (names[reasons[name]] and names[reasons[name]] .. ", " or "") .. name
  end
  for _, reason in ipairs(text.keys(names)) do
    sentences[#sentences + 1] = ("Missing in processes: %s. (%s)"):format(reason, names[reason])
  end
  return sentences
end

return outline

-- The reports of likwid-perfctr.
local counts = require "lupe.likwid.counts"
local likwid = require "lupe.likwid"
local text = require "lupe.text"

local layout = {}

---@param rows lupe.LikwidTable
---@param options { zero?: boolean }
---@return string[][] The header first.
local function cells_of(rows, options)
  local grid = { rows.header }
  for r, row in ipairs(rows) do
    grid[r + 1] = {}
    for c, cell in ipairs(row) do
      grid[r + 1][c] = c <= rows.labels and text.printable(cell)
        or counts.number(cell or options.zero and 0 or false, rows.kind == "Region Info" and 6 or 4)
    end
  end
  return grid
end

---@param rows lupe.LikwidTable
---@param options table
---@return string
local function box(rows, options)
  local grid, widths, rule = cells_of(rows, options), {}, { "" }
  for _, row in ipairs(grid) do
    for c, cell in ipairs(row) do
      widths[c] = math.max(widths[c] or 0, text.width(cell))
    end
  end
  for c, width in ipairs(widths) do
    rule[c + 1] = ("-"):rep(width + 2)
  end
  local lines = {}
  for r, row in ipairs(grid) do
    local cells = {}
    for c, cell in ipairs(row) do
      local room = widths[c] - text.width(cell)
      local before = (r == 1 or c <= rows.labels) and math.ceil(room / 2) or room
      cells[c] = (" "):rep(before) .. cell .. (" "):rep(room - before)
    end
    lines[r] = "| " .. table.concat(cells, " | ") .. " |\n"
  end
  local line = table.concat(rule, "+") .. "+\n"
  return line .. lines[1] .. line .. table.concat(lines, "", 2) .. line .. "\n"
end

---@return string
local function banner()
  local lines = { likwid.dashes }
  for _, field in ipairs(counts.info()) do
    lines[#lines + 1] = field[1] .. "\t" .. text.printable(field[2])
  end
  return table.concat(lines, "\n") .. "\n" .. likwid.dashes .. "\n"
end

---@param result lupe.Result
---@param options table
---@param heading? fun(section: lupe.LikwidSection): string
---@return string
function layout.txt(result, options, heading)
  local parts = { options.output and banner() or "" }
  for _, section in ipairs(counts.sections(result, options)) do
    local region = section.region and ("Region %s, "):format(text.printable(section.region)) or ""
    parts[#parts + 1] = heading and heading(section)
      or ("%sGroup %d: %s\n"):format(region, section.number, text.printable(section.group))
    for _, rows in ipairs(section) do
      parts[#parts + 1] = box(rows, options)
    end
  end
  for _, mark in ipairs((counts.remarks(result))) do
    parts[#parts + 1] = "Note: " .. mark .. "\n"
  end
  return table.concat(parts)
end

---@param result lupe.Result
---@param options table
---@return string
function layout.csv(result, options)
  local info, marks = counts.info(), counts.remarks(result)
  local lines = { { "STRUCT", "Info", #info }, unpack(info) }
  for _, section in ipairs(counts.sections(result, options)) do
    for i, rows in ipairs(section) do
      if rows.kind ~= "Raw" or not section.region then -- a region's own rows come first in its raw table
        local titled = rows.kind == "Region Info" and section[i + 1] or rows
        local title = { "TABLE", ("Group %d %s"):format(section.number, titled.kind), section.group, #titled }
        if section.region then table.insert(title, 2, "Region " .. section.region) end
        lines[#lines + 1] = title
      end
      table.move(cells_of(rows, options), 1, #rows + 1, #lines + 1, lines)
    end
  end
  lines[#lines + 1] = marks[1] and { "STRUCT", "Notes", #marks }
  for i, mark in ipairs(marks) do
    lines[#lines + 1] = { ("Note %d:"):format(i), mark }
  end
  return likwid.csv(lines)
end

---@param rows lupe.LikwidTable
---@return table
local function json_table(rows)
  local json, object, order = require "lupe.json", {}, {}
  for r, row in ipairs(rows) do
    ---@type table
    local item = { Event = rows.labels == 2 and row[1] or nil }
    for c = rows.labels + 1, #row do
      if rows.kind:find "STAT" then
        item[rows.header[c]] = row[c] or json.null
      else
        item.Values = item.Values or {}
        item.Values[c - rows.labels] = row[c] or json.null
      end
    end
    order[r], object[row[rows.labels]] = row[rows.labels], json.object(item)
  end
  return json.object(object, order)
end

---@param result lupe.Result
---@param options table
---@return string
function layout.json(result, options)
  if options.json then return require("lupe.formats").render(result, "json") end
  local json, info, cpus, document = require "lupe.json", {}, {}, {}
  info.Notes = counts.remarks(result)
  for _, field in ipairs(counts.info()) do
    info[field[1]] = field[2]
  end
  for _, section in ipairs(counts.sections(result, options)) do
    local tables, own = {}, {}
    for _, rows in ipairs(section) do
      tables[rows.kind] = json_table(rows)
    end
    for _, column in ipairs(section.columns) do
      own[#own + 1], cpus[column.cpu or false] = column.cpu, column.cpu and true
    end
    tables["CPU list"] = section.region and own
    local name, inner = section.group, section.region or section.group
    if document[name] and document[name][inner] or name == "Info" then
      name = name .. " " .. section.number
    end
    document[name] = document[name] or {}
    document[name][inner] = json.object(tables)
  end
  info["CPU list"], document.Info = text.keys(cpus), info
  return json.encode(document)
end

---@param result lupe.Result
---@param options table
---@return string
function layout.xml(result, options)
  local escape, lines =
    require("lupe.markup").escape, { '<?xml version="1.0" encoding="UTF-8"?>', "<perfctr>" }
  local function put(form, ...)
    local words = { ... }
    for i, word in ipairs(words) do
      words[i] = escape(tostring(word))
    end
    lines[#lines + 1] = form:format(unpack(words))
  end
  for _, field in ipairs(counts.info()) do
    put('  <info name="%s">%s</info>', field[1]:sub(1, -2), field[2])
  end
  for _, section in ipairs(counts.sections(result, options)) do
    put('  <group number="%s" name="%s" region="%s">', section.number, section.group, section.region or "")
    for _, rows in ipairs(section) do
      put('    <table name="%s">', rows.kind)
      for _, row in ipairs(rows) do
        put('      <row name="%s" counter="%s">', row[1], rows.labels == 2 and row[2] or "")
        for c = rows.labels + 1, #row do
          put(
            '        <value column="%s">%s</value>',
            rows.header[c],
            row[c] and text.exact_number(row[c]) or "-"
          )
        end
        put "      </row>"
      end
      put "    </table>"
    end
    put "  </group>"
  end
  for _, mark in ipairs((counts.remarks(result))) do
    put("  <note>%s</note>", mark)
  end
  return table.concat(lines, "\n") .. "\n</perfctr>\n"
end

---The list of -a: the groups that work here.
---@param supports lupe.Support[]
---@return string
function layout.list_groups(supports)
  local lines, width = {}, #"Group name"
  for _, support in ipairs(supports) do
    width = math.max(width, support.source and #support.name or 0)
  end
  local function line(name, summary)
    return (" "):rep(width - #name) .. name .. "\t" .. text.printable(summary) .. "\n"
  end
  for _, support in ipairs(supports) do
    lines[#lines + 1] = support.source and line(support.name, support.summary or "")
  end
  return line("Group name", "Description") .. likwid.dashes .. "\n" .. table.concat(lines)
end

---Tells a marked command what LIKWID would, and gives its regions columns by CPU.
---@param request lupe.MeasureOptions
local function prepare_markers(request)
  request.only_on = not request.cpus and (request.only_on or require("lupe.pin").allowed()) or nil
  local cpus = request.cpus or request.only_on --[[@as integer[] ]]
  local events = table.concat(request --[[@as string[] ]], "|")
  request.env = { LIKWID_EVENTS = events, LIKWID_THREADS = table.concat(cpus, ","), LIKWID_MODE = -1 }
end

---Measures and reports as LIKWID does: the banner comes before the command's output, and a file is CSV unless its
---suffix names another format.
---@param request lupe.MeasureOptions
---@param options table
---@return lupe.Result
function layout.measure_and_report(request, options)
  local formats = require "lupe.formats"
  local suffix = ((options.output or ""):match "[^/]%.(%w+)$" or "txt"):lower()
  if options.output and not options.json then
    local is_own = suffix == "json"
      or suffix == "xml"
      or suffix == "html"
      or suffix == "txt" and not options.csv
    options.format, options.csv = is_own and suffix or "csv", nil
  end
  local deliver, on_screen = formats.output(options), not options.output and not options.json
  if request.markers then prepare_markers(request) end
  if on_screen then
    io.stdout:write(banner())
    io.stdout:flush()
  end
  local result = require "lupe.measure"(request)
  if on_screen then io.stdout:write(likwid.dashes, "\n") end
  deliver(result)
  io.stdout:flush()
  for _, absence in ipairs((select(2, counts.remarks(result)))) do
    require("lupe.errors").notice(absence)
  end
  return result
end

return layout

-- A result as tables for the terminal.
local core = require "lupe.core"
local notes = require "lupe.notes"
local tables = require "lupe.tables"
local text = require "lupe.text"

local MAX_THREAD_COLUMNS = 16 -- every CPU is shown, but threads can be thousands
local PAGE_WIDTH = 120

---@class lupe.TextLine
---@field name string
---@field kind "counts"|"metrics"
---@field field? string It shows this field of the columns, and no count.
---@field source string
---@field notes string
---@field cells string[]

---@param footnotes table
---@param sentence string
---@return string reference
local function footnote(footnotes, sentence)
  if not footnotes[sentence] then
    footnotes[#footnotes + 1] = sentence
    footnotes[sentence] = "[" .. #footnotes .. "]"
  end
  return footnotes[sentence]
end

---@param entry lupe.Entry
---@param line lupe.TextLine
---@param footnotes table
---@return string
local function references(entry, line, footnotes)
  local list = notes.remarks(entry, line.kind, line.name)
  for i, sentence in ipairs(list) do
    list[i] = footnote(footnotes, sentence)
  end
  return table.concat(list)
end

---@param shown lupe.Column[]
---@return lupe.TextLine
local function calls_line(shown)
  local cells = {}
  for i = 1, #shown + 3 do -- it has no statistics
    cells[i] = shown[i] and text.number(shown[i].calls) or ""
  end
  return { name = "Region calls", kind = "counts", source = "", notes = "", cells = cells }
end

---@param entry lupe.Entry
---@param shown lupe.Column[]
---@param footnotes table
---@return lupe.TextLine[]
local function lines_of(entry, shown, footnotes)
  local lines = { entry.region and #entry.columns > 1 and calls_line(shown) or nil }
  for _, kind in ipairs { "counts", "metrics" } do
    for _, name in ipairs(kind == "counts" and entry.count_names or entry.metric_names) do
      local line =
        { name = name, kind = kind, source = kind == "counts" and entry.sources[name] or "", cells = {} }
      for i, column in ipairs(shown) do
        local value = column[kind][name]
        line.cells[i] = text.number(value)
          .. (value and column.quality and column.quality[name] and "*" or "")
      end
      if #entry.columns > 1 then
        local least, greatest, mean = notes.statistics(entry, kind, name)
        table.move(
          { text.number(least), text.number(greatest), text.number(mean) },
          1,
          3,
          #shown + 1,
          line.cells
        )
      end
      line.notes, lines[#lines + 1] = references(entry, line, footnotes), line
    end
  end
  return lines
end

---One table with some of the columns.
---@param lines lupe.TextLine[]
---@param headings string[]
---@param first integer
---@param last integer
---@return string
local function block(lines, headings, first, last)
  local rows =
    { header = { "", "Source", unpack(headings, first, last) }, align = "ll" .. ("r"):rep(last - first + 1) }
  for i, line in ipairs(lines) do
    if i > 1 and line.kind ~= lines[i - 1].kind then rows[#rows + 1] = {} end
    local row = { line.name, line.source, unpack(line.cells, first, last) }
    row[#row + 1] = line.notes
    rows[#rows + 1] = row
  end
  return (tables.text(rows):gsub("(\n%-[- ]-)  %-*\n", "%1\n"))
end

---As many tables as it takes to fit all columns on the page.
---@param lines lupe.TextLine[]
---@param headings string[]
---@param page integer
---@return string
local function blocks(lines, headings, page)
  local margin, widths = 0, {}
  for _, line in ipairs(lines) do
    margin = math.max(margin, #line.name + #"  hardware  [1][2]")
    for i, cell in ipairs(line.cells) do
      widths[i] = math.max(widths[i] or #headings[i], #cell)
    end
  end
  local parts, first, used, among_statistics = {}, 1, margin, false
  for i, width in ipairs(widths) do
    -- The statistics stay together, and with a total that would else stand alone.
    local needed = width + 2
    for later = i + 1, headings[i] == "Min" and #widths or 0 do
      needed = needed + widths[later] + 2
    end
    if
      i > first
      and used + needed > page
      and not among_statistics
      and not (i == 2 and headings[i] == "Min")
    then
      parts[#parts + 1], first, used = block(lines, headings, first, i - 1), i, margin
    end
    used, among_statistics = used + width + 2, among_statistics or headings[i] == "Min"
  end
  parts[#parts + 1] = block(lines, headings, first, #headings)
  return table.concat(parts, "\n")
end

---The table of an MPI job, whose columns are ranks.
---@param entry lupe.Entry
---@param footnotes table
---@param page integer
---@return string
local function job_blocks(entry, footnotes, page)
  local headings, lines, sentences = require("lupe.mpi.views").table(entry)
  for _, line in ipairs(lines) do
    line.notes = line.field and "" or references(entry, line, footnotes)
    if line.field and notes.is_translated(entry, line.field) then
      line.notes = footnote(footnotes, notes.translated_job)
    end
  end
  for i, sentence in ipairs(sentences) do
    sentences[i] = text.wrap(text.printable(sentence), page, "  ") .. "\n"
  end
  return blocks(lines, headings, page) .. table.concat(sentences)
end

---@param entry lupe.Entry
---@param footnotes table
---@param page integer
---@return string
local function section(entry, footnotes, page)
  local columns, shown, headings = entry.columns, { entry.total }, { "Total" }
  local title = (entry.region and "Region " .. entry.region .. ", group " or "Group ") .. entry.group
  if columns[1] and columns[1].rank then
    local ranks = text.counted(#(entry.ranks or columns), "rank")
    return ("%s, over %s\n"):format(text.printable(title), ranks) .. job_blocks(entry, footnotes, page)
  elseif #columns == 1 and (columns[1].cpu or columns[1].gpu) then
    headings[1] = notes.heading(columns[1])
  elseif #columns > MAX_THREAD_COLUMNS and columns[1].tid then
    title = ("%s, over %d threads (CSV and JSON list each)"):format(title, #columns)
  elseif #columns > 1 then
    for i, column in ipairs(columns) do
      shown[i + 1], headings[i + 1] = column, notes.heading(column)
    end
  end
  if #columns > 1 then table.move({ "Min", "Max", "Mean" }, 1, 3, #headings + 1, headings) end
  return text.printable(title) .. "\n" .. blocks(lines_of(entry, shown, footnotes), headings, page)
end

---@type lupe.Format
return function(result)
  local page = core.system.terminal(1) or PAGE_WIDTH
  local banner = { { "CPU:", result.machine.cpu_name or result.machine.cpu or "unknown" } }
  if result.command then banner[#banner + 1] = { "Command:", text.command_line(result.command) } end
  if result.exit and result.exit ~= 0 then banner[#banner + 1] = { "Exit status:", tostring(result.exit) } end
  for _, fact in ipairs(result.job and require("lupe.mpi.views").facts(result) or {}) do
    banner[#banner + 1] = { fact[1] .. ":", fact[2] }
  end
  local parts, footnotes = { tables.text(banner) }, {}
  local has_regions = result.results[1] and result.results[#result.results].region
  if has_regions then parts[2] = require("lupe.markers.tree").text(result, page) end
  for _, entry in ipairs(result.results) do
    if entry.region or not has_regions then parts[#parts + 1] = section(entry, footnotes, page) end
  end
  local lines = {}
  for i, sentence in ipairs(footnotes) do
    lines[i] = ("%s %s\n"):format(footnotes[sentence], text.wrap(text.printable(sentence), page, "    "))
  end
  parts[#parts + 1] = lines[1] and table.concat(lines)
  return table.concat(parts, "\n")
end

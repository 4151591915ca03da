-- A result as one page of tables and plots.
local charts = require "lupe.charts"
local markup = require "lupe.markup"
local notes = require "lupe.notes"
local quantities = require "lupe.quantities"
local text = require "lupe.text"

local escape, number = markup.escape, markup.number

local MOST_SIDE_BY_SIDE, MOST_LISTED, MOST_PLOTTED, MOST_LINKS = 4, 1024, 100, 60
local PLOT_SIZE = { width = 600, height = 180 }

---@param column lupe.Column
---@param kind "counts"|"metrics"
---@param name string
---@return string
local function cell(column, kind, name)
  local value, quality = column[kind][name], notes.quality(column, name)
  if not (value and quality) then return number(value) end
  return ('<span title="%s">%s<span class="star">*</span></span>'):format(escape(quality), number(value))
end

---The name of a count or metric, with its source and links to its footnotes.
---@param entry lupe.Entry
---@param footnotes { id: string, [integer]: string, [string]: integer }
---@return string
local function row_heading(entry, kind, name, footnotes)
  local parts = { escape(name) }
  if kind == "counts" and entry.sources[name] then
    parts[2] = "<small>" .. escape(entry.sources[name]) .. "</small>"
  end
  for _, remark in ipairs(notes.remarks(entry, kind, name)) do
    local sentence = escape(remark)
    if not footnotes[sentence] then
      footnotes[#footnotes + 1] = ('<li id="%s-%d">%s</li>'):format(footnotes.id, #footnotes + 1, sentence)
      footnotes[sentence] = #footnotes
    end
    local index = footnotes[sentence]
    parts[#parts + 1] = ('<sup><a href="#%s-%d" title="%s">%d</a></sup>'):format(
      footnotes.id,
      index,
      sentence,
      index
    )
  end
  return table.concat(parts)
end

---The main table: totals, then a few columns, then statistics where there are more than two.
---@param entry lupe.Entry
---@param id string
---@return string
local function values_table(entry, id)
  local columns, footnotes, bodies = entry.columns, { id = id }, {}
  local shown = #columns > 1 and #columns <= MOST_SIDE_BY_SIDE and columns or {}
  local header =
    { "", #columns == 1 and (columns[1].cpu or columns[1].gpu) and notes.heading(columns[1]) or "Total" }
  for index, column in ipairs(shown) do
    header[index + 2] = notes.heading(column)
  end
  if #columns > 2 then table.move({ "Min", "Max", "Mean" }, 1, 3, #header + 1, header) end
  for _, kind in ipairs { "metrics", "counts" } do
    local rows = {}
    for index, name in ipairs(kind == "counts" and entry.count_names or entry.metric_names) do
      local row = { row_heading(entry, kind, name, footnotes), cell(entry.total, kind, name) }
      for _, column in ipairs(shown) do
        row[#row + 1] = cell(column, kind, name)
      end
      if #columns > 2 then
        local least, greatest, mean = notes.statistics(entry, kind, name)
        table.move({ number(least), number(greatest), number(mean) }, 1, 3, #row + 1, row)
      end
      rows[index] = row
    end
    bodies[#bodies + 1] = rows[1] and rows
  end
  local list = footnotes[1] and "<ol>" .. table.concat(footnotes) .. "</ol>" or ""
  return '<div class="totals">' .. markup.table(header, bodies) .. list .. "</div>"
end

local function folded(summary, body)
  return ("<details><summary>%s</summary>%s</details>\n"):format(summary, body)
end

---Columns that are too many to stand side by side, as rows.
---@param entry lupe.Entry
---@return string
local function columns_table(entry)
  local count = #entry.columns
  if count <= MOST_SIDE_BY_SIDE then return "" end
  local header, rows = { "" }, {}
  table.move(entry.metric_names, 1, #entry.metric_names, 2, header)
  table.move(entry.count_names, 1, #entry.count_names, #header + 1, header)
  for index = 1, math.min(count, MOST_LISTED) do
    local column = entry.columns[index]
    rows[index] = { escape(notes.heading(column)) }
    for place = 2, #header do
      rows[index][place] =
        cell(column, place <= #entry.metric_names + 1 and "metrics" or "counts", header[place])
    end
  end
  local what = ("%d %s"):format(
    count,
    entry.columns[1].cpu and "CPUs" or entry.columns[1].gpu and "GPUs" or "threads"
  )
  local summary = count <= MOST_LISTED and "Each of the " .. what
    or ("The first %d of %s (CSV and JSON list each)"):format(MOST_LISTED, what)
  return folded(summary, markup.table(header, { rows }))
end

---@param entry lupe.Entry
---@return string
local function definitions(entry)
  local items = {}
  for _, label in ipairs(entry.metric_names) do
    local formula = entry.formulas[label]
    items[#items + 1] = formula
      and ("<dt>%s</dt><dd><code>%s</code></dd>"):format(escape(label), escape((formula:gsub("%s+", " "))))
  end
  for _, name in ipairs(entry.count_names) do
    items[#items + 1] = quantities[name]
      and ("<dt>%s</dt><dd>%s</dd>"):format(escape(name), escape(quantities[name][1]))
  end
  return items[1] and folded("Formulas and meanings", "<dl>" .. table.concat(items) .. "</dl>") or ""
end

---@param plots lupe.Plot[]
---@return string
local function gallery(plots)
  local pictures = {}
  for index, plot in ipairs(plots) do
    pictures[index] = plot:svg(PLOT_SIZE)
  end
  return plots[1] and '<div class="plots">' .. table.concat(pictures) .. "</div>" or ""
end

---@param entry lupe.Entry
---@return string
local function name_of(entry)
  return escape(entry.region and entry.region .. ": " .. entry.group or entry.group)
end

---@param entry lupe.Entry
---@param index integer
---@return string
local function section(entry, index)
  local id, calls, about = "part" .. index, entry.total.calls, {}
  about[1] = entry.region and "region" .. (entry.parent and " in " .. escape(entry.parent) or "")
  about[#about + 1] = entry.region and calls and text.number(calls) .. (calls == 1 and " call" or " calls")
  return table.concat {
    ('<section id="%s"><h2>%s <small>%s</small></h2>\n'):format(
      id,
      name_of(entry),
      table.concat(about, ", ")
    ),
    '<div class="beside">',
    values_table(entry, id),
    index <= MOST_PLOTTED and gallery(charts.of_entry(entry)) or "",
    "</div>",
    entry.columns[1] and entry.columns[1].rank and require("lupe.mpi.views").html(entry) or "",
    columns_table(entry),
    definitions(entry),
    "</section>\n",
  }
end

---@type lupe.Format
return function(result)
  local parts, entries = { markup.facts(result) }, result.results
  local function warn(sentence) parts[#parts + 1] = '<p class="notice">' .. escape(sentence) .. "</p>\n" end
  if result.exit and result.exit ~= 0 then warn(("The command ended with status %d."):format(result.exit)) end
  for _, notice in ipairs(result.notices or {}) do
    if not notice:find " ended with status %d+$" then warn("Note: " .. notice .. ".") end
  end
  if #entries > MOST_PLOTTED then
    warn(("Only the first %d of %d parts have plots."):format(MOST_PLOTTED, #entries))
  end
  if #entries > 2 and #entries <= MOST_LINKS then
    local links = {}
    for index, entry in ipairs(entries) do
      links[index] = ('<a href="#part%d">%s</a>'):format(index, name_of(entry))
    end
    parts[#parts + 1] = "<nav>" .. table.concat(links) .. "</nav>\n"
  end
  local regions = charts.of_regions(result)
  parts[#parts + 1] = regions and "<section>" .. gallery { regions } .. "</section>\n"
  for index, entry in ipairs(entries) do
    parts[#parts + 1] = section(entry, index)
  end
  return markup.page(
    result.command and text.command_line(result.command) or "Lupe result",
    table.concat(parts)
  )
end

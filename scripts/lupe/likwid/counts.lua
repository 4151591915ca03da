local notes = require "lupe.notes"
local text = require "lupe.text"

---A result as LIKWID's tables, which its text, CSV, JSON and XML layouts share.
local counts = {}

---A table whose rows have `labels` cells of text, and then numbers or `false`.
---@class lupe.LikwidTable
---@field [integer] table Each row also has the `total` of its columns.
---@field kind "Region Info"|"Raw"|"Raw STAT"|"Metric"|"Metric STAT"
---@field header string[]
---@field labels integer

---One group in one region, or in the whole run.
---@class lupe.LikwidSection
---@field [integer] lupe.LikwidTable
---@field group string
---@field number integer
---@field region? string
---@field columns lupe.Column[]

local RUNTIME = "Runtime (RDTSC) [s]"

---A number as LIKWID prints it.
---@param value number|false
---@param decimals integer
---@return string
function counts.number(value, decimals)
  if not value then return "-" end
  if value % 1 == 0 and math.abs(value) < 2 ^ 63 then return ("%d"):format(value) end
  local fixed = ("%." .. decimals .. "f"):format(value)
  return (#fixed >= 12 or tonumber(fixed) == 0) and ("%e"):format(value) or fixed
end

---The lines of the banner.
---@return [string, string][]
function counts.info()
  local machine = require "lupe.machine"
  local clock = machine.nominal_clock()
  return {
    { "CPU name:", machine.processor().name },
    { "CPU type:", require("lupe.families").find().name or machine.processor().key },
    clock and { "CPU clock:", ("%.2f GHz"):format(clock / 1e9) },
  }
end

---Each count's event and counter. An event keeps the counter that the user named, and any other count has its
---source and a number.
---@param entry { count_names: string[], sources: table<string, string>, events?: table<string, string> }
---@return table<string, [string, string]>
function counts.labels(entry)
  local labels, used = {}, {}
  for _, name in ipairs(entry.count_names) do
    local word = (entry.events or {})[name]
    local event, counter = (word or ""):match "^([%w_]+):(%u+%d[%w:=]*)$"
    if not event then
      local source = (entry.sources[name] or "none"):upper()
      event, counter, used[source] =
        word and name or name:upper(), source .. (used[source] or 0), (used[source] or 0) + 1
    end
    labels[name] = { event, counter }
  end
  return labels
end

---@param kind string
---@param labels string[]
---@param columns lupe.Column[]
---@return lupe.LikwidTable
local function new_table(kind, labels, columns)
  local header = { unpack(labels) }
  for _, column in ipairs(columns) do
    header[#header + 1] = column.rank
        and ("%s:%d:%d"):format(text.printable(column.host), column.rank, column.cpu)
      or column.cpu and "HWThread " .. column.cpu
      or notes.heading(column)
  end
  return { kind = kind, header = header, labels = #labels }
end

---@param rows lupe.LikwidTable
---@param labels string[]
---@param columns lupe.Column[]
---@param total lupe.Column
---@param value_of fun(column: lupe.Column): number?
local function add_row(rows, labels, columns, total, value_of)
  local row = {
    total = value_of(total),
    unpack(labels --[[@as any[] ]]),
  }
  for i, column in ipairs(columns) do
    row[#labels + i] = value_of(column) or false
  end
  rows[#rows + 1] = row
end

---@param rows lupe.LikwidTable
---@param percentiles? boolean
---@return lupe.LikwidTable
local function statistics(rows, percentiles)
  local stats =
    { kind = rows.kind .. " STAT", labels = rows.labels, header = { unpack(rows.header, 1, rows.labels) } }
  local size = percentiles and 7 or 4
  table.move(
    { "Sum", "Min", "Max", "Avg", "%ile 25", "%ile 50", "%ile 75" },
    1,
    size,
    rows.labels + 1,
    stats.header
  )
  for r, row in ipairs(rows) do
    local sum, least, greatest, count, all = 0, math.huge, -math.huge, 0, {}
    for c = rows.labels + 1, #row do
      local value = row[c]
      if value then
        sum, least, greatest, count =
          sum + value, math.min(least, value), math.max(greatest, value), count + 1
        all[count] = value
      end
    end
    ---@type table
    local values = count > 0 and { sum, least, greatest, sum / count }
      or { row.total or false, false, false, false, false, false, false }
    if percentiles and count > 0 then
      values[5], values[6], values[7] = require("lupe.mpi.spread").quartiles(all)
    end
    stats[r] =
      table.move(values, 1, size, rows.labels + 1, { row[1] .. " STAT", unpack(row, 2, rows.labels) })
  end
  return stats
end

---@param entry lupe.Entry
---@param with_statistics? boolean Also for one column.
---@return lupe.LikwidSection
local function section_of(entry, with_statistics)
  local first, total = entry.columns[1], entry.total
  local columns = first and (first.cpu or first.gpu) and entry.columns or { total }
  local section, labels =
    { group = entry.group, region = entry.region, columns = columns }, counts.labels(entry)
  local function time(column) return column.time end
  if entry.region then
    section[1] = new_table("Region Info", { "Region Info" }, columns)
    add_row(section[1], { "RDTSC Runtime [s]" }, columns, total, time)
    add_row(section[1], { "call count" }, columns, total, function(column) return column.calls end)
  end
  local raw, metrics =
    new_table("Raw", { "Event", "Counter" }, columns), new_table("Metric", { "Metric" }, columns)
  if #entry.metric_names == 0 then add_row(raw, { RUNTIME, "TSC" }, columns, total, time) end
  for _, name in ipairs(entry.count_names) do
    add_row(raw, labels[name], columns, total, function(column) return column.counts[name] end)
  end
  for _, label in ipairs(entry.metric_names) do
    add_row(metrics, { label }, columns, total, function(column) return column.metrics[label] end)
  end
  for _, rows in ipairs { raw, metrics[1] and metrics } do
    section[#section + 1] = rows
    section[#section + 1] = (with_statistics or #columns > 1)
        and statistics(rows, rows == metrics and columns[1].rank ~= nil)
      or nil
  end
  return section
end

---The regions if there are any, and else the whole run.
---@param result lupe.Result
---@param options { stats?: boolean }
---@return lupe.LikwidSection[]
function counts.sections(result, options)
  local sections, numbers, has_regions = {}, {}, next(result.regions) ~= nil
  for i, entry in ipairs(result.results) do
    local key = entry.group .. " " .. (entry.count_names[1] or "")
    numbers[key] = entry.region and numbers[key] or i
    if entry.region or not has_regions then
      sections[#sections + 1] = section_of(entry, options.stats)
      sections[#sections].number = numbers[key]
    end
  end
  return sections
end

---What LIKWID's cells have no room to say. No sentence holds a row's name, which a script might search for.
---@param result lupe.Result
---@return string[] marks How values are less than they seem.
---@return string[] absences Why others are missing, one sentence a reason.
function counts.remarks(result)
  local marks, absences, seen, has_regions = {}, {}, {}, next(result.regions) ~= nil
  local function add(list, sentence)
    list[#list + 1], seen[sentence] = not seen[sentence] and text.printable(sentence) or nil, true
  end
  local reasons = {}
  local function add_absence(name, reason)
    reasons[#reasons + 1], reasons[reason] = not reasons[reason] and reason or nil, reasons[reason] or {}
    local names = reasons[reason]
    names[#names + 1], names[name] = not names[name] and name or nil, true
  end
  for _, entry in ipairs(result.results) do
    local labels, shown = counts.labels(entry), entry.region or not has_regions
    if shown and entry.time_source == "translated" then
      add(marks, result.job and notes.translated_job or notes.translated)
    end
    for _, name in ipairs(shown and entry.count_names or {}) do
      local quality = notes.quality(entry.total, name)
      if quality then add(marks, ("The count of %s is %s."):format(labels[name][2], quality)) end
    end
    for _, names in ipairs(shown and { entry.count_names, entry.metric_names } or {}) do
      for _, name in ipairs(names) do
        if entry.missing[name] then add_absence(name, notes.absence(entry, name)) end
      end
    end
    for _, warning in ipairs(entry.warnings or {}) do
      add(marks, ("The region %s %s."):format(entry.region, warning))
    end
  end
  for _, reason in ipairs(reasons) do
    local names = reasons[reason]
    add(absences, ("%s %s missing: %s"):format(table.concat(names, ", "), names[2] and "are" or "is", reason))
  end
  return marks, absences
end

return counts

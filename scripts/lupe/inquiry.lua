local errors = require "lupe.errors"
local formula = require "lupe.formula"
local notes = require "lupe.notes"
local quantities = require "lupe.quantities"
local tables = require "lupe.tables"
local text = require "lupe.text"

---Questions to a finished result: the work of its methods `explain` and `metric`.
local inquiry = {}

---The entries of each region, and those of the whole run first.
---@param result lupe.Result
---@return lupe.Entry[][]
local function by_region(result)
  local lists, list_of = {}, {}
  for _, entry in ipairs(result.results) do
    local key = entry.region or true
    if not list_of[key] then
      list_of[key] = {}
      table.insert(lists, entry.region and #lists + 1 or 1, list_of[key])
    end
    table.insert(list_of[key], entry)
  end
  return lists
end

---@param entries lupe.Entry[]
---@param list "count_names"|"metric_names"
---@param name string
---@return lupe.Entry?
local function holder(entries, list, name)
  for _, entry in ipairs(entries) do
    for _, other in ipairs(entry[list]) do
      if other == name then return entry end
    end
  end
end

---@param entries lupe.Entry[]
---@param ... "count_names"|"metric_names"
---@return string[]
local function all_names(entries, ...)
  local names = {}
  for _, list in ipairs { ... } do
    for _, entry in ipairs(entries) do
      for _, name in ipairs(entry[list]) do
        names[name] = true
      end
    end
  end
  return text.keys(names)
end

---@param entry lupe.Entry
---@param name string
---@return (string|number|false)[]
local function input_row(entry, name)
  local total = entry.total
  if name == "time" then
    return { name, total.time or false, "timer", ("elapsed seconds of the %s run"):format(entry.time_source) }
  end
  local about, quality = quantities[name] and quantities[name][1] or "an event", notes.quality(total, name)
  if not total.counts[name] then
    return { name, false, "-", entry.missing[name] or "not counted, since the rest is missing" }
  end
  return {
    name,
    total.counts[name],
    entry.sources[name] or "-",
    quality and ("%s (%s)"):format(about, quality) or about,
  }
end

---@param result lupe.Result
---@param name string
---@return string
function inquiry.explain(result, name)
  local entries = by_region(result)[1] or {}
  local entry = holder(entries, "metric_names", name) or holder(entries, "count_names", name)
  if not entry then
    return errors.unknown("metric", name, all_names(entries, "metric_names", "count_names"))
  end
  local kind = holder({ entry }, "metric_names", name) and "metrics" or "counts"
  local parts = { ("%s = %s\n"):format(text.printable(name), text.number(entry.total[kind][name])) }
  if kind == "metrics" then
    parts[1] = ("%sFormula: %s\n"):format(parts[1], text.printable(entry.formulas[name] or "(not stored)"))
  end
  local rows = { header = { "Quantity", "Value", "Source", "Meaning" } }
  for i, read in ipairs(entry.reads[name] or kind == "counts" and { name } or {}) do
    rows[i] = input_row(entry, read)
  end
  parts[#parts + 1] = rows[1] and tables.text(rows)
  for _, remark in ipairs(notes.remarks(entry, kind, name)) do
    parts[#parts + 1] = text.wrap(text.printable(remark), 100, "") .. "\n"
  end
  return (table.concat(parts, "\n"):gsub("\n$", ""))
end

---Copies a count from another group of the same run.
---@param entry lupe.Entry
---@param lender lupe.Entry
---@param name string
local function borrow(entry, lender, name)
  table.insert(entry.count_names, name)
  for _, map in ipairs { "sources", "missing", "missing_in_columns", "remedies" } do
    entry[map][name] = lender[map][name]
  end
  for index = 0, math.min(#entry.columns, #lender.columns) do
    local to, from = entry.columns[index] or entry.total, lender.columns[index] or lender.total
    to.counts[name] = from.counts[name]
    require("lupe.fold").mark(to, name, from.quality and from.quality[name])
  end
  for index, rank in ipairs(lender.ranks and entry.ranks or {}) do
    rank.counts[name] = lender.ranks[index] and lender.ranks[index].counts[name]
  end
end

---The entry that a new metric joins, with every count that the metric reads.
---@param entries lupe.Entry[]
---@param metric lupe.Metric
---@return lupe.Entry
local function home_of(entries, metric)
  local reads = { unpack(metric.reads) }
  table.move(metric.may_read, 1, #metric.may_read, #reads + 1, reads)
  local home = holder(entries, "metric_names", metric.label)
  for _, name in ipairs(reads) do
    local lender = holder(entries, "count_names", name)
    home = home or lender
    if lender and not holder({ home }, "count_names", name) then borrow(home, lender, name) end
  end
  return home or entries[1]
end

---Compiles a formula over a result's counts, and finds its place among the entries of each region.
---@param result lupe.Result
---@param label string
---@param fn function
---@return lupe.Metric
---@return lupe.Entry[]
function inquiry.place_metric(result, label, fn)
  if type(label) ~= "string" or type(fn) ~= "function" then
    errors.raise(
      "metric takes a label and a function",
      'Write result:metric("LABEL", function(c) return ... end).'
    )
  end
  local kept = all_names(result.results, "count_names")
  local function is_known(name) return quantities[name] or holder(result.results, "count_names", name) end
  if label == "time" or is_known(label) then
    errors.raise(("the label '%s' is the name of a quantity"):format(label))
  end
  local metric = formula.compile(label, fn, is_known, function() return { "time", unpack(kept) } end)
  for _, name in ipairs(metric.reads) do
    if name ~= "time" and not holder(result.results, "count_names", name) then
      errors.raise(
        ("%s was not counted in this run"):format(name),
        ("The run has %s."):format(table.concat(kept, ", "))
      )
    end
  end
  local homes = {}
  for i, entries in ipairs(by_region(result)) do
    homes[i] = home_of(entries, metric)
  end
  return metric, homes
end

return inquiry

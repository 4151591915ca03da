-- A result as JSON, format 1.
local json = require "lupe.json"
local shortcuts = require("lupe.result").shortcuts

local COLUMN_NAMES = { "host", "rank", "cpu", "gpu", "pid", "tid" }
local MAPS = { "sources", "missing", "missing_in_columns", "remedies", "reads" }
local ENTRY_KEYS =
  { "group", "region", "parent", "time_source", "count_names", "metric_names", "formulas", unpack(MAPS) }
table.move({ "total", "columns" }, 1, 2, #ENTRY_KEYS + 1, ENTRY_KEYS)

---@param map table
---@return table
local function copy(map)
  local other = {}
  for key, value in pairs(map) do
    other[key] = value
  end
  return other
end

---@param entry lupe.Entry
---@param column table
---@return table
local function column_view(entry, column)
  local view, order = copy(column), {}
  for _, key in ipairs(COLUMN_NAMES) do
    order[#order + 1] = column[key] and key
  end
  table.move({ "time", "calls", "counts", "metrics" }, 1, 4, #order + 1, order)
  view.counts = json.object(column.counts, entry.count_names, true)
  view.metrics = json.object(column.metrics, entry.metric_names, true)
  view.quality = column.quality and json.object(column.quality)
  return json.object(view, order)
end

---@param entry lupe.Entry
---@return table
local function entry_view(entry)
  local view = copy(entry)
  for _, key in ipairs(MAPS) do
    view[key] = json.object(entry[key])
  end
  view.formulas = json.object(entry.formulas, entry.metric_names)
  view.total, view.columns = column_view(entry, entry.total), {}
  for i, column in ipairs(entry.columns) do
    view.columns[i] = column_view(entry, column)
  end
  view.ranks = entry.ranks and {}
  for i, rank in ipairs(entry.ranks or {}) do
    view.ranks[i] = column_view(entry, rank)
  end
  view.statistics = entry.columns[1] and entry.columns[1].rank and require("lupe.mpi.views").json(entry)
  return json.object(view, ENTRY_KEYS)
end

---@type lupe.Format
return function(result)
  local document = copy(result)
  for key in pairs(shortcuts) do
    document[key] = nil
  end
  document.machine, document.results = json.object(result.machine), {}
  for i, entry in ipairs(result.results) do
    document.results[i] = entry_view(entry)
  end
  return json.encode(json.object(document, { "format", "command", "exit", "machine", "results" }))
end

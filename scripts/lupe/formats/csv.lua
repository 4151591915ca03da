-- A result as CSV, one value a line, so that the header is the same for any groups and any number of columns.
local buffer = require "string.buffer"
local notes = require "lupe.notes"
local tables = require "lupe.tables"

---@param entry lupe.Entry
---@param column lupe.Column
---@param name string
---@param value? number
---@return string
local function note(entry, column, name, value)
  if not value then return "missing: " .. notes.absence(entry, name) end
  local quality = notes.quality(column, name)
  if not notes.is_translated(entry, name) then return quality or "" end
  return "translated time" .. (quality and "; " .. quality or "")
end

---@param out string.buffer
---@param entry lupe.Entry
---@param column lupe.Column
local function put_column(out, entry, column)
  local start = tables.csv_line({ entry.group, entry.region or "", notes.heading(column), "" }):sub(1, -2)
  local function put(name, value, source)
    out:put(start, tables.csv_line { name, value or false, source or "", note(entry, column, name, value) })
  end
  put("time", column.time)
  for _, name in ipairs(entry.count_names) do
    put(name, column.counts[name], entry.sources[name])
  end
  for _, label in ipairs(entry.metric_names) do
    put(label, column.metrics[label])
  end
end

---@type lupe.Format
return function(result)
  local out = buffer.new():put "group,region,column,name,value,source,note\n"
  for _, entry in ipairs(result.results) do
    put_column(out, entry, entry.total)
    for _, column in ipairs(entry.columns) do
      put_column(out, entry, column)
    end
  end
  return out:tostring()
end

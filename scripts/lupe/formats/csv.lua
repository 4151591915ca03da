-- A result as CSV, one value a line, so that the header is the same for any groups and any number of columns.
local buffer = require "string.buffer"
local notes = require "lupe.notes"
local tables = require "lupe.tables"
local text = require "lupe.text"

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

---Gives the function that writes one name's line for any column. Most of that line is the same in each.
---@param entry lupe.Entry
---@param name string
---@param kind? "counts"|"metrics" Without it, the name is a field of the column.
---@return fun(out: string.buffer, start: string, column: lupe.Column)
local function line_writer(entry, name, kind)
  local source = kind == "counts" and entry.sources[name] or ""
  local function rest(column, value) return tables.csv_line { "", source, note(entry, column, name, value) } end
  local label, plain, missing = tables.csv_line({ name, "" }):sub(1, -2), rest({}, 0), rest({}, nil)
  return function(out, start, column)
    local value = (kind and column[kind] or column)[name]
    local ending = not value and missing or column.quality and rest(column, value) or plain
    out:put(start, label, value and text.exact_number(value) or "", ending)
  end
end

---@type lupe.Format
return function(result)
  local out = buffer.new():put "group,region,column,name,value,source,note\n"
  for _, entry in ipairs(result.results) do
    local writers = { line_writer(entry, "time"), entry.region and line_writer(entry, "calls") }
    for _, name in ipairs(entry.count_names) do
      writers[#writers + 1] = line_writer(entry, name, "counts")
    end
    for _, label in ipairs(entry.metric_names) do
      writers[#writers + 1] = line_writer(entry, label, "metrics")
    end
    local columns = result.job and require("lupe.mpi.views").columns_and_ranks(entry) or entry.columns
    for index = 0, #columns do
      local column = columns[index] or entry.total
      local start = tables.csv_line({ entry.group, entry.region or "", notes.heading(column), "" }):sub(1, -2)
      for i = 1, #writers do
        writers[i](out, start, column)
      end
    end
    if result.job then out:put(require("lupe.mpi.views").csv(entry)) end
  end
  return out:tostring()
end

local quantities = require "lupe.quantities"
local text = require "lupe.text"

---What every format says of a column and beside a value.
local notes = {}

---A column's heading, such as "CPU 0" or "Thread 4711".
---@param column table
---@return string
function notes.heading(column)
  local rank = column.rank and ("%s:%d "):format(column.host or "", column.rank) or ""
  if column.gpu then return rank .. "GPU " .. column.gpu end
  return rank .. (column.cpu and "CPU " .. column.cpu or column.tid and "Thread " .. column.tid or "Total")
end

---Whether a value rests on the time of a translated run.
---@param entry lupe.Entry
---@param name string A quantity, a metric's label, or "time".
---@return boolean
function notes.is_translated(entry, name)
  if entry.time_source ~= "translated" then return false end
  for _, read in ipairs(entry.reads[name] or { name }) do
    if read == "time" or quantities[read] and quantities[read].under_translation == "timed" then
      return true
    end
  end
  return false
end

---What to say of such a value.
notes.translated =
  "Timed in the translated run, which may be slower. --native-time runs the command once more to time it."

---The same of an MPI job, whose ranks cannot run twice.
notes.translated_job = "Timed in the translated run, which may be slower."

---@type table<string, fun(mark: any): string>
local WORDS = {
  error = function(mark) return ("sampled, with an error of %g%%"):format(("%.2g"):format(100 * mark)) end,
  incomplete = function(mark) return mark == true and "incomplete" or "incomplete: " .. mark end,
  rounded = function() return "rounded, being above 2^53" end,
  running_share = function(mark) return ("scaled up from %.0f%% of the time"):format(100 * mark) end,
  substitute = function(mark) return "a substitute: " .. tostring(mark) end,
}

---Says in a clause how a value is less than it seems.
---@param column lupe.Column
---@param name string
---@return string?
function notes.quality(column, name)
  local marks = column.quality and column.quality[name]
  if not marks then return nil end
  local parts = {}
  for i, kind in ipairs(text.keys(marks)) do
    parts[i] = WORDS[kind] and WORDS[kind](marks[kind]) or kind
  end
  return table.concat(parts, "; ")
end

---Says why the total or a column lacks a value, and what would mend it.
---@param entry lupe.Entry
---@param name string
---@return string
function notes.absence(entry, name)
  local reason, remedy = entry.missing[name] or entry.missing_in_columns[name], entry.remedies[name]
  return (reason or "it was not counted") .. "." .. (remedy and " " .. remedy or "")
end

---The footnotes of a count's or a metric's line in a table.
---@param entry lupe.Entry
---@param kind "counts"|"metrics"
---@param name string
---@return string[] sentences
function notes.remarks(entry, kind, name)
  if not entry.total[kind][name] then return { "Missing: " .. notes.absence(entry, name) } end
  local list, quality = {}, notes.quality(entry.total, name)
  if notes.is_translated(entry, name) then
    list[1] = entry.columns[1] and entry.columns[1].rank and notes.translated_job or notes.translated
  end
  if quality then list[#list + 1] = "* The value is " .. quality .. "." end
  if entry.missing_in_columns[name] and #entry.columns > 1 then
    list[#list + 1] = "Missing in columns: " .. notes.absence(entry, name)
  end
  return list
end

---The least, greatest and mean value over the columns that have one. A large mean count is rounded.
---@param entry lupe.Entry
---@param kind "counts"|"metrics"
---@param name string
---@return number? min
---@return number? max
---@return number? mean
function notes.statistics(entry, kind, name)
  local least, greatest, sum, count = math.huge, -math.huge, 0, 0
  for _, column in ipairs(entry.columns) do
    local value = column[kind][name]
    if value then
      least, greatest, sum, count = math.min(least, value), math.max(greatest, value), sum + value, count + 1
    end
  end
  if count == 0 then return nil end
  local mean = sum / count
  return least, greatest, kind == "counts" and mean >= 1000 and math.floor(mean + 0.5) or mean
end

return notes

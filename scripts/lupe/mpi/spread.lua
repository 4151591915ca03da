---How a value is spread over the ranks of a job.
local spread = {}

---@class lupe.RankSpread
---@field name string
---@field kind? "counts"|"metrics" Without it, the name is a field of a column.
---@field min? number These are absent if no rank has the value.
---@field p25? number
---@field median? number
---@field p75? number
---@field max? number
---@field mean? number
---@field imbalance? number By how many percent the maximum exceeds the mean.
---@field outliers? integer[] Ranks, ascending.

---The statistics, each with its heading.
spread.fields = {
  { "min", "Min" },
  { "p25", "P25" },
  { "median", "Median" },
  { "p75", "P75" },
  { "max", "Max" },
  { "imbalance", "Imbalance [%]" },
}

-- An outlier lies beyond Tukey's outer fences. Where the ranks agree closely, it must also differ by this share.
local FENCE, LEAST_SHARE, LEAST_RANKS = 3, 0.1, 5

---Moves the k-th smallest of values[low..high] to its place, with the smaller ones before it (Hoare's selection).
---@param values number[]
---@param low integer
---@param high integer
---@param k integer
local function select(values, low, high, k)
  while low < high do
    local pivot, i, j = values[k], low, high
    while i <= j do
      while values[i] < pivot do
        i = i + 1
      end
      while pivot < values[j] do
        j = j - 1
      end
      if i <= j then
        values[i], values[j], i, j = values[j], values[i], i + 1, j - 1
      end
    end
    low, high = j < k and i or low, k < i and j or high
  end
end

---The 25th, 50th and 75th percentile, each between its two neighbours. The values are reordered.
---@param values number[]
---@return number p25
---@return number median
---@return number p75
function spread.quartiles(values)
  local found, count, low = {}, #values, 1
  for quarter = 1, 3 do
    local place = 1 + (count - 1) * quarter / 4
    local k = math.floor(place)
    select(values, low, count, k)
    local above = values[math.min(k + 1, count)]
    for i = k + 2, count do
      above = math.min(above, values[i])
    end
    found[quarter], low = values[k] + (place - k) * (above - values[k]), k
  end
  return found[1], found[2], found[3]
end

---One column a rank.
---@param entry lupe.Entry
---@return lupe.Column[]
function spread.ranks(entry) return entry.ranks or entry.columns end

---@param column lupe.Column
---@param line lupe.RankSpread
---@return number?
function spread.value(column, line) return (line.kind and column[line.kind] or column)[line.name] end

---@param ranks lupe.Column[]
---@param line lupe.RankSpread
---@return lupe.RankSpread
local function describe(ranks, line)
  local values, sum, least, most = require "table.new"(#ranks, 0), 0, math.huge, -math.huge
  local count = 0
  for i = 1, #ranks do
    local value = spread.value(ranks[i], line)
    if value then
      count, sum, least, most = count + 1, sum + value, math.min(least, value), math.max(most, value)
      values[count] = value
    end
  end
  line.outliers = {}
  if count == 0 then return line end
  line.min, line.max, line.mean = least, most, least == most and least or sum / count
  line.p25, line.median, line.p75 = spread.quartiles(values)
  line.imbalance = least >= 0 and most > 0 and 100 * (most / line.mean - 1) or nil
  local reach, margin = FENCE * (line.p75 - line.p25), LEAST_SHARE * math.abs(line.median)
  local low, high =
    math.min(line.p25 - reach, line.median - margin), math.max(line.p75 + reach, line.median + margin)
  for i = 1, count >= LEAST_RANKS and (least < low or most > high) and #ranks or 0 do
    local value = spread.value(ranks[i], line)
    if value and (value < low or value > high) then table.insert(line.outliers, ranks[i].rank) end
  end
  return line
end

---The spread of the time, of a region's calls, and of each count and metric.
---@param entry lupe.Entry
---@return lupe.RankSpread[]
function spread.of(entry)
  local ranks = spread.ranks(entry)
  local lines = { describe(ranks, { name = "time" }), entry.region and describe(ranks, { name = "calls" }) }
  for _, kind in ipairs { "counts", "metrics" } do
    for _, name in ipairs(kind == "counts" and entry.count_names or entry.metric_names) do
      lines[#lines + 1] = describe(ranks, { name = name, kind = kind })
    end
  end
  return lines
end

return spread

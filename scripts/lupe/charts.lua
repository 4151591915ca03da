local notes = require "lupe.notes"
local plot = require "lupe.plot"
local quantities = require "lupe.quantities"
local text = require "lupe.text"

---The plots that suit a result, as its HTML page shows them.
local charts = {}

local MOST_BARS, MOST_SPREADS = 32, 3
local EVEN = 0.05 -- columns that differ by less than this share are not worth a plot

---Counts that share a unit, and so an axis.
local FAMILIES = {
  { title = "CPU time", unit = "Seconds", "user_time", "system_time" },
  {
    title = "Data moved",
    unit = "Bytes",
    "load_bytes",
    "store_bytes",
    "l2_bytes",
    "l3_bytes",
    "mem_read_bytes",
    "mem_write_bytes",
  },
  {
    title = "Instructions and accesses",
    unit = "Count",
    "instructions",
    "fp_instructions",
    "int_ops",
    "vector_int_ops",
    "loads",
    "stores",
    "branches",
    "conditional_branches",
    "calls",
    "branch_misses",
    "fp_divides",
    "int_divides",
    "atomics",
    "spin_instructions",
  },
}

---@param entry lupe.Entry
---@param name string
---@return string
local function title_of(entry, name)
  return name
    .. (notes.quality(entry.total, name) and " *" or "")
    .. (notes.is_translated(entry, name) and " (translated run)" or "")
end

---@param entry lupe.Entry
---@return lupe.Plot?
local function family_chart(entry, family)
  local names, values, most = {}, {}, 0
  for _, name in ipairs(family) do
    local value = entry.total.counts[name]
    if value then
      names[#names + 1], values[#values + 1], most = title_of(entry, name), value, math.max(most, value)
    end
  end
  if #names < 2 or most == 0 then return nil end
  return plot { kind = "bar", title = family.title, x = names, y = values, y_label = family.unit }
end

---FLOPs, split by the width of the instructions.
---@param entry lupe.Entry
---@return lupe.Plot?
local function width_chart(entry)
  local options, counts =
    { kind = "stacked", title = "FLOPs by vector width", x = {}, y_label = "FLOPs" }, entry.total.counts
  for _, precision in ipairs { "dp", "sp", "hp" } do
    local flops = "flops_" .. precision
    if (counts[flops] or 0) > 0 and counts["fp_" .. precision .. "_scalar"] then
      table.insert(options.x, title_of(entry, flops))
      for index, width in ipairs { "scalar", "128", "256", "512" } do
        local name = ("fp_%s_%s"):format(precision, width)
        options[index] = options[index] or { name = index == 1 and width or width .. "-bit" }
        options[index][#options.x] = counts[name] and counts[name] * quantities[flops].parts[name]
      end
    end
  end
  return options[1] and plot(options) or nil
end

---One value over the columns, if it is uneven or `always` wanted.
---@param entry lupe.Entry
---@return lupe.Plot?
local function spread_chart(entry, kind, name, always)
  local least, greatest = notes.statistics(entry, kind, name)
  if not (least and greatest) then return nil end
  if greatest == 0 or not always and greatest - least <= EVEN * math.abs(greatest) then return nil end
  local columns, places, values = entry.columns, {}, {}
  local few, pinned = #columns <= MOST_BARS, notes.heading(columns[1]):find "^CPU"
  for index, column in ipairs(columns) do
    places[index] = few and notes.heading(column) or pinned and column.cpu or index
    values[index] = column[kind][name] or false
  end
  local across = not few and (pinned and "CPU" or "Threads, in order") or nil
  return plot {
    kind = few and "bar" or "scatter",
    title = title_of(entry, name),
    x = places,
    y = values,
    x_label = across,
  }
end

---What one group's counts are made of, and how its first count and metrics spread over the CPUs or threads.
---@param entry lupe.Entry
---@return lupe.Plot[]
function charts.of_entry(entry)
  local list = { width_chart(entry) }
  for _, family in ipairs(FAMILIES) do
    list[#list + 1] = family_chart(entry, family)
  end
  if #entry.columns < 2 then return list end
  local most = #list + MOST_SPREADS
  if entry.count_names[1] then list[#list + 1] = spread_chart(entry, "counts", entry.count_names[1], true) end
  for _, label in ipairs(entry.metric_names) do
    if #list < most then list[#list + 1] = spread_chart(entry, "metrics", label) end
  end
  return list
end

---The time of the longest marker regions.
---@param result lupe.Result
---@return lupe.Plot?
function charts.of_regions(result)
  local names, times, regions = {}, {}, result.regions
  for _, name in ipairs(text.keys(regions)) do
    if regions[name].time then names[#names + 1] = name end
  end
  if #names < 2 then return nil end
  table.sort(names, function(a, b)
    if regions[a].time == regions[b].time then return a < b end
    return regions[a].time > regions[b].time
  end)
  local title = #names > MOST_BARS and ("The %d longest of %d regions"):format(MOST_BARS, #names)
    or "Time by region"
  names = { unpack(names, 1, math.min(#names, MOST_BARS)) }
  for index, name in ipairs(names) do
    times[index] = regions[name].time
  end
  local translated = notes.is_translated(regions[names[1]].results[1], "time")
  return plot {
    kind = "bar",
    title = title,
    x = names,
    y = times,
    y_label = translated and "Seconds (translated run)" or "Seconds",
  }
end

return charts

local ceilings = require "lupe.roofline.ceilings"
local sheet = require "lupe.sheet"
local text = require "lupe.text"

-- A roofline in each format, by suffix.

local figure = sheet.figure
local MOST_LABELS = 50

---@param ceiling lupe.Ceiling
---@return string
local function name_of(ceiling)
  return ceiling.level
    or ("%s %s"):format(
      ceiling.precision:upper(),
      tonumber(ceiling.width) and ceiling.width .. "-bit" or "scalar"
    )
end

---The cores and the precision that the plot is for: those of the first point, or all cores and double.
---@param roofline lupe.Roofline
---@return integer
---@return string
local function scope_of(roofline)
  local first = roofline.points[1]
  if not first then return #roofline.ceilings.cpus, "dp" end
  local cores = 1
  for _, point in ipairs(roofline.points) do
    cores = math.max(cores, point.cores)
  end
  return cores, (first.counts.flops_sp or 0) > (first.counts.flops_dp or 0) and "sp" or "dp"
end

---Adds a series for each level whose traffic was counted.
---@param roofline lupe.Roofline
---@param plot table
---@return number least
---@return number most Of the intensities.
local function add_points(roofline, plot)
  local least, most = 1 / 16, 16
  for index, level in ipairs(roofline.ceilings.bandwidths) do
    local series =
      { name = "traffic at " .. level.level, look = index, kind = "scatter", x = {}, y = {}, labels = {} }
    for number, point in ipairs(roofline.points) do
      local intensity = point.flop_rate and point.intensity[level.level]
      if intensity then
        table.insert(series.x, intensity)
        table.insert(series.y, point.flop_rate / 1e9)
        series.labels[#series.x] = number <= MOST_LABELS and tostring(number) or nil
        least, most = math.min(least, intensity / 2), math.max(most, 2 * intensity)
      end
    end
    plot[#plot + 1] = series.x[1] and series or nil
  end
  return least, most
end

---@param roofline lupe.Roofline
---@param sparse boolean Draw only the highest and the lowest peak.
---@return lupe.Plot
local function plot_of(roofline, sparse)
  local cores, precision = scope_of(roofline)
  local plot = { title = ("Roofline of %s"):format(text.counted(cores, "core")), log = "xy", marks = {} }
  plot.x_label, plot.y_label = "FLOP per byte", "GFLOP/s"
  local top, levels = 0, roofline.ceilings.bandwidths
  for _, peak in ipairs(roofline.ceilings.peaks) do
    if peak.precision == precision then
      local rate = ceilings.rate(peak, cores) / 1e9
      top = math.max(top, rate)
      local mark = { y = rate, label = ("%s %s"):format(name_of(peak), figure(rate)) }
      plot.marks[sparse and plot.marks[1] and 2 or #plot.marks + 1] = mark
    end
  end
  for index = 1, #levels do
    plot[index] = {}
  end
  local least, most = add_points(roofline, plot)
  most = math.max(most, 2 * top * 1e9 / ceilings.rate(levels[#levels], cores))
  for index, level in ipairs(levels) do
    local rate = ceilings.rate(level, cores) / 1e9
    local ridge = math.max(least, top / rate)
    plot[index] = {
      name = ("%s %s GB/s"):format(level.level, figure(rate)),
      x = { least, ridge, index == #levels and most or nil },
      y = { math.min(least * rate, top), top, index == #levels and top or nil },
    }
  end
  plot.y_range = { false, 2 * top }
  return require "lupe.plot"(plot)
end

---@param list lupe.Ceiling[]
---@param heading string
---@param cores integer
---@return lupe.Table
local function ceiling_table(list, heading, cores)
  local rows = { header = { heading, "1 core", "Per cycle", "Spread", "Kernel" }, align = "lrrrlrrrl" }
  if cores > 1 then
    table.move({ cores .. " cores", "Per cycle", "Spread", "Kernel" }, 1, 4, 6, rows.header)
  end
  for i, ceiling in ipairs(list) do
    rows[i] = { name_of(ceiling) }
    for _, measured in ipairs { ceiling.one, cores > 1 and ceiling.all or nil } do
      local spread = measured.spread and ("%.1f%%"):format(100 * measured.spread) or "-"
      table.move(
        { figure(measured.rate, 1e9), figure(measured.per_cycle), spread, measured.kernel },
        1,
        4,
        #rows[i] + 1,
        rows[i]
      )
    end
  end
  return rows
end

---@param roofline lupe.Roofline
---@return lupe.Table
local function point_table(roofline)
  local rows, levels = { header = { "Point", "Seconds", "GFLOP/s" } }, {}
  for _, level in ipairs(roofline.ceilings.bandwidths) do
    if roofline.points[1].traffic[level.level] then
      levels[#levels + 1], rows.header[#rows.header + 1] = level.level, "FLOP/B " .. level.level
    end
  end
  table.move({ "Bound", "Roof", "Reached" }, 1, 3, #rows.header + 1, rows.header)
  for i, point in ipairs(roofline.points) do
    local row = { i .. " " .. point.name, figure(point.time), figure(point.flop_rate, 1e9) }
    for _, level in ipairs(levels) do
      row[#row + 1] = figure(point.intensity[level])
    end
    local reached = point.share and ("%.1f%%"):format(100 * point.share) or "-"
    rows[i] = table.move({ point.bound or "-", figure(point.roof, 1e9), reached }, 1, 3, #row + 1, row)
  end
  rows.align = "l" .. ("r"):rep(#rows.header - 1)
  return rows
end

---@param roofline lupe.Roofline
---@param suffix string
---@return lupe.Sheet
local function lay_out(roofline, suffix)
  local limits, notes, first = roofline.ceilings, {}, roofline.points[1]
  local title = roofline.command and text.command_line(roofline.command) or roofline.machine.cpu_name
  local cores = #limits.cpus
  local tables = first and { point_table(roofline) }
    or { ceiling_table(limits.peaks, "GFLOP/s", cores), ceiling_table(limits.bandwidths, "GB/s", cores) }
  for i, point in ipairs(roofline.points) do
    notes[i] = ("%d. %s"):format(i, point.verdict)
  end
  if first and first.traffic.L1 and not first.traffic.Memory then
    notes[#notes + 1] = "Bytes are those that instructions load and store. Memory traffic was not counted."
  end
  notes[#notes + 1] = roofline.traffic_source == "model" and "The traffic beyond L1 comes from a model."
    or nil
  notes[#notes + 1] = limits.busy
      and "The machine was busy, so the ceilings may be too low. They were not cached."
    or limits.cached and ("The ceilings are from %s UTC; --refresh measures them again."):format(
      limits.measured
    )
    or nil
  return { title = title, tables = tables, notes = notes, plot = plot_of(roofline, suffix == "txt") }
end

---The points or, if there are none, the ceilings.
---@param roofline lupe.Roofline
---@return table[]
---@return string[]
local function records(roofline)
  local rows, limits = {}, roofline.ceilings
  if not roofline.points[1] then
    for _, list in ipairs { limits.peaks, limits.bandwidths } do
      for _, ceiling in ipairs(list) do
        local unit = ceiling.level and "B/s" or "FLOP/s"
        rows[#rows + 1] =
          { ceiling = name_of(ceiling), unit = unit, one = ceiling.one.rate, all = ceiling.all.rate }
      end
    end
    return rows, { "ceiling", "unit", "one", "all" }
  end
  local keys = { "name", "kind", "cores", "time", "flops", "flop_rate", "bound", "roof", "share" }
  for i, point in ipairs(roofline.points) do
    rows[i] = setmetatable({}, { __index = point })
    for _, level in ipairs(limits.bandwidths) do
      local key = level.level:lower() .. "_bytes"
      rows[i][key], keys[#keys + 1] = point.traffic[level.level], i == 1 and key or nil
    end
  end
  return rows, keys
end

return sheet.renderers(lay_out, records)

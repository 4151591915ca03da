local markup = require "lupe.markup"
local plot = require "lupe.plot"
local text = require "lupe.text"

---A tree over time: plots of CPUs and metrics, and a Gantt chart.
local pictures = {}

local TOP_DOWN = { "Retiring [%]", "Front End [%]", "Speculation [%]", "Back End [%]", "SMT contention [%]" }
local MOST_SLICES, MOST_PLOTS, MOST_CPU_LINES = 16, 16, 8
local SHADES = { "░", "▒", "▓", "█" }

---@param tree lupe.Tree
---@return number
local function length_of(tree) return math.max(tree.timeline.at[#tree.timeline.at] or 0, 1e-6) end

---The mean of a timeline's values in each of `count` equal slices of the run.
---@param tree lupe.Tree
---@param values (number|false)[]
---@param count integer
---@return (number|false)[]
local function slices(tree, values, count)
  local at, width, means, i = tree.timeline.at, length_of(tree) / count, {}, 1
  for slice = 1, count do
    local sum, weight, from, to = 0, 0, (slice - 1) * width, slice * width
    while at[i] do
      local overlap = math.min(at[i], to) - math.max(at[i - 1] or 0, from)
      if values[i] and overlap > 0 then
        sum, weight = sum + values[i] * overlap, weight + overlap
      end
      if at[i] > to then break end
      i = i + 1
    end
    means[slice] = weight > 0 and sum / weight
  end
  return means
end

---Each value holds for its whole interval.
---@param tree lupe.Tree
---@param values (number|false)[]
---@param name? string
---@param scale? number
---@return lupe.plot.Data
local function steps(tree, values, name, scale)
  local x, y = {}, {}
  for i, at in ipairs(tree.timeline.at) do
    local value = values[i] and values[i] * (scale or 1) or false
    x[2 * i - 1], x[2 * i], y[2 * i - 1], y[2 * i] = tree.timeline.at[i - 1] or 0, at, value, value
  end
  return { name = name, x = x, y = y }
end

---@param tree lupe.Tree
---@return lupe.plot.Options
local function cpu_plot(tree)
  local cpus = tree.timeline.cpus
  local options = { title = "Use of the CPUs, by all programs [%]", y_range = { 0, 100 } }
  local mean = {}
  for c, cpu in ipairs(cpus) do
    options[c] = #cpus <= MOST_CPU_LINES and steps(tree, cpu.busy, "CPU " .. cpu.cpu, 100) or nil
    for i, share in ipairs(cpu.busy) do
      mean[i] = share and (mean[i] or 0) + share / #cpus
    end
  end
  options[1] = options[1] or steps(tree, mean, ("mean of %d"):format(#cpus), 100)
  return options
end

---@param tree lupe.Tree
---@return lupe.Plot[]
function pictures.plots(tree)
  local by_name, list = {}, { cpu_plot(tree) }
  for _, metric in ipairs(tree.timeline.metrics) do
    by_name[metric.name] = metric.values
  end
  local count = math.min(#tree.timeline.at, MOST_SLICES)
  local stack = { title = "Top-down", kind = "stacked", y_label = "Slots [%]", x = {} }
  for _, name in ipairs(TOP_DOWN) do
    stack[#stack + 1] = by_name[name] and { name = name, y = slices(tree, by_name[name], count) }
    by_name[name] = nil
  end
  for slice = 1, count do
    stack.x[slice] = ("to %.3g s"):format(slice * length_of(tree) / count)
  end
  for _, metric in ipairs(tree.timeline.metrics) do
    list[#list + 1] = by_name[metric.name]
        and #list < MOST_PLOTS
        and { steps(tree, metric.values), title = metric.name }
      or nil
  end
  local plots = {}
  for i, options in ipairs(list) do
    options.x_label, options.x_range = "Seconds", { 0, length_of(tree) }
    plots[i] = plot(options)
  end
  plots[#plots + 1] = stack[1] and plot(stack)
  return plots
end

---A bar of the chart: for each cell, a level from 0 to 1, or nil.
---@class lupe.GanttRow
---@field label string
---@field line? lupe.TreeLine
---@field levels table<integer, number>

---@param tree lupe.Tree
---@param line lupe.TreeLine
---@param cells integer
---@return table<integer, number> levels How much of each cell has one of the line's tasks alive.
local function presence(tree, line, cells)
  local scale, levels, whole = cells / length_of(tree), {}, {}
  for _, task in ipairs(line.thread and { line.thread } or line.members) do
    local from = math.min(task.start * scale, cells - 1e-9)
    local to = math.min(from + (task.elapsed or 0) * scale, cells - 1e-9)
    local first, last = math.floor(from) + 1, math.floor(to) + 1
    levels[first] = (levels[first] or 0) + math.min(to, first) - from
    if last > first then
      levels[last] = (levels[last] or 0) + to - (last - 1)
      whole[first + 1] = (whole[first + 1] or 0) + 1
      whole[last] = (whole[last] or 0) - 1
    end
  end
  local alive = 0
  for cell = 1, cells do
    alive = alive + (whole[cell] or 0)
    levels[cell] = alive > 0 and 1 or levels[cell] and math.min(levels[cell], 1)
  end
  return levels
end

---Each CPU's use, and then each line of the tree.
---@param tree lupe.Tree
---@param lines lupe.TreeLine[]
---@param cells integer
---@return lupe.GanttRow[]
local function gantt_rows(tree, lines, cells)
  local rows = {}
  for i, cpu in ipairs(tree.timeline.cpus) do
    rows[i] = { label = "CPU " .. cpu.cpu, levels = {} }
    for cell, share in ipairs(slices(tree, cpu.busy, cells)) do
      rows[i].levels[cell] = share and share >= 0.05 and share or nil
    end
  end
  for _, line in ipairs(lines) do
    rows[#rows + 1] = { label = line.label, line = line, levels = presence(tree, line, cells) }
  end
  return rows
end

local function shade(level) return level and math.max(math.ceil(level * #SHADES), 1) end

---@param tree lupe.Tree
---@param lines lupe.TreeLine[]
---@return string
function pictures.gantt_text(tree, lines)
  local cells, last = 64, ("%.3f s"):format(length_of(tree))
  local rows = { header = { "", "0" .. (" "):rep(cells - 1 - #last) .. last } }
  for i, row in ipairs(gantt_rows(tree, lines, cells)) do
    local bar = {}
    for cell = 1, cells do
      bar[cell] = SHADES[shade(row.levels[cell])] or " "
    end
    rows[i] = { row.label, (table.concat(bar):gsub(" +$", "")) }
  end
  return require("lupe.tables").text(rows)
end

local BAR = '<svg viewBox="0 0 %d 1" preserveAspectRatio="none" role="img" aria-label="%s" '
  .. 'style="width:100%%;min-width:420px;height:14px;fill:var(--accent)"><title>%s</title>%s</svg>'
local TICK = '<span style="position:absolute;left:%.2f%%;padding-left:3px;border-left:1px solid">%s</span>'

---@param tree lupe.Tree
---@return string html
local function time_axis(tree)
  local length, ticks = length_of(tree), {}
  local extent = { min = 0, max = length, from = 0, to = length, log = false, whole = false, binary = false }
  for i, tick in ipairs(require("lupe.plot.axis").new(extent, 8, "zero").ticks) do
    ticks[i] = tick.at < 0.92 and TICK:format(100 * tick.at, tick.text) or nil -- the label needs room
  end
  return ('<div class="faint" style="position:relative;height:1.5em">%s</div>'):format(table.concat(ticks))
end

---@param row lupe.GanttRow
---@return string
local function hint_of(row)
  if not row.line then return row.label end
  local first, last = math.huge, 0
  for _, task in ipairs(row.line.thread and { row.line.thread } or row.line.members) do
    first, last = math.min(first, task.start), math.max(last, task.start + (task.elapsed or 0))
  end
  local what = row.line.members[2] and ""
    or ": " .. text.shorten(text.command_line(row.line.members[1].argv), 200)
  return ("%.3f to %.3f s%s"):format(first, last, what)
end

---@param tree lupe.Tree
---@param lines lupe.TreeLine[]
---@return string html
function pictures.gantt_html(tree, lines)
  local cells, rows = 800, {}
  for i, row in ipairs(gantt_rows(tree, lines, cells)) do
    local spans, first = {}, 1
    for cell = 1, cells do
      local level = shade(row.levels[cell])
      if cell == cells or level ~= shade(row.levels[cell + 1]) then
        spans[#spans + 1] = level
          and ('<rect x="%d" width="%d" height="1" opacity="%g"/>'):format(
            first - 1,
            cell - first + 1,
            level / #SHADES
          )
        first = cell + 1
      end
    end
    local label = markup.escape(row.label)
    rows[i] = { label, BAR:format(cells, label, markup.escape(hint_of(row)), table.concat(spans)) }
  end
  local header = { "", ("0 to %s s"):format(text.number(length_of(tree))) }
  return '<div class="gantt">'
    .. markup.table(header, { { { "Seconds", time_axis(tree) } }, rows })
    .. "</div>"
end

return pictures

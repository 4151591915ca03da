local core = require "lupe.core"
local errors = require "lupe.errors"
local plot = require "lupe.plot"
local watch = require "lupe.watch"

---A timeline, plotted in the terminal while it is measured.
local scope = {}

---@class lupe.ScopeOptions
---@field metrics? string[] What to plot: counts, or metrics by a part of their label. The default is each group's first.
---@field range? integer How many of the latest samples are shown; 100 by default.
---@field each? fun(at: number, label: string, value?: number) Called for each value that is plotted.

---The latest samples of one metric.
---@class lupe.Trace
---@field group string
---@field label string
---@field x number[]
---@field series table<integer, lupe.plot.Data>
---@field by_cpu? boolean
---@field seen? boolean Whether any sample had a value.
---@field absence? string
---@field translated? boolean

local MAX_RANGE = 1e5
local MAX_SERIES = 8 -- more CPUs than this show as their total
local FRAME = 0.05 -- seconds
local PLOT_MARGIN = 5 -- the lines of a plot outside its axes

---@param group lupe.Group
---@param wanted string
---@return string?
local function match(group, wanted)
  local names = { unpack(group.counts) }
  for _, metric in ipairs((group:expand())) do
    names[#names + 1] = metric.label
  end
  for _, whole in ipairs { true, false } do
    for _, name in ipairs(names) do
      local lower = name:lower()
      if lower == wanted:lower() or not whole and lower:find(wanted:lower(), 1, true) then return name end
    end
  end
end

---A group's own first metric that is no plain time, or else its first count.
---@param group lupe.Group
---@return string
local function headline(group)
  for _, metric in ipairs(group.metrics) do
    if not metric.label:find "^Runtime" then return metric.label end
  end
  return group.counts[1]
end

---@param request lupe.MeasureOptions
---@param wanted? string[]
---@return lupe.Trace[]
local function choose(request, wanted)
  local traces, groups = {}, {}
  local function add(group, label)
    traces[#traces + 1] = { group = group.name, label = label, x = {}, series = {} }
  end
  for i, name in ipairs(request) do
    groups[i] = require("lupe.group").find(name)
    if not wanted then add(groups[i], headline(groups[i])) end
  end
  for i, word in ipairs(wanted or {}) do
    for _, group in ipairs(groups) do
      local label = not traces[i] and match(group, word)
      if label then add(group, label) end
    end
    if not traces[i] then
      errors.raise(
        ("no count or metric is called '%s'"):format(word),
        "`lupe perfctr -H -g GROUP` lists them."
      )
    end
  end
  return traces
end

---@param trace lupe.Trace
---@param entry lupe.Entry
---@param at number
---@param range integer
---@return number? total
local function record(trace, entry, at, range)
  local function value_of(column) return column.metrics[trace.label] or column.counts[trace.label] end
  local by_cpu = #entry.columns > 1
    and #entry.columns <= MAX_SERIES
    and not entry.missing_in_columns[trace.label]
  trace.by_cpu = trace.by_cpu == nil and by_cpu or trace.by_cpu or false
  local full = #trace.x == range
  if full then table.remove(trace.x, 1) end
  table.insert(trace.x, at)
  for i, column in ipairs(trace.by_cpu and entry.columns or { entry.total }) do
    trace.series[i] = trace.series[i]
      or { y = {}, name = trace.by_cpu and require("lupe.notes").heading(column) or nil }
    if full then table.remove(trace.series[i].y, 1) end
    table.insert(trace.series[i].y, value_of(column) or false)
  end
  trace.seen = trace.seen or value_of(entry.total) ~= nil
  trace.absence, trace.translated =
    entry.missing[trace.label], require("lupe.notes").is_translated(entry, trace.label)
  return value_of(entry.total)
end

---@param trace lupe.Trace
---@return lupe.Plot?
local function plot_of(trace)
  if not trace.seen then return nil end
  local title = ("%s: %s%s"):format(
    trace.group,
    trace.label,
    trace.translated and ", in the translated run" or ""
  )
  return plot { title = title, x = trace.x, x_label = "Time [s]", y_range = { 0, false }, unpack(trace.series) }
end

---@param traces lupe.Trace[]
---@param height integer
---@return string
local function draw(traces, height)
  local parts = {}
  for i, trace in ipairs(traces) do
    local drawn = plot_of(trace)
    parts[i] = drawn and drawn:text { height = height }
      or ("%s: %s is missing: %s."):format(trace.group, trace.label, trace.absence or "there is no sample")
  end
  return table.concat(parts, "\n")
end

local function put(...)
  io.stdout:write(...)
  io.stdout:flush()
end

---Keeps the lower part of the terminal for the plots. The command's own output scrolls above them.
---@param traces lupe.Trace[]
---@return fun() redraw
---@return fun() restore
local function take_screen(traces)
  local top, known_rows, last = nil, nil, -FRAME
  local function restore()
    if top then put("\0277\27[r\27[", top, "H\27[J\0278") end
    top = nil
  end
  local function redraw()
    local _, rows = core.system.terminal(1)
    if not rows or os.getenv "TERM" == "dumb" or core.system.now() - last < FRAME then return end
    local height = math.min(math.floor(rows * 0.75 / #traces) - PLOT_MARGIN, 17)
    if rows ~= known_rows then restore() end
    if height < 3 then return end
    if not top then
      local size = #traces * (height + PLOT_MARGIN)
      top, known_rows = rows - size + 1, rows
      io.stdout:write(("\n"):rep(size), "\27[", size, "A\0277\27[1;", top - 1, "r\0278")
    end
    local picture = draw(traces, height):gsub("\n", "\27[K\n")
    put("\0277\27[", top, "H", picture, "\27[J\0278")
    last = core.system.now()
  end
  return redraw, restore
end

---Plots a timeline live if standard output is a terminal, and prints the last picture in any case.
---
---```lua
---lupe.scope.run({ "OS", every = 0.02, run = { "sleep", 0.1 } }, { metrics = { "faults" } })
---```
---@param request lupe.MeasureOptions As for lupe.watch.
---@param options? lupe.ScopeOptions
---@return lupe.Result whole The result of the whole run.
---@return lupe.Plot[] plots The last plot of each metric that had a value.
function scope.run(request, options)
  options = options or {}
  local traces, range, own = choose(request, options.metrics), options.range or 100, {}
  if range % 1 ~= 0 or range < 2 or range > MAX_RANGE then
    errors.raise(("the range must be from 2 to %d samples"):format(MAX_RANGE))
  end
  local redraw, restore = take_screen(traces)
  for key, value in pairs(request) do
    own[key] = value
  end
  function own.each(sample)
    for _, trace in ipairs(traces) do
      for _, entry in ipairs(sample.results) do
        if
          entry.group == trace.group
          and (entry.reads[trace.label] or entry.sources[trace.label] or entry.missing[trace.label])
        then
          local value = record(trace, entry, sample.at, range)
          if options.each then options.each(sample.at, trace.label, value) end
          break
        end
      end
    end
    redraw()
  end
  local whole, plots = errors.ensure(function() return watch(own) end, restore), {}
  io.stdout:write(draw(traces, math.max(math.floor(17 / #traces), 6)), "\n")
  for _, trace in ipairs(traces) do
    plots[#plots + 1] = plot_of(trace)
  end
  ---@cast whole lupe.Result
  return whole, plots
end

return scope

local buffer = require "string.buffer"
local errors = require "lupe.errors"
local files = require "lupe.files"
local formula = require "lupe.formula"

---Writes a timeline while it is measured, so that its length costs no memory.
local timeline = {}

local HIDDEN_PIECE = 2 ^ 14 -- bytes; nobody sees a file until it is complete

---What a layout is told of one group. The values are those of the column that was last evaluated.
---@class lupe.TimelineGroup
---@field index integer
---@field name string
---@field names string[] Its counts, and then its metrics.
---@field counts integer How many of them are counts.
---@field values (number|false)[]
---@field wanted integer[] The values that are worked out: all, unless the layout needs fewer.
---@field quality? lupe.Qualities
---@field possible boolean[] Whether the plan has all that a value needs.
---@field by_gpu? boolean Its columns are GPUs.
---@field package renames boolean It has events under names of its own.
---@field package planned lupe.PlannedGroup

---@class lupe.TimelineLayout
---@field start fun(out: string.buffer, groups: lupe.TimelineGroup[], interval: lupe.Interval)
---@field sample fun(out: string.buffer, group: lupe.TimelineGroup, interval: lupe.Interval, evaluate: function)
---@field finish? fun(out: string.buffer, result: lupe.Result)
---@field stream? file* In place of standard output.

---@param interval lupe.Interval
---@return lupe.TimelineGroup[]
local function groups_of(interval)
  local groups, plan = {}, interval.plan
  for i, planned in ipairs(plan.groups) do
    local names, possible = { unpack(planned.group.counts) }, {}
    local function has(name) return not plan.missing[planned.events[name] or name] end
    for n, name in ipairs(names) do
      possible[n] = has(name)
    end
    for _, metric in ipairs(planned.metrics) do
      names[#names + 1], possible[#names + 1] = metric.label, true
      for _, name in ipairs(metric.reads) do
        possible[#names] = possible[#names] and has(name)
      end
    end
    groups[i] = { index = i, name = planned.group.name, names = names, possible = possible, values = {} }
    groups[i].counts, groups[i].planned = #planned.group.counts, planned
    groups[i].wanted = require("lupe.text").keys(names)
    groups[i].renames = next(planned.events) ~= nil
    groups[i].by_gpu = interval.folded.devices and require("lupe.gpu").owns(planned.group)
  end
  return groups
end

---@param group lupe.TimelineGroup
---@param column lupe.Column
local function gather_quality(group, column)
  local marked, events, mark = {}, group.planned.events, require("lupe.fold").mark
  for n, name in ipairs(group.names) do
    local metric = group.planned.metrics[n - group.counts]
    for _, read in ipairs(group.values[n] and (metric and metric.reads or { name }) or {}) do
      mark(marked, name, column.quality[events[read] or read])
    end
  end
  group.quality = marked.quality
end

---@param group lupe.TimelineGroup
---@param column lupe.Column
local function evaluate(group, column)
  local counts, values, metrics, wanted = column.counts, group.values, group.planned.metrics, group.wanted
  if group.renames then
    counts = setmetatable({}, { __index = counts })
    for name, event in pairs(group.planned.events) do
      counts[name] = column.counts[event]
    end
  end
  for i = 1, #wanted do
    local n = wanted[i]
    if n > group.counts then
      values[n] = group.possible[n] and formula.apply(metrics[n - group.counts], counts, column.time) or false
    else
      values[n] = counts[group.names[n]] or false
    end
  end
  group.quality = nil
  if column.quality then gather_quality(group, column) end
end

---@param options { output?: string, csv?: boolean, json?: boolean }
---@return string
local function format_of(options)
  require("lupe.formats").output(options, { txt = tostring, csv = tostring, json = tostring }) -- only its checks
  local suffix = options.output and options.output:match "[^/]%.(%w+)$"
  return suffix and suffix:lower() or options.csv and "csv" or options.json and "json" or "txt"
end

---Measures a timeline and writes it as it grows: to standard output, or to a .txt, .csv or .json file, which
---appears when it is complete.
---
---```lua
---lupe.timeline.record({ "OS", every = 0.02, run = { "sleep", 0.05 } }, { csv = true })
---```
---@param request lupe.MeasureOptions With `every`.
---@param options? { output?: string, csv?: boolean, json?: boolean, likwid?: boolean, outprefix?: string }
---@return lupe.Result whole The result of the whole run.
function timeline.record(request, options)
  options = options or {}
  if type(request) ~= "table" or not request.every then
    errors.raise "a timeline needs 'every', in seconds"
  end
  local suffix = format_of(options)
  local layouts = require "lupe.timeline_layouts"
  local layout = options.likwid and not options.output and layouts.likwid(options) or layouts[suffix]()
  local sink = options.output and files.create(options.output, io.stdout)
  local out, groups, stream = buffer.new(), nil, layout.stream or io.stdout
  local function flush()
    if sink then return sink.write(out:get()) end
    stream:write(out --[[@as string]])
    out:reset()
    local written, problem = stream:flush()
    -- A command is worth finishing even so. Without one, the timeline would go on for nobody.
    if not written and not request.run then errors.raise("cannot write the timeline: " .. problem) end
  end
  local own = {}
  for key, value in pairs(request) do
    own[key] = value
  end
  local hidden = sink and sink.hidden
  own.handover = hidden and "late" or "prompt"
  function own.on_interval(interval)
    if not groups then
      groups = groups_of(interval)
      layout.start(out, groups, interval)
    end
    for i = interval.turn or 1, interval.turn or #groups do
      layout.sample(out, groups[i], interval, evaluate)
    end
    if not hidden or #out > HIDDEN_PIECE then flush() end
  end
  local ok, result = pcall(require "lupe.measure", own)
  if ok and layout.finish then layout.finish(out, result) end
  if ok then flush() end
  if sink then sink.finish(ok) end
  if not ok then error(result, 0) end
  return result
end

return timeline

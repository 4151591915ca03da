local core = require "lupe.core"
local formula = require "lupe.formula"
local tasks = require "lupe.tasks"

local now = core.system.now

---The use of each CPU and the groups' metrics over time, in bounded memory.
local history = {}

---Each list has one value an interval, or `false` where there is none.
---@class lupe.TreeTimeline
---@field at number[] The end of each interval.
---@field cpus { cpu: integer, busy: (number|false)[] }[] The share of time in which anything ran there.
---@field metrics { group: string, name: string, values: (number|false)[] }[]

---Running totals at one moment.
---@class lupe.TreeSample
---@field at number
---@field busy table<integer, number>
---@field counts table<string, number>

---@class lupe.TreeRecorder
---@field step number
---@field start number The moment from which the command's time counts.
---@field package pid integer
---@field package due number
---@field package plan lupe.Plan
---@field package cpus integer[]
---@field package read? fun(outcome: lupe.Outcome, seconds: number): lupe.Folded
---@field package samples lupe.TreeSample[]
local Recorder = {}
Recorder.__index = Recorder

local MOST_SAMPLES = 1000 -- beyond them, intervals double
local MOST_OVERHEAD = 0.1 -- of one CPU
local FEWEST_TICKS = 3 -- in less, a CPU's use is mostly rounding

---@param plan lupe.Plan
---@param sessions lupe.Session[]
---@param cpus integer[]
---@param step number
---@return lupe.TreeRecorder
function history.recorder(plan, sessions, cpus, step)
  local self = { plan = plan, cpus = cpus, step = step, due = step, samples = {} }
  for _, planned in ipairs(plan.groups) do
    if planned.metrics[1] and not self.read then
      self.read = require("lupe.intervals").reader(plan, sessions)
    end
  end
  return setmetatable(self, Recorder)
end

---@param cpus integer[]
---@return table<integer, number>
local function busy_seconds(cpus)
  local usage, busy = tasks.cpu_usage(), {}
  for i, cpu in ipairs(cpus) do
    busy[i] = usage[cpu] and usage[cpu][1] + usage[cpu][2]
  end
  return busy
end

---@param pid integer
function Recorder:begin(pid)
  self.samples[0] = {
    at = 0,
    busy = busy_seconds(self.cpus),
    counts = setmetatable({}, { __index = function() return 0 end }),
  }
  self.pid = pid
end

---@param self lupe.TreeRecorder
---@param outcome table
local function sample(self, outcome)
  local last = self.samples[#self.samples]
  local new = { at = math.max(outcome.time, last.at), busy = busy_seconds(self.cpus), counts = {} }
  for name, count in pairs(self.read and self.read(outcome, new.at - last.at).total.counts or {}) do
    new.counts[name] = last.counts[name] and last.counts[name] + count
  end
  self.samples[#self.samples + 1] = new
end

---@return number seconds Until the next sample.
function Recorder:poll()
  local at = now() - self.start
  if at < self.due then return self.due - at end
  sample(self, { running = true, pid = self.pid, time = at })
  local count = #self.samples
  if count >= MOST_SAMPLES then
    for i = 1, count do
      self.samples[i] = self.samples[2 * i]
    end
    self.step = 2 * self.step
  end
  local after = now() - self.start -- a source with many threads is slow to read
  self.due = at + math.max(self.step, after - at > 1e-3 and (after - at) / MOST_OVERHEAD or 0)
  return self.due - after
end

---@param self lupe.TreeRecorder
---@param planned lupe.PlannedGroup
---@param metric lupe.Metric
---@return (number|false)[]? values Unless there is none at all.
local function metric_values(self, planned, metric)
  local quantities, values, any = require "lupe.quantities", {}, false
  for i, new in ipairs(self.samples) do
    local last = self.samples[i - 1]
    local counts = setmetatable({}, {
      __index = function(_, name)
        local key = planned.events[name] or name
        local is_level = quantities[key] and quantities[key].mean -- its sum over intervals means nothing
        return not is_level and new.counts[key] and new.counts[key] - last.counts[key] or nil
      end,
    })
    values[i] = formula.apply(metric, counts, not self.plan.missing.time and new.at - last.at or nil) or false
    any = any or values[i]
  end
  local is_only_time = #metric.reads == 1 and metric.reads[1] == "time"
  return any and not is_only_time and values or nil
end

---Short intervals share the value of the span that they make up.
---@param samples lupe.TreeSample[]
---@param index integer Of the CPU.
---@return (number|false)[]
local function busy_shares(samples, index)
  local shares, from, least, last = {}, samples[0], FEWEST_TICKS * tasks.tick, samples[#samples]
  for i, new in ipairs(samples) do
    local span = new.at - from.at
    if new == last or span >= least and last.at - new.at >= least then
      local busy = span >= least
        and new.busy[index]
        and from.busy[index]
        and new.busy[index] - from.busy[index]
      for j = #shares + 1, i do
        shares[j] = busy and math.floor(math.max(0, math.min(busy / span, 1)) * 1000 + 0.5) / 1000 or false
      end
      from = new
    end
  end
  return shares
end

---@param outcome lupe.Outcome
---@return lupe.TreeTimeline
function Recorder:finish(outcome)
  sample(self, outcome)
  local samples, timeline = self.samples, { at = {}, cpus = {}, metrics = {} }
  if #samples > 1 and samples[#samples].at - samples[#samples - 1].at < self.step / 2 then
    table.remove(samples, #samples - 1)
  end
  for i, new in ipairs(samples) do
    timeline.at[i] = math.floor(new.at * 1e6 + 0.5) / 1e6
  end
  for c, cpu in ipairs(self.cpus) do
    timeline.cpus[c] = { cpu = cpu, busy = busy_shares(samples, c) }
  end
  local seen = {}
  for _, planned in ipairs(self.plan.groups) do
    for _, metric in ipairs(planned.metrics) do
      local values = not seen[metric.label] and metric_values(self, planned, metric)
      seen[metric.label] = true
      timeline.metrics[#timeline.metrics + 1] = values
          and { group = planned.group.name, name = metric.label, values = values }
        or nil
    end
  end
  return timeline
end

return history

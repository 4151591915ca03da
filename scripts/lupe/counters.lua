local core = require "lupe.core"
local errors = require "lupe.errors"
local fold = require "lupe.fold"
local group = require "lupe.group"
local plan = require "lupe.plan"
local quantities = require "lupe.quantities"
local result = require "lupe.result"

local now = core.system.now

---Counters on this process. Calling the module opens them: `lupe.counters { "cpu_time" }`.
---@class lupe.counters
---@overload fun(options: lupe.CounterOptions): lupe.Counters
local counters = {}

---@class lupe.CounterOptions
---@field [integer] string|lupe.Group Quantities and groups.
---@field source? string Force a source.

---Counts the work of all this process's threads, over each span from `start` to `stop`.
---@class lupe.Counters
---@field missing table<string, string> Why a quantity has no count.
---@field package plan lupe.Plan
---@field package handles lupe.Handle[]
---@field package derive? fun(counts: table<string, number>)
---@field package elapsed number
---@field package since? number
---@field package closed? boolean
local Counters = {}
Counters.__index = Counters

---@param self lupe.Counters
---@param method string
local function check_open(self, method)
  if getmetatable(self) ~= Counters then
    errors.raise(("write counters:%s(), with a colon"):format(method))
  end
  if self.closed then errors.raise "the counters are closed" end
end

local spans_running = 0
local compile_on_demand = false

---Keeps the JIT off except while counters run, as the prompt does.
---@nodoc
function counters.compile_only_while_counting()
  compile_on_demand = true
  if spans_running == 0 then jit.off() end
end

---@param change 1|-1
local function note_span(change)
  spans_running = spans_running + change
  if not compile_on_demand then return end
  if spans_running > 0 then return jit.on() end
  jit.off()
  jit.flush() -- or what was compiled would still be entered
end

---Starts a span.
---@return lupe.Counters self
function Counters:start()
  check_open(self, "start")
  if self.since then errors.raise "the counters are running already" end
  note_span(1)
  -- The costliest source starts last, and outside the loop, whose step it would count as a FLOP.
  local handles = self.handles
  self.since = now()
  for i = 1, #handles - 1 do
    handles[i]:start()
  end
  if handles[1] then handles[#handles]:start() end
  return self
end

---The counts of all spans so far, by quantity, with their `time`.
---@param into? table A table to fill, which spares a loop the making of one.
---@return table<string, number>
function Counters:read(into)
  check_open(self, "read")
  local counts, handles = into or {}, self.handles
  for i = #handles, 1, -1 do
    handles[i]:read(counts)
  end
  if not self.plan.missing.time then
    counts.time = self.since and self.elapsed + now() - self.since or self.elapsed
  end
  if self.derive then self.derive(counts) end
  return counts
end

---Ends a span.
---@return table<string, number> counts As `read` gives them.
function Counters:stop()
  check_open(self, "stop")
  if not self.since then errors.raise "the counters are not running" end
  for i = #self.handles, 1, -1 do
    self.handles[i]:stop()
  end
  self.elapsed, self.since = self.elapsed + now() - self.since, nil
  note_span(-1)
  return self:read()
end

---The counts so far as a result, with the groups' metrics.
---@return lupe.Result
function Counters:result()
  check_open(self, "result")
  local deliveries = {}
  for i, handle in ipairs(self.handles) do
    local report = { total = {} }
    report.quality, report.missing = handle:read(report.total), handle.missing
    report.devices = handle.devices
    deliveries[i] = { request = self.plan.requests[i], report = report }
  end
  local time = self.since and self.elapsed + now() - self.since or self.elapsed
  return result.of_run(self.plan, fold.run(self.plan, deliveries, { time = time }), {})
end

---Frees the counters. The garbage collector does so too, but later.
function Counters:close()
  for _, handle in ipairs(self.closed and {} or self.handles) do
    handle:close()
  end
  if self.since then note_span(-1) end
  self.closed, self.since = true, nil
end

function Counters:__tostring() return self.closed and "closed counters" or tostring(self:result()) end

---Gives the function that adds sums of parts and the groups' names for events, if there are any.
---@param planned lupe.Plan
---@return fun(counts: table<string, number>)?
local function derivation(planned)
  local aliases = {}
  for _, member in ipairs(planned.groups) do
    for name, event in pairs(member.events) do
      aliases[name] = event
    end
  end
  if not next(aliases) and not next(planned.sums) then return nil end
  return function(counts)
    for name, parts in pairs(planned.sums) do
      counts[name] = fold.sum(counts, name, parts)
    end
    for name, event in pairs(aliases) do
      counts[name] = counts[event]
    end
  end
end

---@param groups lupe.Group[]
---@param source? string
---@param gpus? lupe.GpuList
---@return lupe.Counters
local function open(groups, source, gpus)
  local planned = plan.make(groups, { source = source, gpus = gpus, in_process = true })
  local self = setmetatable(
    { plan = planned, handles = {}, missing = {}, elapsed = 0, derive = derivation(planned) },
    Counters
  )
  local function note(missing)
    for name, refusal in pairs(missing or {}) do
      self.missing[name] = refusal.reason
    end
  end
  note(planned.missing)
  for i, request in ipairs(planned.requests) do
    self.handles[i] = request.source.open(request)
    note(self.handles[i].missing)
  end
  return self
end

---Opens counters on this process. They are stopped until `start`.
---
---```lua
---local counters = lupe.counters { "cpu_time", "page_faults" }
---counters:start()
---local text = ("x"):rep(1e7)
---print(#text, counters:stop().page_faults)
---counters:close()
---```
---@param options lupe.CounterOptions
---@return lupe.Counters
function counters.open(options)
  if type(options) == "string" then options = { options } end
  errors.check_keys("lupe.counters", options, { source = "string" })
  if #options == 0 then errors.raise("no quantity is given", "`lupe groups --quantities` lists them.") end
  local groups, names = {}, {}
  for index = 1, table.maxn(options) do
    local name = options[index]
    if quantities[name] then
      names[#names + 1] = name
    else
      groups[#groups + 1] = group.find(name)
    end
  end
  if #names > 0 then table.insert(groups, 1, group.new { counts = names }) end
  return open(groups, options.source)
end

local COMMAND_KEYS = { "skip", "native_time", "env", "stdin", "stdout", "stderr" }

---The part of lupe.measure that measures a function.
---@nodoc
---@param groups lupe.Group[]
---@param cpus? integer[]
---@param options lupe.MeasureOptions
---@return lupe.Result
function counters.measure(groups, cpus, options)
  for _, key in ipairs(COMMAND_KEYS) do
    if options[key] then errors.raise(("'%s' applies to a command, not to fn"):format(key)) end
  end
  local self = open(groups, options.source, options.gpus)
  local before = cpus and require("lupe.pin").thread(cpus)
  return errors.ensure(function()
    self:start()
    options.fn()
    self:stop()
    return self:result()
  end, function()
    self:close()
    if before then core.affinity.set(before) end
  end)
end

return setmetatable(counters --[[@as table]], { __call = function(_, ...) return counters.open(...) end }) --[[@as lupe.counters]]

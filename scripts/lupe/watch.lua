local errors = require "lupe.errors"
local machine = require "lupe.machine"
local measure = require "lupe.measure"
local result = require "lupe.result"

---@class lupe.WatchOptions : lupe.MeasureOptions
---@field each? fun(sample: lupe.Sample): boolean? Called after each interval. If it returns false, the watch ends.

---The result of one interval. Its `time` is the length of the interval.
---@class lupe.Sample : lupe.Result
---@field at number The end of the interval, in seconds since the start.

---Samples for a `for` loop. After the loop, `result` is that of the whole run.
---@class lupe.Watch
---@field result? lupe.Result
---@field close fun(self) Ends a watch that the loop has left early, and kills its command.

local STOP = {}

---@param options lupe.WatchOptions
---@param each fun(sample: lupe.Sample): boolean?
---@return lupe.Result?
local function run(options, each)
  local request, description = { every = 1 }, machine.describe()
  for key, value in pairs(options) do
    request[key] = key ~= "each" and value or nil
  end
  function request.on_interval(interval)
    local document = { at = interval.at, machine = description, results = {} }
    for i = interval.turn or 1, interval.turn or #interval.plan.groups do
      table.insert(document.results, result.entry(interval.plan.groups[i], interval.plan, interval.folded))
    end
    local sample = result.new(document) --[[@as lupe.Sample]]
    if each(sample) == false then error(STOP) end
  end
  local ok, whole = pcall(measure, request)
  if not ok and whole ~= STOP then error(whole, 0) end
  return ok and whole or nil
end

---@param options lupe.WatchOptions
---@return lupe.Watch
local function iterate(options)
  local self, started = {}, false
  local thread = coroutine.create(function() self.result = run(options, coroutine.yield) end)
  local function resume(go_on)
    if coroutine.status(thread) ~= "suspended" then return nil end
    local ok, sample = coroutine.resume(thread, go_on)
    if not ok then error(sample, 0) end
    started = true
    return sample
  end
  function self.close()
    if started then resume(false) end
  end
  return setmetatable(self, {
    __call = function() return resume(true) end,
    __tostring = function() return "a watch, which runs in a loop: for sample in WATCH do ... end" end,
  })
end

---Measures one interval after another, `every` seconds each (1 by default), and the last partial one too. It takes
---the options of lupe.measure. With neither `run` nor `pid` it counts whole CPUs, for `seconds` or until Ctrl-C.
---
---```lua
---for sample in lupe.watch { "OS", every = 0.02, run = { "sleep", 0.05 } } do
---  print(sample.at, sample.counts.page_faults)
---end
---```
---@param options lupe.WatchOptions
---@return lupe.Watch|lupe.Result|nil samples With `each`, the result of the whole run, unless `each` ended it.
local function watch(options)
  if type(options) ~= "table" then
    errors.raise(("lupe.watch takes a table, not a %s"):format(type(options)))
  end
  if options.each == nil then return iterate(options) end
  if type(options.each) ~= "function" then errors.raise "'each' of lupe.watch must be a function" end
  return run(options, options.each)
end

return watch

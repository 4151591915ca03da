local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local group = require "lupe.group"
local history = require "lupe.tree.history"
local processes = require "lupe.tree.processes"
local result = require "lupe.result"
local totals = require "lupe.tree.totals"

---@class lupe.TreeOptions
---@field [integer] string|lupe.Group The groups. The default is IPC and top-down, where the hardware has them.
---@field run (string|number)[] The command and its arguments. No shell reads them.
---@field select? string|string[] Keep only the subtrees of processes with such a name; `*` and `?` are wildcards.
---@field wait? boolean Go on until the processes that outlive the command have ended too.
---@field every? number Seconds between the samples of the timeline (0.1).
---@field cpus? lupe.CpuList Confine the command to these CPUs.
---@field source? string Force a source.
---@field env? table<string, string|number|false> As for lupe.measure, and so are the keys below.
---@field stdin? string
---@field stdout? string
---@field stderr? string
---@field quiet? boolean
---@field wrapper? boolean

---The result of the whole run, with its processes.
---@class lupe.Tree : lupe.Result
---@field processes lupe.Process[] In the order of their birth.
---@field cpus integer[] Those that the command could use.
---@field timeline lupe.TreeTimeline
---@field missing_in_processes table<string, string> Why processes lack a value.

local KEYS = {
  run = "table|string",
  select = "table|string",
  wait = "boolean",
  every = "number",
  cpus = "string|number|table",
  source = "string",
  env = "table",
  stdin = "string",
  stdout = "string",
  stderr = "string",
  quiet = "boolean",
  wrapper = "boolean",
}
local PASSED_ON = { "run", "source", "env", "stdin", "stdout", "stderr", "quiet", "wrapper" }
local SHORTEST_INTERVAL = 1e-3

---Only what the hardware counts itself, so that nothing is translated unasked.
---@return lupe.Group
---@return lupe.Refusal? refusal Why there is no IPC.
local function default_group()
  local hardware = require("lupe.sources").find "hardware"
  local has_cycles, refusal = hardware.offers("cycles", {})
  if not has_cycles then
    return group.new { name = "TIME", counts = { "user_time", "system_time" } },
      refusal or { reason = "this CPU counts no cycles" }
  end
  local definition = { name = "IPC", counts = { "cycles" } }
  definition.metrics = { { "IPC", function(c) return c.instructions / c.cycles end } }
  local top_down = group.find "TMA"
  for _, name in ipairs(top_down.counts) do
    if hardware.offers(name, {}) then
      definition.name, definition.counts[#definition.counts + 1] = "TMA", name
    end
  end
  for _, metric in ipairs(definition.name == "TMA" and top_down.metrics or {}) do
    if metric.label:find "%[%%%]$" then table.insert(definition.metrics, { metric.label, metric.formula }) end
  end
  return group.new(definition)
end

---Takes the place of a lupe.ModeRun in lupe.measure.
---@class lupe.TreeRun : lupe.Mode
---@field options lupe.TreeOptions
---@field allowed integer[]
---@field plan lupe.Plan
---@field family lupe.TreeFamily
---@field timeline lupe.TreeTimeline
---@field refusal? lupe.Refusal
local Run = {}
Run.__index = Run

---@param plan lupe.Plan
function Run:adopt(plan)
  self.plan = plan
  -- Without the kernel's records of threads the counters would want a tracer, and a task can have only one.
  for _, request in ipairs(self.refusal and {} or plan.requests) do
    local counts_events = request.source.observes and request.required[1]
    self.per_thread = self.per_thread or counts_events and require("lupe.perf.threads").supported()
  end
end

---Nearly all that `build` makes is kept, so the collector would walk it again and again for nothing.
---@generic T
---@param build fun(): T
---@return T
local function uncollected(build)
  ---@diagnostic disable-next-line: param-type-mismatch
  if not collectgarbage "isrunning" then return build() end
  collectgarbage "stop"
  ---@diagnostic disable-next-line: param-type-mismatch, redundant-parameter
  return errors.ensure(build, function() collectgarbage("restart", -1) end) -- as after a collection
end

---@param problem? string
local function cannot_follow(problem)
  errors.raise(
    ("cannot follow the command with ptrace: %s"):format(problem),
    "Lupe may be under a debugger or in a sandbox, or kernel.yama.ptrace_scope is above 1. "
      .. "`lupe perfctr -g OS` gives the totals without it."
  )
end

---@param launch lupe.Launch
---@param hooks lupe.RunOptions
---@param sessions lupe.Session[]
---@return lupe.Outcome
function Run:run(launch, hooks, sessions)
  local follower, problem = core.follow.open()
  if not follower then
    return errors.raise("cannot start the process that follows the command: " .. problem)
  end
  local recorder = history.recorder(self.plan, sessions, self.allowed, self.options.every or 0.1)
  local own = { wrapper = hooks.wrapper, every = math.min(hooks.every or math.huge, recorder.step) }
  function own.attach(pid)
    local attached, refusal = follower:attach(pid)
    if not attached then cannot_follow(refusal) end
    if hooks.attach then hooks.attach(pid) end
    for _, session in ipairs(sessions) do
      if session.begin then session:begin() end
    end
    recorder:begin(pid)
  end
  function own.started(moment) recorder.start = moment end
  function own.poll()
    if hooks.poll then hooks.poll() end
    return math.min(recorder:poll(), hooks.every or math.huge)
  end
  launch.traceable, launch.linger, launch.cpus = true, self.options.wait, self.options.cpus and self.allowed
  return errors.ensure(function()
    local outcome = command.run(launch, own)
    self.timeline = recorder:finish(outcome)
    self.family = uncollected(function() return processes.read(follower, recorder.start, outcome) end)
    return outcome
  end, function() follower:close() end)
end

---@param whole lupe.Folded
---@param document table
---@return lupe.Result
function Run:result(whole, document)
  local list = self.family.processes
  document.processes, document.cpus, document.timeline = list, self.allowed, self.timeline
  document.missing_in_processes = uncollected(
    function() return totals.add(list, self.plan, whole, #self.allowed, not self.refusal) end
  )
  if self.refusal then document.missing_in_processes["IPC and top-down"] = self.refusal.reason end
  for _, notice in ipairs(self.family.notices) do
    table.insert(document.notices, notice)
    if not self.options.quiet then errors.notice(notice) end
  end
  whole.columns = {} -- the processes have them
  local tree = result.of_run(self.plan, whole, document)
  totals.keep_formulas(tree, self.plan)
  return tree
end

---Runs a command once, and follows every process and thread that it starts.
---
---```lua
---local tree = lupe.tree { run = { "sh", "-c", "ls | wc -l" } }
---for _, process in ipairs(tree.processes) do
---  print(process.name, process.utime, process.total.on_core)
---end
---```
---@param options lupe.TreeOptions
---@return lupe.Tree
local function tree(options)
  errors.check_keys("lupe.tree", options, KEYS)
  if not options.run then
    errors.raise("lupe.tree takes a command", 'An example is lupe.tree { run = { "make", "-j2" } }.')
  end
  local every = options.every or 1
  if every ~= every or every < SHORTEST_INTERVAL then
    errors.raise "the least time between samples is 1 ms"
  end
  local self, request = setmetatable({ options = options }, Run), { unpack(options) }
  self.allowed = options.cpus
      and require("lupe.text").keys(require("lupe.cpus").set(require "lupe.cpus"(options.cpus)))
    or require("lupe.pin").current()
  if not request[1] then
    request[1], self.refusal = default_group()
  end
  for _, key in ipairs(PASSED_ON) do
    request[key] = options[key]
  end
  request.mode, request.once = self, true -- a second run would have other processes
  local measured = require "lupe.measure"(request) --[[@as lupe.Tree]]
  if options.select then processes.select(measured, options.select, options.quiet) end
  return measured
end

return tree

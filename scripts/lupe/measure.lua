local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"
local fold = require "lupe.fold"
local group = require "lupe.group"
local plan = require "lupe.plan"
local result = require "lupe.result"

---@class lupe.MeasureOptions
---@field [integer] string|lupe.Group The groups, by name, by file, or as quantities joined by commas.
---@field run? (string|number)[] The command and its arguments. No shell reads them.
---@field fn? function Measure a call of this function instead, with all threads of this process.
---@field cpus? lupe.CpuList Pin the threads to these CPUs in order, and give each CPU a column.
---@field gpus? lupe.GpuList The GPUs that GPU groups measure. The default is all.
---@field skip? string A hexadecimal mask of the new threads that are not pinned.
---@field source? string Force a source.
---@field machine? string [Model](model.md) the caches of the machine in this file of hwloc's XML.
---@field native_time? boolean Run a translated command once more, natively, for its time, cycles and faults.
---@field once? boolean The command cannot run twice, so no remedy names `native_time`.
---@field env? table<string, string|number|false> Changes to the command's environment; false removes a variable.
---@field stdin? string A file for the command to read.
---@field stdout? string A file for its output, such as /dev/null.
---@field stderr? string A file for its errors, which may be the same.
---@field seconds? number Count for this long, or until `run` ends: whole CPUs, or the process `pid`.
---@field pid? integer Count this running process and its descendants, until it ends or `run` does.
---@field system_wide? true|lupe.CpuList Count all that runs on these CPUs; `true` is `cpus`, or else every CPU.
---@field only_on? lupe.CpuList Count the command only while it runs on these CPUs, without pinning it.
---@field per_thread? boolean Give each thread a column, also for the kernel source and on the largest machines.
---@field rotate? number Count one group at a time, each for this many seconds.
---@field every? number Seconds between the samples of [lupe.watch](modes.md#timelines).
---@field handover? "prompt"|"late" `on_interval` keeps no interval and runs no command; "late" lets it get several at a time.
---@field on_interval? function What lupe.watch and lupe.timeline build on.
---@field mode? table What lupe.tree builds on: it runs the command and makes the result.
---@field markers? boolean|"optional" Also count in the command's [marker regions](markers.md), for `regions`.
---With "optional", a command that has none gets no notice.
---@field quiet? boolean Keep notices in the result only, and off standard error.
---@field wrapper? boolean Leave it to the command what Ctrl-C does, and give a result whatever ends it.
---@field prepare? fun(request: lupe.SourceRequest, launch: lupe.Launch): lupe.Session Called in place of the translator's own.

local KEYS = {
  run = "table|string",
  fn = "function",
  cpus = "string|number|table",
  gpus = "string|number|table",
  skip = "string",
  source = "string",
  machine = "string",
  native_time = "boolean",
  once = "boolean",
  env = "table",
  stdin = "string",
  stdout = "string",
  stderr = "string",
  seconds = "number",
  pid = "number",
  system_wide = "boolean|string|number|table",
  only_on = "string|number|table",
  per_thread = "boolean",
  rotate = "number",
  every = "number",
  on_interval = "function",
  mode = "table",
  markers = "boolean|string",
  handover = "string",
  quiet = "boolean",
  wrapper = "boolean",
  prepare = "function",
}
local EXAMPLE = 'An example is lupe.measure { "OS", run = { "ls", "-l" } }.'
local STREAMS = { "stdin", "stdout", "stderr" }
local EXPECTED_SIGNALS = { [2] = true, [13] = true } -- SIGINT and SIGPIPE, of which a shell says nothing either

---@class lupe.Measurement
---@field options lupe.MeasureOptions
---@field plan lupe.Plan
---@field launch? lupe.Launch
---@field mode? lupe.ModeRun
---@field markers? lupe.MarkedRun
---@field notices string[]

---@param self lupe.Measurement
---@param text? string
local function notify(self, text)
  self.notices[#self.notices + 1] = text
  if text and not self.options.quiet then errors.notice(text) end
end

---A launch for one run, which a source may change.
---@param self lupe.Measurement
---@param opened table[] Gets the files that must be closed.
---@return lupe.Launch
local function copy_launch(self, opened)
  local original, options = assert(self.launch), self.options
  local launch = { path = original.path, cpus = original.cpus, env = {} }
  launch.argv = table.move(original.argv, 1, #original.argv, 1, {})
  for name, value in pairs(original.env) do
    launch.env[name] = value
  end
  for _, stream in ipairs(STREAMS) do
    if stream == "stderr" and options.stderr and options.stderr == options.stdout then
      launch.stderr = launch.stdout
    elseif options[stream] then
      local file, problem = files.open(options[stream], stream == "stdin" and "r" or "w")
      if not file then errors.raise(("cannot open %s as %s: %s"):format(options[stream], stream, problem)) end
      launch[stream], opened[#opened + 1] = file, file
    end
  end
  return launch
end

---@param sessions lupe.Session[]
---@param hook "attach"|"poll"
---@return function?
local function combined(sessions, hook)
  local function call_each(argument)
    for _, session in ipairs(sessions) do
      if session[hook] then session[hook](session, argument) end
    end
  end
  for _, session in ipairs(sessions) do
    if session[hook] then return call_each end
  end
end

---Runs the command once, for some of the sources.
---@param self lupe.Measurement
---@param requests lupe.SourceRequest[]
---@return lupe.Outcome
---@return lupe.Delivery[]
local function run_once(self, requests)
  local opened, sessions, deliveries = {}, {}, {}
  local outcome = errors.ensure(function()
    local launch, every = self.launch and copy_launch(self, opened), nil
    if self.markers then requests = self.markers:join(requests) end
    for i, request in ipairs(requests) do
      local prepare = request.source.distorts and self.options.prepare or request.source.prepare
      sessions[i] = (request.prepare or prepare)(request, launch --[[@as lupe.Launch]])
      opened[#opened + 1] = sessions[i]
      notify(self, sessions[i].warning)
      if sessions[i].every then every = math.min(every or math.huge, sessions[i].every) end
    end
    local hooks = {
      attach = combined(sessions, "attach"),
      poll = combined(sessions, "poll"),
      every = every,
      wrapper = self.options.wrapper,
    }
    local ended = self.mode and self.mode:run(launch, hooks, sessions) or command.run(assert(launch), hooks)
    for i, session in ipairs(sessions) do
      deliveries[i] = { request = requests[i], report = session:collect(ended) }
      for _, text in ipairs(deliveries[i].report.notices or {}) do
        notify(self, text)
      end
    end
    return ended
  end, function()
    for _, resource in ipairs(opened) do
      if resource.close then resource:close() end
    end
  end)
  return outcome, deliveries
end

---Runs the command translated and then natively. The second run counts only if it ends as the first did.
---@param self lupe.Measurement
---@return lupe.Outcome
---@return lupe.Delivery[]
local function run_twice(self)
  local translated, native = {}, {}
  for _, request in ipairs(self.plan.requests) do
    table.insert(request.source.distorts and translated or native, request)
    request.watch_input = true
  end
  local input_start = core.system.seek(0)
  local outcome, deliveries = run_once(self, translated)
  local again, more, failure
  local took_input = false
  for _, delivery in ipairs(deliveries) do
    took_input = took_input or delivery.report.took_input == true
  end
  if outcome.interruption then
    failure = "the first run was interrupted, so there was no native one"
  elseif took_input then
    failure =
      "the first run used up its input, so there was no native one: give it a file in place of the pipe"
  else
    if input_start then core.system.seek(0, input_start) end
    again, more = run_once(self, native)
    if again.status ~= outcome.status then
      failure = ("the native run ended with status %d, the translated one with %d"):format(
        again.status,
        outcome.status
      )
    end
  end
  for i, request in ipairs(native) do
    deliveries[#deliveries + 1] = not failure
        and { request = request, report = more[i].report, other_run = true }
      or nil
    for _, name in ipairs(failure and request.names or {}) do
      self.plan.missing[name] = { reason = failure }
    end
  end
  if failure then
    notify(self, failure)
    self.plan.native_time = false
    if self.plan.translator.distorts == "modelled" then self.plan.missing.time = { reason = failure } end
  else
    outcome.time = again.time
  end
  return outcome, deliveries
end

---@param expression? lupe.CpuList
---@return integer[]?
local function resolve_cpus(expression)
  if not expression then return nil end
  local list, seen = require("lupe.cpus").resolve(expression), {}
  for _, cpu in ipairs(list) do
    if seen[cpu] then
      errors.raise(
        ("the CPU list names CPU %d twice"):format(cpu),
        "More threads than CPUs go round the list."
      )
    end
    seen[cpu] = true
  end
  return list
end

---@param groups lupe.Group[]
---@param cpus? integer[]
---@param options lupe.MeasureOptions
---@param mode? lupe.ModeRun
---@return lupe.Result
local function measure_command(groups, cpus, options, mode)
  local words = type(options.run) == "string" and { options.run } or options.run --[[@as string[] ]]
  for key in pairs(words or {}) do
    if type(key) ~= "number" then
      errors.raise(("a command is a list of words, and has no key '%s'"):format(key))
    end
  end
  local launch, pinned = words and command.resolve(words, options.env), cpus
  local self = { options = options, launch = launch, mode = mode, notices = {} }
  cpus = mode and mode.cpus or cpus or options.markers and resolve_cpus(options.only_on) or nil
  self.plan = plan.make(groups, {
    source = options.source or options.machine and "model",
    machine = options.machine,
    native_time = options.native_time,
    once = options.once,
    cpus = cpus,
    gpus = options.gpus,
    mode = mode,
  })
  if mode then mode:adopt(self.plan) end
  self.markers = options.markers
      and require("lupe.markers").new(self.plan, cpus, options.markers == "optional")
    or nil
  if launch and pinned then notify(self, require("lupe.pin").command(launch, pinned, options.skip)) end
  local outcome, deliveries
  if self.plan.native_time then
    outcome, deliveries = run_twice(self)
  else
    outcome, deliveries = run_once(self, self.plan.requests)
  end
  local quality = outcome.survivors
      and { incomplete = "processes that the command started were still running" }
    or nil
  if quality then notify(self, "the command left processes running, and their work is not fully counted") end
  if outcome.signal and not outcome.interruption and not EXPECTED_SIGNALS[outcome.signal] then
    notify(self, ("%s was ended by signal %d (%s)"):format(words[1], outcome.signal, outcome.signal_name))
  elseif outcome.status ~= 0 and not options.wrapper then
    notify(self, ("%s ended with status %d"):format(words[1], outcome.status))
  end
  local folded = fold.run(self.plan, deliveries, { time = outcome.time, cpus = cpus, quality = quality })
  local argv = launch and table.move(launch.argv, #launch.argv - #words + 1, #launch.argv, 1, {})
  local document = { command = argv, exit = launch and outcome.status, notices = self.notices }
  if os.getenv "OMPI_COMM_WORLD_RANK" or os.getenv "PMI_RANK" or os.getenv "SLURM_PROCID" then
    document.mpi = require("lupe.mpi.identity").of(self.plan, cpus, mode)
  end
  if self.markers then return self.markers:result(folded, document) end
  if mode then return mode:result(folded, document) end
  return result.of_run(self.plan, folded, document)
end

---Measures a command or a function, once.
---
---```lua
---local r = lupe.measure { "OS", cpus = "N:0", run = { "sleep", 0.01 } }
---print(r.time, r.counts.context_switches, r.metrics["CPU utilization [%]"])
---```
---@param options lupe.MeasureOptions
---@return lupe.Result
local function measure(options)
  if type(options) == "table" and (rawget(options, "group") or rawget(options, "groups")) then
    errors.raise("the groups of lupe.measure come first, with no key", EXAMPLE)
  end
  errors.check_keys("lupe.measure", options, KEYS)
  local has_mode = options.seconds or options.pid or options.system_wide or options.every or options.rotate
  has_mode = has_mode or options.only_on or options.per_thread
  if options.markers then has_mode = require("lupe.markers").check(options) end
  if not has_mode and (options.run == nil) == (options.fn == nil) then
    errors.raise("lupe.measure takes either run or fn, or else pid or seconds", EXAMPLE)
  end
  if options.machine and (options.fn or options.source and options.source:lower() ~= "model") then
    errors.raise "only the model source, on a command, can stand for another machine"
  end
  local groups = group.find_all(options)
  local cpus = resolve_cpus(options.cpus)
  local mode = has_mode and require("lupe.modes").new(options, resolve_cpus, cpus) or options.mode
  if options.run or mode then return measure_command(groups, cpus, options, mode) end
  return require("lupe.counters").measure(groups, cpus, options)
end

return measure

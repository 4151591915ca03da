local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local fold = require "lupe.fold"
local result = require "lupe.result"

local now = core.system.now

---Measurements other than one total for one command: whole CPUs, a running process, timelines and rotation.
local modes = {}

---What sources see as `mode` in a context and in a request.
---@class lupe.Mode
---@field scope? "cpus"|"process" What is counted, if not the command.
---@field cpus? integer[] The CPUs of the columns.
---@field pid? integer
---@field unpinned? boolean The command runs anywhere, but counts only on these CPUs.
---@field per_thread? boolean Totals for each thread are asked for, whatever they cost.
---@field sampled? boolean Counts are read while the work goes on.
---@field every? number Seconds between samples.
---@field turns? table<string, true>[] Under rotation, the names that each group needs.

---@class lupe.ModeRun : lupe.Mode
---@field options lupe.MeasureOptions
---@field plan lupe.Plan
---@field sums lupe.Folded[] Under rotation, each group's counts.
---@field watched? integer With no command, a descriptor that tells of the process's end.
local Mode = {}
Mode.__index = Mode

local SHORTEST_INTERVAL = 1e-5
local IDLE_PAUSE = 3600
local BATCH, BATCH_COLUMNS, SHORTEST_BATCHED = 64, 256, 0.02 -- a batch must not make the next sample late
local COMMAND_KEYS = { "skip", "env", "stdin", "stdout", "stderr" }
local CONFLICTS = {
  { "native_time", "seconds", "a given time is part of one run, so it has no native time" },
  { "pid", "system_wide", "a measurement is either of a process or of whole CPUs" },
  { "only_on", "cpus", "a pinned command is counted on the CPUs that it is pinned to" },
  { "native_time", "every", "a timeline is of one run, so it has no native time" },
  { "native_time", "rotate", "rotation is within one run, so it has no native time" },
  { "per_thread", "every", "a timeline has columns for CPUs, not for threads" },
  { "per_thread", "rotate", "rotation has columns for CPUs, not for threads" },
  { "per_thread", "cpus", "pinned work has columns for CPUs, not for threads" },
  { "per_thread", "system_wide", "counts of whole CPUs cannot be split by thread" },
}

---@param options table
local function check(options)
  if options.fn then errors.raise "a function is measured as a whole, in this process" end
  for _, conflict in ipairs(CONFLICTS) do
    if options[conflict[1]] and options[conflict[2]] then errors.raise(conflict[3]) end
  end
  for _, key in ipairs(options.run and {} or COMMAND_KEYS) do
    if options[key] then errors.raise(("'%s' applies to a command, and there is none"):format(key)) end
  end
  if not options.run and not options.pid and (options.only_on or options.per_thread) then
    errors.raise "neither a command nor a process is given"
  end
  if options.seconds and options.per_thread and not options.pid then
    errors.raise "counts of whole CPUs cannot be split by thread"
  end
  for _, key in ipairs { "seconds", "every", "rotate" } do
    local seconds = options[key] or 1
    if seconds ~= seconds or seconds < SHORTEST_INTERVAL then
      errors.raise(("a time of %g s is too short; the least is 10 us"):format(seconds))
    end
  end
end

---@param pid number
local function check_process(pid)
  local status = pid % 1 == 0
    and pid > 0
    and pid < 2 ^ 31
    and require("lupe.files").read(("/proc/%d/status"):format(pid))
  if not status then errors.raise(("there is no process %s"):format(pid)) end
  local leader = tonumber(tostring(status):match "\nTgid:%s*(%d+)")
  if leader ~= pid then
    errors.raise(("%d is a thread, not a process"):format(pid), ("Its process is %d."):format(leader))
  end
end

---@param options lupe.MeasureOptions
---@param resolve fun(list?: lupe.CpuList): integer[]?
---@param cpus? integer[] Those of `options.cpus`.
---@return lupe.ModeRun
function modes.new(options, resolve, cpus)
  check(options)
  local self =
    { options = options, cpus = cpus, pid = options.pid, per_thread = options.per_thread, sums = {} }
  self.every, self.sampled = options.every, (options.every or options.rotate) ~= nil
  local wide = options.system_wide
    or not (options.pid or options.only_on or options.run and not options.seconds)
  if options.pid then
    check_process(options.pid)
    self.scope, self.cpus = "process", resolve(options.only_on) or cpus
  elseif wide then
    local listed = wide ~= true and resolve(wide --[[@as lupe.CpuList]])
    self.scope, self.cpus = "cpus", listed or cpus or require("lupe.machine").online_cpus()
  elseif options.only_on then
    self.unpinned, self.cpus = true, resolve(options.only_on)
  end
  return setmetatable(self, Mode)
end

---Puts what a tool's options -c, --system-wide, -p, -S, -t, -T, --per-thread and --execpid say into a request.
---@param request lupe.MeasureOptions
---@param options table<string, any>
---@param logical? boolean As for lupe.cpus.
function modes.read_options(request, options, logical)
  local listed = options.cpus and require "lupe.cpus"(options.cpus, { logical = logical })
  if listed and request.cpus then
    errors.raise(
      "-c and -C exclude each other",
      "-C LIST --system-wide pins the command and counts whole CPUs."
    )
  end
  request.pid, request.seconds, request.per_thread = options.pid, options.stethoscope, options.per_thread
  request.every, request.rotate, request.system_wide = options.timeline, options.rotate, options.system_wide
  if listed then
    request[(options.pid or options.execpid or request.markers) and "only_on" or "system_wide"] = listed
  end
end

---Takes note of the plan, before the sources prepare.
---@param plan lupe.Plan
function Mode:adopt(plan)
  self.plan, self.turns = plan, self.options.rotate and {}
  for i, planned in ipairs(self.turns and plan.groups or {}) do
    self.turns[i] = require("lupe.plan").names_of(plan, planned)
  end
end

---One interval of a timeline.
---@class lupe.Interval
---@field at number Its end, in seconds since the start.
---@field folded lupe.Folded
---@field plan lupe.Plan
---@field turn? integer Under rotation, the one group that it has.

---@param self lupe.ModeRun
---@param sessions lupe.Session[]
---@return fun(outcome: lupe.Outcome, unseen?: boolean): lupe.Interval end_interval
local function sampler(self, sessions)
  local intervals, options, last, turn_start = require "lupe.intervals", self.options, 0, 0
  collectgarbage "step" -- the launcher puts the first collection off, and fresh pages would cost more than it does
  local read, turn = intervals.reader(self.plan, sessions, self.cpus), self.turns and 1
  return function(outcome, unseen)
    local at = math.max(outcome.time, last)
    local interval = {
      at = at,
      folded = read(outcome, math.floor((at - last) * 1e9 + 0.5) / 1e9),
      plan = self.plan,
      turn = turn,
    }
    last = at
    if turn then self.sums[turn] = intervals.add(self.sums[turn], interval.folded) end
    if
      turn
      and outcome.running
      and at - turn_start >= options.rotate - (self.every or options.rotate) / 2
    then
      turn, turn_start = turn % #self.turns + 1, at
      for _, session in ipairs(sessions) do
        if session.turn then session:turn(turn) end
      end
    end
    if options.on_interval and not unseen then options.on_interval(interval) end
    return interval
  end
end

---Where all samples rest on perf events, and nobody keeps them, a tape can take them.
---@param self lupe.ModeRun
---@param sessions lupe.Session[] They have attached.
---@param sample function
---@return function? begin It takes the time of the start, and gives what lupe.perf.tape does.
local function taping(self, sessions, sample)
  local options, counters = self.options, {}
  if not options.handover or self.turns then return nil end
  for _, session in ipairs(sessions) do
    if not session.counters then return nil end
    counters[#counters + 1] = session:counters()
  end
  local batch = options.handover == "late" and self.every >= SHORTEST_BATCHED and BATCH or 1
  local grid = { step = self.every, watched = self.watched }
  grid.seconds = options.seconds and options.seconds - SHORTEST_INTERVAL
  grid.room = math.max(math.min(batch, math.floor(BATCH_COLUMNS / (self.cpus and #self.cpus or 1))), 1)
  local tape = require "lupe.perf.tape"
  return function(start)
    grid.start = start
    return tape.new { counters = counters, grid = grid, sample = sample, deliver = options.on_interval }
  end
end

---Waits with no command: for the time, the end of the process, or a signal.
---@param self lupe.ModeRun
---@param hooks lupe.RunOptions
---@param elapsed fun(): number
---@return lupe.Outcome
local function keep_vigil(self, hooks, elapsed)
  local vigil, problem = core.vigil.open(self.pid)
  if not vigil then return errors.raise("cannot wait for the process: " .. problem) end
  local seconds = self.options.seconds or math.huge
  local outcome = errors.ensure(function()
    self.watched = vigil:descriptor()
    hooks.attach(self.pid or 0)
    hooks.started(now())
    local pause = hooks.every --[[@as number]]
    while true do
      local left = seconds - elapsed()
      local last = pause >= left - SHORTEST_INTERVAL
      local ended, signal = vigil:wait(last and left or pause)
      if ended or signal or last or elapsed() >= seconds then
        return { time = elapsed(), status = 0, interruption = signal }
      end
      pause = hooks.poll() or pause
    end
  end, function() vigil:close() end)
  if not hooks.wrapper then command.obey(outcome.interruption) end
  return outcome
end

---Ends the count while the command runs on.
---@param sessions lupe.Session[]
---@param outcome lupe.Outcome
local function freeze(sessions, outcome)
  for _, session in ipairs(sessions) do
    local report = session:collect(outcome)
    session.collect = function() return report end
  end
end

---Stands in for lupe.command.run.
---@param launch? lupe.Launch
---@param hooks lupe.RunOptions The sessions' own.
---@param sessions lupe.Session[]
---@return lupe.Outcome
function Mode:run(launch, hooks, sessions)
  local step = self.every or self.options.rotate
  local sample, due, start = step and sampler(self, sessions), step or math.huge, 0
  local so_far, own = { running = true }, { wrapper = hooks.wrapper }
  local limit, cut = launch and self.options.seconds or math.huge, nil
  local tape, follow, finish
  local function elapsed() return now() - start end
  local function sample_last(outcome)
    if finish then finish() end
    if sample then outcome.time = sample(outcome).at end -- a sample may have come just after the end
  end
  function own.attach(pid)
    if hooks.attach then hooks.attach(pid) end
    tape = sample and not hooks.every and taping(self, sessions, sample)
    for _, session in ipairs(sessions) do
      if session.begin then session:begin() end
    end
    so_far.pid = pid
  end
  function own.started(moment)
    start = moment
    if tape then
      follow, finish = tape(start)
    end
  end
  -- Samples keep to their grid. One that comes late covers the longer time, and none is made up for.
  function own.poll()
    if cut then return IDLE_PAUSE end
    if hooks.poll then hooks.poll() end
    if follow and not follow() then return 0 end
    so_far.time = elapsed()
    if so_far.time >= limit - SHORTEST_INTERVAL then
      cut = { time = so_far.time, status = 0 }
      sample_last(cut)
      freeze(sessions, cut)
      return IDLE_PAUSE
    end
    if follow then return (self.options.seconds or IDLE_PAUSE) - so_far.time end
    if sample and so_far.time >= due - SHORTEST_INTERVAL then
      due = (math.floor((so_far.time + SHORTEST_INTERVAL) / step) + 1) * step
      sample(so_far)
    end
    return math.min(math.min(due, limit) - elapsed(), hooks.every or IDLE_PAUSE)
  end
  own.every = math.min(due, limit, hooks.every or IDLE_PAUSE)
  if launch then
    launch.traceable, launch.unattended = self.per_thread, self.options.on_interval ~= nil
  end
  local outcome = launch and command.run(launch, own) or keep_vigil(self, own, elapsed)
  if self.scope or cut then outcome.survivors = false end
  if cut then
    outcome.time = cut.time
  else
    sample_last(outcome)
  end
  return outcome
end

local NO_TURN = { reason = "the measurement ended before this group's turn", remedy = "Rotate faster." }

---The result of the run, with what was counted. Under rotation, each group's entry covers its own turns.
---@param whole lupe.Folded
---@param document table The keys that go beside `results`.
---@return lupe.Result
function Mode:result(whole, document)
  document.scope, document.pid = self.scope, self.pid
  if not self.turns then return result.of_run(self.plan, whole, document) end
  document.results = {}
  for i, planned in ipairs(self.plan.groups) do
    local sum = self.sums[i]
      or {
        total = { counts = {} },
        columns = {},
        missing = setmetatable({}, { __index = function() return NO_TURN end }),
        missing_in_columns = {},
        time_source = whole.time_source,
      }
    local columns = { sum.total, unpack(sum.columns) }
    table.move(sum.devices or {}, 1, #(sum.devices or {}), #columns + 1, columns)
    for _, column in ipairs(self.sums[2] and columns or {}) do
      for name in pairs(column.counts) do
        fold.mark(column, name, { incomplete = "it covers only this group's turns" })
      end
    end
    document.results[i] = result.entry(planned, self.plan, sum)
  end
  return result.new(document)
end

return modes

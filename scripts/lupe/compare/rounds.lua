-- Runs the commands of a comparison in rounds: each once a round, in a random order and then in its reverse.
local analysis = require "lupe.compare.analysis"
local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"
local subjects = require "lupe.compare.subjects"
local text = require "lupe.text"

local now = core.system.now

local PLAIN_NAMES = { "time", "cpu_time", "user_time", "system_time", "page_faults" }
local PLAIN = { time = true, cpu_time = true, user_time = true, system_time = true, page_faults = true }
local MOST_FAILURES_IN_A_ROW, SECONDS_A_COMMAND, PROGRESS_EVERY = 3, 3, 0.1
-- Every look at the intervals is a chance for a false alarm. The early ones together get this share of it.
local EARLY_SHARE, LOOK_GROWTH = 0.2, 1.5

---@class lupe.Rounds
---@field comparison lupe.Comparison
---@field options lupe.CompareOptions
---@field runners { subject: lupe.Compared, run: (fun(round: integer): integer), failed: integer }[]
---@field prepare? lupe.Launch
---@field null file*
---@field seed integer
---@field start number
---@field shown? number When the progress was last shown.

---@param self lupe.Rounds
---@param own? table<string, string>
---@return table<string, string|number|false>?
local function environment(self, own)
  if not (own and self.options.env) then return own or self.options.env end
  local all = {}
  for _, env in ipairs { self.options.env, own } do
    for name, value in pairs(env) do
      all[name] = value
    end
  end
  return all
end

---@param self lupe.Rounds
---@param words string[]
---@param env? table<string, string>
---@return lupe.Launch
local function launch_of(self, words, env)
  local launch = command.resolve(words, environment(self, env))
  launch.stdin = self.null
  if not self.options.show_output then
    launch.stdout, launch.stderr = self.null, self.null
  end
  return launch
end

---@param self lupe.Rounds
---@param notice? string
local function notify(self, notice)
  for _, known in ipairs(self.comparison.notices) do
    if known == notice then return end
  end
  self.comparison.notices[#self.comparison.notices + 1] = notice
end

---With no group, a run is a vfork and a wait.
---@param self lupe.Rounds
---@param subject lupe.Compared
---@return fun(round: integer): integer
local function plain_runner(self, subject)
  local launch, options = launch_of(self, subject.command, subject.env), self.options
  if options.cpus then
    notify(self, require("lupe.pin").command(launch, require "lupe.cpus"(options.cpus)))
  end
  if not next(launch.env) then launch.env = nil end
  for i, name in ipairs(PLAIN_NAMES) do
    subject.names[i], subject.sources[name] = name, i > 1 and "kernel" or nil
  end
  return function(round)
    local input, problem
    if options.stdin then
      input, problem = files.open(options.stdin, "r")
      if not input then errors.raise(("cannot open %s as stdin: %s"):format(options.stdin, problem)) end
    end
    launch.stdin = input or self.null
    local outcome = command.run(launch)
    if input then input:close() end
    if outcome.survivors then
      notify(self, subject.name .. " left processes running, which may disturb later runs")
    end
    local usage = outcome.usage
    subject.runs[#subject.runs + 1] = round > 0
        and outcome.status == 0
        and {
          round = round,
          time = outcome.time,
          cpu_time = math.floor((usage[1] + usage[2]) * 1e6 + 0.5) / 1e6,
          user_time = usage[1],
          system_time = usage[2],
          page_faults = usage[3] + usage[4],
        }
      or nil
    return outcome.status
  end
end

---@param self lupe.Rounds
---@param subject lupe.Compared
---@param groups lupe.Group[]
---@return fun(round: integer): integer
local function measuring_runner(self, subject, groups)
  local options, request = self.options, { unpack(groups) }
  request.run, request.env, request.quiet = subject.command, environment(self, subject.env), true
  request.source, request.native_time, request.cpus = options.source, options.native_time, options.cpus
  request.stdin, request.stdout = options.stdin or "/dev/null", not options.show_output and "/dev/null" or nil
  request.stderr = request.stdout
  command.resolve(request.run, request.env) -- refuses a missing program before any other runs
  return function(round)
    local result = require "lupe.measure"(request)
    for _, notice in ipairs(result.exit == 0 and result.notices or {}) do
      notify(self, notice)
    end
    if round > 0 and result.exit == 0 then subjects.add_result(subject, result, round) end
    return result.exit --[[@as integer]]
  end
end

---The groups that were named, with what the gates need besides, and the plan for them. None for times alone.
---@param self lupe.Rounds
---@return lupe.Group[]?
---@return lupe.Plan?
local function choose_groups(self)
  local options, gates = self.options, self.comparison.gates
  local plain = not (options.groups or {})[1] and not options.source
  for _, gate in ipairs(gates) do
    plain = plain and PLAIN[gate.name]
  end
  if plain then return nil end
  local group, quantities, groups, names = require "lupe.group", require "lupe.quantities", {}, { "time" }
  for i, name in ipairs(options.groups or {}) do
    groups[i] = group.find(name)
    for _, metric in ipairs(groups[i]:expand()) do
      names[#names + 1] = metric.label
    end
    table.move(groups[i].counts, 1, #groups[i].counts, #names + 1, names)
  end
  for _, gate in ipairs(gates) do
    groups[#groups + 1] = quantities[gate.name] and group.new { counts = { gate.name } }
  end
  groups[1] = groups[1]
    or group.new { counts = { (options.source or ""):lower() == "kernel" and "cpu_time" or "instructions" } }
  local quantity_names = text.keys(quantities)
  analysis.check_gates(
    self.comparison,
    table.move(quantity_names, 1, #quantity_names, #names + 1, names),
    "A metric needs the -g of its group; `lupe groups --quantities` lists the counts."
  )
  local plan =
    require("lupe.plan").make(groups, { source = options.source, native_time = options.native_time })
  local counter = plan.source_of.instructions
  if counter and counter.offers("spin_instructions", {}) then
    groups[#groups + 1] = group.new { counts = { "spin_instructions" } }
  end
  return groups, plan
end

---@param self lupe.Rounds
---@param round integer
---@param runner table
local function show_progress(self, round, runner)
  local at = now()
  if not self.shown or at - self.shown < PROGRESS_EVERY then return end
  local place = round == 0 and "warm-up" or "round " .. round
  local line = ("%s, %.1f s: %s"):format(place, at - self.start, text.printable(runner.subject.name))
  io.stderr:write("\r\27[K", text.shorten(line, math.max((core.system.terminal(2) or 80) - 1, 20)))
  self.shown = at
end

---A generator of its own leaves a script's math.random as it was.
---@param self lupe.Rounds
local function shuffle(self)
  local runners = self.runners
  for i = #runners, 2, -1 do
    self.seed = self.seed * 48271 % 2147483647
    local j = math.floor(self.seed / 2147483647 * i) + 1
    runners[i], runners[j] = runners[j], runners[i]
  end
end

---A place in the round can be worth some time, and chance alone would often give one command the same place.
---@param runners table[]
local function reverse(runners)
  for i = 1, #runners / 2 do
    runners[i], runners[#runners + 1 - i] = runners[#runners + 1 - i], runners[i]
  end
end

---@param self lupe.Rounds
---@param round integer
local function run_round(self, round)
  if round % 2 == 1 then
    shuffle(self)
  else
    reverse(self.runners)
  end
  for i = #self.runners, 1, -1 do
    local runner = self.runners[i]
    show_progress(self, round, runner)
    local status = self.prepare and command.run(self.prepare).status or 0
    if status ~= 0 then
      notify(self, "the command that prepares a run failed, which counts as that run's failure")
    end
    status = status == 0 and runner.run(round) or status
    runner.failed = status ~= 0 and runner.failed + 1 or 0
    if status ~= 0 then table.insert(runner.subject.failures, { round = round, exit = status }) end
    if runner.failed >= MOST_FAILURES_IN_A_ROW and not runner.subject.runs[1] then
      table.remove(self.runners, i)
    end
  end
end

---@param self lupe.Rounds
---@param alpha number
---@return string stopped
---@return number? alpha For intervals that ended the runs early.
local function run_rounds(self, alpha)
  local options = self.options
  local most = options.runs or options.max_runs or math.max(10000, options.min_runs or 0)
  local least = options.runs or options.min_runs or math.min(3, most)
  for _ = 1, options.warmup or 1 do
    run_round(self, 0)
  end
  local deadline, looks, next_look = now() + (options.seconds or SECONDS_A_COMMAND * #self.runners), 0, least
  for round = 1, most do
    run_round(self, round)
    if not self.runners[1] then return "failures" end
    if round == next_look and round < most then
      looks, next_look = looks + 1, math.ceil(round * LOOK_GROWTH)
      local early = alpha * EARLY_SHARE / (looks * (looks + 1))
      local enough = true
      for _, runner in ipairs(self.runners) do
        enough = enough and #runner.subject.runs >= least
      end
      if enough and analysis.is_tight(self.comparison, early, options.precision or 0.01) then
        return "precision", early
      end
    end
    if round >= least and round < most and now() >= deadline then return "budget" end
  end
  return "runs"
end

---@param self lupe.Rounds
---@return fun() restore
local function set_up(self)
  local options, groups, plan = self.options, choose_groups(self)
  for _, subject in ipairs(self.comparison.commands) do
    if not subject.file then
      local run = groups and measuring_runner(self, subject, groups) or plain_runner(self, subject)
      table.insert(self.runners, { subject = subject, run = run, failed = 0 })
    end
  end
  self.prepare = options.prepare and launch_of(self, subjects.words(options.prepare, options.shell))
  -- Times are truer with random addresses, but counts repeat only without.
  if not (plan and plan.translator) then
    return function() end
  end
  local before, problem = core.process.fix_addresses(true)
  if problem then notify(self, ("addresses stay random (%s), so counts may vary"):format(problem)) end
  return function() core.process.fix_addresses(before or false) end
end

---@param comparison lupe.Comparison
---@param options lupe.CompareOptions
---@return string stopped
---@return number alpha The chance of a false alarm that is left for the intervals.
---@return integer? signal That ended the runs.
return function(comparison, options)
  local self = { comparison = comparison, options = options, runners = {}, start = now() }
  self.null, self.seed =
    errors.must("open /dev/null", files.open("/dev/null", "r+")),
    math.floor(self.start * 1e9) % 2147483646 + 1
  local progress = options.progress
  if progress == nil then
    progress = core.system.terminal(2) and not options.quiet and not options.show_output
  end
  self.shown = progress and 0 or nil
  local alpha, restore = 1 - comparison.confidence, set_up(self)
  local vigil = errors.must("watch for signals", core.vigil.open()) -- it keeps a signal that comes between two runs
  local ok, stopped, early = pcall(run_rounds, self, alpha)
  vigil:close()
  restore()
  self.null:close()
  if progress then io.stderr:write "\r\27[K" end
  alpha = early or options.runs and alpha or alpha * (1 - EARLY_SHARE)
  if ok then return stopped, alpha end
  local problem = stopped --[[@as table]]
  if errors.is(problem) and problem.cause == "interrupted" then
    return "interrupted", alpha, problem.status - 128
  end
  error(problem, 0)
end

local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local wire = require "lupe.mpi.wire"

local now = core.system.now

-- Runs the launcher, collects the ranks' messages, and ends a job of which a part has failed.

---@class lupe.JobOutcome
---@field parts lupe.RankPart[] In order of arrival.
---@field failed? lupe.RankPart The first rank that failed by itself.
---@field status integer The launcher's.
---@field interruption? integer

local GRACE = 1 -- seconds for the other ranks to end by themselves
local PATIENCE = 5 -- seconds of silence after which the next, harder step is taken
local REPEATS, REPEAT_PAUSE = 8, 0.3 -- a rank kills its program at the third signal in quick succession
local PAUSE = 0.05
local LEFT_EARLY = "rank %d has ended without MPI_Finalize, which this launcher allows. "
  .. "If the others wait for it, Ctrl-C ends them and keeps their counts"
local SIGHUP, SIGINT, SIGKILL, SIGTERM = 1, 2, 9, 15

---A site's script may stand before the launcher, and would pass no signal on.
---@param launcher lupe.Launcher
---@param pid integer Of what was started.
---@return integer
local function process_of(launcher, pid)
  for _, thread in ipairs(require("lupe.tasks").threads(pid)) do
    if launcher.recognizes(core.system.real_path(("/proc/%d/exe"):format(thread.pid)) or "") then
      return thread.pid
    end
  end
  return pid
end

---Gives the function that takes the next step towards the job's end, when its time has come: the programs are
---stopped, their results come in, and then the launcher is told to finish.
---@param launcher lupe.Launcher
---@param state { pid: integer, heard: number, complete?: boolean, stopping?: boolean }
---@return fun(interruption?: integer)
local function ender(launcher, state)
  local steps = { { signal = launcher.stop, after = GRACE } } -- `after` is in seconds since the step before
  for i = 1, REPEATS do
    steps[i + 1] = { signal = launcher.stop, after = i == 1 and PATIENCE or REPEAT_PAUSE }
  end
  local finish, taken, since = #steps + 1, 0, nil
  for _, signal in ipairs { launcher.finish, launcher.finish, SIGKILL } do
    steps[#steps + 1] = { signal = signal, after = PATIENCE }
  end
  return function(interruption)
    since = since or now()
    -- The launcher has had any other signal itself. At a second one it would leave its ranks behind.
    local told = interruption and interruption ~= SIGINT and interruption ~= SIGHUP and not launcher.abrupt
    if told and launcher.finish == SIGTERM then taken = math.max(taken, finish) end
    local next_step = math.min(taken + 1, #steps)
    local after = steps[next_step].after
    if state.complete and taken < finish then
      taken = finish
    elseif taken == 0 and interruption then
      taken = 1
    elseif now() > (after == PATIENCE and math.max(since, state.heard) or since) + after then
      taken = next_step
    else
      return
    end
    since, state.stopping = now(), true
    core.process.send(process_of(launcher, state.pid), steps[taken].signal)
  end
end

---Tells the rank that failed from those that were ended for it, by Lupe or by the launcher's SIGTERM.
---@param job lupe.JobOutcome
---@param part lupe.RankPart One with a fault, or a status other than 0.
---@param stopping? boolean
local function assign_blame(job, part, stopping)
  local earlier, terminated = job.failed, 128 + SIGTERM
  if not part.failure and (stopping or job.interruption or earlier and part.exit == terminated) then
    part.stopped = true
  elseif earlier and earlier.exit == terminated then
    job.failed, earlier.stopped = part, true
  else
    job.failed = earlier or part
  end
end

---@param launch lupe.Launch
---@param launcher lupe.Launcher
---@param token string
---@param size integer
---@return lupe.JobOutcome
return function(launch, launcher, token, size)
  local job, state, shapes = { parts = {} }, { heard = 0 }, {}
  local receive = wire.receiver(token, require("lupe.errors").tell, function(rank, message)
    local part = require("lupe.mpi.parts").unpack(message, shapes)
    part.rank, job.parts[#job.parts + 1] = rank, part
    if part.exit ~= 0 or part.fault then assign_blame(job, part, state.stopping) end
    state.heard, state.complete = now(), #job.parts >= size
    if message.left_early and not state.left then state.left = { rank = rank, at = now() } end
  end)
  local pipe, writer = core.pipe.open()
  if not pipe then return errors.raise("cannot make a pipe: " .. writer) end
  local end_job, open = ender(launcher, state), true
  local function poll(interruption)
    job.interruption = interruption
    local piece = open and pipe:read(PAUSE)
    open = piece and true or false
    if piece then receive(piece) end
    if job.failed or interruption then
      end_job(interruption)
    elseif state.left and not state.complete and now() > state.left.at + GRACE then
      errors.notice(LEFT_EARLY:format(state.left.rank))
      state.left.at = math.huge
    end
    return open and 0 or PAUSE
  end
  launch.stderr, launch.sheltered = writer, launcher.abrupt
  -- At Ctrl-C or a hang-up, a launcher would kill the ranks before they could report.
  core.process.block(SIGINT, true)
  core.process.block(SIGHUP, true)
  return errors.ensure(function()
    local outcome = command.run(
      launch,
      { wrapper = true, every = 0, poll = poll, attach = function(pid) state.pid = pid end }
    )
    job.status, job.interruption = outcome.status, outcome.interruption
    local piece, deadline = pipe:read(0), now() + PATIENCE -- what the job left running may hold the pipe
    while piece and piece ~= "" and now() < deadline do
      receive(piece)
      piece = pipe:read(0)
    end
    receive()
    return job
  end, function()
    pipe:close()
    core.process.block(SIGINT, false)
    core.process.block(SIGHUP, false)
  end)
end

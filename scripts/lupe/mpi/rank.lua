local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local launchers = require "lupe.mpi.launchers"
local placement = require "lupe.mpi.placement"
local wire = require "lupe.mpi.wire"

-- What the launcher starts in place of each rank: it pins and measures the program, and sends one message home.

local OWN_FAILURE, SIGHUP, SIGINT = 125, 1, 2
local LONGEST_HOLD, LAST_HOLD = 60, 2

---@param orders table<string, string[]>
---@return lupe.MpiOptions
local function options_of(orders)
  local options = { unpack(orders.group or {}) }
  for _, key in ipairs { "threads", "distance", "per_domain", "pin", "skip", "source" } do
    options[key] = orders[key] and orders[key][1]
  end
  for _, key in ipairs { "force", "logical", "markers" } do
    options[key] = orders[key] and true
  end
  options.run, options.env = orders.run, {}
  for _, setting in ipairs(orders.env or {}) do
    local name, value = setting:match "^([^=]*)=(.*)$"
    options.env[name or setting] = value or false
  end
  return options
end

---A launcher kills every rank, results and all, when it hears of an abort or loses a connection. So the program
---talks to it through this process. Where that cannot be set up, it talks to it directly.
---@param env table<string, string|number|boolean> Gets the variables that lead the program here.
local function stand_between(env)
  local descriptor, server, port = tonumber(os.getenv "PMI_FD"), nil, nil
  if descriptor then core.pmi.stand_between(descriptor) end
  for setting in (require("lupe.files").read "/proc/self/environ" or ""):gmatch "%Z+" do
    local name, head, address = setting:match "^(PMIX_SERVER_URI%d*)=([^;]*;tcp4://)([%d.]+:%d+)$"
    if name and not server then
      server, port = address, core.pmi.listen_for(address:match "(.*):(.*)")
    end
    if port and address == server then env[name] = head .. "127.0.0.1:" .. port end
  end
end

---@param options lupe.MpiOptions
---@param place integer From 0.
---@param neighbours integer With this rank.
---@return table message
local function run_program(options, place, neighbours)
  local pattern, env = placement.pattern(options), assert(options.env)
  local cpus = placement.of_node(pattern, neighbours)[place + 1]
  if env.OMP_NUM_THREADS == nil then env.OMP_NUM_THREADS = pattern.threads end
  if not options[1] then
    local launch = command.resolve(options.run, env)
    local notices = { require("lupe.pin").command(launch, cpus, options.skip) }
    local exit = command.run(launch, { wrapper = true }).status
    return { exit = exit, cpus = cpus, notices = notices, command = options.run }
  end
  stand_between(env)
  local request = { run = options.run, env = env, cpus = cpus, wrapper = true, quiet = true, unpack(options) }
  request.skip, request.source, request.markers, request.once =
    options.skip, options.source, options.markers, true
  return require("lupe.mpi.parts").pack(require "lupe.measure"(request))
end

---@param words string[] The orders.
---@return integer status
return function(words)
  local orders = wire.orders(words)
  if not (orders.launcher and orders.token) then errors.raise "only lupe mpirun itself starts a rank" end
  local launcher, options = launchers.load(orders.launcher[1]), options_of(orders)
  local rank, place, neighbours = launcher.place()
  if not (rank and place and neighbours) then
    errors.raise(
      ("the launcher has not told this rank its place, as %s would"):format(orders.launcher[1]),
      "Name its kind with -mpi."
    )
  end
  core.process.end_with_parent() -- a launcher that is killed leaves its ranks running
  core.process.kill_at_insistence(launcher.stop)
  core.process.block(SIGINT, false) -- these were blocked for the launcher alone
  core.process.block(SIGHUP, false)
  -- From here on, signals end the program and not this process.
  local vigil = errors.must("watch for signals", core.vigil.open())
  local done, message = pcall(function()
    if orders.probe then return { exit = 0, room = { placement.room(placement.pattern(options)) } } end
    return run_program(options, place --[[@as integer]], neighbours --[[@as integer]])
  end)
  if not done then
    local problem = errors.is(message) and message or {}
    message = { exit = problem.status or OWN_FAILURE, failure = errors.cause(message), hint = problem.hint }
  end
  local unfinished, abort_status = core.pmi.overheard()
  if abort_status then
    message.exit, message.fault = abort_status, "aborted"
  elseif unfinished and message.exit == 0 and launcher.lenient and launcher.lenient() then
    message.left_early = true
  elseif unfinished and message.exit == 0 then
    message.fault = "unfinished"
  end
  message.host = core.system.identity().host
  wire.send(orders.token[1], rank --[[@as integer]], message)
  -- Once a rank has failed, a launcher may kill the others and their results. So it learns of that last.
  -- Where the signal to finish has come already, as at a batch job's time limit, no other will.
  local deadline = core.system.now() + (core.process.has_heard(launcher.finish) and LAST_HOLD or LONGEST_HOLD)
  while (message.exit ~= 0 or message.fault) and core.system.now() < deadline do
    if select(2, vigil:wait(1)) == launcher.finish then break end
  end
  vigil:close()
  return message.exit
end

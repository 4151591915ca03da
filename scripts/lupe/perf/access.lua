local core = require "lupe.core"
local machine = require "lupe.machine"

---Opens single events, and says what a refusal means.
local access = {}

---One event on one PMU.
---@class lupe.PerfSpec
---@field key string The same for all specs that count the same.
---@field name string
---@field pmu lupe.Pmu
---@field request table For lupe.core.counter.open.
---@field level integer The highest perf_event_paranoid that lets a user count it in a task of their own.

local EPERM, ENOENT, EACCES, EBUSY, EINVAL, ENOSYS, EOPNOTSUPP = 1, 2, 13, 16, 22, 38, 95
local ESRCH, ENFILE, EMFILE = 3, 23, 24
local SWITCHES, MIGRATIONS = 3, 4
local WORDS = { "type", "config", "config_high", "config1", "config1_high", "config2", "config2_high" }
local FORBIDDEN = { [0] = "counting whole CPUs and sockets", "counting inside the kernel" }

---The PMU of the kernel's own events.
access.software = { name = "software", type = 1, core = false }

---@param event lupe.Event
---@param code table
---@return lupe.PerfSpec
local function specify(event, code)
  local unit, request, words = code.pmu, {}, {}
  for i, word in ipairs(WORDS) do
    request[word], words[i] = code[word], code[word] or 0
  end
  -- Other PMUs refuse every exclude bit, and the scheduler's events would be a false zero in user mode.
  if unit.core or unit.type == 1 and code.config ~= SWITCHES and code.config ~= MIGRATIONS then
    request.user_only, request.kernel_only = event.modes == nil, event.modes == "kernel"
  end
  local beyond_the_task = unit.cpumask or unit.core and (event.terms.any or 0) ~= 0
  return {
    key = unit.name .. " " .. table.concat(words, " ") .. (event.modes or ""),
    name = event.name,
    pmu = unit,
    request = request,
    level = beyond_the_task and 0 or request.user_only and 2 or 1,
  }
end

---@type table<lupe.Event, lupe.PerfSpec[]>
local specs_of = setmetatable({}, { __mode = "k" })

---An event on each PMU of its class.
---@param event lupe.Event
---@return lupe.PerfSpec[]
function access.specs(event)
  if specs_of[event] then return specs_of[event] end
  local specs = {}
  if event.pmu == "software" and event.terms.config then -- spares the OS group all of sysfs
    specs[1] = specify(event, { pmu = access.software, type = 1, config = event.terms.config })
  else
    for i, code in ipairs(require("lupe.pmu").encode(event) or {}) do
      specs[i] = specify(event, code)
    end
  end
  specs_of[event] = specs
  return specs
end

---Where and when an event counts. The keys are those of lupe.core.CounterRequest.
---@class lupe.PerfPlace
---@field pid? integer
---@field cpu? integer
---@field on_exec? boolean
---@field stopped? boolean
---@field by_thread? boolean
---@field foreign? boolean The task is not one that Lupe started.

---@param spec lupe.PerfSpec
---@param place lupe.PerfPlace
---@param leader? lupe.core.Counter
---@return lupe.core.Counter?
---@return string? problem
---@return integer? errno
function access.open(spec, place, leader)
  local request = spec.request
  request.pid, request.cpu, request.inherit = place.pid, place.cpu, place.pid ~= -1
  request.on_exec, request.stopped = place.on_exec, place.stopped
  -- The records of a thread's end cannot be told apart if they hold whole groups.
  request.by_thread, request.whole_group = place.by_thread, not leader and not place.by_thread
  return core.counter.open(request, leader)
end

---@param level integer
---@param needed integer
---@return lupe.Refusal
local function too_paranoid(level, needed)
  return {
    reason = ("kernel.perf_event_paranoid is %d, which forbids %s"):format(
      level,
      level > 2 and "all counting" or FORBIDDEN[needed]
    ),
    remedy = ("`sudo sysctl kernel.perf_event_paranoid=%d` allows it, and so does the capability %s."):format(
      needed,
      level > 2 and "CAP_SYS_ADMIN" or "CAP_PERFMON"
    ),
    denied = true,
  }
end

---Why an event did not open.
---@param spec lupe.PerfSpec
---@param place lupe.PerfPlace
---@param problem? string
---@param errno? integer
---@return lupe.Refusal
function access.refusal(spec, place, problem, errno)
  if errno == ENOENT or errno == EINVAL or errno == EOPNOTSUPP then
    return { reason = ("the %s PMU cannot count %s (%s)"):format(spec.pmu.name, spec.name, problem) }
  elseif errno == EBUSY then
    return { reason = ("another program holds the %s PMU for itself"):format(spec.pmu.name) }
  elseif errno ~= EPERM and errno ~= EACCES and errno ~= ENOSYS then
    return { reason = ("the kernel cannot count %s here (%s)"):format(spec.name, problem) }
  end
  local level = machine.number "/proc/sys/kernel/perf_event_paranoid"
  local needed = place.pid == -1 and 0 or spec.level
  if errno == EACCES and level and level > needed then return too_paranoid(level, needed) end
  if errno == EACCES and place.foreign then
    return {
      reason = ("thread %d is another user's, or may not be traced"):format(place.pid),
      remedy = "Run Lupe as that user, or with the capability CAP_PERFMON.",
      denied = true,
    }
  end
  return {
    reason = ("perf_event_open is denied (%s)"):format(problem),
    remedy = "Allow that system call in the sandbox; for Docker, add --cap-add PERFMON.",
    denied = true,
  }
end

---A place where a PMU's events can be opened without ever counting.
---@param unit lupe.Pmu
---@param mode? lupe.Mode
---@return lupe.PerfPlace
function access.trial_place(unit, mode)
  if unit.cpumask or mode and mode.scope == "cpus" then
    local cpus = unit.cpumask or unit.cpus or mode and mode.cpus or {}
    return { pid = -1, cpu = cpus[1], stopped = true }
  end
  -- Arm's driver overlooks a stopped leader unless it waits for an exec.
  local thread = mode and mode.pid and require("lupe.tasks").living_thread(mode.pid)
  return { pid = thread, on_exec = true, foreign = thread ~= nil }
end

---@type table<string, lupe.Refusal|false>
local tried = {}
local PASSING = { [ESRCH] = true, [EBUSY] = true, [ENFILE] = true, [EMFILE] = true } -- a later trial may succeed

---What keeps this process from counting an event. Asking opens it once, and the first open can take 20 ms.
---@param event lupe.Event
---@param mode? lupe.Mode
---@return lupe.Refusal?
function access.obstacle(event, mode)
  for i, spec in ipairs(access.specs(event)) do
    local key = spec.key .. (mode and (mode.pid or mode.scope) or "")
    -- The instances of a shared PMU are all alike, and a kind of core may have none online.
    local stands_for_itself = spec.pmu.core and (spec.pmu.cpus or { 0 })[1] or not spec.pmu.core and i == 1
    if stands_for_itself and tried[key] == nil then
      local place = access.trial_place(spec.pmu, mode)
      local leader = event.leader and access.open(access.specs(event.leader)[i], place) or nil
      local counter, problem, errno = access.open(spec, place, leader)
      local refusal = not counter and access.refusal(spec, place, problem, errno)
      if counter then counter:close() end
      if leader then leader:close() end
      if refusal and PASSING[errno] then return refusal end
      tried[key] = refusal
    end
    if tried[key] then
      return tried[key] --[[@as lupe.Refusal]]
    end
  end
end

return access

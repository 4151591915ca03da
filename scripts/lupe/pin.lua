local core = require "lupe.core"
local errors = require "lupe.errors"

---Affinity. Calling the module pins the calling thread: `lupe.pin "S0:0"`.
---@class lupe.pin
---@overload fun(list: lupe.CpuList): integer[]
local pin = {}

---@type integer[]?
local allowed

---The CPUs that the calling thread may run on now.
---@return integer[]
function pin.current() return (assert(core.affinity.get())) end

---The CPUs that this process was given. Pinning does not shorten them.
---@return integer[]
function pin.allowed()
  allowed = allowed or pin.current()
  return allowed
end

---Counts every CPU that the cgroup allows as given to this process, whatever its mask.
function pin.ignore_mask()
  local before = pin.current()
  core.affinity.set(require("lupe.cpus").read "/sys/devices/system/cpu/online" or before)
  allowed = pin.current()
  core.affinity.set(before)
end

---Counts the whole list of a wrapper that pins as given to this process, whose main thread has only the first CPU.
---@nodoc
function pin.accept_wrapper()
  local cpus, given = require "lupe.cpus", pin.allowed()
  local valid, list = pcall(cpus.numbers, os.getenv "LUPE_PIN" or "")
  if valid and #given == 1 and given[1] == list[1] then
    allowed = require("lupe.text").keys(cpus.set(list))
  end
end

---Confines the calling thread, and the threads and commands that it starts, to a CPU list.
---
---```lua
---local before = lupe.pin "N:0"
---lupe.pin(before)
---```
---@param list lupe.CpuList
---@return integer[] before The CPUs that it had.
function pin.thread(list)
  local cpus, before = require "lupe.cpus", pin.current()
  allowed = allowed or before
  list = cpus.resolve(list)
  local done, problem = core.affinity.set(list)
  local given = done and cpus.set(pin.current())
  for _, cpu in ipairs(list) do -- the kernel drops CPUs that it cannot give, if any other remains
    if not given or not given[cpu] then
      core.affinity.set(before)
      errors.raise(("cannot run on CPU %d: %s"):format(cpu, problem or "it is offline or outside the cpuset"))
    end
  end
  return before
end

---@param launch lupe.Launch
---@param name string
---@return string?
local function variable(launch, name)
  local value = launch.env[name] == nil and os.getenv(name) or launch.env[name]
  return value ~= "" and value or nil
end

---Puts an entry at the head of a search path of the command.
---@nodoc
---@param launch lupe.Launch
---@param name string
---@param entry string
function pin.put_first(launch, name, entry)
  local rest = variable(launch, name)
  launch.env[name] = rest and entry .. ":" .. rest or entry
end

---@param launch lupe.Launch
---@param list integer[]
local function place_openmp(launch, list)
  local team = variable(launch, "OMP_NUM_THREADS") or tostring(#list)
  -- A team larger than the list goes round it, as other threads do.
  local places = {}
  for i = 1, math.max(#list, math.min(tonumber(team:match "^%s*(%d+)") or 0, core.affinity.max_cpus)) do
    places[i] = "{" .. list[(i - 1) % #list + 1] .. "}"
  end
  local env = launch.env
  env.OMP_NUM_THREADS, env.OMP_PLACES, env.OMP_PROC_BIND = team, table.concat(places, ","), "close"
  env.KMP_AFFINITY, env.GOMP_CPU_AFFINITY = false, false -- either would override the places
end

---@nodoc
---@param launch lupe.Launch
---@param folder string
---@param library string
function pin.preload(launch, folder, library)
  if folder:find " " then -- LD_PRELOAD is split at spaces
    pin.put_first(launch, "LD_LIBRARY_PATH", folder)
    pin.put_first(launch, "LD_PRELOAD", library)
  else
    pin.put_first(launch, "LD_PRELOAD", folder .. "/" .. library)
  end
  pin.put_first(launch, "ASAN_OPTIONS", "verify_asan_link_order=0") -- or it would refuse to start behind a preload
end

---Whether a program is setuid or setgid.
---@param path string
---@return boolean
function pin.sets_identity(path)
  local _, mode = core.system.kind(path)
  return bit.band(tonumber(mode) or 0, tonumber("6000", 8)) ~= 0
end

local FOREIGN = "is a 32-bit program"

---@param path string
---@return string?
local function obstacle_to_preloading(path)
  if require("lupe.files").read(path, 5) == "\127ELF\1" then return FOREIGN end
  if require("lupe.command").is_static(path) then return "is linked statically" end
  return pin.sets_identity(path) and "sets its user or group" or nil
end

---Prepares a command so that its main thread gets the list's first CPU, and each new thread the next.
---@param launch lupe.Launch
---@param list integer[]
---@param skip? string A hexadecimal mask: with bit i set, the i-th new thread may use the whole list.
---@return string? notice What the user should know about the placement.
function pin.command(launch, list, skip)
  local mask = skip and skip:gsub("^0[xX]", "")
  if mask and not (mask:find "^%x+$" and #mask <= 16) then
    errors.raise(("the skip mask '%s' is not a hexadecimal number of at most 16 digits"):format(skip))
  end
  launch.cpus = list
  place_openmp(launch, list)
  launch.env.LUPE_PIN, launch.env.LUPE_PIN_SKIP = table.concat(list, ","), mask or false
  launch.env.LUPE_PIN_LOG = launch.env.LUPE_PIN_LOG or false
  if #list == 1 and not launch.env.LUPE_PIN_LOG then return nil end
  local obstacle = obstacle_to_preloading(launch.path)
  if obstacle ~= FOREIGN then pin.preload(launch, core.prefix .. "/lib/lupe", "liblupe-pin.so") end
  if not obstacle or #list == 1 then return nil end
  return ("%s %s, so threads other than OpenMP's are only confined to the list"):format(
    launch.argv[1],
    obstacle
  )
end

---@class lupe.PinRequest
---@field [integer] string|number The program and its arguments.
---@field cpus? lupe.CpuList The default is domain N.
---@field skip? string A hexadecimal mask of new threads that may use the whole list.
---@field env? table<string, string|number|false>
---@field memory? "bind"|"interleave" Take memory only from the nodes of the list, or from each in turn.
---@field sweep? boolean Sweep those nodes first.
---@field report? boolean Find out where each thread is.
---@field quiet? boolean Print no notices or progress.
---@field wrapper? boolean Leave signals to the command. Without `report`, this process becomes the command.

local REQUEST_KEYS = {
  cpus = "string|number|table",
  skip = "string",
  env = "table",
  memory = "string",
  sweep = "boolean",
  report = "boolean",
  quiet = "boolean",
  wrapper = "boolean",
}

---Runs a command with its threads pinned.
---
---```lua
---local placement = lupe.pin.run { "true", cpus = "N:0", report = true }
---print(placement.exit, placement.threads[1].ran_on[1])
---```
---@param request lupe.PinRequest
---@return lupe.PinnedRun
function pin.run(request)
  errors.check_keys("lupe.pin.run", request, REQUEST_KEYS)
  if request.memory and request.memory ~= "bind" and request.memory ~= "interleave" then
    errors.unknown("memory policy", request.memory, { "bind", "interleave" })
  end
  local command, list = require "lupe.command", require("lupe.cpus").resolve(request.cpus or "N")
  local launch = command.resolve(request, request.env)
  launch.env.LUPE_PIN_LOG = request.report and "" or false -- named when the command starts
  local notice = pin.command(launch, list, request.skip)
  if notice and not request.quiet then errors.notice(notice) end
  local nodes = (request.memory or request.sweep) and require("lupe.memory").nodes_of(list) or {}
  if request.sweep then require "lupe.sweep" { nodes = nodes, progress = not request.quiet } end
  local function start()
    if request.wrapper and not request.report then command.replace(launch) end
    pin.thread(pin.thread(list)) -- proves that the kernel gives every CPU
    return require("lupe.pin.placement").run(launch, request)
  end
  return request.memory and require("lupe.memory").with_policy(request.memory, nodes, start) or start()
end

return setmetatable(pin --[[@as table]], { __call = function(_, ...) return pin.thread(...) end }) --[[@as lupe.pin]]

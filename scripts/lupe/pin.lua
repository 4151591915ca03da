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
  if not done then errors.raise(("cannot run on CPUs %s: %s"):format(cpus.format(list), problem)) end
  return before
end

---@param launch lupe.Launch
---@param name string
---@return string?
local function variable(launch, name)
  local value = launch.env[name] == nil and os.getenv(name) or launch.env[name]
  return value ~= "" and value or nil
end

---@param launch lupe.Launch
---@param name string
---@param entry string
local function put_first(launch, name, entry)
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

---@param launch lupe.Launch
local function preload(launch)
  local folder, library = core.prefix .. "/lib/lupe", "liblupe-pin.so"
  if folder:find " " then -- LD_PRELOAD is split at spaces
    put_first(launch, "LD_LIBRARY_PATH", folder)
    put_first(launch, "LD_PRELOAD", library)
  else
    put_first(launch, "LD_PRELOAD", folder .. "/" .. library)
  end
  put_first(launch, "ASAN_OPTIONS", "verify_asan_link_order=0") -- or it would refuse to start behind a preload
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
  if #list == 1 then return nil end
  preload(launch)
  if require("lupe.command").is_static(launch.path) then
    return ("%s is linked statically, so threads other than OpenMP's are only confined to the list"):format(
      launch.argv[1]
    )
  end
end

return setmetatable(pin --[[@as table]], { __call = function(_, ...) return pin.thread(...) end }) --[[@as lupe.pin]]

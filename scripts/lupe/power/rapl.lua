local core = require "lupe.core"
local cpus = require "lupe.cpus"
local machine = require "lupe.machine"
local sockets = require "lupe.sockets"
local tally = require "lupe.tally"

---The processor's own energy counters (RAPL), by the two routes that the kernel offers.
local rapl = {}

---@class lupe.Sensor
---@field domain string
---@field socket? integer It has none if it covers the machine.
---@field open fun(): lupe.Channel?, lupe.Refusal? The channel is in joules.
---@field folder? string Of a powercap zone.

local PMUS, ZONES = "/sys/bus/event_source/devices/", "/sys/class/powercap/"
local EPERM, EACCES = 1, 13

local EVENTS = {
  { "power", "energy-pkg", "PKG" },
  { "power", "energy-cores", "PP0" },
  { "power_core", "energy-core", "PP0" }, -- AMD has one for each core
  { "power", "energy-gpu", "PP1" },
  { "power", "energy-ram", "DRAM" },
  { "power", "energy-psys", "PLATFORM" },
}

---@return boolean
local function is_amd()
  local vendor = machine.processor().key:match "^%a+"
  return vendor == "AuthenticAMD" or vendor == "HygonGenuine"
end

---The kernel lists the platform's counter for every socket, and some kernels list AMD's package for every die.
---@param sensors lupe.Sensor[]
---@return lupe.Sensor[]
local function without_repeats(sensors)
  local list, seen = {}, {}
  for _, sensor in ipairs(sensors) do
    if sensor.domain == "PLATFORM" then sensor.socket = nil end
    local key = sensor.domain .. (sensor.socket or "")
    local single = sensor.domain == "PLATFORM"
      or sensor.domain == "CORE"
      or sensor.domain == "PKG" and is_amd()
    list[#list + 1], seen[key] = not (single and seen[key]) and sensor or nil, true
  end
  return list
end

---@param problem? string
---@param errno? integer
---@return lupe.Refusal
local function perf_refusal(problem, errno)
  local level = machine.number "/proc/sys/kernel/perf_event_paranoid"
  if errno == EACCES and level and level > 0 then
    return {
      reason = ("kernel.perf_event_paranoid is %d, which forbids reading energy"):format(level),
      remedy = "`sudo sysctl kernel.perf_event_paranoid=0` allows it.",
      denied = true,
    }
  end
  return {
    reason = ("the kernel refuses its power PMU (%s)"):format(problem),
    denied = errno == EPERM or errno == EACCES or nil,
  }
end

---@param request lupe.core.CounterRequest
---@param scale number
---@return lupe.Channel?
---@return lupe.Refusal?
local function open_event(request, scale)
  local counter, problem, errno = core.counter.open(request)
  if not counter then return nil, perf_refusal(problem, errno) end
  local function read()
    local count, failure = counter:read()
    return count and count * scale, not count and failure or nil
  end
  return { read = read, close = function() counter:close() end }
end

---The events of the power PMUs, on each CPU that they name. The kernel follows their wraps.
---@return lupe.Sensor[]
function rapl.perf()
  local sensors, by_cpu = {}, nil
  for _, event in ipairs(EVENTS) do
    local pmu, path = PMUS .. event[1], ("%s%s/events/%s"):format(PMUS, event[1], event[2])
    local config = tonumber((machine.read(path) or ""):match "event=(%w+)")
    local kind, scale = config and machine.number(pmu .. "/type"), config and machine.number(path .. ".scale")
    for _, cpu in ipairs(kind and scale and cpus.read(pmu .. "/cpumask") or {}) do
      local request = { type = kind, config = config, pid = -1, cpu = cpu }
      by_cpu = by_cpu or select(2, sockets.find())
      sensors[#sensors + 1] = {
        domain = event[3],
        socket = by_cpu[cpu] and by_cpu[cpu].index or 0,
        open = function()
          return open_event(request, scale --[[@as number]])
        end,
      }
    end
  end
  return without_repeats(sensors)
end

---@param folder string
---@return lupe.Channel?
---@return lupe.Refusal?
local function open_zone(folder)
  local path, range = folder .. "energy_uj", machine.number(folder .. "max_energy_range_uj")
  local channel, problem, errno = tally.of_meter(1e-6, core.meter.of_file(machine.path(path), false, range))
  if channel then return channel end
  if errno ~= EACCES then return nil, { reason = ("cannot read %s: %s"):format(path, problem) } end
  return nil,
    {
      reason = "only root may read the energy counters in " .. ZONES:sub(1, -2),
      remedy = ("`sudo chmod a+r %sintel-rapl:*/energy_uj` allows it."):format(ZONES),
      denied = true,
    }
end

---Each zone's folder by its name. The intel-rapl-mmio zones only repeat these.
---@return table<string, string>
local function zone_folders()
  local folders = {}
  for _, name in ipairs(machine.list(ZONES)) do
    if name:find "^intel%-rapl:[%x:]+$" then
      folders[name] = ZONES .. name .. "/"
      for _, inner in ipairs(machine.list(folders[name])) do
        if inner:find "^intel%-rapl:%x+:%x+$" then folders[inner] = ZONES .. name .. "/" .. inner .. "/" end
      end
    end
  end
  return folders
end

local SUBZONES = { core = "PP0", uncore = "PP1", dram = "DRAM", psys = "PLATFORM" }

---The powercap zones. They are known by their `name`, since their numbers follow no rule.
---@return lupe.Sensor[]
function rapl.powercap()
  local sensors, folders, by_id = {}, zone_folders(), nil
  for _, zone in ipairs(require("lupe.text").keys(folders)) do
    local folder, parent = folders[zone], folders[zone:match "^intel%-rapl:%x+"]
    local name = machine.read(folder .. "name") or ""
    local id = tonumber((parent and machine.read(parent .. "name") or ""):match "^package%-(%d+)")
    local domain = name:find "^package%-" and "PKG" or SUBZONES[name:match "^%a+"]
    if domain == "PP0" and is_amd() then domain = "CORE" end -- there the driver reads a single core's register
    by_id = by_id or select(3, sockets.find())
    sensors[#sensors + 1] = domain
      and {
        domain = domain,
        socket = id and (by_id[id] and by_id[id].index or id),
        folder = folder,
        open = function() return open_zone(folder) end,
      }
  end
  return without_repeats(sensors)
end

return rapl

local core = require "lupe.core"
local machine = require "lupe.machine"
local sockets = require "lupe.sockets"
local tally = require "lupe.tally"

---The kernel's hardware monitors: energy and power where there is no RAPL, as on Arm, and temperatures.
local hwmon = {}

local MONITORS, THERMAL = "/sys/class/hwmon/", "/sys/class/thermal/"

---@class lupe.Monitor
---@field driver string
---@field folder string
---@field device string Where it lies in the tree of devices, which gives a steady order.
---@field instance integer Its place among its driver's, from 0.

---@return lupe.Monitor[]
local function monitors()
  local list, instances = {}, {}
  for _, name in ipairs(machine.list(MONITORS)) do
    local folder = MONITORS .. name .. "/"
    local driver = machine.read(folder .. "name") or machine.read(folder .. "device/name")
    local device = core.system.real_path(machine.path(folder .. "device")) or ("%20s"):format(name)
    list[#list + 1] = driver and { driver = driver, folder = folder, device = device }
  end
  table.sort(
    list,
    function(a, b) return a.device < b.device or a.device == b.device and a.folder < b.folder end
  )
  for _, monitor in ipairs(list) do
    monitor.instance = instances[monitor.driver] or 0
    instances[monitor.driver] = monitor.instance + 1
  end
  return list
end

---A monitor's channels of one kind. Older drivers keep their files with the device.
---@param monitor lupe.Monitor
---@param kind "energy"|"power"|"temp"
---@return { path: string, label: string }[]
local function channels_of(monitor, kind)
  local by_number, list = {}, {}
  for _, folder in ipairs { monitor.folder .. "device/", monitor.folder } do
    for _, name in ipairs(machine.list(folder)) do -- sorted, so _input replaces _average
      local stem, number, suffix = name:match("^(" .. kind .. "(%d+))_(%l+)$")
      if suffix == "input" or suffix == "average" then
        local label = machine.read(folder .. stem .. "_label")
          or machine.read(folder .. stem .. "_oem_info")
          or ""
        label = label:match "^%s*(.-)%s*$"
        by_number[tonumber(number)] = { path = folder .. name, label = label ~= "" and label or stem }
      end
    end
  end
  for i, number in ipairs(require("lupe.text").keys(by_number)) do
    list[i] = by_number[number]
  end
  return list
end

-- By driver: patterns of labels, which capture the socket, and their domains. `false` leaves a channel out.
local DOMAINS = {
  amd_energy = { { "^Esocket(%d+)$", "PKG" }, { "", false } },
  power_meter = {
    { "^Grace Power Socket (%d+)", "PKG" },
    { "^CPU Power Socket (%d+)", "PP0" },
    { "^SysIO Power Socket (%d+)", "IO" },
    { "^Module Power Socket (%d+)", "MODULE" },
  },
  apm_xgene = { { "^CPU power", "PP0" }, { "^IO power", "IO" } },
}

---A sensor that is not known keeps its own name, so that it is never added to another.
---@param monitor lupe.Monitor
---@param label string
---@return string|false domain
---@return integer? socket
local function domain_of(monitor, label)
  for _, rule in ipairs(DOMAINS[monitor.driver] or {}) do
    local found = label:match(rule[1])
    if found then return rule[2], tonumber(found) or monitor.instance end
  end
  return ("%s%s/%s"):format(monitor.driver, monitor.instance > 0 and "." .. monitor.instance or "", label)
end

---@param path string
---@param level boolean
---@return lupe.Channel?
---@return lupe.Refusal?
local function open(path, level)
  local channel, problem = tally.of_meter(1e-6, core.meter.of_file(machine.path(path), level))
  if not channel then return nil, { reason = ("cannot read %s: %s"):format(path, problem) } end
  channel.slow, channel.substitute = level, level and "the sum of power readings, ten a second" or nil
  return channel
end

---Energy counters, and the power gauges of monitors that have none.
---@return lupe.Sensor[]
function hwmon.sensors()
  local sensors, seen = {}, {}
  for _, monitor in ipairs(monitors()) do
    local counters = channels_of(monitor, "energy")
    for _, channel in ipairs(counters[1] and counters or channels_of(monitor, "power")) do
      local domain, socket = domain_of(monitor, channel.label)
      if domain and not socket and seen[domain] then
        domain = domain .. " " .. channel.path:match "(%w+)_%l+$"
      end
      if domain then
        sensors[#sensors + 1], seen[domain] =
          {
            domain = domain,
            socket = socket,
            open = function() return open(channel.path, not counters[1]) end,
          }, true
      end
    end
  end
  return sensors
end

---@class lupe.Temperature
---@field label string
---@field celsius number
---@field socket? integer
---@field whole? boolean It stands for its socket.
---@field core? integer The kernel's core id.
---@field gpu? integer

local THERMOMETERS =
  { coretemp = true, k10temp = true, zenpower = true, apm_xgene = true, smpro_hwmon = true }
-- The best sign of a whole socket's temperature ranks highest. Tctl may carry an offset for the fans.
local WHOLE = { ["^Package id"] = 3, ["^Tdie$"] = 3, ["^Tctl$"] = 2, ["^SoC Temp"] = 2, ["^temp1"] = 1 }

---@param list lupe.Temperature[]
---@param monitor lupe.Monitor
---@param by_id table<integer, lupe.Socket>
local function add_temperatures(list, monitor, by_id)
  local channels, id, best, rank = channels_of(monitor, "temp"), monitor.instance, nil, 0
  for _, channel in ipairs(channels) do
    id = tonumber(channel.label:match "^Package id (%d+)") or id
  end
  for _, channel in ipairs(channels) do
    local millidegrees = machine.number(channel.path)
    local entry = millidegrees
      and {
        label = channel.label,
        celsius = millidegrees / 1e3,
        socket = by_id[id] and by_id[id].index,
        core = tonumber(channel.label:match "^Core (%d+)$"),
      }
    list[#list + 1] = entry
    for pattern, worth in pairs(entry and WHOLE or {}) do
      if channel.label:find(pattern) and worth > rank then
        best, rank = entry, worth
      end
    end
  end
  if best then best.whole = true end
end

---The processors' temperatures, or else those of the thermal zones.
---@return lupe.Temperature[]
function hwmon.temperatures()
  local list, chips, all, _, by_id = {}, {}, sockets.find()
  for _, monitor in ipairs(monitors()) do
    chips[#chips + 1] = THERMOMETERS[monitor.driver] and monitor
  end
  for _, monitor in ipairs(chips) do
    -- The first Zen has a monitor for each of a socket's dies.
    if #all > 0 and #chips % #all == 0 then
      monitor.instance = math.floor(monitor.instance / (#chips / #all))
    end
    add_temperatures(list, monitor, by_id)
  end
  for _, name in ipairs(list[1] and {} or machine.list(THERMAL)) do
    local millidegrees = name:find "^thermal_zone" and machine.number(THERMAL .. name .. "/temp")
    list[#list + 1] = millidegrees
      and { label = machine.read(THERMAL .. name .. "/type") or name, celsius = millidegrees / 1e3 }
  end
  return list
end

return hwmon

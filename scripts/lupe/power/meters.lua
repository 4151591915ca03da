local machine = require "lupe.machine"
local rapl = require "lupe.power.rapl"
local tally = require "lupe.tally"

---Opens the energy domains of the machine, each by the first route that works.
local meters = {}

---One domain of one socket, of one GPU or of the whole machine.
---@class lupe.PowerDomain
---@field domain string PKG, PP0, PP1, DRAM, PLATFORM, CORE, GPU, or a monitor's own name.
---@field socket? integer
---@field gpu? integer
---@field via? "perf"|"powercap"|"hwmon"|"nvml"
---@field energy? number Joules.
---@field power? number Watts.
---@field substitute? string What the energy is made of, if no counter gave it.
---@field missing? string Why it has no energy.
---@field remedy? string

---@class lupe.OpenDomain : lupe.PowerDomain
---@field channels lupe.Channel[] They add up, as the dies of a socket do. There are none if it is refused.
---@field refusal? lupe.Refusal

local ORDER = { PKG = 1, PP0 = 2, CORE = 3, PP1 = 4, DRAM = 5, PLATFORM = 6 }

---Why a machine has no domain at all.
---@return string
function meters.absence()
  if machine.processor().virtual then return "this virtual machine exposes no energy counters" end
  return "the kernel shows no energy counters: no power PMU, powercap zone or hwmon sensor"
end

---@param open lupe.OpenDomain
---@param sensors lupe.Sensor[]
---@param via string
local function open_all(open, sensors, via)
  local channels = {}
  for i, sensor in ipairs(sensors) do
    local channel, refusal = sensor.open()
    if not channel then
      tally.close(channels)
      open.refusal = open.refusal and open.refusal.remedy and open.refusal or refusal
      return
    end
    channels[i], channel.nonzero = channel, i == 1
  end
  open.channels, open.via, open.refusal = channels, via, nil
end

---@param list lupe.OpenDomain[]
---@param via string
---@param sensors lupe.Sensor[]
---@param wanted fun(domain: string, socket?: integer): any
local function add_route(list, via, sensors, wanted)
  local by_key, parts = {}, {}
  for _, open in ipairs(list) do
    by_key[open.domain .. (open.socket or "")] = open
  end
  for _, sensor in ipairs(sensors) do
    local key = sensor.domain .. (sensor.socket or "")
    if wanted(sensor.domain, sensor.socket) then
      if not by_key[key] then
        by_key[key] = { domain = sensor.domain, socket = sensor.socket, channels = {} }
        list[#list + 1] = by_key[key]
      end
      parts[by_key[key]] = parts[by_key[key]] or {}
      table.insert(parts[by_key[key]], sensor)
    end
  end
  for open, members in pairs(parts) do
    if not open.via then open_all(open, members, via) end
  end
end

---@param a lupe.OpenDomain
---@param b lupe.OpenDomain
---@return boolean
local function comes_first(a, b)
  if a.socket ~= b.socket then return (a.socket or math.huge) < (b.socket or math.huge) end
  if ORDER[a.domain] ~= ORDER[b.domain] then
    return (ORDER[a.domain] or math.huge) < (ORDER[b.domain] or math.huge)
  end
  return a.domain < b.domain
end

---The domains of the processors and the board. Monitors are slow to read, so they serve only where RAPL does not.
---@param wanted? fun(domain: string, socket?: integer): any The default is all.
---@return lupe.OpenDomain[]
function meters.open(wanted)
  local list, has_rapl = {}, false
  wanted = wanted or function() return true end
  add_route(list, "perf", rapl.perf(), wanted)
  add_route(list, "powercap", rapl.powercap(), wanted)
  for _, open in ipairs(list) do
    has_rapl = has_rapl or open.via ~= nil
  end
  if not has_rapl then add_route(list, "hwmon", require("lupe.power.hwmon").sensors(), wanted) end
  table.sort(list, comes_first)
  return list
end

---@param list lupe.OpenDomain[]
---@return lupe.Channel[]
function meters.channels(list)
  local channels = {}
  for _, open in ipairs(list) do
    table.move(open.channels, 1, #open.channels, #channels + 1, channels)
  end
  return channels
end

---The energy of each domain, and its sum over sockets or GPUs. A sum that would lack a part is missing.
---@param list lupe.OpenDomain[]
---@param value_of lupe.Growth
---@return lupe.PowerDomain[] domains
---@return table<string, number> sums
---@return table<string, lupe.Refusal> missing
function meters.evaluate(list, value_of)
  local domains, sums, missing = {}, {}, {}
  for i, open in ipairs(list) do
    local energy, refusal = 0, open.refusal
    for _, channel in ipairs(open.channels) do
      local part, refused = value_of(channel)
      energy, refusal = energy + (part or 0), refusal or refused
    end
    energy = math.floor(energy * 1e6 + 0.5) / 1e6 -- no sensor is finer than a microjoule
    domains[i] = {
      domain = open.domain,
      socket = open.socket,
      gpu = open.gpu,
      via = open.via,
      energy = not refusal and energy or nil,
      substitute = open.channels[1] and open.channels[1].substitute,
      missing = refusal and refusal.reason,
      remedy = refusal and refusal.remedy,
    }
    missing[open.domain] = missing[open.domain] or refusal
    sums[open.domain] = not missing[open.domain] and (sums[open.domain] or 0) + energy or nil
  end
  return domains, sums, missing
end

return meters

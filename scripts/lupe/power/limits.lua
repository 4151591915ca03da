-- What bounds the clocks and the power: the part of lupe.power behind `lupe powermeter -i`.
local errors = require "lupe.errors"
local gpu = require "lupe.gpu"
local machine = require "lupe.machine"
local rapl = require "lupe.power.rapl"
local registers = require "lupe.registers"
local state = require "lupe.frequency.state"

---Frequencies are in GHz, powers in watts and windows in seconds.
---@class lupe.PowerLimits
---@field clocks { cpus: integer[], lowest?: number, base?: number, highest?: number }[] One for each kind of core.
---@field turbo_steps? { cores: integer, frequency: number }[] The highest clock for up to so many active cores.
---@field limits lupe.PowerLimit[]
---@field uncore lupe.Uncore[]
---@field energy_bias? integer From 0 (performance) to 15 (energy).
---@field missing table<string, string> Why there are no turbo steps.
---@field remedies table<string, string>

---@class lupe.PowerLimit
---@field domain string
---@field socket? integer
---@field gpu? integer
---@field name string Such as long_term.
---@field limit? number
---@field window? number
---@field max? number What the part is rated for. The long-term one is its thermal design power.
---@field enabled? boolean

---@param path string
---@return number?
local function millionths(path)
  local value = machine.number(path)
  return value and value > 0 and value / 1e6 or nil -- the driver writes 0 for what the CPU does not say
end

---@param list lupe.PowerLimit[]
---@param zone lupe.Sensor
local function add_constraints(list, zone)
  local enabled = machine.number(zone.folder .. "enabled")
  for number = 0, math.huge do
    local stem = ("%sconstraint_%d_"):format(zone.folder, number)
    local name, limit, max =
      machine.read(stem .. "name"), millionths(stem .. "power_limit_uw"), millionths(stem .. "max_power_uw")
    if not (name or limit) then return end
    list[#list + 1] = (limit or max)
      and {
        domain = zone.domain,
        socket = zone.socket,
        name = name or ("constraint " .. number),
        limit = limit,
        window = millionths(stem .. "time_window_us"),
        max = max,
        enabled = enabled and enabled ~= 0,
      }
  end
end

---@return table[]
local function clocks()
  local list, by_range = {}, {}
  for _, policy in ipairs(state.policies()) do
    local key = ("%s %s %s"):format(policy.lowest, policy.base, policy.highest)
    if not by_range[key] then
      by_range[key] = { cpus = {}, lowest = policy.lowest, base = policy.base, highest = policy.highest }
      list[#list + 1] = by_range[key]
    end
    table.move(policy.cpus, 1, #policy.cpus, #by_range[key].cpus + 1, by_range[key].cpus)
  end
  return list
end

---@param wanted? fun(domain: string, socket?: integer): any
---@param gpus? lupe.GpuList
---@return lupe.PowerLimits
return function(wanted, gpus)
  local cpu = machine.online_cpus()[1] or 0
  local steps, refusal = registers.turbo_steps(cpu)
  local found = {
    clocks = clocks(),
    turbo_steps = steps,
    limits = {},
    uncore = {},
    energy_bias = machine.number(("/sys/devices/system/cpu/cpu%d/power/energy_perf_bias"):format(cpu)),
    missing = { turbo_steps = refusal and refusal.reason },
    remedies = { turbo_steps = refusal and refusal.remedy },
  }
  for _, zone in ipairs(rapl.powercap()) do
    if not wanted or wanted(zone.domain, zone.socket) then add_constraints(found.limits, zone) end
  end
  for _, uncore in ipairs(state.uncores()) do
    if not wanted or wanted("", uncore.socket) then table.insert(found.uncore, uncore) end
  end
  for _, device in ipairs(gpus and gpu.choose(gpus) or gpu.find()) do
    found.limits[#found.limits + 1] = device.power_limit
      and { domain = "GPU", gpu = device.index, name = "enforced", limit = device.power_limit, enabled = true }
  end
  if not (found.clocks[1] or steps or found.limits[1] or found.uncore[1]) then
    errors.raise(
      ("this %smachine shows neither clock ranges nor power limits"):format(
        machine.processor().virtual and "virtual " or ""
      )
    )
  end
  return found
end

local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local state = require "lupe.frequency.state"

---The clocks of cores and uncore: reading, setting and holding them. Frequencies are in GHz.
local frequency = {}

local TOOL = "setfrequencies"

---@class lupe.FrequencySettings
---@field cpus? lupe.CpuList The default is every online CPU.
---@field governor? string
---@field frequency? number Both the minimum and the maximum.
---@field min? number
---@field max? number
---@field turbo? boolean
---@field preference? string|integer A name such as balance_power, or 0 (performance) to 255 (energy).
---@field uncore_min? number
---@field uncore_max? number
---@field reset? boolean The performance governor, the full range and no turbo, where nothing else is given.
---@field uncore_reset? boolean The uncore's full range.

local KEYS = {
  cpus = "string|number|table",
  governor = "string",
  frequency = "number",
  min = "number",
  max = "number",
  turbo = "boolean",
  preference = "string|number",
  uncore_min = "number",
  uncore_max = "number",
  reset = "boolean",
  uncore_reset = "boolean",
}

---@class lupe.Frequencies
---@field policies lupe.Policy[]
---@field uncore lupe.Uncore[]
---@field cpus? integer[] The CPUs that were asked for.
local Frequencies = {
  __tostring = function(self) return require("lupe.frequency.views").txt(self, {}):sub(1, -2) end,
}

---The settings in force and what the drivers offer. A machine that has none raises an error.
---@param list? lupe.CpuList The default is every online CPU.
---@return lupe.Frequencies
function frequency.read(list)
  local chosen = list and cpus.resolve(list)
  local wanted = chosen and cpus.set(chosen)
  local found =
    { policies = state.with_clocks(state.policies(wanted)), uncore = state.uncores(wanted), cpus = chosen }
  if not found.policies[1] and not found.uncore[1] then errors.raise(state.absence()) end
  return setmetatable(found, Frequencies)
end

---The changes that settings amount to, for lupe.settings. It changes nothing.
---@param settings lupe.FrequencySettings
---@return lupe.Change[]
function frequency.changes(settings)
  errors.check_keys("lupe.frequency", settings, KEYS)
  if settings[1] then errors.raise("each setting needs its name", "An example is { frequency = 2.0 }.") end
  local copy = {}
  for key, value in pairs(settings) do
    copy[key] = value
  end
  return require "lupe.frequency.changes"(copy)
end

---Changes settings until `restore` or the next boot. If one fails, none is changed.
---@param settings lupe.FrequencySettings
function frequency.set(settings) require("lupe.settings").apply(TOOL, frequency.changes(settings)) end

---Holds settings while `fn` runs. The former ones come back on return, error, os.exit or a signal.
---@param settings lupe.FrequencySettings Such as { frequency = 2.0, turbo = false }.
---@param fn function
---@return any ... What `fn` returned.
function frequency.with(settings, fn)
  return require("lupe.settings").with(TOOL, frequency.changes(settings), fn)
end

---Undoes what `set` has changed since the boot, and what a killed process was holding.
---@return { setting: string, value: string }[] restored
function frequency.restore() return require("lupe.settings").restore(TOOL) end

local UNITS = { [""] = 1, ghz = 1, mhz = 1e3, khz = 1e6 }

---Reads a frequency from a command line: a number of GHz, or one with its unit.
---@param word string
---@return number? gigahertz
---@return string? expected
function frequency.parse(word)
  local amount, unit = word:lower():match "^([%d.]+) ?(%l*)$"
  if tonumber(amount) and UNITS[unit] then return tonumber(amount) / UNITS[unit] end
  return nil, "a frequency, such as 2.4 (GHz) or 2400MHz"
end

return frequency

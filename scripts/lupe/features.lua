local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local kinds = require "lupe.features.kinds"
local machine = require "lupe.machine"

---Prefetchers, turbo, SMT, NUMA balancing and huge pages: reading, setting and holding them.
local features = {}

local TOOL = "features"
local ALIASES = { THP = "HUGE_PAGES", HUGEPAGES = "HUGE_PAGES", TURBO_MODE = "TURBO" }
local SWITCHES = { on = true, off = false }

---By feature: true, false or a mode, as in { HW_PREFETCHER = false, HUGE_PAGES = "madvise" }. The key `cpus`
---names the CPUs of the features that each core has for itself; the default is all.
---@alias lupe.FeatureSettings table<string, any>

---@class lupe.Feature
---@field name string
---@field summary string
---@field by_cpu? boolean Else one setting serves the machine.
---@field state? string "on", "off", another mode, or "mixed". It is nil if no CPU gives one.
---@field states table<integer, string> By CPU.
---@field missing? lupe.FeatureRefusal Why some or all CPUs give none.

---The features in order, and by name.
---@class lupe.Features
---@field cpus integer[]
---@field [integer|string] lupe.Feature
local Features =
  { __tostring = function(self) return require("lupe.features.views").txt(self, {}):sub(1, -2) end }

---The state of every feature. One that cannot be read here says why.
---
---```lua
---print(lupe.features.read().HUGE_PAGES.state)
---```
---@param list? lupe.CpuList The default is every online CPU.
---@return lupe.Features
function features.read(list)
  local found = { cpus = list and cpus.resolve(list) or machine.online_cpus() }
  for i, kind in ipairs(kinds()) do
    local feature, state, refusal =
      { name = kind.name, summary = kind.summary, by_cpu = kind.by_cpu, states = {} }, nil, nil
    for place, cpu in ipairs(found.cpus) do
      if kind.by_cpu or place == 1 then
        state, refusal = kind.read(cpu)
      end
      feature.states[cpu], feature.missing = state, feature.missing or refusal
      feature.state = state and feature.state and state ~= feature.state and "mixed" or feature.state or state
    end
    found[i], found[kind.name] = feature, feature
  end
  return setmetatable(found, Features) --[[@as lupe.Features]]
end

---@param word any
---@return string
local function canonical(word)
  local name = tostring(word):upper():gsub("%-", "_")
  return ALIASES[name] or name
end

---@param settings lupe.FeatureSettings
---@param all lupe.FeatureKind[]
---@return table<string, boolean|string>
local function by_name(settings, all)
  if type(settings) ~= "table" or settings[1] then
    errors.raise("features are set by name", "An example is { HW_PREFETCHER = false }.")
  end
  local names, values = {}, {}
  for i, kind in ipairs(all) do
    names[i], names[kind.name] = kind.name, kind
  end
  for key, value in pairs(settings) do
    local name = canonical(key)
    if key ~= "cpus" then
      if not names[name] then errors.unknown("feature", key, names) end
      if type(value) ~= "boolean" then value = tostring(value):lower() end
      if SWITCHES[value] ~= nil then value = SWITCHES[value] end
      if names[name].by_cpu and type(value) == "string" then
        errors.raise(("%s is either on or off, not '%s'"):format(name, value))
      end
      if values[name] ~= nil and values[name] ~= value then errors.raise(name .. " is given two states") end
      values[name] = value
    end
  end
  return values
end

---The CPUs that have a feature. It is an error if none has, or if one that was named lacks it.
---@param kind lupe.FeatureKind
---@param list integer[]
---@param named boolean
---@return integer[]
local function having(kind, list, named)
  local able, refusal = {}, nil
  for _, cpu in ipairs(kind.by_cpu and list or { 0 }) do
    local state, refused = kind.read(cpu)
    able[#able + 1] = state and cpu
    if refused and (named or not refused.lacking) then
      errors.raise(("cannot change %s: %s"):format(kind.name, refused.reason), refused.remedy)
    end
    refusal = refusal or refused
  end
  if not able[1] then errors.raise(("cannot change %s: %s"):format(kind.name, refusal and refusal.reason)) end
  if refusal then errors.notice(("only CPUs %s have %s"):format(cpus.format(able), kind.name)) end
  return able
end

---The changes that settings amount to, for lupe.settings. It changes nothing.
---@param settings lupe.FeatureSettings
---@return lupe.Change[]
function features.changes(settings)
  local all, changes = kinds(), {}
  local values, named = by_name(settings, all), settings.cpus ~= nil
  local list = named and cpus.resolve(settings.cpus) or machine.online_cpus()
  for _, kind in ipairs(all) do
    if values[kind.name] ~= nil then
      local more = kind.changes(values[kind.name], having(kind, list, named), named)
      table.move(more, 1, #more, #changes + 1, changes)
      if named and not kind.by_cpu then errors.notice(kind.name .. " is switched for the whole machine") end
    end
  end
  for _, change in ipairs(values.SMT == false and changes or {}) do
    change.fleeting = not change.path:find "/smt/" -- its CPU may go offline
  end
  return changes
end

---Changes features until `restore` or the next boot. If one fails, none is changed.
---@param settings lupe.FeatureSettings
function features.set(settings) require("lupe.settings").apply(TOOL, features.changes(settings)) end

---Holds features while `fn` runs. The former states come back on return, error, os.exit or a signal.
---@param settings lupe.FeatureSettings
---@param fn function
---@return any ... What `fn` returned.
function features.with(settings, fn)
  return require("lupe.settings").with(TOOL, features.changes(settings), fn)
end

---Undoes what `set` has changed since the boot, and what a killed process was holding.
---@return { setting: string, value: string }[] restored
function features.restore() return require("lupe.settings").restore(TOOL) end

---Reads the lists of a command line, such as "HW_PREFETCHER,HUGE_PAGES=madvise".
---@param enable? string[]
---@param disable? string[]
---@return lupe.FeatureSettings
function features.parse(enable, disable)
  local settings = {}
  for on, lists in pairs { [true] = enable or {}, [false] = disable or {} } do
    for _, list in ipairs(lists) do
      if not list:find "[^,%s]" then errors.raise "a list of features is empty" end
      for word in list:gmatch "[^,%s]+" do
        local name, mode = word:match "^(.-)=(.*)$"
        if mode and not on then errors.raise(("a mode is given with -e, as in -e %s"):format(word)) end
        name = canonical(name or word)
        if settings[name] ~= nil and settings[name] ~= (mode or on) then
          errors.raise(name .. " is given two states")
        end
        settings[name] = mode or on
      end
    end
  end
  return settings
end

return features

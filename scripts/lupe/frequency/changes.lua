-- Turns frequency settings into changes of the kernel's files, and refuses what the kernel would silently bend.
local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local machine = require "lupe.machine"
local state = require "lupe.frequency.state"

local NO_LIMIT = "2147483647" -- what the kernel takes for a maximum that nobody has set
local TABLE_TOLERANCE = 0.005 -- 2.4 GHz finds a table's 2.399
local PREFERENCE_NUMBERS = { performance = 0, balance_performance = 128, balance_power = 192, power = 255 }

---@param gigahertz number
---@return string
local function kilohertz(gigahertz) return ("%.0f"):format(gigahertz * 1e6) end

---@param list any[]
---@param item any
---@return boolean
local function has(list, item) return cpus.set(list)[item] == true end

---@param owner string
---@param value number
---@param lowest? number
---@param highest? number
local function check_range(owner, value, lowest, highest)
  if value > 0 and value < 100 and value >= (lowest or 0) and value <= (highest or math.huge) then return end
  local range = lowest and highest and (" (%g to %g GHz)"):format(lowest, highest) or ""
  errors.raise(
    ("%.10g GHz is outside the range of %s%s"):format(value, owner, range),
    value >= 100 and "Frequencies are in GHz." or nil
  )
end

---@param owner string
---@param min number
---@param max number
local function check_order(owner, min, max)
  if min <= max then return end
  errors.raise(
    ("the minimum of %s, %g GHz, would lie above its maximum, %g GHz"):format(owner, min, max),
    "Set both, or a fixed frequency."
  )
end

---@param policy lupe.Policy
---@param value? number
---@param turbo? boolean
---@return number?
local function offered(policy, value, turbo)
  if not value then return nil end
  local owner, nearest = "CPU " .. policy.cpus[1], policy.frequencies[1]
  -- With turbo off, most drivers leave its frequencies out of the range.
  check_range(owner, value, policy.lowest, not (turbo and policy.turbo == false) and policy.highest or nil)
  if not nearest then return value end
  for _, candidate in ipairs(policy.frequencies) do
    if math.abs(candidate - value) < math.abs(nearest - value) then nearest = candidate end
  end
  if math.abs(nearest - value) > value * TABLE_TOLERANCE then
    errors.raise(
      ("%s has no step at %g GHz"):format(owner, value),
      ("Choose from %s."):format(table.concat(policy.frequencies, ", "))
    )
  end
  return nearest
end

---@param changes lupe.Change[]
---@param policy lupe.Policy
---@param request lupe.FrequencySettings
local function add_limits(changes, policy, request)
  local min = offered(policy, request.frequency or request.min, request.turbo)
  local max = offered(policy, request.frequency or request.max, request.turbo)
  local switched = request.turbo ~= nil and request.turbo ~= policy.turbo
  -- The file shows the limit in force, not the one asked for. Without turbo the two differ where none was set.
  local ceiling = policy.turbo == false and policy.base or policy.highest or math.huge
  local unlimited = policy.max >= math.min(ceiling, policy.highest or math.huge)
  if request.reset then
    min, max = min or policy.lowest, max or policy.highest
  elseif min or max then
    check_order(
      "CPU " .. policy.cpus[1],
      min or policy.min,
      max or switched and unlimited and math.huge or policy.max
    )
  end
  local kept = switched and not unlimited and policy.max or nil -- most drivers forget the limit at the switch
  local hint = "The driver clamps a limit to what turbo, the firmware and the temperature allow."
  if max or switched then
    changes[#changes + 1] = {
      path = policy.folder .. "scaling_max_freq",
      value = (max or kept) and kilohertz(max or kept --[[@as number]]),
      always = (max or kept) ~= nil,
      loose = not (request.frequency or request.max),
      undo_first = policy.turbo == false and unlimited and NO_LIMIT or nil,
      hint = hint,
    }
  end
  changes[#changes + 1] = min
    and { path = policy.folder .. "scaling_min_freq", value = kilohertz(min), always = true, hint = hint }
end

---@param policy lupe.Policy
---@param preference? string|number
---@return lupe.Change?
local function preference_change(policy, preference)
  local path = policy.folder .. "energy_performance_preference"
  local by_name = machine.read(path) ~= nil
  if not preference then return by_name and { path = path } or nil end
  if not policy.preference then
    errors.raise(("the %s driver has no energy preference"):format(policy.driver or "cpufreq"))
  end
  local word = tostring(preference):lower():gsub("%-", "_")
  local number = tonumber(word:match "^%d+$") or not by_name and PREFERENCE_NUMBERS[word]
  if number and number > 255 or not number and not has(policy.preferences, word) then
    local names = by_name and policy.preferences or require("lupe.text").keys(PREFERENCE_NUMBERS)
    errors.unknown("energy preference", word, names)
  end
  return {
    path = by_name and path or path .. "_val",
    value = tostring(number or word),
    loose = by_name and (word == "default" or number ~= false and number ~= nil), -- these read back as a name
    hint = "The performance governor allows no other preference.",
  }
end

---@param changes lupe.Change[]
---@param policy lupe.Policy
---@param request lupe.FrequencySettings
local function add_governor(changes, policy, request)
  local governor = request.governor and request.governor:lower() or request.reset and "performance"
  if governor then
    if policy.governors[1] and not has(policy.governors, governor) then
      errors.unknown("governor", governor, policy.governors)
    end
    changes[#changes + 1] = { path = policy.folder .. "scaling_governor", value = governor }
    if policy.governor == "userspace" and machine.number(policy.folder .. "scaling_setspeed") then
      changes[#changes + 1] = { path = policy.folder .. "scaling_setspeed" }
    end
  end
  if governor or request.preference then
    changes[#changes + 1] = preference_change(policy, request.preference)
  end
end

---@param changes lupe.Change[]
---@param on boolean
---@param chosen lupe.Policy[]
---@param all lupe.Policy[]
---@return boolean everywhere Whether every CPU is switched.
local function add_turbo(changes, on, chosen, all)
  local word, hint = on and "1" or "0", "The firmware may have turned turbo off."
  if machine.number(state.no_turbo) then
    changes[#changes + 1] = { path = state.no_turbo, value = on and "0" or "1", hint = hint }
    return true
  end
  local common, separate =
    machine.number(state.boost), chosen[1] and machine.number(chosen[1].folder .. "boost")
  if not common and not separate then errors.raise "the cpufreq driver has no switch for turbo" end
  -- The common switch moves each policy's own, and must be on for any of them to be.
  local uses_common = common and (not separate or #chosen == #all or on and common == 0)
  if uses_common then changes[#changes + 1] = { path = state.boost, value = word, hint = hint } end
  local is_chosen = cpus.set(chosen)
  for _, policy in ipairs(not separate and {} or uses_common and all or chosen) do
    local value = (is_chosen[policy] and on or not is_chosen[policy] and policy.turbo) and "1" or "0"
    changes[#changes + 1] = { path = policy.folder .. "boost", value = value, hint = hint }
  end
  return not separate
end

---@param changes lupe.Change[]
---@param request lupe.FrequencySettings
---@param wanted? table<integer, true>
local function add_uncore(changes, request, wanted)
  local uncores = state.uncores(wanted)
  if not uncores[1] then
    errors.raise "the uncore clock cannot be set: the intel_uncore_frequency driver is absent"
  end
  for _, uncore in ipairs(uncores) do
    local owner = "the uncore of socket " .. uncore.socket
    local min = request.uncore_min or request.uncore_reset and uncore.lowest or nil
    local max = request.uncore_max or request.uncore_reset and uncore.highest or nil
    for _, limit in ipairs { { "max", max }, { "min", min } } do
      local value = limit[2]
      if value then
        check_range(owner, value, uncore.lowest, uncore.highest)
        if tonumber(kilohertz(value)) % 1e5 ~= 0 then
          errors.raise(("the uncore has steps of 0.1 GHz, and none at %g"):format(value))
        end
        changes[#changes + 1] = { path = uncore.folder .. limit[1] .. "_freq_khz", value = kilohertz(value) }
      end
    end
    check_order(owner, min or uncore.min, max or uncore.max)
  end
end

---The policies of the wanted CPUs, and the other CPUs that share them.
---@param all lupe.Policy[]
---@param list? integer[]
---@return lupe.Policy[] chosen
---@return integer[] others
local function choose(all, list)
  if not list then return all, {} end
  local chosen, others, policy_of, wanted, seen = {}, {}, {}, cpus.set(list), {}
  for _, policy in ipairs(all) do
    for _, cpu in ipairs(policy.cpus) do
      policy_of[cpu] = policy
    end
  end
  for _, cpu in ipairs(list) do
    local policy = policy_of[cpu] or errors.raise(("CPU %d has no cpufreq policy"):format(cpu))
    for _, member in ipairs(seen[policy] and {} or policy.cpus) do
      others[#others + 1] = not wanted[member] and member or nil
    end
    chosen[#chosen + 1], seen[policy] = not seen[policy] and policy or nil, true
  end
  return chosen, others
end

---@param changes lupe.Change[]
---@param request lupe.FrequencySettings
---@param list? integer[]
local function add_cores(changes, request, list)
  local all = state.policies()
  if not all[1] and not (request.turbo ~= nil and state.turbo() ~= nil) then errors.raise(state.absence()) end
  local chosen, others = choose(all, all[1] and list or nil)
  if request.reset and request.turbo == nil and chosen[1] and chosen[1].turbo ~= nil then
    request.turbo = false
  end
  local everywhere = request.turbo ~= nil and add_turbo(changes, request.turbo, chosen, all)
  local is_chosen, may_exceed = cpus.set(chosen), false
  for _, policy in ipairs(all) do
    if is_chosen[policy] then
      add_governor(changes, policy, request)
      add_limits(changes, policy, request)
      local top = policy.turbo and request.turbo ~= false and policy.frequencies[#policy.frequencies]
      may_exceed = may_exceed or (request.frequency or 0) >= (top or math.huge)
    elseif everywhere then
      add_limits(changes, policy, { turbo = request.turbo })
    end
  end
  if may_exceed then
    errors.notice "at the highest step, turbo may raise the clock further; turn it off for a fixed one"
  end
  if everywhere and #chosen < #all then errors.notice "this driver switches turbo for all CPUs at once" end
  if others[1] then
    errors.notice(("CPUs %s share their settings with those listed"):format(cpus.format(others)))
  end
end

---@param request lupe.FrequencySettings It may be changed.
---@return lupe.Change[]
return function(request)
  if request.frequency and (request.min or request.max) then
    errors.raise "a fixed frequency excludes a minimum and a maximum"
  end
  local changes, list = {}, request.cpus and cpus.resolve(request.cpus)
  local limits = request.frequency or request.min or request.max or request.reset
  if limits or request.governor or request.preference or request.turbo ~= nil then
    add_cores(changes, request, list)
  end
  if request.uncore_min or request.uncore_max or request.uncore_reset then
    add_uncore(changes, request, list and cpus.set(list))
  end
  return changes
end

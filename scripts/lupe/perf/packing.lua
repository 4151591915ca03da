local access = require "lupe.perf.access"
local core = require "lupe.core"
local machine = require "lupe.machine"

---Packs events into perf groups, each of which fits its PMU at once. The kernel takes turns between the groups of a
---PMU. It also knows which counter can count what, so Lupe asks it: a member that does not fit fails to open.
local packing = {}

---@class lupe.PerfGroup
---@field [integer] lupe.PerfSpec The leader first.
---@field pmu lupe.Pmu
---@field first integer The number of its leader; the members' numbers follow.
---@field filler? boolean It only shows how long a task ran on this kind of core.

---@class lupe.PerfLayout
---@field groups lupe.PerfGroup[]
---@field size integer How many counters the groups have.
---@field events lupe.Event[]
---@field numbers table<lupe.Event, integer[]> The counters whose counts add up to an event's.
---@field hybrid boolean Whether the groups are on several kinds of core.

---AMD's drivers accept a group of any size, and then never run it.
local UNCHECKED_CAPACITY = { amd_df = 4, amd_l3 = 6, amd_l2 = 4, amd_nb = 4, amd_umc = 4 }
local CYCLES = { name = "cycles", pmu = "hardware", terms = { config = 0 } }
local INSTRUCTIONS = { name = "instructions", pmu = "hardware", terms = { config = 1 } }

---@class lupe.Packer
---@field groups table[] Each a lupe.PerfGroup with the counters of its `trial`.
---@field group_of table<string, table> By a spec's key.
---@field watchdog? boolean

---@param event lupe.Event
---@param unit lupe.Pmu
---@return lupe.PerfSpec?
local function spec_on(event, unit)
  for _, spec in ipairs(access.specs(event)) do
    if spec.pmu == unit then return spec end
  end
end

---The kernel's test assumes an empty PMU, but the NMI watchdog always holds a counter. So a trial group gets
---one member more, with the watchdog's event.
---@param self lupe.Packer
---@param group table
---@param place lupe.PerfPlace
local function seat_watchdog(self, group, place)
  if self.watchdog == nil then self.watchdog = machine.number "/proc/sys/kernel/nmi_watchdog" == 1 end
  local cycles = self.watchdog and spec_on(CYCLES, group.pmu)
  group.watchdog = cycles and access.open(cycles, place, group.trial[1]) or nil
end

---@param group table
---@param size integer
local function shrink(group, size)
  if size == 0 and group.watchdog then group.watchdog:close() end
  for i = #group.trial, size + 1, -1 do
    table.remove(group.trial, i):close()
  end
end

---Adds all of the specs to a group, or none.
---@param self lupe.Packer
---@param group table
---@param specs lupe.PerfSpec[]
---@param forced? boolean Add them even if they fail; opening them for good will then say why.
---@return boolean
local function add(self, group, specs, forced)
  local unit, size = group.pmu, #group
  local capacity = UNCHECKED_CAPACITY[unit.name:gsub("_%d+$", "")] or core.counter.max_group
  if size + #specs > capacity and not forced then return false end
  local place = (unit.core or unit.cpumask) and access.trial_place(unit)
  for _, spec in ipairs(place and specs or {}) do
    local counter = access.open(spec, place, group.trial[1])
    if not counter and not forced then
      shrink(group, size)
      return false
    end
    group.trial[#group.trial + 1] = counter
    if counter and #group.trial == 1 and unit.core then seat_watchdog(self, group, place) end
  end
  for _, spec in ipairs(specs) do
    group[#group + 1], self.group_of[spec.key] = spec, group
  end
  if size == 0 then self.groups[#self.groups + 1] = group end
  return true
end

---Keeps the specs of one quantity together if any group has the room, so that they cover the same moments.
---@param self lupe.Packer
---@param specs lupe.PerfSpec[] On one PMU.
local function place_together(self, specs)
  local unit = specs[1].pmu
  for _, group in ipairs(self.groups) do
    if group.pmu == unit and add(self, group, specs) then return end
  end
  if add(self, { pmu = unit, trial = {} }, specs, #specs == 1) then return end
  for _, spec in ipairs(specs) do
    place_together(self, { spec })
  end
end

---@param self lupe.Packer
---@param event lupe.Event One that counts only behind its leader, as the top-down metrics do behind the slots.
local function place_behind_leader(self, event)
  for _, spec in ipairs(access.specs(event)) do
    local leader = assert(spec_on(event.leader, spec.pmu))
    if not self.group_of[leader.key] then add(self, { pmu = spec.pmu, trial = {} }, { leader }, true) end
    if not self.group_of[spec.key] then add(self, self.group_of[leader.key], { spec }, true) end
  end
end

---@param self lupe.Packer
---@param events lupe.Event[]
local function place_bundle(self, events)
  local parts, seen = {}, {}
  for _, event in ipairs(events) do
    for _, spec in ipairs(access.specs(event)) do
      local unit = spec.pmu
      if not self.group_of[spec.key] and not seen[spec.key] and (unit.cpus or unit.cpumask or { 0 })[1] then
        if not parts[unit] then
          parts[unit] = {}
          parts[#parts + 1] = parts[unit]
        end
        seen[spec.key], parts[unit][#parts[unit] + 1] = true, spec
      end
    end
  end
  for _, specs in ipairs(parts) do
    place_together(self, specs)
  end
end

---Gives every kind of core a group if one has any.
---@param groups lupe.PerfGroup[]
---@return boolean hybrid
local function fill_kinds(groups)
  local has = {}
  for _, group in ipairs(groups) do
    has[group.pmu] = group.pmu.core or nil
  end
  if not next(has) or #require("lupe.pmu").find "cpu" == 1 then return false end
  for _, spec in ipairs(access.specs(INSTRUCTIONS)) do
    local idle = not has[spec.pmu] and (spec.pmu.cpus or {})[1]
    groups[#groups + 1] = idle and { spec, pmu = spec.pmu, filler = true, first = 0 } or nil
  end
  return true
end

---@param bundles lupe.Event[][] The events of each quantity, the most important first.
---@return lupe.PerfLayout
function packing.pack(bundles)
  local self, events, numbers = { groups = {}, group_of = {} }, {}, {}
  for _, bundle in ipairs(bundles) do
    for _, event in ipairs(bundle) do
      events[#events + 1], numbers[event] = not numbers[event] and event or nil, {}
      if event.leader then place_behind_leader(self, event) end
    end
  end
  for _, bundle in ipairs(bundles) do
    place_bundle(self, bundle)
  end
  for _, group in ipairs(self.groups) do
    shrink(group, 0)
  end
  local hybrid, size, number_of = fill_kinds(self.groups), 0, {}
  for _, group in ipairs(self.groups) do
    group.first = size + 1
    for _, spec in ipairs(group) do
      size, number_of[spec.key] = size + 1, size + 1
    end
  end
  for _, event in ipairs(events) do
    for _, spec in ipairs(access.specs(event)) do
      numbers[event][#numbers[event] + 1] = number_of[spec.key]
    end
  end
  return { groups = self.groups, size = size, events = events, numbers = numbers, hybrid = hybrid }
end

return packing

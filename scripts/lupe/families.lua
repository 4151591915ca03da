local errors = require "lupe.errors"
local family_files = require "lupe.family_files"
local machine = require "lupe.machine"
local pmu = require "lupe.pmu"
local quantities = require "lupe.quantities"

---What each CPU can count: from a quantity to its events, and the function that combines their counts.
local families = {}

---Something that a PMU counts. The same event is always the same table, so it can be a key.
---@class lupe.Event
---@field name string
---@field pmu string A class for lupe.pmu.find, such as "cpu", "cpu_atom", "uncore_imc" or "software".
---@field terms table<string, integer> Such as { event = 0xC7, umask = 0x01 }.
---@field leader? lupe.Event It counts only in a perf group that this event leads.
---@field width? integer The general counters that it takes, if not one: 0 with a counter of its own, 2 for a pair.
---@field modes? "kernel"|"both" Where it counts, if not in user mode alone.
---@field scale? number A recipe multiplies its count by this.
---@field unit? string Of the scaled count.
---@field alias? string It counts only where the kernel offers an event of this name.

---How to count a quantity or a named event.
---@class lupe.Recipe
---@field events lupe.Event[] All on core PMUs, or none. A leader is listed before the events that need it.
---@field combine fun(counts: table<lupe.Event, number>): number An absent count is taken as 0, as for the other
---kind of core. It may be applied to one thread, one CPU, one interval or a sum of them.
---@field factor? number Where `combine` only multiplies the count of its one event by this.
---@field substitute? string It counts this in place of the very quantity.

---The machine that a question is about. The default is all of this one.
---@class lupe.Target
---@field key? string Another CPU, by its key or its family's name. It is taken to have all its PMUs, and no SMT.
---@field cpus? integer[] Only these CPUs, and so only their kinds of core.

---What a family's formulas may ask about the machine.
---@class lupe.CpuFacts
---@field key string
---@field smt boolean
---@field sve_bits integer

---One kind of core, and the family that describes it.
---@class lupe.CoreKind
---@field pmu string "cpu", or on a hybrid CPU "cpu_core" or "cpu_atom".
---@field family lupe.Family

local FIELDS = { pmu = true, leader = true, width = true, scale = true, alias = true }

---@param key string
---@return string
local function normal_key(key)
  local midr = key:lower():match "^0x0*(%x+)$"
  if midr then return "0x" .. midr end
  local vendor, numbers = key:match "^(%a+)(%-%d+%-[%x-]+)$"
  if not vendor then return key end
  vendor = ({ genuineintel = "GenuineIntel", authenticamd = "AuthenticAMD" })[vendor:lower()] or vendor
  return vendor .. numbers:upper():gsub("%-0+(%x)", "-%1")
end

---@type table<string, lupe.Family>
local by_key = {}

---The family of a CPU. One that no file serves has the family `generic`, with the kernel's generic events.
---@param key? string A key such as "GenuineIntel-6-8F-8", an Arm MIDR, or a family's name. The default is this CPU.
---@return lupe.Family
function families.find(key)
  local given = key or machine.processor().key
  if by_key[given] then return by_key[given] end
  local normal = normal_key(given)
  if normal:find "^0x%x+$" or normal:find "^%a+%-%d+%-%x+%-?%x*$" or not key then
    by_key[given] = family_files.match(normal) or family_files.load "generic"
  else
    local names, known = family_files.names()
    local hint = "Give a key such as GenuineIntel-6-8F-8, or one of " .. table.concat(names, ", ") .. "."
    if not known[given:lower()] then errors.unknown("CPU", given, names, { otherwise = hint }) end
    by_key[given] = family_files.load(given:lower())
  end
  return by_key[given]
end

---A CPU's key as the families' patterns spell it. A family's name stands for the last of the CPUs that it serves.
---@param key? string The default is this CPU.
---@return string
function families.key(key)
  local normal = normal_key(key or machine.processor().key)
  local patterns = key and not normal:find "^0x" and not normal:find "%-" and families.find(key).cpus
  if not patterns then return normal end
  local sample = patterns[#patterns]:gsub("%[.-(.)%]%??", "%1"):gsub("%%x", "F")
  return sample:find "^0x" and sample or sample .. "-F"
end

---@param key string
---@return boolean
function families.is_x86(key) return not families.key(key):find "^0x" end

---LIKWID's short name for a CPU, which also names the folder of its groups.
---@param key? string
---@return string?
function families.likwid_name(key)
  local names = families.find(key).likwid
  for name, pattern in pairs(type(names) == "table" and names or {}) do
    if family_files.covers(pattern, families.key(key)) then return name end
  end
  return type(names) == "string" and names or nil
end

---@param unit lupe.Pmu
---@param cpus? integer[]
---@return boolean
local function has_any(unit, cpus)
  if not cpus or not unit.cpus then return not unit.cpus or #unit.cpus > 0 end
  local own = require("lupe.cpus").set(unit.cpus)
  for _, cpu in ipairs(cpus) do
    if own[cpu] then return true end
  end
  return false
end

---The kinds of core of a machine: one, or two on a hybrid CPU.
---@param target? lupe.Target
---@return lupe.CoreKind[]
function families.kinds(target)
  target = target or {}
  local family, kinds = families.find(target.key), {}
  if not family.kinds then return { { pmu = "cpu", family = family } } end
  for _, name in ipairs { "cpu_core", "cpu_atom" } do
    local unit = not target.key and pmu.find(name)[1]
    if target.key or unit and has_any(unit, target.cpus) then
      kinds[#kinds + 1] = { pmu = name, family = family_files.load(family.kinds[name]) }
    end
  end
  -- A model with performance cores alone has the plain PMU.
  return kinds[1] and kinds or { { pmu = "cpu", family = family_files.load(family.kinds.cpu_core) } }
end

---@type table<string, lupe.Event>
local made = {}

---An event of a family's file.
---@param kind lupe.CoreKind
---@param name string
---@return lupe.Event?
function families.event(kind, name)
  local entry, id = kind.family.events[name], ("%s %s %s"):format(kind.family.id, kind.pmu, name)
  if made[id] or not entry then return made[id] end
  local event = { name = name, pmu = kind.pmu, terms = {} }
  for key, value in pairs(entry) do
    (FIELDS[key] and event or event.terms)[key] = value
  end
  event.leader = entry.leader and families.event(kind, entry.leader)
  made[id] = event
  return event
end

---@param target lupe.Target
---@return lupe.CpuFacts
local function facts_of(target)
  local readers = {
    smt = function() return not target.key and machine.read "/sys/devices/system/cpu/smt/active" == "1" end,
    sve_bits = function()
      local bytes = not target.key and tonumber((machine.read "/proc/sys/abi/sve_default_vector_length"))
      return 8 * (bytes or 16)
    end,
  }
  return setmetatable({ key = families.key(target.key) }, {
    __index = function(facts, name)
      facts[name] = readers[name]()
      return facts[name]
    end,
  })
end

---A rule that is no list, as a function of the counts by name.
---@param rule lupe.Rule
---@return fun(e: table<string, number>, cpu: lupe.CpuFacts): number
local function as_function(rule)
  if type(rule) == "function" then return rule end
  local weights = type(rule) == "string" and { [rule] = 1 } or rule --[[@as table]]
  local names = require("lupe.text").keys(weights)
  return function(e)
    local sum = 0
    for i = 1, #names do
      sum = sum + weights[names[i]] * e[names[i]]
    end
    return sum
  end
end

---Binds a rule to a family's events. It may also read the family's other quantities.
---@param kind lupe.CoreKind
---@param rule lupe.Rule
---@param facts lupe.CpuFacts
---@param instead? table<string, lupe.Rule> Rules that take the place of events and quantities.
---@return lupe.Recipe
local function bind(kind, rule, facts, instead)
  local events, listed, current, formula = {}, {}, {}, as_function(rule)
  local substitute
  local function list(event)
    if event.leader then list(event.leader) end
    if not listed[event] then events[#events + 1] = event end
    listed[event] = true
  end
  local readers = setmetatable({}, {
    __index = function(readers, name)
      local event, other = families.event(kind, name), kind.family.quantities[name]
      if instead and instead[name] then
        event, other = nil, instead[name]
      end
      if not event and not other then
        errors.raise(("the CPU family %s reads '%s', which it does not define"):format(kind.family.id, name))
      end
      if event then list(event) end
      substitute = substitute or not event and type(other) == "table" and other.substitute or nil
      readers[name] = event and function() return (current[event] or 0) * (event.scale or 1) end
        or as_function(type(other) == "table" and other[1] or other --[[@as lupe.Rule]])
      return readers[name]
    end,
  })
  local view = setmetatable({}, { __index = function(e, name) return readers[name](e, facts) end })
  local function combine(counts)
    current = counts
    local value = formula(view, facts)
    -- A ratio of two idle counters adds nothing, and a difference of estimates cannot be less than nothing.
    return value > 0 and value < math.huge and math.floor(value + 0.5) or 0
  end
  combine(setmetatable({}, { __index = function() return 1 end }))
  return { events = events, combine = combine, substitute = substitute }
end

---@param recipe lupe.Recipe
---@return lupe.Refusal?
local function obstacle(recipe)
  for _, event in ipairs(recipe.events) do
    local codes, refusal = pmu.encode(event)
    if not codes then return refusal end
    local unit = codes[1].pmu
    if event.alias and not pmu.alias(unit, event.alias) and pmu.aliases(unit)[1] then
      return { reason = ("the PMU %s offers no %s event here"):format(unit.name, event.alias) }
    end
  end
end

---How one kind of core counts a quantity.
---@param kind lupe.CoreKind
---@param name string
---@param target lupe.Target
---@return lupe.Recipe?
---@return lupe.Refusal?
function families.recipe_on(kind, name, target)
  local family, parts = kind.family, quantities[name].parts
  local rule, reason, refusal = family.quantities[name], family.lacks[name], nil
  if not rule and not reason and parts then
    rule = parts
    for part in pairs(parts) do
      rule, reason = family.quantities[part] and rule, reason or family.lacks[part]
    end
  end
  if not rule then return nil, { reason = reason or ("Lupe knows no event for it on " .. family.name) } end
  local choices = type(rule) == "table" and rule[1] and rule or { rule } --[[@as table]]
  for _, choice in ipairs(choices) do
    local recipe = bind(kind, choice, facts_of(target))
    recipe.substitute = choices.substitute or recipe.substitute
    local problem = not target.key and obstacle(recipe)
    if not problem then return recipe end
    refusal = refusal or problem
  end
  local fallback = next(family.fallbacks)
    and bind(kind, family.fallbacks[name] or choices[1], facts_of(target), family.fallbacks)
  if not fallback or obstacle(fallback) then return nil, refusal end
  fallback.substitute = choices.substitute or fallback.substitute
  return fallback
end

---The sum of one recipe for each kind of core. What they share, as a memory controller, counts once.
---@param parts lupe.Recipe[]
---@return lupe.Recipe
local function join(parts)
  local first, second = parts[1], parts[2]
  if not second or first.events[1].pmu == second.events[1].pmu then return first end
  local events = { unpack(first.events) }
  return {
    events = table.move(second.events, 1, #second.events, #events + 1, events),
    combine = function(counts) return first.combine(counts) + second.combine(counts) end,
    substitute = first.substitute or second.substitute,
  }
end

---Whether a sum has a substitute among several parts. Two of them may be the same event, which would count twice.
---@param parts table<string, number>
---@param target lupe.Target
---@return boolean
local function overlaps(parts, target)
  for part in pairs(next(parts, (next(parts))) and parts or {}) do
    if (families.recipe(part, target) or {}).substitute then return true end
  end
  return false
end

---@param name string
---@param target lupe.Target
---@return lupe.Recipe?
---@return lupe.Refusal?
local function event_recipe(name, target)
  local synonym = require("lupe.events.synonyms").parts(name)
  local coreless = not target.key and #pmu.find "cpu" == 0
  if synonym and (coreless or not quantities[next(synonym)].pmu) then return nil end
  local events, refusal = require("lupe.events").resolve(name, target)
  if not events and synonym then return nil, overlaps(synonym, target) and refusal or nil end
  local mistyped = refusal and (refusal.remedy or ""):find "^Did you mean"
  if not events then return nil, coreless and not mistyped and pmu.absence "cpu" or refusal end
  local recipe = { events = {} }
  for _, event in ipairs(events) do
    recipe.events[#recipe.events + 1] = event.leader
    recipe.events[#recipe.events + 1] = event
  end
  function recipe.combine(counts)
    local sum = 0
    for _, event in ipairs(events) do
      sum = sum + (counts[event] or 0) * (event.scale or 1)
    end
    return sum
  end
  refusal = not target.key and obstacle(recipe) or nil
  return not refusal and recipe or nil, refusal
end

---How the PMUs count a quantity, or an event in any spelling. Each of its events can be encoded here.
---@param name string
---@param target? lupe.Target
---@return lupe.Recipe?
---@return lupe.Refusal? refusal There is none for a quantity that is no matter for the CPU's PMUs, or for
---an event that is better asked for as the quantities that it means.
function families.recipe(name, target)
  target = target or {}
  if not quantities[name] then return event_recipe(name, target) end
  if not quantities[name].pmu then return nil end
  if not target.key and #pmu.find "cpu" == 0 then return nil, pmu.absence "cpu" end
  local parts, kinds = {}, families.kinds(target)
  for i, kind in ipairs(kinds) do
    local recipe, refusal = families.recipe_on(kind, name, target)
    if not recipe then
      local remedy = i > 1 and "Pinned to performance cores, the hardware counts it." or nil
      return nil, { reason = refusal and refusal.reason, remedy = refusal and refusal.remedy or remedy }
    end
    parts[i] = recipe
  end
  return join(parts)
end

return families

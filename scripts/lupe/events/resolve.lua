local catalog = require "lupe.events.catalog"
local families = require "lupe.families"
local pmu = require "lupe.pmu"
local spelling = require "lupe.events.spelling"

-- From an event in any spelling to what the PMUs count.

---The PMUs that LIKWID's shared counters stand for. Their meaning changed over the generations.
local BOXES = {
  MBOX = { "uncore_imc" },
  CBOX = { "uncore_cha", "uncore_cbox" },
  BBOX = { "uncore_ha", "uncore_m2m" },
  M2M = { "uncore_m2m" },
  SBOX = { "uncore_upi", "uncore_qpi", "uncore_sbox" },
  QBOX = { "uncore_upi", "uncore_qpi" },
  UPI = { "uncore_upi" },
  RBOX = { "uncore_m3upi", "uncore_r3qpi" },
  WBOX = { "uncore_pcu" },
  PCU = { "uncore_pcu" },
  UBOX = { "uncore_ubox" },
  PBOX = { "uncore_r2pcie", "uncore_m2pcie" },
  IBOX = { "uncore_irp" },
  HBM = { "uncore_mchbm", "uncore_hbm" },
  CPMC = { "amd_l3" },
  DFC = { "amd_df" },
  UMC = { "amd_umc" },
}
local GENERIC = { hardware = true, hw_cache = true }

---@param class string
---@return boolean
local function is_core(class) return class == "cpu" or class:find "^cpu_" ~= nil end

---@param spelled lupe.Spelling
---@return string[]? classes The shared PMUs that its counter may be on.
---@return integer? instance
local function box_of(spelled)
  local counter = spelled.counter or ""
  local box, instance = counter:match "^(.-)(%d+)C%d+$"
  if not box then
    box, instance = counter:match "^(.-)(%d*)FIX%d*$"
  end
  return BOXES[box or counter:match "^%u+"], tonumber(instance)
end

---Narrows an event to one instance of its PMU. They are counted in order, since the kernel's numbers have gaps. A
---group that sums more channels than the machine has gets nothing from the others.
---@param event lupe.Event
---@param instance integer
---@param target lupe.Target
local function choose_instance(event, instance, target)
  local units = target.key and {} or { unpack(pmu.find(event.pmu)) }
  table.sort(units, function(a, b) return #a.name < #b.name or #a.name == #b.name and a.name < b.name end)
  event.pmu = (units[instance + 1] or units[1] or { name = event.pmu .. "_" .. instance }).name
  if units[1] and not units[instance + 1] then event.scale = 0 end
end

---An event from elsewhere is bound by what the family knows of its code: the leader, a fixed counter, or a pair.
---@param event lupe.Event
---@param target lupe.Target
local function constrain(event, target)
  local terms = event.terms
  local code = terms.event or (terms.config or 0) % 0x100 + (terms.config_high or 0) % 16 * 0x100
  local mask = terms.umask or math.floor((terms.config or 0) / 0x100)
  for _, known in ipairs(is_core(event.pmu) and catalog.list("family", target) or {}) do
    if known.width and known.pmu == event.pmu and known.terms.event == code then
      local same = (known.terms.umask or 0) == mask and not (terms.cmask or terms.edge or terms.inv)
      if same or known.width == 2 then
        event.width, event.leader, event.alias = known.width, known.leader, known.alias
      end
    end
  end
end

---A known event with a spelling's changes.
---@param known { pmu: string, terms: table<string, integer>, scale?: number, unit?: string }
---@param spelled lupe.Spelling
---@param name string
---@param target lupe.Target
---@return lupe.Event
local function derive(known, spelled, name, target)
  local event = { name = name, pmu = known.pmu, terms = {}, scale = known.scale, unit = known.unit }
  event.modes = spelled.modes ~= "user" and spelled.modes or nil
  for _, terms in ipairs { known.terms, spelled.terms } do
    for term, value in pairs(terms) do
      event.terms[term] = value
    end
  end
  if spelled.terms.offcore_rsp then event.terms.config1 = nil end
  if spelled.counter and spelled.terms.cmask and not is_core(event.pmu) then
    event.terms.cmask, event.terms.thresh = nil, spelled.terms.cmask
  end
  if spelled.pmu and spelled.pmu ~= "cpu" and not GENERIC[known.pmu] then event.pmu = spelled.pmu end
  local _, instance = box_of(spelled)
  if instance and not is_core(event.pmu) then choose_instance(event, instance, target) end
  constrain(event, target)
  return event
end

---What needs no name looked up: raw terms, a unit's clock, or libpfm's several masks.
---@param spelled lupe.Spelling
---@param target lupe.Target
---@return { pmu: string, terms: table<string, integer> }?
local function unnamed(spelled, target)
  local boxes, base = box_of(spelled), spelled.base and spelled.base:upper()
  local class = boxes and boxes[1] or spelled.pmu or "cpu"
  for _, box in ipairs(not target.key and boxes or {}) do
    if pmu.find(box)[1] and not pmu.find(class)[1] then class = box end
  end
  if not base or base == "GENERIC_EVENT" then return { pmu = class, terms = {} } end
  if boxes and spelled.counter:find "FIX" then return { pmu = class, terms = { event = 0xFF } } end
  if not spelled.table and not base:find ":.*:" then return nil end
  local libpfm = require "lupe.events.libpfm"
  for _, known in ipairs(libpfm.tables(families.find(target.key), target)) do
    local terms = not known.name:find "_unc_" and libpfm.terms(base, known.name)
    if terms then return { pmu = class, terms = terms } end
  end
end

---The events of a name: a shared PMU's, or one for each kind of core.
---@param spelled lupe.Spelling
---@param target lupe.Target
---@return lupe.Event[]
---@return lupe.Refusal?
local function look_up(spelled, target)
  local direct = unnamed(spelled, target)
  if direct then return { direct } end
  local base, boxes, found, kinds = spelled.base or "", box_of(spelled), {}, families.kinds(target)
  if boxes or spelled.pmu and spelled.pmu ~= "cpu" then
    local wanted = " " .. table.concat(boxes or { pmu.class(spelled.pmu) }, " ") .. " "
    return { catalog.find(base, target, function(class) return wanted:find(" " .. class .. " ", 1, true) end) }
  end
  for _, kind in ipairs(kinds) do
    local event = catalog.find(
      base,
      target,
      function(class)
        return class == kind.pmu or GENERIC[class] or not (is_core(class) or spelled.counter or spelled.pmu)
      end
    )
    if event and not is_core(event.pmu) then return { event } end
    found[#found + 1] = event
  end
  if #found == 0 or #found == #kinds then return found end
  return {}, {
    reason = ("only the %s cores have the event %s"):format(found[1].pmu, base),
    remedy = ("Pin the command to them, or write %s/%s/."):format(found[1].pmu, base),
  }
end

---LIKWID's name for an event may stand for another spelling, which the family gives.
---@param spelled lupe.Spelling
---@param target lupe.Target
---@return lupe.Spelling?
local function translate(spelled, target)
  local base = spelled.base
  local other = base and not base:find "[.:]" and families.kinds(target)[1].family.aliases[base:upper()]
  local meant = other and not catalog.has_own(base --[[@as string]], target) and spelling.parse(other)
  if not meant then return nil end
  for term, value in pairs(spelled.terms) do
    meant.terms[term] = value
  end
  meant.modes, meant.counter, meant.pmu = spelled.modes, spelled.counter, spelled.pmu or meant.pmu
  return meant
end

---@param base string
---@param target lupe.Target
---@return lupe.Refusal
local function unknown(base, target)
  local names = require("lupe.text").keys(require("lupe.events.synonyms").all)
  for _, origin in ipairs(catalog.origins) do
    for _, entry in ipairs(catalog.list(origin, target)) do
      names[#names + 1] = math.abs(#entry.name - #base) < 4 and entry.name or nil
    end
  end
  local nearest = require("lupe.text").nearest(base, names)
  local in_vain = (os.getenv "LUPE_EVENTS" or "") ~= "" and not catalog.list("LUPE_EVENTS", target)[1]
  return {
    reason = ("no event '%s' is known for this CPU"):format(base),
    remedy = in_vain and ("LUPE_EVENTS names no list for %s."):format(families.key(target.key))
      or nearest and ("Did you mean %s?"):format(nearest)
      or "`lupe perfctr -E WORD` searches the events, and LUPE_EVENTS adds the vendor's full list.",
  }
end

---@param name string
---@param target lupe.Target
---@return lupe.Event[]?
---@return lupe.Refusal?
return function(name, target)
  local spelled, problem = spelling.parse(name)
  if not spelled then return nil, { reason = ("cannot read the event '%s': %s"):format(name, problem) } end
  local class = not target.key and spelled.pmu
  if class and not pmu.find(class)[1] and pmu.find("uncore_" .. class)[1] then
    spelled.pmu = "uncore_" .. class -- perf lets the prefix be left out
  end
  local meant = translate(spelled, target)
  local found, refusal = meant and look_up(meant, target) or {}, nil
  if meant and found[1] then
    spelled = meant
  else
    found, refusal = look_up(spelled, target)
  end
  if not found[1] then
    local absent = class and not pmu.find(spelled.pmu)[1] and pmu.absence(spelled.pmu)
    return nil, refusal or absent or unknown(spelled.base, target)
  end
  local changed = next(spelled.terms)
    or spelled.pmu
    or box_of(spelled)
    or spelled.modes and spelled.modes ~= "user"
  for i, known in ipairs(found) do
    if GENERIC[known.pmu] and next(spelled.terms) then
      return nil, { reason = ("the generic event %s takes no terms"):format(known.name) }
    end
    -- A family's own event stays the same table, so that it is counted once however it is spelled.
    local own = not changed and known.name and (known.width or families.find(target.key).events[known.name])
    found[i] = own and known or derive(known, spelled, changed and name or known.name or name, target)
  end
  return found
end

local core = require "lupe.core"
local machine = require "lupe.machine"

---Events from libpfm4's tables.
local libpfm = {}

local UNITS = { cbo = "cbox", ubo = "ubox", sbo = "sbox" }
local PRIVILEGE_AND_ENABLE = 0x530000 -- the kernel sets these bits itself

local ICE_LAKE = {
  ["TOPDOWN:BACKEND_BOUND_SLOTS"] = { event = 0xA4, umask = 0x02 },
  ["TOPDOWN:BR_MISPREDICT_SLOTS"] = { event = 0xA4, umask = 0x08 },
  ["MEM_LOAD_MISC_RETIRED:UC"] = { event = 0xD4, umask = 0x04 },
}

---Intel's codes, by table, where those of libpfm 4.13 would count something else.
local CORRECTIONS = {
  icl = ICE_LAKE,
  icx = ICE_LAKE,
  spr = {
    ["TOPDOWN:BACKEND_BOUND_SLOTS"] = { event = 0xA4, umask = 0x02 },
    ["TOPDOWN:BAD_SPEC_SLOTS"] = { event = 0xA4, umask = 0x04 },
    ["TOPDOWN:BR_MISPREDICT_SLOTS"] = { event = 0xA4, umask = 0x08 },
    ["TOPDOWN:MEMORY_BOUND_SLOTS"] = { event = 0xA4, umask = 0x10 },
    ["INT_MISC:UNKNOWN_BRANCH_CYCLES"] = { event = 0xAD, umask = 0x40, config1 = 7 },
    ["ARITH:IDIV_ACTIVE"] = { event = 0xB0, umask = 0x08, cmask = 1 },
    ["ARITH:INT_DIVIDER_ACTIVE"] = { event = 0xB0, umask = 0x08, cmask = 1 },
    ["UOPS_RETIRED:MS"] = { event = 0xC2, umask = 0x04, config1 = 8 },
    ["MEM_TRANS_RETIRED:STORE_SAMPLE"] = { event = 0xCD, umask = 0x02 },
  },
}

---The class of PMU that a table serves.
---@param name string
---@return string
local function class_of(name)
  local unit = name:match "_unc_(.-)0?$"
  return unit and "uncore_" .. (UNITS[unit] or unit) or name:find "_l3$" and "amd_l3" or "cpu"
end

---@param name string An event of the table, with its masks.
---@param table_name string
---@return table<string, integer>? terms
function libpfm.terms(name, table_name)
  local halves = core.pfm.encode(table_name .. "::" .. name)
  if not halves then return nil end
  local low, high, extra = halves[1], halves[2], (halves[3] or 0) + 2 ^ 32 * (halves[4] or 0)
  if table_name:find "^arm_" then return { event = low % 0x10000 } end
  local function field(first, bits) return math.floor(low / 2 ^ first) % 2 ^ bits end
  local terms = { event = field(0, 8), umask = field(8, 8) }
  if class_of(table_name) ~= "cpu" then
    local rest = bit.band(low, bit.bnot(PRIVILEGE_AND_ENABLE + 0xFFFF)) % 2 ^ 32
    terms.config, terms.config_high = rest, high
    terms.config1, terms.config1_high = halves[3], halves[5] or halves[4]
  else
    terms.edge, terms.any, terms.inv, terms.cmask = field(18, 1), field(21, 1), field(23, 1), field(24, 8)
    terms.event, terms.config1 = terms.event + (table_name:find "^amd" and high % 16 * 0x100 or 0), extra
  end
  local corrected = (CORRECTIONS[table_name] or {})[name:upper():gsub("%.", ":"):match "^[^:]*:?[^:]*"]
  for term, value in pairs(corrected or {}) do
    terms[term] = value
  end
  for term, value in pairs(terms) do
    terms[term] = (value ~= 0 or term == "event") and value or nil
  end
  return terms
end

---The tables of a family. For a CPU that has none, libpfm's own choice is taken.
---@param family lupe.Family
---@param target lupe.Target
---@return { name: string, first: integer }[]
function libpfm.tables(family, target)
  local own, prefix, list = family.libpfm and family.libpfm[1], family.libpfm and family.libpfm[2], {}
  local detect = family.id == "generic" and not target.key and not machine.root()
  for _, known in ipairs((own or detect) and core.pfm.tables() or {}) do
    -- Of the tables for the instances of one unit, the first stands for all.
    local shared = prefix and known.name:sub(1, #prefix) == prefix and not known.name:find "[1-9]%d*$"
    if known.name == own or shared or known.name == prefix or detect and known.native then
      list[#list + 1] = known
    end
  end
  return list
end

---Every event of a family's tables.
---@param family lupe.Family
---@param target lupe.Target
---@return lupe.CatalogEntry[]
function libpfm.entries(family, target)
  local entries = {}
  for _, known in ipairs(libpfm.tables(family, target)) do
    local class = class_of(known.name)
    for _, item in ipairs(core.pfm.events(known.first)) do
      local spelled = item.event .. (item.mask and ":" .. item.mask or "")
      entries[#entries + 1] = {
        name = spelled:gsub(":", "."),
        pmu = class,
        description = item.description,
        load = function(entry) entry.terms = libpfm.terms(spelled, known.name) end,
      }
    end
  end
  return entries
end

return libpfm

local families = require "lupe.families"
local family_files = require "lupe.family_files"
local pmu = require "lupe.pmu"
local spelling = require "lupe.events.spelling"
local text = require "lupe.text"

---Every event that has a name, from each origin. An origin is read only when those before it lack a name.
local catalog = {}

---@class lupe.CatalogEntry : lupe.Event
---@field description? string
---@field load? fun(entry: lupe.CatalogEntry) Finds its terms, which stay missing if it cannot be counted.

---@param kind lupe.CoreKind
---@param into lupe.CatalogEntry[]
---@return lupe.CatalogEntry[]
local function family_entries(kind, into)
  for _, name in ipairs(text.keys(kind.family.events)) do
    into[#into + 1] = families.event(kind, name) --[[@as lupe.CatalogEntry?]]
  end
  return into
end

---@param unit lupe.Pmu
---@param name string
---@return lupe.CatalogEntry
local function alias_entry(unit, name)
  local function load(entry)
    local spelled, list, scale, scaled_unit = { terms = {} }, pmu.alias(unit, name)
    if list and not spelling.read_terms(list, spelled) then
      entry.terms, entry.scale, entry.unit = spelled.terms, scale, scaled_unit
    end
  end
  return { name = name, pmu = pmu.class(unit.name), load = load }
end

---@type table<string, fun(target: lupe.Target): lupe.CatalogEntry[]>
local READERS = {}

function READERS.family(target)
  local entries = {}
  for _, kind in ipairs(families.kinds { key = target.key }) do
    if kind.family.id ~= "generic" then family_entries(kind, entries) end
  end
  return entries
end

function READERS.kernel() return family_entries({ pmu = "cpu", family = family_files.load "generic" }, {}) end

function READERS.sysfs(target)
  local entries, seen = {}, {}
  for _, name in ipairs(target.key and {} or pmu.names()) do
    local class = pmu.class(name)
    local unit = not seen[class] and pmu.find(name)[1]
    for _, alias in ipairs(unit and pmu.aliases(unit) or {}) do
      entries[#entries + 1] = alias_entry(unit --[[@as lupe.Pmu]], alias)
    end
    seen[class] = true
  end
  return entries
end

function READERS.LUPE_EVENTS(target)
  local entries, hybrid = {}, families.find(target.key).kinds ~= nil
  for folder in (os.getenv "LUPE_EVENTS" or ""):gmatch "[^:]+" do
    local found = require("lupe.events.vendor_lists").read(folder, families.key(target.key), hybrid)
    table.move(found, 1, #found, #entries + 1, entries)
  end
  return entries
end

function READERS.libpfm(target)
  return require("lupe.events.libpfm").entries(families.find(target.key), target)
end

---The origins, in the order of search.
catalog.origins = { "family", "kernel", "sysfs", "LUPE_EVENTS", "libpfm" }

---@type table<string, { list: lupe.CatalogEntry[], index: table<string, lupe.CatalogEntry[]> }>
local shelves = {}

---@param origin string
---@param target lupe.Target
local function shelf(origin, target)
  local id = origin .. " " .. (target.key or "")
  if shelves[id] then return shelves[id] end
  local list, index = READERS[origin](target), {}
  local function file(name, entry)
    index[name] = index[name] or {}
    table.insert(index[name], entry)
  end
  for _, entry in ipairs(list) do
    local name = spelling.normal(entry.name)
    file(name, entry)
    -- LIKWID leaves out the unit, which its counter tells.
    if name:find "^UNC_%w+_" then file((name:gsub("^UNC_%w+_", "")), entry) end
  end
  shelves[id] = { list = list, index = index }
  return shelves[id]
end

---Whether an entry has terms, once they have been looked for.
---@param entry lupe.CatalogEntry
---@return boolean
function catalog.complete(entry)
  if entry.load then entry:load() end
  entry.load = nil
  return entry.terms ~= nil
end

---The entries of one origin, whose terms may not be loaded yet.
---@param origin string
---@param target lupe.Target
---@return lupe.CatalogEntry[]
function catalog.list(origin, target) return shelf(origin, target).list end

---Whether the CPU's family has an event of that name.
---@param name string
---@param target lupe.Target
---@return boolean
function catalog.has_own(name, target) return shelf("family", target).index[spelling.normal(name)] ~= nil end

---The first event of that name whose PMU is accepted.
---@param name string
---@param target lupe.Target
---@param accepts fun(class: string): any
---@return lupe.Event?
function catalog.find(name, target, accepts)
  for _, origin in ipairs(catalog.origins) do
    for _, entry in ipairs(shelf(origin, target).index[spelling.normal(name)] or {}) do
      if accepts(entry.pmu) and catalog.complete(entry) then return entry end
    end
  end
end

return catalog

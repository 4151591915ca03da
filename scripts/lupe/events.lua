local errors = require "lupe.errors"

---Events by name. Calling the module searches them: `lupe.events "fp_arith"`.
---@class lupe.events
---@overload fun(pattern?: string, target?: lupe.Target): lupe.ListedEvent[]
local events = {}

---An event that can be named in a group or after `-g`.
---@class lupe.ListedEvent
---@field name string
---@field pmu? string Such as "cpu" or "uncore_imc". A name that stands only for quantities has none.
---@field terms? table<string, integer> Such as { event = 0xC7, umask = 0x01 }.
---@field origin string "family", "kernel", "sysfs", "LUPE_EVENTS", "libpfm" or "synonym".
---@field means? table<string, number> It is this sum of quantities, which any of their sources can count.
---@field description? string

---@type table<string, { [1]: lupe.Event[]?, [2]: lupe.Refusal? }>
local resolved = {}

---The events that a name in any spelling stands for: one, or one for each kind of core. Their counts add up.
---
---```lua
---local found = lupe.events.resolve("L1D.REPLACEMENT:c1", { key = "GenuineIntel-6-8F-8" })
---lupe.show(found[1].terms)
---```
---@param name string
---@param target? lupe.Target
---@return lupe.Event[]?
---@return lupe.Refusal?
function events.resolve(name, target)
  target = target or {}
  local id = ("%s %s %s"):format(name, target.key or "", table.concat(target.cpus or {}, ","))
  resolved[id] = resolved[id] or { require "lupe.events.resolve"(name, target) }
  return resolved[id][1], resolved[id][2]
end

---The events whose names hold a word, in which `*` stands for anything. Letter case and the marks `.`, `_`, `-` and
---`:` make no difference.
---
---```lua
---lupe.show(lupe.events "fp_arith*double")
---```
---@param word? string Without it, all events are listed.
---@param target? lupe.Target
---@return lupe.ListedEvent[]
function events.search(word, target)
  if word ~= nil and type(word) ~= "string" then
    errors.raise(("lupe.events takes a word, not a %s"):format(type(word)))
  end
  errors.check_keys("lupe.events", target or {}, { key = "string", cpus = "table" })
  local catalog, normal = require "lupe.events.catalog", require("lupe.events.spelling").normal
  local synonyms, list, seen = require "lupe.events.synonyms", {}, {}
  local function matches(name)
    local at = 0
    for piece in normal(word or ""):gmatch "[^*]+" do
      at = at and select(2, name:find(piece, at + 1, true))
    end
    return at
  end
  for _, origin in ipairs(catalog.origins) do
    for _, entry in ipairs(catalog.list(origin, target or {})) do
      local name = normal(entry.name)
      if not seen[name .. entry.pmu] and matches(name) and catalog.complete(entry) then
        seen[name], seen[name .. entry.pmu] = true, true
        list[#list + 1] = {
          name = entry.name,
          pmu = entry.pmu,
          terms = entry.terms,
          origin = origin,
          means = synonyms.parts(entry.name),
          description = entry.description,
        }
      end
    end
  end
  for name in pairs(require("lupe.families").kinds(target)[1].family.aliases) do
    for _, event in ipairs(not seen[name] and matches(name) and events.resolve(name, target) or {}) do
      seen[name] = true
      list[#list + 1] =
        { name = name, pmu = event.pmu, terms = event.terms, origin = "family", means = synonyms.parts(name) }
    end
  end
  for name, parts in pairs(synonyms.all) do
    if not seen[normal(name)] and matches(normal(name)) then
      list[#list + 1] = { name = name, origin = "synonym", means = parts }
    end
  end
  local keys = {}
  for _, event in ipairs(list) do
    keys[event] = normal(event.name) .. " " .. (event.pmu or "")
  end
  table.sort(list, function(a, b) return keys[a] < keys[b] end)
  return list
end

---What `lupe perfctr` prints for -e, -E and -i.
---@nodoc
---@param options table
---@param likwid? boolean
---@return string
function events.report(options, likwid) return require("lupe.events.report").of(options, likwid) end

return setmetatable(events --[[@as table]], { __call = function(_, ...) return events.search(...) end }) --[[@as lupe.events]]

local errors = require "lupe.errors"
local files = require "lupe.files"
local paths = require "lupe.paths"

---Reads the files of `groups/cpus`, each of which describes one family of CPUs.
local family_files = {}

---What a family's file returns. Entries of its own replace those of the files that it includes.
---@class lupe.FamilyDefinition
---@field name? string For people.
---@field cpus? string[] The CPU keys that it serves, as patterns for family_files.covers.
---@field include? string[] Other files of the folder.
---@field kinds? table<string, string> For a hybrid CPU, the file of each core PMU.
---@field counters? integer General counters of one hardware thread.
---@field likwid? string|table<string, string> LIKWID's short name, or the pattern of keys that each name covers.
---@field libpfm? string[] libpfm's table for the cores, and how the names of its other tables start.
---@field aliases? table<string, string> LIKWID's names for events, where they are not the vendor's.
---@field events? table<string, table|false> Terms, and the other fields of a lupe.Event, by the vendor's name.
---@field quantities? table<string, lupe.Rule|false>
---@field fallbacks? table<string, lupe.Rule> For events and quantities, where the kernel withholds a rule's events.
---@field lacks? table<string, string> Why a quantity cannot be had.

---How a quantity is counted: an event's name; a table of weights by name; a function of the counts by name and
---the lupe.CpuFacts; or a list of such rules, of which the first whose PMUs exist is taken. A list may have the key
---`substitute`, which says what is counted in place of the very quantity.
---@alias lupe.Rule string|table|fun(e: table<string, number>, cpu: lupe.CpuFacts): number

---@class lupe.Family : lupe.FamilyDefinition
---@field id string The name of its file.
---@field name string
---@field events table<string, table|false>
---@field quantities table<string, lupe.Rule|false>
---@field fallbacks table<string, lupe.Rule>
---@field lacks table<string, string>
---@field aliases table<string, string>

local FOLDER = "groups/cpus"
local KEYS = {
  name = "string",
  cpus = "table",
  include = "table",
  kinds = "table",
  counters = "number",
  likwid = "string|table",
  libpfm = "table",
  aliases = "table",
  events = "table",
  quantities = "table",
  fallbacks = "table",
  lacks = "table",
}

---@param path string
---@param text? string
---@return lupe.FamilyDefinition
local function run(path, text)
  local chunk, value =
    load(text or files.read(path) or "", "@" .. path, "t", setmetatable({}, { __index = _G }))
  local ok
  ok, value = pcall(chunk or require("lupe.code").refuse(path, tostring(value)))
  if not ok then errors.raise(errors.cause(value), nil, { where = false }) end
  errors.check_keys("a CPU family", value, KEYS, function() return path end)
  return value --[[@as lupe.FamilyDefinition]]
end

---@param id string
---@return string
local function path_of(id)
  local folder, name = id:match "^(.*)/(.*)$"
  return paths.find(folder and FOLDER .. "/" .. folder or FOLDER, name or id)
    or errors.unknown("CPU family", id, (family_files.names()))
end

---@param family lupe.Family
---@param definition lupe.FamilyDefinition
---@param seen table<string, true>
local function merge(family, definition, seen)
  for _, id in ipairs(definition.include or {}) do
    if not seen[id] then
      seen[id] = true
      merge(family, run(path_of(id)), seen)
    end
  end
  for _, key in ipairs { "events", "aliases", "fallbacks" } do
    for name, value in pairs(definition[key] or {}) do
      family[key][name] = value
    end
  end
  for name, reason in pairs(definition.lacks or {}) do
    family.quantities[name], family.lacks[name] = nil, reason
  end
  for name, rule in pairs(definition.quantities or {}) do
    family.quantities[name], family.lacks[name] = rule, nil
  end
  family.counters = definition.counters or family.counters
end

---@type table<string, lupe.Family>
local loaded = {}

---The names of the families' files, sorted, and their paths.
---@return string[]
---@return table<string, string>
function family_files.names() return paths.list(FOLDER) end

---A family with all that it includes.
---@param id string The name of its file.
---@return lupe.Family
function family_files.load(id)
  if loaded[id] then return loaded[id] end
  local own = run(path_of(id))
  local family = { id = id, name = own.name or id, events = {}, quantities = {}, lacks = {}, aliases = {} }
  family.cpus, family.kinds, family.likwid, family.libpfm = own.cpus, own.kinds, own.likwid, own.libpfm
  family.fallbacks = {}
  merge(family, own, { [id] = true })
  loaded[id] = family
  return family
end

---Whether a pattern covers a key. It is a Lua pattern in which `-` stands for itself, and it may hold `(A|B)` and
---`[[:xdigit:]]` as the vendors' maps do. One that names no stepping covers them all.
---@param pattern string
---@param key string
---@return boolean
function family_files.covers(pattern, key)
  local before, choices, after = pattern:match "^(.-)%(([^()]*)%)(.*)$"
  if choices then
    for choice in choices:gmatch "[^|]+" do
      if family_files.covers(before .. choice .. after, key) then return true end
    end
    return false
  end
  pattern = pattern:gsub("%[:xdigit:%]", "%%x"):gsub("%b[]", function(set) return (set:gsub("%-", "\0")) end)
  pattern = "^" .. pattern:gsub("%-", "%%-"):gsub("%z", "-")
  return (key:find(pattern .. "$") or key:find(pattern .. "%-%x+$")) ~= nil
end

---The family that serves a CPU key. The user's own files come first.
---@param key string
---@return lupe.Family?
function family_files.match(key)
  local vendor = key:match "^%a+%-%d+%-" or "0x"
  for _, folder in ipairs(paths.folders(FOLDER)) do
    for _, entry in ipairs(files.list(folder)) do
      local id, path = entry:match "^([^.].*)%.lua$", folder .. "/" .. entry
      local text = id and paths.usable(path, FOLDER) and files.read(path) or ""
      -- Compiling only the files that name this vendor keeps the start of a run short.
      for _, pattern in ipairs(text:find(vendor, 1, true) and run(path, text).cpus or {}) do
        if family_files.covers(pattern, key) then return family_files.load(id) end
      end
    end
  end
end

return family_files

local chunks = require "lupe.chunks"
local errors = require "lupe.errors"
local files = require "lupe.files"
local formula = require "lupe.formula"
local paths = require "lupe.paths"
local quantities = require "lupe.quantities"

---Performance groups: formulas over quantities. Calling the module makes one: `lupe.group { metrics = ... }`.
---@class lupe.group
---@overload fun(definition: lupe.GroupDefinition): lupe.Group
local group = {}

---What a group's file returns.
---@class lupe.GroupDefinition
---@field name? string A file's group has the file's name.
---@field summary? string One line, for the list of groups.
---@field description? string A paragraph, for `lupe perfctr -H`.
---@field include? string[] Groups whose metrics come first, where they can be had.
---@field counts? string[] The quantities that decide the source. The default is all that the formulas read.
---@field events? table<string, string> Raw events under names of your own.
---@field metrics? [string, fun(c: table<string, number>): number?][] Each a label and its formula.

---@class lupe.Group
---@field name string
---@field summary string
---@field description? string
---@field file? string
---@field include string[]
---@field counts string[] With the names of its events.
---@field events table<string, string>
---@field metrics lupe.Metric[]
---@field package locate fun(word: string): string?
local Group = {}
Group.__index = Group

function Group:__tostring() return require("lupe.views").group(self) end

local MAX_FILE_SIZE = 2 ^ 20
local KEYS = {
  name = "string",
  summary = "string",
  description = "string",
  include = "table",
  counts = "table",
  events = "table",
  metrics = "table",
}

---@param definition table
---@param key string
---@param locate fun(word: string): string?
---@return string[]
local function list_of_names(definition, key, locate)
  local list = definition[key] or {}
  for index, name in pairs(list) do
    if type(index) ~= "number" or type(name) ~= "string" then
      errors.raise(("'%s' must be a list of names in quotes"):format(key), nil, { where = locate(key) })
    end
  end
  return { unpack(list) }
end

---@param self lupe.Group
---@return fun(name: string): any is_known
---@return fun(): string[] known
local function vocabulary(self)
  return function(name) return quantities[name] or self.events[name] end, function()
    local text = require "lupe.text"
    local names, events = text.keys(quantities), text.keys(self.events)
    names[#names + 1] = "time"
    return table.move(events, 1, #events, #names + 1, names)
  end
end

---@param self lupe.Group
---@param entries table
local function add_metrics(self, entries)
  local labels, is_known, known = {}, vocabulary(self)
  for index, entry in pairs(entries) do
    if
      type(index) ~= "number"
      or type(entry) ~= "table"
      or type(entry[1]) ~= "string"
      or type(entry[2]) ~= "function"
    then
      local where =
        self.locate(type(entry) == "table" and type(entry[1]) == "string" and entry[1] or "metrics")
      errors.raise(
        "a metric is a label and a function",
        'An example is { "CPI", function(c) return c.cycles / c.instructions end }.',
        { where = where }
      )
    end
  end
  for index, entry in ipairs(entries) do
    local label = entry[1]
    if labels[label] or label == "time" or is_known(label) then
      local cause = labels[label] and "two metrics are labelled '%s'"
        or "the label '%s' is the name of a quantity"
      errors.raise(cause:format(label), nil, { where = formula.where(entry[2]) })
    end
    labels[label], self.metrics[index] = true, formula.compile(label, entry[2], is_known, known)
  end
end

---@param self lupe.Group
local function complete_counts(self)
  local given, seen = self.counts, { time = true }
  local is_known, known = vocabulary(self)
  self.counts = {}
  local function add(names)
    for _, name in ipairs(names) do
      if not seen[name] then
        if not is_known(name) then
          errors.unknown(
            "quantity",
            name,
            known(),
            { where = self.locate(name), otherwise = formula.list_hint }
          )
        end
        seen[name], self.counts[#self.counts + 1] = true, name
      end
    end
  end
  add(given)
  if next(self.events) then add(require("lupe.text").keys(self.events)) end
  for _, metric in ipairs(#given == 0 and self.metrics or {}) do
    add(metric.reads)
  end
end

---@param definition any
---@param locate fun(word: string): string?
---@return lupe.Group
local function build(definition, locate)
  errors.check_keys("a group", definition, KEYS, locate)
  if definition[1] then
    errors.raise("a group's metrics go under the key 'metrics'", nil, { where = locate "" })
  end
  local self = setmetatable({
    name = definition.name or "Custom",
    summary = definition.summary or "",
    description = definition.description,
    include = list_of_names(definition, "include", locate),
    counts = list_of_names(definition, "counts", locate),
    events = {},
    metrics = {},
    locate = locate,
  }, Group)
  for name, event in pairs(definition.events or {}) do
    if type(name) ~= "string" or type(event) ~= "string" or quantities[name] or name == "time" then
      errors.raise(
        "'events' maps new names to events",
        'An example is { misses = "cache-misses" }.',
        { where = locate "events" }
      )
    end
    self.events[name] = event
  end
  add_metrics(self, definition.metrics or {})
  complete_counts(self)
  if #self.counts + #self.metrics + #self.include == 0 then
    errors.raise("the group has neither counts nor metrics", nil, { where = locate "return" })
  end
  return self
end

---A group's file sees Lua's library. A name that is not defined is a slip, such as `cycles` for `c.cycles`.
local Globals = {
  __index = function(_, name)
    local value = rawget(_G, name)
    if value ~= nil then return value end
    if tostring(name):find "\194\160" then
      error("this line has a no-break space; type an ordinary one", 2)
    end
    local hint = (quantities[name] or name == "time")
      and (" (write c.%s in a formula, and quotes in a list)"):format(name)
    error(("'%s' is not defined%s"):format(tostring(name), hint or ""), 2)
  end,
}

---@type table<string, lupe.Group>
local by_path = {}

---Loads a group from a file. It is compiled again only if it has changed.
---@param path string
---@return lupe.Group
function group.load(path)
  if path:lower():find "%.txt$" then return require("lupe.likwid_groups").load(path) end
  local text, problem = files.read(path, MAX_FILE_SIZE + 1)
  if not text then errors.raise(("cannot read the group %s: %s"):format(path, problem)) end
  ---@cast text -?
  if #text > MAX_FILE_SIZE then errors.raise(("%s is larger than a group may be (1 MiB)"):format(path)) end
  if text:find("\0", 1, true) then
    errors.raise(("%s is not UTF-8 text"):format(path), "Save it as UTF-8.")
  end
  if not path:find "%.lua$" and text:find "EVENTSET" then return require("lupe.likwid_groups").load(path) end
  local source = "@" .. path
  if by_path[path] and chunks[source] == text then return by_path[path] end
  by_path[path], chunks[source] = nil, text
  local function locate(word) return require("lupe.code").locate_in(source, word) end
  ---@type function?, any
  local chunk, value = load(text, source, "t", setmetatable({}, Globals))
  if not chunk then return require("lupe.code").refuse(path, value) end
  local ok
  ok, value = pcall(chunk)
  if not ok then -- Lua cuts a long path short
    local line, message = errors.cause(value):match "^.-:(%d+): (.*)"
    errors.raise(message or errors.cause(value), nil, { where = errors.place(source, tonumber(line) or 1) })
  end
  if type(value) ~= "table" then
    errors.raise("a group's file must return a table", nil, { where = locate "return" })
  end
  ---@type lupe.Group
  local self = getmetatable(value) == Group and value or build(value, locate)
  self.name, self.file = path:match("([^/]*)$"):gsub("%.[Ll][Uu][Aa]$", ""), path
  by_path[path] = self
  return self
end

---The names of the groups that have a file, sorted.
---@return string[]
function group.names()
  local names, own = paths.list "groups"
  for name in pairs(require("lupe.likwid_groups").list()) do
    names[#names + 1] = not own[name] and name or nil
  end
  table.sort(names)
  return names
end

---Whether a name is a path, and not a list of events with perf's `pmu/terms/` among them.
---@param name string
---@return boolean
local function is_file(name)
  if name:lower():find "%.lua$" or name:lower():find "%.txt$" then return true end
  return name:find "/" ~= nil and not (name .. ","):find "[%w_*]/[^/]*/:?[ukp]*[,}]"
end

---@param name string
---@param where? fun(): string?
---@return lupe.Group
local function by_name(name, where)
  if is_file(name) then return group.load(name) end
  local path = paths.find("groups", name) or paths.find("groups", name:upper())
  path = path or require("lupe.likwid_groups").list()[name]
  if path then return group.load(path) end
  local sets = not where and require "lupe.events.sets"
  if sets and sets.is_event(name) then return group.new(sets.of_list(name)) end
  local known = group.names()
  for quantity in pairs(where and {} or quantities) do
    known[#known + 1] = quantity
  end
  table.sort(known)
  return errors.unknown(
    "group",
    name,
    known,
    { where = where and where(), otherwise = "`lupe groups` lists the groups." }
  )
end

---Finds a group by its name or file. Quantities and events joined by commas make a group of their own.
---A name in the wrong case finds a group too, unless it is a quantity's.
---@param name string|lupe.Group|lupe.GroupDefinition
---@return lupe.Group
function group.find(name)
  if getmetatable(name) == Group then
    return name --[[@as lupe.Group]]
  end
  if type(name) == "table" then
    return group.new(name --[[@as lupe.GroupDefinition]])
  end
  if type(name) ~= "string" then
    errors.raise(("a group is a name or a table, not a %s"):format(type(name)))
  end
  ---@cast name string
  if quantities[name] and not paths.find("groups", name) then return group.new { counts = { name } } end
  if name:find "," and not is_file(name) then return group.new(require("lupe.events.sets").of_list(name)) end
  return by_name(name)
end

---The groups in the list part of a table of options, each once.
---@nodoc
---@param names table
---@return lupe.Group[]
function group.find_all(names)
  local groups, seen = {}, {}
  for index = 1, table.maxn(names) do -- a misspelt variable is nil, and must not end the list
    local found = group.find(names[index])
    groups[#groups + 1], seen[found] = not seen[found] and found or nil, true
  end
  if #groups == 0 then errors.raise("no group is given", "`lupe groups` lists the groups.") end
  return groups
end

---Makes a group, which lupe.measure takes in place of a name.
---
---```lua
---local faults = lupe.group {
---  summary = "Page faults per second of CPU time",
---  metrics = { { "Faults [1/s]", function(c) return c.page_faults / c.cpu_time end } },
---}
---print(lupe.measure { faults, run = { "true" } })
---```
---@param definition lupe.GroupDefinition
---@return lupe.Group
function group.new(definition)
  local self = build(definition, function() return errors.caller() end)
  self:expand()
  return self
end

---Writes the group as editable source, with the values of the variables that its formulas use. From then on
---`lupe perfctr -g NAME` finds it.
---
---```lua
---local scale = 1000
---local mine = lupe.group { metrics = { { "CPU time [ms]", function(c) return scale * c.cpu_time end } } }
---print(mine:save "MINE")
---```
---@param name string A name in the user's folder of groups, or a file that ends in .lua.
---@param options? { overwrite?: boolean } Without `overwrite`, an existing file is an error.
---@return string path
function Group:save(name, options)
  if type(name) ~= "string" then errors.raise("save takes a name", 'Write group:save "NAME".') end
  errors.check_keys("save", options or {}, { overwrite = "boolean" })
  local path = require("lupe.saving").save_group(self, name, options and options.overwrite)
  package.loaded["lupe.groups"], require("lupe").groups = nil, nil -- the list is made anew when next named
  if not self.file then self.name = path:match("([^/]*)$"):gsub("%.lua$", "") end
  return path
end

---The metrics and events of the group and of those that it includes. Its own replace theirs.
---@nodoc
---@return lupe.Metric[] metrics
---@return table<string, string> events
function Group:expand()
  local metrics, events, place, done, trail = {}, {}, {}, {}, {}
  local function visit(member)
    trail[#trail + 1], done[member] = member.name, false
    for _, name in ipairs(member.include) do
      local included = by_name(name, function() return member.locate(name) end)
      if done[included] == false then
        local cycle = ("%s -> %s"):format(table.concat(trail, " -> "), included.name)
        errors.raise("groups include each other: " .. cycle, nil, { where = member.locate(name) })
      end
      if not done[included] then visit(included) end
    end
    for name, event in pairs(member.events) do
      events[name] = event
    end
    for _, metric in ipairs(member.metrics) do
      place[metric.label] = place[metric.label] or #metrics + 1
      metrics[place[metric.label]] = metric
    end
    trail[#trail], done[member] = nil, true
  end
  visit(self)
  return metrics, events
end

return setmetatable(group --[[@as table]], { __call = function(_, ...) return group.new(...) end }) --[[@as lupe.group]]

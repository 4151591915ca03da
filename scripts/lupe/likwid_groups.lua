local errors = require "lupe.errors"
local files = require "lupe.files"
local machine = require "lupe.machine"

---Runs and checks the group files that users wrote for LIKWID.
local likwid_groups = {}

local MAX_FILE_SIZE = 2 ^ 20

---The user's folder of LIKWID groups for this CPU, if there is one.
---@return string?
local function user_folder()
  local root = (os.getenv "HOME" or "") .. "/.likwid/groups"
  local name = files.exists(root) and require("lupe.families").likwid_name()
  return name and root .. "/" .. name or nil
end

---The user's LIKWID groups for this CPU: the file of each name.
---@return table<string, string>
function likwid_groups.list()
  local folder, found = user_folder(), {}
  for _, entry in ipairs(folder and files.list(folder) or {}) do
    local name = entry:match "^([^.].*)%.txt$"
    local path = folder .. "/" .. entry
    if name and require("lupe.trust").allows(path) then found[name] = path end
  end
  return found
end

---@param path string
---@return lupe.LikwidFile
local function read(path)
  local text, problem = files.read(path, MAX_FILE_SIZE + 1)
  problem = text
      and (#text > MAX_FILE_SIZE and "it is larger than a group may be (1 MiB)" or text:find "%z" and "it is not UTF-8 text")
    or problem
  if problem then return { events = {}, metrics = {}, problems = { { text = problem, fatal = true } } } end
  return require "lupe.likwid_groups.parse"(text --[[@as string]])
end

---The variables that are no counters. Those of the machine are read only if a formula names them.
---@type table<string, fun(): string|number>
local CONSTANTS = {
  TIME = function() return "c.time" end,
  TRUE = function() return 1 end,
  FALSE = function() return 0 end,
  INVERSECLOCK = function() return ("(1 / %s)"):format(machine.nominal_clock() or "c.clock") end,
  NUM_SOCKETS = function() return require "lupe.topology"().sockets end,
  NUM_NUMADOMAINS = function() return #require "lupe.topology"().numa end,
}

---Gives each counter's expression, under its name with options and, if that is unambiguous, without.
---@param file lupe.LikwidFile
---@param names table<string, string> The name of each event's count.
---@return fun(name: string): string?, string?
local function variables(file, names)
  local values = {}
  for _, event in ipairs(file.events) do
    local count = ("c[%q]"):format(names[event.spelled])
    -- LIKWID reads a top-down counter as a share of all slots.
    if event.counter:find "^TMA" then count = ("(%s / c.slots)"):format(count) end
    local plain = event.counter:match "^[^:]*"
    if values[event.counter] ~= nil and values[event.counter] ~= count then
      table.insert(
        file.problems,
        { line = event.line, text = ("the counter %s has an event already"):format(event.counter) }
      )
    end
    for _, name in ipairs { event.counter, plain ~= event.counter and plain or nil } do
      values[name] = (values[name] == nil or values[name] == count)
        and not event.spelled:find "^MERGE:"
        and count
    end
  end
  return function(name)
    local constant = CONSTANTS[name:upper()]
    if constant then return tostring(constant()) end
    local value = values[name:upper()]
    if value == false then
      return nil, ("the formula reads %s, which stands for no single event"):format(name)
    end
    return value,
      not value and ("the formula reads %s, which the event set does not have"):format(name) or nil
  end
end

---Parses a file and translates its formulas.
---@param path string
---@return lupe.LikwidFile file
---@return lupe.GroupDefinition definition Without its metrics.
---@return { expression?: string, problem?: string }[] formulas One for each of the file's metrics.
local function analyse(path)
  local file, words, formulas = read(path), {}, {}
  for i, event in ipairs(file.events) do
    words[i] = event.spelled
  end
  local definition, names = require("lupe.events.sets").definition(words)
  local variable, translate = variables(file, names), require("lupe.likwid_groups.formula").translate
  for i, metric in ipairs(file.events[1] and file.metrics or {}) do
    local expression, problem = translate(metric.formula, variable)
    if metric.formula:find "^ " then problem = "a formula may not hold spaces" end
    formulas[i] = { expression = expression, problem = problem }
    if problem then
      table.insert(file.problems, {
        line = metric.line,
        text = ("%s: %s"):format(require("lupe.text").shorten(metric.label, 50), problem),
        metric = true,
      })
    end
  end
  return file, definition, formulas
end

---What is wrong with a group file. Whether this CPU has its events is another question.
---@param path string
---@return string[] problems Each starts with its line, if it has one.
function likwid_groups.check(path)
  local problems = {}
  for i, problem in ipairs(analyse(path).problems) do
    problems[i] = (problem.line and ("line %d: "):format(problem.line) or "") .. problem.text
  end
  return problems
end

---@param path string
---@param metric { line: integer }
---@param expression string
---@return function
local function compile(path, metric, expression)
  local source, code =
    ("=%s:%d"):format(path, metric.line), ("return function(c) return %s end"):format(expression)
  require("lupe.chunks")[source] = code
  return assert(load(code, source, "t", require("lupe.likwid_groups.formula").environment))()
end

---A LIKWID group file as a group. A metric whose formula is faulty is missing, with that fault as its reason.
---@param path string
---@return lupe.Group
function likwid_groups.load(path)
  local file, definition, formulas = analyse(path)
  for _, problem in ipairs(file.problems) do
    local where = path .. (problem.line and ":" .. problem.line or "")
    if problem.fatal then errors.raise(("cannot use the group %s: %s"):format(where, problem.text)) end
    if not problem.metric then errors.notice(("%s: %s"):format(where, problem.text)) end
  end
  if file.needs_no_smt and machine.read "/sys/devices/system/cpu/smt/active" == "1" then
    errors.raise(("the group %s needs a machine with SMT switched off"):format(path))
  end
  local taken, quantities = { time = 1 }, require "lupe.quantities"
  definition.name, definition.summary = path:match("[^/]*$"):gsub("%.[tT][xX][tT]$", ""), file.summary
  definition.description, definition.metrics = file.description, {}
  for i, metric in ipairs(file.metrics) do
    local label = metric.label
    while taken[label] or quantities[label] or definition.events[label] do
      taken[metric.label] = (taken[metric.label] or 1) + 1
      label = ("%s (%d)"):format(metric.label, taken[metric.label])
    end
    taken[label] = 1
    definition.metrics[i] = { label, compile(path, metric, formulas[i].expression or "0") }
  end
  local group = require("lupe.group").new(definition)
  for i, metric in ipairs(group.metrics) do
    local problem = formulas[i].problem
      and ("%s:%d: %s"):format(path, file.metrics[i].line, formulas[i].problem)
    if problem then
      metric.formula, metric.reads, metric.may_read = function() error(problem, 0) end, {}, {}
    end
  end
  group.file = path
  return group
end

return likwid_groups

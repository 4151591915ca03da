local core = require "lupe.core"
local errors = require "lupe.errors"
local machine = require "lupe.machine"
local pin = require "lupe.pin"

---CPU lists. Calling the module resolves one: `lupe.cpus "S0:0-3"`.
---@class lupe.cpus
---@overload fun(expression: lupe.CpuList, options?: lupe.CpuOptions): integer[]
local cpus = {}

---@alias lupe.CpuList string|integer|integer[]

---@class lupe.CpuOptions
---@field topology? lupe.Topology Another machine than this one.
---@field logical? boolean In a restricted mask, read plain numbers as entries of domain N, as LIKWID does.

---The most entries of a list.
cpus.max_length = core.affinity.max_cpus

---Writes a list with ranges, in its own order: 0-3,8.
---@param list integer[]
---@return string
function cpus.format(list)
  local parts, first = {}, 1
  for i, cpu in ipairs(list) do
    if list[i + 1] ~= cpu + 1 then
      parts[#parts + 1] = first == i and tostring(cpu) or list[first] .. "-" .. cpu
      first = i + 1
    end
  end
  return table.concat(parts, ",")
end

---Writes the distinct members of a list in ascending order, with ranges.
---@param list integer[]
---@return string
function cpus.format_set(list) return cpus.format(require("lupe.text").keys(cpus.set(list))) end

---A list as a set.
---@param list integer[]
---@return table<integer, true>
function cpus.set(list)
  local set = {}
  for _, cpu in ipairs(list) do
    set[cpu] = true
  end
  return set
end

local function too_long() errors.raise(("a list may have %d entries at most"):format(cpus.max_length)) end

---Reads numbers and ranges, such as 0,2-3 or 3-0, whether or not such CPUs exist.
---@param words string
---@return integer[]
function cpus.numbers(words)
  local list = {}
  for word in (words .. ","):gmatch "(.-)," do
    local first, last = word:match "^(%d+)%-(%d+)$"
    first, last = tonumber(first or word:match "^%d+$"), tonumber(last or word:match "^%d+$")
    if not first or not last then
      return errors.raise(
        word == "" and "an entry is empty" or ("'%s' is neither a number nor a range"):format(word:lower())
      )
    end
    if math.max(first, last) >= 2 ^ 31 or #list + math.abs(last - first) >= cpus.max_length then
      too_long()
    end
    for number = first, last, first <= last and 1 or -1 do
      list[#list + 1] = number
    end
  end
  return list
end

---The list of CPUs or nodes in a system file, with commas or spaces. It may be empty.
---@param path string
---@return integer[]?
function cpus.read(path)
  local words = machine.read(path)
  return words and (words:find "^%d" and cpus.numbers((words:match("^[%d, %-]*%d"):gsub(" +", ","))) or {})
end

---The allowed CPUs, without the topology unless another machine is meant.
---@param topology? lupe.Topology
---@return integer[]
local function allowed_cpus(topology)
  if not (topology or machine.root() or machine.substitute()) then return pin.allowed() end
  local list = require("lupe.domains").of_kind("N", topology)[1].compact
  table.sort(list)
  return list
end

---@param cpu integer One outside the mask.
---@param allowed integer[]
---@return string
local function hint_at_mask(cpu, allowed)
  local isolated = cpus.read "/sys/devices/system/cpu/isolated" or {}
  if not cpus.set(isolated)[cpu] then
    return ("N:0%s counts within them."):format(#allowed > 1 and "-" .. #allowed - 1 or "")
  end
  table.move(allowed, 1, #allowed, #isolated + 1, isolated)
  return ("The kernel isolates it. `taskset -c %s lupe ...` may use it."):format(cpus.format_set(isolated))
end

---@param part string
---@param options lupe.CpuOptions
---@return integer[]
local function resolve_part(part, options)
  if part:find "^%a" then return require("lupe.domains").resolve(part, options.topology) end
  local list, allowed = cpus.numbers(part), allowed_cpus(options.topology)
  if
    options.logical and #allowed < #(options.topology or require "lupe.topology" { devices = false }).cpus
  then
    return resolve_part("N:" .. part, options)
  end
  local may_use = cpus.set(allowed)
  for _, cpu in ipairs(list) do
    if not may_use[cpu] then
      errors.raise(
        ("CPU %d is not among those that this process may use (%s)"):format(cpu, cpus.format(allowed)),
        hint_at_mask(cpu, allowed)
      )
    end
  end
  return list
end

---@param expression string
---@param options lupe.CpuOptions
---@return integer[]
local function resolve(expression, options)
  if expression:find "%w%s+%w" then errors.raise("entries are separated by commas, not by spaces") end
  local list = {}
  for part in (expression:gsub("%s", ""):upper() .. "@"):gmatch "(.-)@" do
    local more = resolve_part(part, options)
    table.move(more, 1, #more, #list + 1, list)
    if #list > cpus.max_length then too_long() end
  end
  return list
end

---Resolves a CPU list to the system's numbers, in order. An entry that does not exist, or lies outside this
---process's mask, is an error.
---
---```lua
---print(table.concat(lupe.cpus "N", ","), lupe.cpus("S0:0")[1], #lupe.cpus "E:N:1")
---```
---@param expression lupe.CpuList Such as "0,2-3", "S0:0-3", "E:N:4:1:2", "M:scatter" or "S0:0@S1:0".
---@param options? lupe.CpuOptions
---@return integer[]
function cpus.resolve(expression, options)
  errors.check_keys("lupe.cpus", options or {}, { topology = "table", logical = "boolean" })
  if options and options.logical and os.getenv "LIKWID_IGNORE_CPUSET" then pin.ignore_mask() end
  local words = {}
  for i, word in ipairs(type(expression) == "table" and expression or { expression }) do
    words[i] = tostring(word)
  end
  local written = table.concat(words, ",")
  local ok, list = pcall(resolve, written, options or {})
  if ok then return list end
  local problem = list --[[@as lupe.Error]]
  if errors.is(problem) then
    problem.cause = ("bad CPU list '%s': %s"):format(written:sub(1, 80), problem.cause)
  end
  error(problem, 0)
end

return setmetatable(cpus --[[@as table]], { __call = function(_, ...) return cpus.resolve(...) end }) --[[@as lupe.cpus]]

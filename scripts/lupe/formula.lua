local errors = require "lupe.errors"

---Formulas: Lua functions of one table, which holds the counts and `time`.
local formula = {}

---@class lupe.Metric
---@field label string
---@field formula fun(c: table<string, number>): number?
---@field reads string[] The names that it reads.
---@field may_read string[] Those that it names besides, in a branch that the trial did not take.

---What to say of an unknown quantity that is near to none.
formula.list_hint = "`lupe groups --quantities` lists them."

local TRIALS = { 1000003, 0, 1, 1e-3, 1e12 }
local NAN = 0 / 0

---The file and line where a function starts.
---@param fn function
---@return string
function formula.where(fn)
  local info = debug.getinfo(fn, "S")
  return errors.place(info.source, info.linedefined)
end

---Runs a formula on made-up counts.
---@param fn function
---@param seed number
---@return boolean ok
---@return any value
---@return string[] reads
local function try(fn, seed)
  local reads = {}
  local ok, value = pcall(
    fn,
    setmetatable({}, {
      __index = function(counts, name)
        reads[#reads + 1] = tostring(name)
        counts[name] = seed * #reads
        return counts[name]
      end,
    })
  )
  return ok, value, reads
end

---@param fn function
---@param reads string[]
---@param is_known fun(name: string): any
---@return string[]
local function names_in_code(fn, reads, is_known)
  local names, seen, constant = {}, {}, require("jit.util").funck
  for _, name in ipairs(reads) do
    seen[name] = true
  end
  for index = 1, debug.getinfo(fn, "S").what == "C" and 0 or math.huge do
    local value = constant(fn, -index)
    if value == nil then break end
    if type(value) == "string" and not seen[value] and is_known(value) then names[#names + 1] = value end
  end
  return names
end

---Finds what a formula reads. One that fails on all trials, or reads an unknown name, is an error.
---@param label string
---@param fn function
---@param is_known fun(name: string): any
---@param known fun(): string[] Lists the names, for a suggestion.
---@return lupe.Metric
function formula.compile(label, fn, is_known, known)
  local ok, value, reads
  for _, seed in ipairs(TRIALS) do
    ok, value, reads = try(fn, seed)
    for _, name in ipairs(reads) do
      if name ~= "time" and not is_known(name) then
        local info = debug.getinfo(fn, "S")
        local where = require("lupe.code").locate_in(info.source, name, info.linedefined)
        errors.unknown("quantity", name, known(), { where = where, otherwise = formula.list_hint })
      end
    end
    if ok and type(value) == "number" then
      return { label = label, formula = fn, reads = reads, may_read = names_in_code(fn, reads, is_known) }
    end
  end
  local where, cause =
    formula.where(fn), ("returns %s, not a number"):format(value == nil and "nothing" or "a " .. type(value))
  if not ok then
    local line, message = errors.cause(value):match "^.-:(%d+): (.*)"
    where, cause = line and where:gsub("%d+$", line) or where, "fails: " .. (message or errors.cause(value))
  end
  return errors.raise(("the formula of '%s' %s"):format(label, cause), nil, { where = where })
end

-- One table serves every evaluation. It notes a missing count, since raising an error would be slow.
local current_counts, current_time, absent
local view = setmetatable({}, {
  __index = function(_, name)
    local value = current_counts[name]
    if name == "time" then value = current_time end
    if value == nil then absent = absent or name end
    return value or NAN
  end,
  __newindex = function() error("a formula cannot change the counts", 2) end,
})

---Applies a formula.
---@param metric lupe.Metric
---@param counts table<string, number>
---@param time? number
---@return number? value
---@return string? absent The missing count that it read.
---@return string? reason Why else there is no value.
function formula.apply(metric, counts, time)
  current_counts, current_time, absent = counts, time, nil
  local ok, value = pcall(metric.formula, view)
  if absent then return nil, absent end
  if not ok then return nil, nil, "the formula fails: " .. errors.cause(value) end
  if type(value) ~= "number" then
    return nil, nil, ("the formula at %s gives no number"):format(formula.where(metric.formula))
  end
  if value - value ~= 0 then return nil, nil, "it is a ratio over zero" end
  return value
end

return formula

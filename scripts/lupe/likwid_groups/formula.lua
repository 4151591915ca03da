---The formulas of LIKWID's group files, turned into Lua expressions. Only what the grammar knows is passed on.
local formula = {}

local MAX_DEPTH, MAX_LENGTH = 50, 20000

---How each function of one argument is written in Lua.
local UNARY = { cbrt = "cbrt", arcsin = "math.asin", arccos = "math.acos", arctan = "math.atan" }
for name in ("abs floor ceil sqrt exp log sin cos tan asin acos atan"):gmatch "%S+" do
  UNARY[name] = "math." .. name
end
local VARIADIC = {
  min = "math.min",
  max = "math.max",
  sum = "sum",
  avg = "mean",
  mean = "mean",
  median = "median",
  var = "variance",
}

local function sum(...)
  local total = 0
  for _, value in ipairs { ... } do
    total = total + value
  end
  return total
end

local function mean(...) return sum(...) / select("#", ...) end

---All that an expression can reach.
formula.environment = { math = math, sum = sum, mean = mean }

function formula.environment.cbrt(x) return x < 0 and -(-x) ^ (1 / 3) or x ^ (1 / 3) end

function formula.environment.median(...)
  local values, total = { ... }, sum(...)
  if total ~= total then return total end
  table.sort(values)
  return (values[math.ceil(#values / 2)] + values[math.floor(#values / 2) + 1]) / 2
end

function formula.environment.variance(...)
  local middle, squares = mean(...), 0
  for _, value in ipairs { ... } do
    squares = squares + (value - middle) ^ 2
  end
  return squares / select("#", ...)
end

---@class lupe.FormulaReader
---@field text string
---@field at integer
---@field depth integer
---@field variable fun(name: string): string?, string? Gives a variable's expression, or what is wrong with it.

---@param self lupe.FormulaReader
---@param pattern string
---@return string?
local function take(self, pattern)
  local token = self.text:match("^" .. pattern, self.at)
  self.at = self.at + (token and #token or 0)
  return token
end

---@param self lupe.FormulaReader
---@param expected string
local function stuck(self, expected)
  local rest = self.text:sub(self.at, self.at + 15)
  if rest == "" then error(("the formula ends where %s should follow"):format(expected), 0) end
  if rest:find "^%)" and self.depth == 0 then
    error("the formula closes a parenthesis that it has not opened", 0)
  end
  error(("the formula has '%s' where %s should be"):format(rest, expected), 0)
end

local expression

---What follows an opening parenthesis, up to the closing one.
---@param self lupe.FormulaReader
---@param many boolean
---@return string
local function arguments(self, many)
  self.depth = self.depth + 1
  if self.depth > MAX_DEPTH then
    error(("the formula nests more than %d parentheses"):format(MAX_DEPTH), 0)
  end
  local list = { expression(self) }
  while many and take(self, ",") do
    list[#list + 1] = expression(self)
  end
  if self.at > #self.text then error("the formula leaves a parenthesis open", 0) end
  if not take(self, "%)") then stuck(self, "an operator or ')'") end
  self.depth = self.depth - 1
  return "(" .. table.concat(list, ", ") .. ")"
end

---@param self lupe.FormulaReader
---@return string
local function operand(self)
  local _, minuses = (take(self, "[+-]*") or ""):gsub("%-", "")
  local sign = minuses % 2 == 1 and "-" or ""
  if take(self, "%(") then return sign .. arguments(self, false) end
  local digits = take(self, "%d+%.?%d*") or take(self, "%.%d+")
  if digits then return sign .. digits .. (take(self, "[eE][+-]?%d+") or "") end
  local name = take(self, "[%a_][%w_:=]*") or stuck(self, "a number or a counter")
  ---@cast name string
  if take(self, "%(") then
    local call = UNARY[name:lower()] or VARIADIC[name:lower()]
    if not call then error(("the formula calls '%s', which is no function"):format(name), 0) end
    return sign .. call .. arguments(self, VARIADIC[name:lower()] ~= nil)
  end
  local value, problem = self.variable(name)
  return sign .. (value or error(problem, 0))
end

---LIKWID's operators bind as Lua's do, so they are passed on in order.
---@param self lupe.FormulaReader
---@return string
function expression(self)
  local parts = { operand(self) }
  for operator in function() return take(self, "[-+*/%%^]") end do
    parts[#parts + 1] = operator
    parts[#parts + 1] = operand(self)
  end
  return table.concat(parts, " ")
end

---@param text string
---@param variable fun(name: string): string?, string?
---@return string? expression
---@return string? problem
function formula.translate(text, variable)
  if #text > MAX_LENGTH then return nil, ("the formula is longer than %d characters"):format(MAX_LENGTH) end
  local self = { text = text, at = 1, depth = 0, variable = variable }
  local ok, value = pcall(function()
    local whole = expression(self)
    if self.at <= #text then stuck(self, "an operator") end
    if not load("return " .. whole) then error("the formula is too complex", 0) end
    return whole
  end)
  return ok and value or nil, not ok and value or nil
end

return formula

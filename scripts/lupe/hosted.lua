-- The Lua side of the C library. Its modules in hosted/ take a text and numbers, and return numbers and a text.
jit.off() -- the calls are short, and the host program may forbid generated code
if require("lupe.core").system.is_root() then -- as in the launcher
  table.insert(package.loaders, 3, function(name) require("lupe.trust").check_module(name) end)
end

---@param ok boolean
---@return any ...
local function outcome(ok, ...)
  if ok then return ... end
  local problem = ...
  if require("lupe.errors").is(problem) then problem.where = nil end
  error(tostring(problem), 0)
end

local modules = {}

---@param module string
---@param name string
---@param ... any
---@return any ...
return function(module, name, ...)
  modules[module] = modules[module] or require("lupe.hosted." .. module)
  return outcome(pcall(modules[module][name], ...))
end

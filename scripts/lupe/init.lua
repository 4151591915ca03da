---Lupe's library. Each member loads on first use, so naming the library costs nothing.
---@class lupe
local lupe = {}

---The members that are one function of a module. Any other name is the module lupe.NAME itself.
---@type table<string, string[]>
local functions = {}

return setmetatable(lupe, {
  __index = function(_, name)
    local place = functions[name]
    local value
    if place then
      value = require("lupe." .. place[1])[place[2]]
    else
      value = require("lupe." .. name)
    end
    lupe[name] = value
    return value
  end,
})

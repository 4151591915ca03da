---Lupe's library. The member lupe.NAME is the module lupe/NAME.lua, loaded on first use.
---@class lupe
local lupe = {}

return setmetatable(lupe, {
  __index = function(_, name)
    local module = "lupe." .. tostring(name)
    local found, member = pcall(require, module)
    if found then
      lupe[name] = member
      return member
    end
    if type(member) == "string" and member:find("module '" .. module .. "' not found", 1, true) then
      return nil
    end
    error(member, 0)
  end,
})

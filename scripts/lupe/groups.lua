local errors = require "lupe.errors"
local group = require "lupe.group"

---The known groups by name. Printing the table lists each with its source on this machine.
---@type table<string, lupe.Group>
local groups = {}

for _, name in ipairs(group.names()) do
  local ok, found = pcall(group.find, name)
  if ok then groups[name] = found end
end

return setmetatable(groups, {
  __tostring = function()
    local views = require "lupe.views"
    return views.groups(views.supports()):sub(1, -2)
  end,
  __newindex = function(_, name)
    errors.raise("lupe.groups lists the groups that have a file", ("Write group:save %q."):format(name))
  end,
})

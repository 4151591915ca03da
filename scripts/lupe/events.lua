local families = require "lupe.families"

---Events by name.
local events = {}

---The events that a name stands for: one, or one for each kind of core. Their counts add up.
---@param name string
---@param target? lupe.Target
---@return lupe.Event[]?
---@return lupe.Refusal?
function events.resolve(name, target)
  local found = {}
  for _, kind in ipairs(families.kinds(target)) do
    found[#found + 1] = families.event(kind, name)
  end
  if #found == 0 then return nil, { reason = ("this CPU has no event '%s'"):format(name) } end
  return found
end

return events

-- The performance groups: together if they have the same source, or lack one for the same reason.
local views = require "lupe.views"

---@type lupe.Check
return function()
  local kinds, by_key, findings = {}, {}, {}
  for _, support in ipairs(views.supports()) do
    local key = support.source or support.problem or ""
    if not by_key[key] then
      by_key[key] = { support = support, names = {} }
      kinds[#kinds + 1] = by_key[key]
    end
    table.insert(by_key[key].names, support.name)
  end
  table.sort(kinds, function(a, b)
    if (not a.support.source) ~= not b.support.source then return not b.support.source end
    return a.names[1] < b.names[1]
  end)
  for i, kind in ipairs(kinds) do
    local support, names = kind.support, table.concat(kind.names, ", ")
    findings[i] = {
      area = "measure",
      subject = support.source and "Groups by " .. support.source or "Groups",
      ok = support.source ~= nil,
      detail = support.source and names or names .. ": " .. support.problem,
      remedy = support.remedy,
    }
  end
  return findings
end

-- The report of likwid-memsweeper: a line a node.

---@param nodes lupe.SweptNode[]
---@return string
local function txt(nodes)
  local lines = {}
  for i, node in ipairs(nodes) do
    local total = require("lupe.memory").usage(node.id).MemTotal
    lines[i] = ("Sweeping domain %d: Using %.0f MB of %.0f MB\n"):format(
      node.id,
      node.taken / 2 ^ 20,
      total / 2 ^ 20
    )
  end
  return table.concat(lines)
end

return { txt = txt }

local tables = require "lupe.tables"
local text = require "lupe.text"

---Regions as a tree.
local tree = {}

local MOST_INDENTS = 24

---Orders things so that each follows its parent, and otherwise as they were. A circle is cut at its first member.
---@generic T: { name: string, parent?: string, depth?: integer }
---@param nodes T[]
---@return T[] Each with its `depth`.
function tree.order(nodes)
  local known, children, ordered = {}, {}, {}
  for _, node in ipairs(nodes) do
    known[node.name], children[node.name] = node, {}
  end
  for _, node in ipairs(nodes) do
    if known[node.parent] then table.insert(children[node.parent], node) end
  end
  local function visit(root)
    local stack = { root }
    root.parent, root.depth = nil, 0
    while stack[1] do
      local node = table.remove(stack)
      ordered[#ordered + 1] = node
      for i = #children[node.name], 1, -1 do
        local child = children[node.name][i]
        if not child.depth then
          child.depth, stack[#stack + 1] = node.depth + 1, child
        end
      end
    end
  end
  for _, node in ipairs(nodes) do
    if not known[node.parent] then visit(node) end
  end
  for _, node in ipairs(nodes) do
    if not node.depth then visit(node) end
  end
  return ordered
end

---Each region once. Groups that took turns saw different calls, and the others the same.
---@param result lupe.Result
---@return table[] nodes
---@return number? whole_time
local function nodes_of(result)
  local nodes, known, whole_time = {}, {}, nil
  for _, entry in ipairs(result.results) do
    local name, total = entry.region, entry.total
    if not name then
      whole_time = whole_time or total.time
    elseif not known[name] then
      known[name] =
        { name = name, parent = entry.parent, entry = entry, calls = total.calls, time = total.time }
      nodes[#nodes + 1] = known[name]
    elseif result.switched then
      for _, key in ipairs { "calls", "time" } do
        known[name][key] = total[key] and total[key] + (known[name][key] or 0) or known[name][key]
      end
    end
  end
  return tree.order(nodes), whole_time
end

---The table of all regions, with what is amiss with any.
---@param result lupe.Result
---@param page integer
---@return string
function tree.text(result, page)
  local nodes, whole_time = nodes_of(result)
  local time = nodes[1].entry.time_source == "translated" and "Translated time [s]" or "Time [s]"
  local rows, warnings = { header = { "Region", "Calls", time, "Of the run [%]" }, align = "lrrr" }, {}
  for i, node in ipairs(nodes) do
    local share = node.time and whole_time and ("%.1f"):format(100 * node.time / whole_time)
    local name = ("  "):rep(math.min(node.depth, MOST_INDENTS)) .. node.name
    rows[i] = { name, node.calls or false, node.time or false, share or false }
    for _, warning in ipairs(node.entry.warnings or {}) do
      warnings[#warnings + 1] = text.wrap(
        text.printable(("Warning: %s %s."):format(node.name, warning)),
        page,
        "  "
      ) .. "\n"
    end
  end
  return tables.text(rows) .. table.concat(warnings)
end

return tree

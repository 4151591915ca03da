local tables = require "lupe.tables"
local text = require "lupe.text"

---What a sweep did in each format, by suffix.
---@type table<string, fun(nodes: lupe.SweptNode[]): string>
local views = {}

local KEYS =
  { "id", "method", "room", "limited_by", "taken", "cache_before", "cache_after", "flushed", "unflushed" }
local LIMITS = {
  cgroup = "The cgroup's memory limit leaves room for %s on node %d, so other groups' page cache may remain.\n",
  option = "The limit of %s on node %d may leave page cache.\n",
}

function views.txt(nodes)
  local header =
    { "Node", "Method", "Room", "Taken", "Page cache before", "After", "Last-level caches flushed" }
  local rows, notes = { header = header, align = "rlrrrrr" }, {}
  for i, node in ipairs(nodes) do
    local after = node.cache_after ~= nil and text.bytes(node.cache_after)
    local flushed = ("%d of %d"):format(node.flushed, node.flushed + node.unflushed)
    rows[i] = {
      node.id,
      node.method,
      text.bytes(node.room),
      text.bytes(node.taken),
      text.bytes(node.cache_before),
      after,
      flushed,
    }
    local note = node.method ~= "drop" and LIMITS[node.limited_by]
    notes[#notes + 1] = note and note:format(text.bytes(node.room), node.id) or nil
  end
  notes[#notes + 1] = not nodes[1].cache_after and "This was a dry run.\n" or nil
  return tables.text(rows) .. table.concat(notes)
end

function views.csv(nodes)
  local rows = { header = KEYS }
  for r, node in ipairs(nodes) do
    rows[r] = {}
    for c, key in ipairs(KEYS) do
      rows[r][c] = node[key] or false
    end
  end
  return tables.csv(rows)
end

function views.json(nodes)
  local json, list = require "lupe.json", {}
  for i, node in ipairs(nodes) do
    list[i] = json.object(node, KEYS)
  end
  return json.encode { format = 1, nodes = list }
end

return views

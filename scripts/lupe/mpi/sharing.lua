local fold = require "lupe.fold"
local quantities = require "lupe.quantities"

---Counts that belong to a socket, a cache or a node. Every rank there has read them, and only one may keep them.
local sharing = {}

local NONE = {}
local ONCE = "ranks share this counter, and it stands with the one that ran longest"

---The columns of a rank that hold a shared count, each with the name of the counter that it read.
---@param member lupe.Member
---@param name string
---@return table<lupe.Column, string>
local function readings(member, name)
  local part, found, unit_of = member.part, {}, {}
  local units = part.shared and part.shared[name]
  if not units or not member.total.counts[name] then return found end
  for i, cpu in ipairs(part.cpus or {}) do
    unit_of[cpu] = units[i]
  end
  for _, column in ipairs(member.columns) do
    local unit = column.gpu and "GPU " .. column.gpu or unit_of[column.cpu]
    found[column] = unit and column.counts[name] and part.host .. " " .. unit or nil
  end
  return next(found) and found or { [member.total] = part.host }
end

---Sums a rank's count anew, from the columns that have kept it.
---@param member lupe.Member
---@param name string
local function recount(member, name)
  local total, sum, kept = member.total, 0, 0
  if total.quality then total.quality[name] = nil end
  for _, column in ipairs(member.columns) do
    if column.counts[name] then
      sum, kept = sum + column.counts[name], kept + 1
      fold.mark(total, name, column.quality and column.quality[name])
    end
  end
  total.counts[name] = kept > 0 and sum / (quantities[name] and quantities[name].mean and kept or 1) or nil
end

---@param members lupe.Member[]
---@param name string
---@param changed table<lupe.Column, true>
local function settle(members, name, changed)
  local owners, read = {}, {}
  for i, member in ipairs(members) do
    read[i] = readings(member, name)
    for column, counter in pairs(read[i]) do
      local owner = owners[counter]
      if not owner or (column.time or 0) > (owner.time or 0) then owners[counter] = column end
    end
  end
  for i, member in ipairs(members) do
    local lost = false
    for column, counter in pairs(read[i]) do
      if owners[counter] ~= column then
        column.counts[name], changed[column], lost = nil, true, true
      end
    end
    if lost and not read[i][member.total] then recount(member, name) end
    if lost then
      member.yielded = member.yielded or {}
      member.yielded[name], changed[member.total] = true, true
    end
  end
end

---Leaves each shared count with one rank.
---@param entry lupe.Entry
---@param members lupe.Member[] In the order of ranks.
---@return table<lupe.Column, true> changed Those whose metrics are out of date.
function sharing.count_once(entry, members)
  local names, changed = {}, {}
  for i = 1, #members do
    local shared = members[i].part.shared
    for _, name in ipairs(shared and entry.count_names or NONE) do
      names[name] = names[name] or (shared or NONE)[name]
    end
  end
  for name in pairs(names) do
    local own = {}
    settle(members, name, own)
    for column in pairs(own) do
      changed[column], entry.missing_in_columns[name] = true, ONCE
    end
  end
  return changed
end

return sharing

local errors = require "lupe.errors"
local placement = require "lupe.mpi.placement"
local text = require "lupe.text"

---How many ranks each host gets.
local shares = {}

---The ranks that a host takes with a core for each thread, and at most.
---@alias lupe.Room [integer, integer]

---The ranks that the batch job asked for, if the command line leaves them to it and they suffice.
---@param hosts lupe.Host[]
---@param pattern lupe.RankPattern
---@param ranks? integer
---@return boolean
local function follows_tasks(hosts, pattern, ranks)
  local sum = 0
  for _, host in ipairs(hosts) do
    sum = sum + (host.tasks or 0)
  end
  return sum > 0 and sum >= (ranks or 0) and not (pattern.per_domain or pattern.lists)
end

---Each host's room, where that is known without asking the host.
---@param hosts lupe.Host[]
---@param pattern lupe.RankPattern
---@param ranks? integer
---@return lupe.Room[]?
function shares.known_room(hosts, pattern, ranks)
  local rooms, by_tasks = {}, follows_tasks(hosts, pattern, ranks)
  for i, host in ipairs(hosts) do
    local room = placement.fixed_share(pattern)
      or by_tasks and (host.tasks or 0)
      or not pattern.per_domain and (#hosts == 1 and ranks or pattern.distance == 1 and host.slots)
    if not room then return nil end
    rooms[i] = { room, room }
  end
  return rooms
end

---Fills the hosts in order: first their cores, then their other hardware threads, and by force round and round.
---@param hosts lupe.Host[]
---@param rooms lupe.Room[]
---@param ranks? integer The default fills the cores.
---@param force? boolean
---@return lupe.Host[] used Each with its `ranks`.
---@return integer ranks
function shares.deal(hosts, rooms, ranks, force)
  local given, dealt = {}, 0
  for pass = 1, ranks and 2 or 1 do
    for i, host in ipairs(hosts) do
      local more = math.min(rooms[i][pass], host.slots or math.huge) - (given[i] or 0)
      more = math.min(more, (ranks or math.huge) - dealt)
      given[i], dealt = (given[i] or 0) + more, dealt + more
    end
  end
  if dealt == 0 and not ranks or dealt < (ranks or 0) and not force then
    local where = #hosts == 1 and hosts[1].name .. " has" or ("the %d hosts have"):format(#hosts)
    errors.raise(
      ("%s room for %s of this kind, not for %d"):format(where, text.counted(dealt, "rank"), ranks or 1),
      "-f lets ranks share CPUs."
    )
  end
  for extra = 0, (ranks or 0) - dealt - 1 do
    given[extra % #hosts + 1] = given[extra % #hosts + 1] + 1
  end
  local used = {}
  for i, host in ipairs(hosts) do
    used[#used + 1] = given[i] > 0 and { name = host.name, ranks = given[i] } or nil
  end
  return used, ranks or dealt
end

return shares

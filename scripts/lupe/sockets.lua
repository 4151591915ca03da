local cpus = require "lupe.cpus"
local machine = require "lupe.machine"

---Sockets by the kernel's package ids, which its power and frequency drivers use and lupe.topology does not keep.
local sockets = {}

local CPU = "/sys/devices/system/cpu/"

---@class lupe.Socket
---@field index integer From 0, in the order of their first CPUs, as in the domain S0.
---@field package_id integer
---@field cpus integer[] Those that are online, ascending.

---The CPUs that a system file lists, with commas or spaces. A file that is absent lists none.
---@param path string
---@return integer[]
function sockets.cpus_in(path)
  local words = (machine.read(path) or ""):match("^%s*(.-)%s*$"):gsub("%s+", ",")
  return words:find "^%d[%d,%-]*$" and cpus.numbers(words) or {}
end

---The online CPUs, ascending.
---@return integer[]
function sockets.online()
  local list = sockets.cpus_in(CPU .. "online")
  if list[1] then return list end
  for _, name in ipairs(machine.list(CPU)) do
    local cpu = tonumber(name:match "^cpu(%d+)$")
    if cpu and machine.read(CPU .. name .. "/online") ~= "0" then list[#list + 1] = cpu end
  end
  table.sort(list)
  return list
end

---@return lupe.Socket[] sockets
---@return table<integer, lupe.Socket> by_cpu
---@return table<integer, lupe.Socket> by_package_id
function sockets.find()
  local list, by_cpu, by_id, known = {}, {}, {}, {}
  for _, cpu in ipairs(sockets.online()) do
    local folder = ("%scpu%d/topology/"):format(CPU, cpu)
    local id = known[cpu] or machine.number(folder .. "physical_package_id") or 0
    if not by_id[id] then
      by_id[id] = { index = #list, package_id = id, cpus = {} }
      list[#list + 1] = by_id[id]
      for _, neighbour in ipairs(sockets.cpus_in(folder .. "core_siblings_list")) do
        known[neighbour] = id
      end
    end
    by_cpu[cpu] = by_id[id]
    table.insert(by_id[id].cpus, cpu)
  end
  return list, by_cpu, by_id
end

return sockets

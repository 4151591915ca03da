local cpus = require "lupe.cpus"
local machine = require "lupe.machine"

---Sockets by the kernel's package ids, which its power and frequency drivers use and lupe.topology does not keep.
local sockets = {}

local CPU = "/sys/devices/system/cpu/"

---@class lupe.Socket
---@field index integer From 0, in the order of their first CPUs, as in the domain S0.
---@field package_id integer
---@field cpus integer[] Those that are online, ascending.

---@return lupe.Socket[] sockets
---@return table<integer, lupe.Socket> by_cpu
---@return table<integer, lupe.Socket> by_package_id
function sockets.find()
  local list, by_cpu, by_id, known = {}, {}, {}, {}
  for _, cpu in ipairs(machine.online_cpus()) do
    local folder = ("%scpu%d/topology/"):format(CPU, cpu)
    local id = known[cpu] or machine.number(folder .. "physical_package_id") or 0
    if not by_id[id] then
      by_id[id] = { index = #list, package_id = id, cpus = {} }
      list[#list + 1] = by_id[id]
      for _, neighbour in ipairs(cpus.read(folder .. "core_siblings_list") or {}) do
        known[neighbour] = id
      end
    end
    by_cpu[cpu] = by_id[id]
    table.insert(by_id[id].cpus, cpu)
  end
  return list, by_cpu, by_id
end

return sockets

local core = require "lupe.core"
local errors = require "lupe.errors"
local machine = require "lupe.machine"

---NUMA nodes: how their memory is used, and which of them a thread takes its memory from.
local memory = {}

---A node's meminfo in bytes, with the kernel's names, such as MemFree.
---@param node integer
---@return table<string, number>
function memory.usage(node)
  local lines = machine.read(("/sys/devices/system/node/node%d/meminfo"):format(node))
  if not lines and node == 0 and not machine.read "/sys/devices/system/node/online" then
    lines = machine.read "/proc/meminfo" -- a kernel without NUMA
  end
  local usage = {}
  for name, kibibytes in (lines or ""):gmatch "([%w_()]+):%s*(%d+) kB" do
    usage[name] = kibibytes * 1024
  end
  return usage
end

---Whether a process can take memory from a node.
---@param node lupe.Node
---@return boolean
function memory.is_usable(node) return node.allowed and node.size ~= 0 end

---The ids of the nodes that some CPUs belong to. A node with no memory for this process is an error.
---@param list integer[]
---@param topology? lupe.Topology
---@return integer[]
function memory.nodes_of(list, topology)
  topology = topology or require "lupe.topology" { devices = false }
  local cpus = require "lupe.cpus"
  local listed, ids, others = cpus.set(list), {}, {}
  for _, node in ipairs(topology.numa) do
    for _, id in ipairs(node.cpus) do
      if listed[id] then
        table.insert(memory.is_usable(node) and ids or others, node.id)
        break
      end
    end
  end
  if ids[1] then return ids end
  return errors.raise(
    ("CPUs %s have no memory of their own that this process may use"):format(cpus.format(list)),
    "`lupe topology` shows the nodes."
  )
end

---Calls `fn` while the calling thread, and what it starts, takes memory only from some nodes.
---@generic T
---@param policy "bind"|"interleave"
---@param nodes integer[]
---@param fn fun(): T
---@return T
function memory.with_policy(policy, nodes, fn)
  local mode, before = core.memory.get_policy()
  local problem = not mode and before or select(2, core.memory.set_policy(core.memory[policy], nodes))
  if mode and not problem then
    return errors.ensure(fn, function() core.memory.set_policy(mode, before) end)
  end
  -- Containers often forbid policies. With one node, every policy holds by itself.
  if #(require("lupe.cpus").read "/sys/devices/system/node/online" or {}) <= 1 then return fn() end
  return errors.raise(
    ("cannot %s memory to nodes %s: %s"):format(policy, table.concat(nodes, ","), problem),
    "In Docker, add --cap-add SYS_NICE."
  )
end

return memory

local core = require "lupe.core"
local errors = require "lupe.errors"
local machine = require "lupe.machine"
local pin = require "lupe.pin"

---@class lupe.Topology
---@field name string The processor's name.
---@field cpus lupe.Cpu[] Online hardware threads in compact order: those of one core are neighbours.
---@field cores integer
---@field dies integer
---@field sockets integer
---@field caches lupe.Cache[] Data and unified caches, from level 1 up.
---@field numa lupe.Node[] By ascending id.
---@field gpus lupe.Gpu[] Empty unless devices were asked for.

---@class lupe.Cpu
---@field id integer The operating system's number.
---@field thread integer Its place in its core, from 0.
---@field core integer This and the next three count through the machine, from 0.
---@field die integer
---@field socket integer
---@field cache? integer The last-level cache.
---@field numa integer The id of its node.
---@field allowed boolean Whether this process may run on it.

---@alias lupe.Cache { level: integer, size: integer, line_size: integer, ways?: integer, cpus: integer[] }
---@alias lupe.Node { id: integer, size: integer, cpus: integer[] }
---@alias lupe.Gpu { address: string, cpus: integer[] }

local Topology = {
  __tostring = function(topology) return require("lupe.views").topology(topology) end,
}

local GPU_VENDORS = { [0x10de] = true, [0x1002] = true } -- NVIDIA and AMD; a board's own VGA chip is no GPU
local GPU_CLASSES = { [0x0300] = true, [0x0302] = true, [0x0380] = true, [0x1200] = true }

---Numbers the objects from 0 in a field of each of their CPUs.
---@param by_id table<integer, lupe.Cpu>
---@param objects lupe.core.Object[]
---@param field string
local function number(by_id, objects, field)
  for index, object in ipairs(objects) do
    for _, id in ipairs(object.cpus) do
      by_id[id][field] = index - 1
    end
  end
end

---hwloc gives a memory-only node the CPUs nearest to it. They belong to the node with the fewest, or the first.
---@param by_id table<integer, lupe.Cpu>
---@param objects lupe.core.Object[]
---@param cpus lupe.Cpu[]
---@return lupe.Node[]
local function nodes_of(by_id, objects, cpus)
  table.sort(objects, function(a, b) return (a.id or 0) < (b.id or 0) end)
  local nodes, owner, reach = {}, {}, {}
  for index, object in ipairs(objects) do
    nodes[index] = { id = object.id or index - 1, size = object.size, cpus = {} }
    for _, id in ipairs(object.cpus) do
      if #object.cpus < (reach[id] or math.huge) then
        owner[id], reach[id], by_id[id].numa = nodes[index], #object.cpus, nodes[index].id
      end
    end
  end
  for _, cpu in ipairs(cpus) do
    if owner[cpu.id] then table.insert(owner[cpu.id].cpus, cpu.id) end
  end
  return nodes
end

---@param by_id table<integer, lupe.Cpu>
---@param objects lupe.core.Objects
---@return lupe.Cache[]
local function caches_of(by_id, objects)
  local caches = {}
  for _, level in ipairs { objects.L1Cache, objects.L2Cache, objects.L3Cache } do
    number(by_id, level, "cache")
    for _, cache in ipairs(level) do
      local ways = cache.ways == -1 and cache.size / cache.line_size or cache.ways > 0 and cache.ways or nil
      caches[#caches + 1] = {
        level = cache.level,
        size = cache.size,
        line_size = cache.line_size,
        ways = ways,
        cpus = cache.cpus,
      }
    end
  end
  return caches
end

---@param objects lupe.core.Objects
---@return lupe.Cpu[]
---@return table<integer, lupe.Cpu>
local function cpus_of(objects)
  local cpus, by_id = {}, {}
  for index, unit in ipairs(objects.PU) do
    cpus[index] = { id = unit.id, thread = 0, core = index - 1, die = 0, socket = 0, allowed = false }
    by_id[unit.id] = cpus[index]
  end
  number(by_id, objects.Core, "core")
  number(by_id, objects.Package, "socket")
  number(by_id, #objects.Die > 0 and objects.Die or objects.Package, "die")
  for index, cpu in ipairs(cpus) do
    if index > 1 and cpus[index - 1].core == cpu.core then cpu.thread = cpus[index - 1].thread + 1 end
  end
  for _, id in ipairs(objects.live and pin.allowed() or objects.allowed) do
    if by_id[id] then by_id[id].allowed = true end
  end
  return cpus, by_id
end

---Describes the machine: its hardware threads, caches and memory nodes.
---
---```lua
---local machine = lupe.topology()
---print(#machine.cpus, machine.cores, machine.sockets, machine.caches[1].size)
---```
---@param options? { devices?: boolean } `devices` also finds the GPUs, which takes longer.
---@return lupe.Topology
local function topology(options)
  options = options or {}
  errors.check_keys("lupe.topology", options, { devices = "boolean" })
  local root = machine.root()
  if root and not core.system.kind(root .. "/sys") then
    errors.raise(("LUPE_SYSROOT names %s, which holds no sys folder"):format(root))
  end
  local objects, problem = core.topology.load { root = root, devices = options.devices }
  if not objects then errors.raise("hwloc cannot read the topology: " .. problem) end
  ---@cast objects -?
  local cpus, by_id = cpus_of(objects)
  local gpus = {}
  for _, device in ipairs(objects.PCIDev) do
    if GPU_VENDORS[device.vendor] and GPU_CLASSES[device.class] then
      gpus[#gpus + 1] = { address = device.address, cpus = device.cpus }
    end
  end
  local last = cpus[#cpus]
  return setmetatable({
    name = objects.Package[1] and objects.Package[1].info.CPUModel or machine.processor().name,
    cpus = cpus,
    cores = last.core + 1,
    dies = last.die + 1,
    sockets = last.socket + 1,
    caches = caches_of(by_id, objects),
    numa = nodes_of(by_id, objects.NUMANode, cpus),
    gpus = gpus,
  }, Topology)
end

return topology

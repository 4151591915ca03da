local core = require "lupe.core"
local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local loading = require "lupe.topology.loading"
local machine = require "lupe.machine"
local pin = require "lupe.pin"

---The machine's parts. Calling the module reads them: `lupe.topology()`.
---@class lupe.topology
---@overload fun(options?: lupe.TopologyOptions): lupe.Topology
local topology = {}

---@class lupe.TopologyOptions
---@field file? string Describe the machine in this file of hwloc's XML.
---@field devices? boolean `false` leaves out the GPUs, which saves time.
---@field drivers? boolean Ask the GPUs' driver for their memory and clocks, which takes long.
---@field clock? boolean Measure the core clock.

---@class lupe.Topology
---@field name string The processor's name.
---@field type? string Its vendor, family and model.
---@field stepping? integer
---@field live boolean Whether this is the running machine.
---@field clock? number In Hz, if it was asked for.
---@field cpus lupe.Cpu[] Online hardware threads in compact order: those of one core are neighbours.
---@field offline integer[]
---@field cores integer
---@field dies integer
---@field sockets integer
---@field kinds lupe.KindOfCore[] The most frugal first. Empty where nothing tells the cores' kind.
---@field caches lupe.Cache[] Data and unified caches, from level 1 up.
---@field instruction_caches lupe.Cache[]
---@field numa lupe.Node[] By ascending id.
---@field gpus lupe.Gpu[] By ascending address.

---@class lupe.Cpu
---@field id integer The operating system's number.
---@field thread integer Its place in its core, from 0.
---@field core integer This and the next four count through the machine, from 0.
---@field die integer
---@field socket integer
---@field cache? integer The last-level cache.
---@field kind? integer
---@field numa? integer The id of its node, unless that is offline.
---@field allowed boolean Whether this process may run on it.

---@class lupe.Cache
---@field level integer
---@field type "data"|"unified"|"instruction"
---@field size? integer In bytes. The firmware of some Arm machines does not give it.
---@field line_size? integer
---@field ways? integer
---@field sets? integer
---@field inclusive? boolean
---@field cpus integer[] Those that share it.

---@class lupe.Node
---@field id integer
---@field size? integer In bytes.
---@field free? integer
---@field kind? string Such as HBM.
---@field side_cache? integer Bytes of the cache in front of it.
---@field allowed boolean Whether this process may take memory from it.
---@field cpus integer[] Empty for a node of memory alone.
---@field near integer[] The CPUs nearest to it.
---@field distances? integer[] To each node, in the order of the nodes.

---@class lupe.Gpu
---@field id integer The number of its domain G, from 0.
---@field address string On the PCI bus.
---@field vendor string
---@field name? string
---@field numa? integer The node of its nearest CPUs, if they have one in common.
---@field cpus integer[] The nearest.
---@field index? integer The driver's number for it. This and the rest come only with `drivers`.
---@field capability? string
---@field memory? integer In bytes.
---@field max_clock? number In Hz.
---@field max_memory_clock? number

---@alias lupe.KindOfCore { id: integer, name?: string, max_frequency?: number, cpus: integer[] }
---@alias lupe.CpusById table<integer, lupe.Cpu>

local Topology = {
  __tostring = function(described) return require("lupe.topology.views").txt(described, {}):sub(1, -2) end,
}

local KIND_NAMES = { IntelCore = "performance", IntelAtom = "efficiency", IntelLowPower = "low power" }

---Numbers the objects from 0 in a field of each of their CPUs.
---@param by_id lupe.CpusById
---@param objects { cpus: integer[] }[]
---@param field string
local function number(by_id, objects, field)
  for index, object in ipairs(objects) do
    for _, id in ipairs(object.cpus) do
      if by_id[id] then by_id[id][field] = index - 1 end
    end
  end
end

---@param objects lupe.core.Objects
---@return lupe.Cpu[]
---@return lupe.CpusById
local function cpus_of(objects)
  local list, by_id = {}, {}
  for index, unit in ipairs(objects.PU) do
    list[index] = { id = unit.id, thread = 0, core = index - 1, die = 0, socket = 0, allowed = false }
    by_id[unit.id] = list[index]
  end
  number(by_id, objects.Core, "core")
  number(by_id, objects.Package, "socket")
  number(by_id, #objects.Die > 0 and objects.Die or objects.Package, "die")
  for index, cpu in ipairs(list) do
    if index > 1 and list[index - 1].core == cpu.core then cpu.thread = list[index - 1].thread + 1 end
  end
  for _, id in ipairs(objects.live and pin.allowed() or objects.allowed) do
    if by_id[id] then by_id[id].allowed = true end
  end
  return list, by_id
end

---hwloc gives a node of memory alone the CPUs nearest to it. Where the kernel cannot be asked, they belong to the
---node with the fewest, or the first.
---@param by_id lupe.CpusById
---@param objects lupe.core.Object[]
---@param in_sysfs boolean
local function assign_nodes(by_id, objects, in_sysfs)
  local reach = {}
  for _, node in ipairs(objects) do
    local own = in_sysfs and cpus.read(("/sys/devices/system/node/node%d/cpulist"):format(node.id))
      or node.cpus
    for _, id in ipairs(own) do
      if by_id[id] and #own < (reach[id] or math.huge) then
        reach[id], by_id[id].numa = #own, node.id
      end
    end
  end
end

---@param by_id table<integer, integer>
---@param nodes lupe.core.Object[]
---@return integer[]? distances None unless every node has one.
local function in_order(by_id, nodes)
  local distances = {}
  for index, node in ipairs(nodes) do
    if not by_id[node.id] then return nil end
    distances[index] = by_id[node.id]
  end
  return distances
end

---@param objects lupe.core.Objects
---@param list lupe.Cpu[]
---@param in_sysfs boolean
---@return lupe.Node[]
local function nodes_of(objects, list, in_sysfs)
  local nodes, by_id = {}, {}
  for index, object in ipairs(objects.NUMANode) do
    local usage = in_sysfs and require("lupe.memory").usage(object.id) or {}
    local row = objects.distances[object.id] or #objects.NUMANode == 1 and { [object.id] = 10 } -- as ACPI defines it
    nodes[index] = {
      id = object.id,
      size = usage.MemTotal or object.size > 0 and object.size or nil,
      free = usage.MemFree,
      kind = object.subtype,
      side_cache = object.side_cache,
      allowed = object.allowed,
      cpus = {},
      near = object.cpus,
      distances = row and in_order(row, objects.NUMANode) or nil,
    }
    by_id[object.id] = nodes[index]
  end
  for _, cpu in ipairs(list) do
    if cpu.numa then table.insert(by_id[cpu.numa].cpus, cpu.id) end
  end
  return nodes
end

---@param levels lupe.core.Object[][]
---@param separate "data"|"instruction" The type of a cache that is not unified.
---@param ask_cpu boolean Whether the running CPU's caches stand for all.
---@return lupe.Cache[]
local function caches_of(levels, separate, ask_cpu)
  local caches = {}
  for _, level in ipairs(levels) do
    local inclusive
    if ask_cpu and level[1] then inclusive = core.topology.is_inclusive(level[1].level) end
    for _, object in ipairs(level) do
      local lines = object.line_size > 0 and object.size / object.line_size or nil
      local ways = object.ways == -1 and lines or object.ways > 0 and object.ways or nil
      caches[#caches + 1] = {
        level = object.level,
        type = object.unified and "unified" or separate,
        size = object.size > 0 and object.size or nil,
        line_size = lines and object.line_size,
        ways = ways,
        sets = lines and ways and lines > 0 and lines % ways == 0 and lines / ways or nil,
        inclusive = inclusive,
        cpus = object.cpus,
      }
      if object.info.Inclusive then caches[#caches].inclusive = object.info.Inclusive == "1" end
    end
  end
  return caches
end

---Some cores of a hybrid processor end at a lower level than the rest.
---@param list lupe.Cpu[]
---@param caches lupe.Cache[]
local function assign_last_level(list, caches)
  local last, index_of, count = {}, {}, 0
  for _, cache in ipairs(caches) do
    for _, id in ipairs(cache.cpus) do
      last[id] = cache
    end
  end
  for _, cpu in ipairs(list) do
    local cache = last[cpu.id]
    if cache and not index_of[cache] then
      index_of[cache], count = count, count + 1
    end
    cpu.cache = index_of[cache]
  end
end

---Each kind of Intel's cores has a PMU of its own, which names it where hwloc cannot.
---@return table<integer, string> names By CPU.
local function kinds_by_pmu()
  local names = {}
  for pmu, name in pairs { core = "IntelCore", atom = "IntelAtom", lowpower = "IntelLowPower" } do
    for _, id in ipairs(cpus.read(("/sys/devices/cpu_%s/cpus"):format(pmu)) or {}) do
      names[id] = name
    end
  end
  return names
end

---@param objects lupe.core.Objects
---@param in_sysfs boolean
---@return lupe.KindOfCore[]
local function kinds_of(objects, in_sysfs)
  local kinds, names = {}, in_sysfs and objects.kinds[2] and kinds_by_pmu() or {}
  for index, kind in ipairs(objects.kinds) do
    local megahertz = tonumber(kind.info.FrequencyMaxMHz)
    local name = kind.info.CoreType or names[kind.cpus[1]]
    kinds[index] = {
      id = index - 1,
      name = KIND_NAMES[name] or name,
      max_frequency = megahertz and megahertz * 1e6,
      cpus = kind.cpus,
    }
  end
  return kinds
end

---@param info table<string, string>
---@return string?
local function type_of(info)
  if info.CPUVendor and info.CPUFamilyNumber and info.CPUModelNumber then
    return ("%s family %s model %s"):format(info.CPUVendor, info.CPUFamilyNumber, info.CPUModelNumber)
  end
  return info.CPUImplementer
    and info.CPUPart
    and ("Arm implementer %s part %s"):format(info.CPUImplementer, info.CPUPart)
end

---@param by_id lupe.CpusById
---@return integer[]
local function offline_cpus(by_id)
  local offline = {}
  for _, id in ipairs(cpus.read "/sys/devices/system/cpu/present" or {}) do
    if not by_id[id] then offline[#offline + 1] = id end
  end
  return offline
end

---@param live boolean
---@return number
local function measure_clock(live)
  if not live then errors.raise "the clock can be measured only on the running machine" end
  local hertz, problem = core.probe.clock()
  return hertz and math.floor(hertz / 1e6 + 0.5) * 1e6
    or errors.raise("the clock cannot be timed here: " .. problem)
end

---Describes the machine: its hardware threads, caches, memory nodes and GPUs.
---
---```lua
---local machine = lupe.topology()
---print(#machine.cpus, machine.cores, machine.sockets, #machine.numa, #machine.gpus)
---```
---@param options? lupe.TopologyOptions
---@return lupe.Topology
function topology.read(options)
  options = options or {}
  errors.check_keys(
    "lupe.topology",
    options,
    { devices = "boolean", drivers = "boolean", file = "string", clock = "boolean" }
  )
  local devices = options.devices ~= false
  local objects, in_sysfs = loading.objects(options.file, devices)
  local list, by_id = cpus_of(objects)
  table.sort(objects.NUMANode, function(a, b) return a.id < b.id end)
  assign_nodes(by_id, objects.NUMANode, in_sysfs)
  number(by_id, objects.kinds, "kind")
  local levels = { objects.L1Cache, objects.L2Cache, objects.L3Cache, objects.L4Cache }
  local caches = caches_of(levels, "data", objects.live and #objects.kinds <= 1)
  assign_last_level(list, caches)
  local package, last = objects.Package[1], list[#list]
  local info = package and next(package.info) and package.info or objects.Machine[1].info
  return setmetatable({
    name = info.CPUModel or type_of(info) or in_sysfs and machine.processor().name or "unknown",
    type = type_of(info),
    stepping = tonumber(info.CPUStepping or info.CPURevision),
    live = objects.live,
    clock = options.clock and measure_clock(objects.live) or nil,
    cpus = list,
    offline = in_sysfs and offline_cpus(by_id) or {},
    cores = last.core + 1,
    dies = last.die + 1,
    sockets = last.socket + 1,
    kinds = kinds_of(objects, in_sysfs),
    caches = caches,
    instruction_caches = caches_of({ objects.L1iCache, objects.L2iCache }, "instruction", false),
    numa = nodes_of(objects, list, in_sysfs),
    gpus = devices and require("lupe.topology.gpus").find(
      not in_sysfs and objects.PCIDev or nil,
      list,
      in_sysfs and options.drivers
    ) or {},
  }, Topology)
end

---Saves the topology in hwloc's XML. Later runs read the default file instead of the machine, for as long as the
---host has the same processor, kernel, and online CPUs and nodes.
---@param path? string The default is $LUPE_TOPOLOGY, or a file of this host's in the user's state folder.
---@return string path
function topology.save(path)
  local files = require "lupe.files"
  if not path then
    path = loading.saved_path()
      or errors.raise("there is no home folder to save the topology in", "Name a file.")
    require("lupe.trust").make_room(path)
  end
  files.write(path, loading.xml())
  return path
end

return setmetatable(topology --[[@as table]], { __call = function(_, ...) return topology.read(...) end }) --[[@as lupe.topology]]

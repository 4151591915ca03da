---@meta

---@class (partial) lupe.core
---@field topology lupe.core.topology

---@class lupe.core.topology
---@field load fun(request: lupe.core.TopologyRequest): lupe.core.Objects?, string?, integer?
---@field is_inclusive fun(level: integer): boolean? Of the running CPU's data cache, if it says.

---@class lupe.core.TopologyRequest
---@field root? string The folder that holds `sys` and `proc`.
---@field xml? string A saved topology.
---@field devices? boolean
---@field stamp? string Also give the topology as XML, with this text in it.

---hwloc's objects by type, each list in the machine's own order.
---@class lupe.core.Objects
---@field [string] lupe.core.Object[] Machine, Package, Die, Core, PU, NUMANode, PCIDev, L1Cache to L4Cache, L1iCache, L2iCache.
---@field kinds lupe.core.Object[] Kinds of core, the most frugal first.
---@field distances table<integer, table<integer, integer>> Between nodes, by their ids.
---@field xml? string
---@field allowed integer[] The CPUs that the cgroup allows.
---@field live boolean Whether this is the running machine.

---@class lupe.core.Object
---@field id? integer The operating system's number.
---@field cpus integer[] Ascending. For a device, the nearest.
---@field info table<string, string>
---@field size? integer Bytes of a cache or node.
---@field subtype? string
---@field allowed? boolean Whether the cgroup allows the node.
---@field side_cache? integer Bytes of the cache in front of a node.
---@field unified? boolean
---@field level? integer
---@field line_size? integer
---@field ways? integer -1 is fully associative, 0 unknown.
---@field address? string
---@field class? integer
---@field vendor? integer

---@meta

---@class (partial) lupe.core
---@field topology lupe.core.topology

---@class lupe.core.topology
---@field load fun(request: { root?: string, devices?: boolean }): lupe.core.Objects?, string?, integer?

---hwloc's objects by type, each list in the machine's own order.
---@class lupe.core.Objects
---@field [string] lupe.core.Object[] PU, Core, Die, Package, NUMANode, L1Cache, L2Cache, L3Cache and PCIDev.
---@field allowed integer[] The CPUs that the cgroup allows.
---@field live boolean Whether this is the running machine.

---@class lupe.core.Object
---@field id? integer The operating system's number.
---@field cpus integer[] Ascending. For a device, the nearest.
---@field info table<string, string>
---@field size? integer Bytes of a cache or node.
---@field level? integer
---@field line_size? integer
---@field ways? integer -1 is fully associative, 0 unknown.
---@field address? string
---@field class? integer
---@field vendor? integer

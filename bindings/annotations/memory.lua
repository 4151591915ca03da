---@meta

---@class (partial) lupe.core
---@field memory lupe.core.memory

---@class lupe.core.memory
---@field bind integer A mode of policy.
---@field interleave integer A mode of policy.
---@field page_size integer
---@field get_policy fun(): integer?, any, integer? The calling thread's mode and nodes.
---@field set_policy fun(mode: integer, nodes: integer[]): boolean?, string?, integer?
---@field borrow fun(bytes: number): lupe.core.Block?, string?, integer? Pages that the kernel may take back.
---@field write_back fun() Writes all dirty page cache to its disks.

---@class lupe.core.Block
---@field read fun(self, stride: integer) Reads one byte in every `stride`.
---@field release fun(self)

---@meta

---@class (partial) lupe.core
---@field affinity lupe.core.affinity

---@class lupe.core.affinity
---@field max_cpus integer
---@field get fun(thread?: integer): integer[]?, string?, integer? Ascending. The default is the calling thread.
---@field set fun(cpus: integer[], thread?: integer): boolean?, string?, integer?

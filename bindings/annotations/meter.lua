---@meta

---@class (partial) lupe.core
---@field meter lupe.core.meter

---A `level` is integrated over seconds. Anything else counts up, and wraps at `range`.
---@class lupe.core.meter
---@field of_file fun(path: string, level?: boolean, range?: number): lupe.core.Meter?, string?, integer?
---@field of_gpu fun(gpu: lupe.core.Gpu, reading: string, level?: boolean): lupe.core.Meter?, string?, integer?

---@class lupe.core.Meter
---@field read fun(self): number?, any, integer? The total and its time. ERANGE says that a counter was reset.
---@field close fun(self)

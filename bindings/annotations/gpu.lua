---@meta

---@class (partial) lupe.core
---@field gpu lupe.core.gpu

---A failure gives nil, NVML's message and its code.
---@class lupe.core.gpu
---@field count fun(): integer?, string?, integer?
---@field open fun(index: integer): lupe.core.Gpu?, string?, integer?

---@class lupe.core.Gpu
---@field identify fun(self): table It has name, uuid, address, capability, cpus and has_activity.
---@field read fun(self, reading: string): number?, string?, integer? runtime/gpu.c lists the readings.
---@field snapshot fun(self): lupe.core.GpuSnapshot?, string?, integer? Of the activity counters.

---@class lupe.core.GpuSnapshot
---@field activity fun(self, later: lupe.core.GpuSnapshot, metric: integer): number?, string?, integer? Its mean.

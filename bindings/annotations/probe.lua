---@meta

---@class (partial) lupe.core
---@field probe lupe.core.probe

---@class lupe.core.probe
---@field clock fun(cpu?: integer): number?, string?, integer? The core clock in Hz, there or where the caller runs.

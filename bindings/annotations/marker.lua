---@meta

---@class (partial) lupe.core
---@field marker lupe.core.marker

---The markers of this process. Each failure is nil, a message and an errno.
---@class lupe.core.marker
---@field start fun(name: string): boolean?, string?, integer?
---@field stop fun(name: string): boolean?, string?, integer?
---@field reset fun(name: string): boolean?, string?, integer?
---@field switch fun()
---@field get fun(name: string): table?, string?, integer?

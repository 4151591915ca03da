---@meta

---@class (partial) lupe.core
---@field counter lupe.core.counter

---@class lupe.core.counter
---@field open fun(request: lupe.core.CounterRequest): lupe.core.Counter?, string?, integer?

---@class lupe.core.CounterRequest
---@field type integer
---@field config integer
---@field config_high? integer Bits 32 to 63 of config.
---@field pid? integer 0, the default, is the calling thread; -1 is whatever runs on `cpu`.
---@field cpu? integer -1, the default, is any.
---@field inherit? boolean Also count the threads and processes that start later.
---@field on_exec? boolean Begin at the task's next exec, not at once.
---@field user_only? boolean

---@class lupe.core.Counter
---@field read fun(self): number?, any, number The value, and the nanoseconds enabled and running.
---@field close fun(self)

---@meta

---@class (partial) lupe.core
---@field counter lupe.core.counter

---@class lupe.core.counter
---@field open fun(request: lupe.core.CounterRequest, leader?: lupe.core.Counter): lupe.core.Counter?, string?, integer?
---@field records_threads fun(): boolean Whether `by_thread` works on this kernel. It starts a child to find out.
---@field max_group integer The most members that `read_group` reads.
---@field page_size integer

---@class lupe.core.CounterRequest
---@field type integer
---@field config integer
---@field config_high? integer Bits 32 to 63 of config.
---@field config1? integer
---@field config1_high? integer
---@field config2? integer
---@field config2_high? integer
---@field pid? integer 0, the default, is the calling thread; -1 is whatever runs on `cpu`.
---@field cpu? integer -1, the default, is any.
---@field inherit? boolean Also count the threads and processes that start later.
---@field on_exec? boolean Begin at the task's next exec, not at once. A member follows its leader.
---@field stopped? boolean Begin at `enable`.
---@field user_only? boolean
---@field kernel_only? boolean
---@field whole_group? boolean It is read by `read_group`, not by `read`.
---@field by_thread? boolean Record each thread's count when it ends, for `next_thread`.

---@class lupe.core.Counter
---@field enable fun(self, on: boolean): boolean?, string?, integer?
---@field read fun(self): number?, any, number The value, and the nanoseconds enabled and running.
---@field read_group fun(self, values: number[]): number?, any Stores the values. Returns enabled and running.
---@field descriptor fun(self): integer
---@field map fun(self, pages: integer): boolean?, string?, integer? Gives it a buffer for the threads' records.
---@field next_thread fun(self): integer?, any, number, number An ended thread's pid, tid, value and running time;
---nothing; or nil and a message if records were lost.
---@field close fun(self)

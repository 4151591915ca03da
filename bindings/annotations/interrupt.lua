---@meta

---@class (partial) lupe.core
---@field interrupt lupe.core.interrupt

---@class lupe.core.interrupt
---@field call fun(stop: function, fn: function, ...): boolean, ... A pcall in which Ctrl-C calls `stop` to raise an error.
---@field shield fun() From now on, Ctrl-C outside such a call does nothing.
---@field note_loop fun(trace: integer, address: number, size: integer, head: integer, first_exit: number)
---@field forget_loops fun()

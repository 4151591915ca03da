---@meta

---@class (partial) lupe.core
---@field vigil lupe.core.vigil

---@class lupe.core.vigil
---@field open fun(pid?: integer): lupe.core.Vigil?, string?, integer? With a process whose end it notices.

---Until it is closed, a signal that asks this process to end is kept for `wait`.
---@class lupe.core.Vigil
---@field wait fun(self, seconds: number): boolean, integer? Whether the process has ended, and such a signal.
---@field descriptor fun(self): integer It is readable once the process has ended; -1 without one.
---@field close fun(self)

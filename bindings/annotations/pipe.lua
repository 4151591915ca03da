---@meta

---@class (partial) lupe.core
---@field pipe lupe.core.pipe

---@class lupe.core.pipe
---@field open fun(): lupe.core.Pipe?, any Also the descriptor to give a command, or why there is no pipe.
---@field unread fun(descriptor: integer): integer The bytes that wait in a pipe, at either of its ends.

---@class lupe.core.Pipe
---@field read fun(self, seconds: number): string? Empty if nothing came, nil at the end. It closes this process's writer.
---@field close fun(self)

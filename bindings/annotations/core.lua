---@meta lupe.core

---The C primitives. Each file beside this one adds its own field to the class. Misuse raises an error; a failed
---system call returns nil, a message and errno.
---@class (partial) lupe.core
---@field version string
---@field prefix string The folder that holds bin, lib and share.
local core = {}

return core

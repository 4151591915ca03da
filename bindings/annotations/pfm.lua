---@meta

---@class (partial) lupe.core
---@field pfm lupe.core.pfm

---@class lupe.core.pfm
---@field tables fun(): { name: string, first: integer, native: boolean }[] `native` marks those of this CPU's cores.
---@field events fun(first: integer): { event: string, mask?: string, description?: string }[] Those of one table.
---@field encode fun(name: string): integer[]?, string? The registers' values, each as its low and its high half.

---@meta

---@class (partial) lupe.core
---@field draft lupe.core.draft

---Files that have no name until they are finished.
---@class lupe.core.draft
---@field open fun(folder?: string): lupe.core.Draft?, string?, integer? With no folder, it is in memory.

---@class lupe.core.Draft
---@field write fun(self: lupe.core.Draft, text: string|ffi.cdata*, size?: integer): boolean?, string?, integer?
---A pointer comes with its size.
---@field read fun(self: lupe.core.Draft, offset?: integer): string To its end.
---@field path fun(self: lupe.core.Draft): string?, string?, integer? By which a command can open it.
---@field address fun(self: lupe.core.Draft): string?, string?, integer? A path with a mark of this very draft, for `shared_open`.
---@field publish fun(self: lupe.core.Draft, target: string, spare: string): boolean?, string?, integer?
---@field close fun(self: lupe.core.Draft)

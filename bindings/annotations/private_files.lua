---@meta

---@class (partial) lupe.core
---@field private_files lupe.core.private_files

---What is private belongs to this user, and no other can write it.
---@class lupe.core.private_files
---@field folder fun(path: string): boolean?, string?, integer? Makes it if need be, and fails unless it is private.
---@field read fun(folder: string, name: string): string?, string?, integer? Fails unless both are private.

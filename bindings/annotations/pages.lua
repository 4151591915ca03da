---@meta

---@class (partial) lupe.core
---@field pages lupe.core.pages

---@class lupe.core.pages
---@field huge_size integer
---@field map fun(bytes: number, huge?: boolean): lupe.core.Pages?, string?, integer? Untouched, between guard pages.
---@field map_code fun(code: string): lupe.core.Pages?, string?, integer? Executable.

---@class lupe.core.Pages
---@field address fun(self): integer
---@field close fun(self)

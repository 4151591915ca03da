---@meta

---@class (partial) lupe.core
---@field system lupe.core.system

---@class lupe.core.system
---@field now fun(): number Seconds on the monotonic clock.
---@field sleep fun(seconds: number): boolean?, string?, integer? A handled signal ends it early.
---@field kind fun(path: string): ("file"|"folder"|"pipe"|"other")?, any, integer? The kind and permission bits.
---@field may fun(path: string, action: "read"|"write"|"execute"): boolean?, string?, integer?
---@field list fun(folder: string): string[]?, string?, integer? In no order.
---@field make_folder fun(path: string): boolean?, string?, integer?
---@field set_mode fun(path: string, mode: integer): boolean?, string?, integer?
---@field real_path fun(path: string): string?, string?, integer?
---@field terminal fun(descriptor: integer): integer?, integer? Columns and rows, if it is a terminal.
---@field identity fun(): { host: string, kernel: string, architecture: string, pid: integer }
---@field seek fun(descriptor: integer, to?: integer): integer?, string?, integer? Tells, or moves, its position.
---@field is_root fun(): boolean
---@field weak_spot fun(path: string): string|false|nil, string?, integer? What a user other than root can change on the way.
---@field flush_output fun(): boolean?, string?, integer? It fails if any write to standard output has.

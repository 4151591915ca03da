---@meta

---@class (partial) lupe.core
---@field setting lupe.core.setting

---@class lupe.core.setting
---@field read_register fun(device: string, number: integer): integer[]?, string?, integer? Its bytes, lowest first.
---@field write_bit fun(device: string, number: integer, bit: integer, set: boolean): boolean?, string?, integer?
---@field try_lock fun(file: file*): boolean?, string?, integer? The lock lasts until the file is closed.
---@field set_will fun(...: string): boolean?, string?, integer? A program to run if this process ends. None revokes it.
---@field uninterrupted fun(fn: function, ...): any Calls `fn` while signals wait. Calls do not nest.

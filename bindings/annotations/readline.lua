---@meta

---@class (partial) lupe.core
---@field readline lupe.core.readline

---Gets the line up to the cursor. Gives that text completed as far as it is certain, the choices for its last
---word, and the length of what stands before that word.
---@alias lupe.Completer fun(line: string): string?, string[]?, integer?

---@class lupe.core.readline
---@field start fun(key_bindings?: string) The default is the user's file.
---@field read fun(prompt: string, complete: lupe.Completer): string|false|nil false after Ctrl-C, nil at the end.
---@field remember fun(entry: string) Adds to the history.

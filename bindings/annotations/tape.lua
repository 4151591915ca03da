---@meta

---@class (partial) lupe.core
---@field tape lupe.core.tape

---Reads perf groups on a grid of time, while a command or a vigil has the signals. A row is the seconds since the
---start, and then each group's enabled time, running time and values.
---@class lupe.core.tape
---@field open fun(request: lupe.core.TapeRequest): lupe.core.Tape
---@field await fun(tape: lupe.core.Tape, row: number[]): boolean?, any Gives the next row once the tape is full. Or
---else false, and whether no more are due, which is not so after a signal; or nil and why a counter cannot be read.
---@field play fun(tape: lupe.core.Tape, row: number[]): boolean Gives the next row, if one has been recorded.

---@class lupe.core.Tape

---@class lupe.core.TapeRequest
---@field leaders integer[] The descriptor of each group.
---@field members integer[] The size of each.
---@field start number As lupe.core.system.now tells it.
---@field step number Seconds.
---@field seconds? number No row is due after this long.
---@field room? integer The rows that fill it (1).
---@field watched? integer A descriptor that acts as a signal does when it is readable.

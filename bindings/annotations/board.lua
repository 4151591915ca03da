---@meta

---@class (partial) lupe.core
---@field board lupe.core.board

---Lupe's side of the shared memory in which markers keep their sums.
---@class lupe.core.board
---@field open fun(orders: table, descriptor?: integer): lupe.core.Board?, string?, integer? A descriptor is that of
---an empty board which a program has made.
---@field variable string It tells a program the board's address.
---@field max_name integer
---@field max_regions integer
---@field steady_counter boolean Whether the time-stamp counter is good as a clock.

---@class lupe.core.Board
---@field address fun(self): string?, string?
---@field feed fun(self, index: integer, total: number)
---@field read fun(self): lupe.core.BoardState?, string?
---@field close fun(self)

---@class lupe.core.BoardState
---@field records lupe.core.BoardRecord[] The latest first.
---@field processes integer
---@field switches integer
---@field sample_time number The seconds that one marker takes.
---@field untranslated boolean Whether some thread found no running totals.
---@field drops table<string, { calls: integer, first_name: string }>
---@field group_errors table<integer, { problem: string, errno: integer }>

---One region in one thread.
---@class lupe.core.BoardRecord
---@field [integer] lupe.core.BoardTally
---@field name string
---@field parent? string
---@field strays boolean It was also open outside that parent.
---@field unmatched_stops integer

---A region's sums in one thread, in one turn and on one CPU.
---@class lupe.core.BoardTally
---@field [integer] number By slot. Slot 0 is nanoseconds.
---@field pid integer
---@field tid integer
---@field cpu integer
---@field turn integer
---@field calls integer
---@field first number When its first call began, in ticks.
---@field last number When its last call ended.
---@field open? boolean A call has not ended.

---@meta

---@class (partial) lupe.core
---@field follow lupe.core.follow

---@class lupe.core.follow
---@field open fun(): lupe.core.Follower?, string?, integer? Call it before the command starts.
---@field most_text integer Arguments are cut to this many bytes.

---Follows every process and thread of a command with ptrace.
---@class lupe.core.Follower
---@field attach fun(self, pid: integer): boolean?, string?, integer? The child is held, and `traceable`.
---@field finish fun(self): boolean Lets go of whatever still runs. False if records were lost.
---@field next fun(self, record: table): ("birth"|"exec"|"thread"|"death"|"running")? Fills in the next record.
---@field close fun(self)

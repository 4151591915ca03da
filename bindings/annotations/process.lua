---@meta

---@class (partial) lupe.core
---@field process lupe.core.process

---@class lupe.core.process
---@field start fun(request: lupe.core.ProcessRequest): lupe.core.Process?, string?, integer?
---@field replace fun(request: lupe.core.ProcessRequest): nil, string, integer An exec of path, argv and env.
---@field own_usage fun(): number, number, integer, integer, integer, integer As an outcome's `usage`.
---@field end_with_parent fun() Has this process killed when its parent ends.
---@field kill_at_insistence fun(signal: integer) Has a command killed if the parent sends this three times in as many seconds.
---@field witness fun(): integer The child that a `witnessed` command needs, or 0.
---@field raise fun(signal: integer)
---@field fix_addresses fun(on: boolean): boolean?, string? Turns randomization off for later commands. Gives the former state.
---@field block fun(signal: integer, blocked: boolean) Commands inherit it, and this process still hears it while they run.
---@field send fun(pid: integer, signal: integer): boolean?, string?, integer?

---@class lupe.core.ProcessRequest
---@field path string
---@field argv string[]
---@field env? table<string, string|false> Changes to this process's environment; false removes.
---@field cpus? integer[] The affinity mask.
---@field hold? boolean Stop before the exec, until `release`.
---@field gatekeeper? string A program that does the holding.
---@field witnessed? boolean Pass on no signal that the whole process group was sent. It costs a fork.
---@field traceable? boolean Let a child of this process trace it.
---@field linger? boolean It ends with its last descendant, or else at an interruption.
---@field stdin? file*|integer
---@field stdout? file*|integer
---@field stderr? file*|integer

---Until it is closed, the signals that this process is sent go to the command.
---@class lupe.core.Process
---@field pid fun(self): integer
---@field release fun(self): boolean?, string?, integer? Fails as the exec did.
---@field wait fun(self, seconds?: number): lupe.Outcome?, integer? Also a signal that asked this process to end.
---@field kill fun(self) Kills the command and every descendant.
---@field close fun(self) Kills a command that has not ended.

---How a command ended.
---@class lupe.Outcome
---@field pid integer
---@field status integer The exit status, or 128 plus the signal.
---@field signal? integer
---@field time number Elapsed seconds.
---@field survivors boolean Whether descendants were still running.
---@field usage number[] User and system seconds, minor and major faults, voluntary and involuntary switches.
---@field held number[] The same of a held child before its exec, which `usage` leaves out.
---@field running? boolean In a timeline: it has not ended yet, and only `pid` and `time` are known.
---@field interruption? integer A signal that asked Lupe itself to end.

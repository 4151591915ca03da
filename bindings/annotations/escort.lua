---@meta

---@class (partial) lupe.core
---@field escort lupe.core.escort

---@class lupe.core.escort
---@field start fun(requests: lupe.core.EscortRequest[]): lupe.core.Escort?, string?, integer? Before the command.

---@class lupe.core.EscortRequest : lupe.core.CounterRequest
---@field member? boolean It joins the group of the request before it.

---A helper process that traces a command, and opens the requests on each of its threads.
---@class lupe.core.Escort
---@field follow fun(self, pid: integer): boolean?, string?, integer? Takes on a command that is held and traceable.
---@field finish fun(self): lupe.core.EscortedThread[]?, string?, integer?
---@field close fun(self)

---@class lupe.core.EscortedThread
---@field [integer] number The value, enabled and running time of each request.
---@field pid integer
---@field tid integer
---@field problem? string Why its counters could not be opened or read.

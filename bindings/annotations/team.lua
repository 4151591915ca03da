---@meta

---@class (partial) lupe.core
---@field team lupe.core.team

---@class lupe.core.team
---@field start fun(cpus: integer[], count_cycles?: boolean): lupe.core.Team?, string?, integer? A thread on each.
---@field routines table<string, integer> The addresses of those in runtime/routines.c.

---@class lupe.core.Job
---@field [integer] number The arguments.
---@field routine integer Its address.
---@field value? number

---@class lupe.core.TeamPlan
---@field rounds? integer
---@field repeats? integer In each round.
---@field longer_rounds? integer So many rounds, the first ones, have one repeat more.
---@field probe? boolean Time the core clock after each round whose cycles were not counted.
---@field markers? boolean Each round is a call of the marker region "bench".

---@alias lupe.core.Sample { start: number, finish: number, cpu_time: number, cycles?: number, clock?: number }

---@class lupe.core.Team
---@field assign fun(self, member: integer, job: lupe.core.Job)
---@field begin fun(self, plan: lupe.core.TeamPlan): boolean?, string?, integer?
---@field wait fun(self, seconds: number): boolean?, any, integer? False and the rounds done, or a failure. A crash has no errno.
---@field samples fun(self, member: integer): lupe.core.Sample[] One for each round.
---@field close fun(self) Also breaks off the work.

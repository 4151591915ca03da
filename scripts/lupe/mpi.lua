local errors = require "lupe.errors"
local text = require "lupe.text"

---MPI jobs: pinned and measured on the site's own launcher.
local mpi = {}

---@class lupe.MpiOptions
---@field [integer] string The groups, by name or file. Without any, the ranks are only pinned.
---@field run (string|number)[] The program of each rank, and its arguments.
---@field ranks? integer The default fills the hosts.
---@field threads? integer|string Of each rank, perhaps with `:close` or `:spread`.
---@field per_domain? string Such as "S:2:4": two ranks of four threads on each socket.
---@field pin? string A CPU list for each rank of a node, joined by `_`.
---@field distance? integer|string From one rank's first CPU to the next one's.
---@field hostfile? string
---@field mpi? string The kind of launcher: openmpi, mpich, intelmpi, mvapich2 or slurm.
---@field launcher? string Its program.
---@field launcher_options? string[]
---@field env? table<string, string|number|boolean> For the ranks. `true` passes this process's value on.
---@field force? boolean Let ranks share CPUs.
---@field logical? boolean As for lupe.cpus.
---@field markers? boolean As for lupe.measure, like the next four.
---@field skip? string
---@field source? string
---@field quiet? boolean
---@field wrapper? boolean
---@field verbose? boolean Print the launcher's command.

local KEYS = { run = "table", ranks = "number", threads = "number|string", distance = "number|string" }
KEYS.launcher_options, KEYS.env = "table", "table"
for kind, keys in pairs {
  string = "per_domain pin hostfile mpi launcher skip source",
  boolean = "force logical markers quiet wrapper verbose",
} do
  for key in keys:gmatch "%S+" do
    KEYS[key] = kind
  end
end

---The plan of a job, and how to start it.
---@class lupe.MpiPlan
---@field kind string Of the launcher.
---@field ranks integer
---@field hosts? { name: string, ranks: integer }[] Absent for a job on this machine, or one that Slurm places.
---@field command string[] The launcher's.

---Checks the options, and says how the job would start. Hosts whose shape matters are asked for it.
---
---```lua
---print(table.concat(lupe.mpi.plan({ ranks = 2, run = { "./a.out" } }).command, " "))
---```
---@param options lupe.MpiOptions
---@return lupe.MpiPlan
function mpi.plan(options)
  errors.check_keys("lupe.mpi.plan", options, KEYS)
  return require("lupe.mpi.start").plan(options)
end

local FAULTS = { aborted = " aborted the job with status %d", unfinished = " ended without MPI_Finalize" }

---@param job lupe.JobOutcome
---@return integer
local function status_of(job)
  if job.interruption then return 128 + job.interruption end
  return job.failed and (job.failed.fault == "unfinished" and 1 or job.failed.exit) or job.status
end

---@param job lupe.JobOutcome
---@return string?
local function account_of(job)
  if job.interruption then return "the job was interrupted" end
  local failed = job.failed
  if not failed then
    return job.status ~= 0 and ("the launcher ended with status %d"):format(job.status) or nil
  end
  local what = failed.failure and ": " .. failed.failure
    or (FAULTS[failed.fault] or " ended with status %d"):format(failed.exit)
  return text.printable(("rank %d on %s%s"):format(failed.rank, failed.host, what))
end

---Runs a job, with each rank pinned and measured. The result's `exit` is that of the first rank that failed.
---
---```lua skip: it starts an MPI job
---local r = lupe.mpi.run { "FLOPS_DP", per_domain = "S:1:4", run = { "./solver" } }
---print(r.counts.flops_dp, r.job.size, r.columns[1].host)
---```
---@param options lupe.MpiOptions
---@return lupe.Result
function mpi.run(options)
  errors.check_keys("lupe.mpi.run", options, KEYS)
  local start = require "lupe.mpi.start"
  local plan = start.plan(options)
  local job = start.run(plan)
  if not options.wrapper then require("lupe.command").obey(job.interruption) end
  local measured = false
  for _, part in ipairs(job.parts) do
    measured = measured or not part.failure and not part.stopped
  end
  if not measured and job.failed and job.failed.failure then start.raise_failure(job.failed) end
  local result = require("lupe.mpi.merge").parts(job.parts, plan.ranks, plan.groups)
  result.job.launcher, result.command = plan.kind, plan.run
  result.exit = status_of(job)
  local notices = assert(result.notices)
  notices[#notices + 1] = account_of(job)
  if result.exit == 0 and result.job.lost[1] and options[1] then
    result.exit = 125
    table.insert(notices, "results come back through standard error, which the launcher must not redirect")
  end
  for _, notice in ipairs(options.quiet and {} or notices) do
    errors.notice(text.printable(notice))
  end
  return result
end

---Merges the stored results of a job's ranks, as `lupe perfctr -o out_%r.json` writes them under a launcher.
---@param paths string[]
---@return lupe.Result
function mpi.merge(paths)
  if type(paths) ~= "table" or not paths[1] then errors.raise "lupe.mpi.merge takes a list of files" end
  jit.opt.start "hotloop=56" -- a tool starts with compilation put off
  return require("lupe.mpi.merge").files(paths)
end

return mpi

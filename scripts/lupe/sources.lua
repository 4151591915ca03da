local errors = require "lupe.errors"
local paths = require "lupe.paths"

---Sources supply quantities. Each is one file in a `sources` folder that returns a lupe.Source.
local sources = {}

---@class lupe.Source
---@field name? string Set by Lupe from the file's name.
---@field part_of? string It goes by the name of this cheaper source.
---@field summary string
---@field cost number The cheapest source that gives a quantity is taken.
---@field distorts? "translated"|"modelled" It runs the program in a way of its own. Time is then marked, or missing.
---@field last_resort? boolean Not to be chosen unasked where a cheaper source only lacks a permission.
---@field observes? boolean It can also count what it did not start: the scopes of a lupe.Mode.
---@field offers fun(name: string, context: lupe.Context): boolean, lupe.Refusal? Whether it gives a quantity or
---event here. It adds a refusal if it would on another machine or with other rights.
---@field prepare fun(request: lupe.Request, launch: lupe.Launch): lupe.Session Called before a command starts.
---It may change the launch's path, argv and env.
---@field open? fun(request: lupe.Request): lupe.Handle Counts inside this process.
---@field mark? fun(request: lupe.Request, orders: lupe.MarkerOrders): lupe.RegionReader Counts in marker regions.
---@field active? fun(context: lupe.Context): boolean Whether the work would run under it anyway, as this process does.
---@field reexecute? fun(path: string, argv: string[]) Replaces this process by that program, running under it.

---@class lupe.Context
---@field in_process? boolean The work is this process's own, not a command's.
---@field gpus? lupe.GpuList The GPUs to measure, if not all.
---@field source? string The source that is forced.
---@field cpus? integer[] The work is counted on these CPUs only.
---@field mode? lupe.Mode
---@field machine? string The hwloc XML file of the machine to model.
---@field key? string The question is about this other CPU, with all its PMUs and every right.
---@field explaining? boolean The answer only words a message, so it should cost nothing.

---@class lupe.Refusal
---@field reason string A clause without a full stop.
---@field remedy? string A sentence.
---@field denied? boolean Only a permission is lacking.

---@class lupe.Request
---@field required string[] The groups' own counts.
---@field wanted string[] What formulas read besides. A source may leave these out, with a reason.
---@field names string[] Both.
---@field cpus? integer[] The CPUs that the work is pinned to, or that are counted.
---@field mode? lupe.Mode
---@field gpus? lupe.GpuList
---@field machine? string
---@field missing? table<string, lupe.Refusal> What the groups ask for and no source gives.
---@field running_totals? boolean For markers: the translator is to keep totals that each thread can read.
---@field watch_input? boolean The command is to run again, so the report must tell `took_input`.
---@field sample_period? number Seconds between samples, if the translator is to keep notes for a profile.

---One source's part in one run. Any of its functions may raise an error.
---@class lupe.Session
---@field attach? fun(self, pid: integer) Called while the child is held before its exec.
---@field poll? fun(self) Called while the command runs, at least once in `every` seconds.
---@field every? number
---@field warning? string A notice for the user before the command starts.
---@field collect fun(self, outcome: lupe.Outcome): lupe.Report Called when the command has ended.
---@field begin? fun(self) In a lupe.Mode, called when all sessions have attached and the time starts.
---@field sample? fun(self, outcome: lupe.Outcome): lupe.Report The counts since the last sample. Without it, a timeline
---calls `collect` for the totals so far, with `outcome.running` set.
---@field counters? fun(self): lupe.PerfCounters? Its samples rest on these perf events alone, or on nothing.
---@field turn? fun(self, index: integer) Under rotation, called when another group's turn starts.
---@field close? fun(self) Called last, whatever has happened.

---@class lupe.Report
---@field rows? lupe.Row[]
---@field devices? lupe.Column[] One for each GPU: the columns of the groups that count on GPUs.
---@field total? table<string, number> Counts of the whole run, in place of the sum of the rows.
---@field missing? table<string, lupe.Refusal> What was asked for and cannot be given.
---@field missing_in_columns? table<string, lupe.Refusal> Why only `total` has a count.
---@field quality? lupe.Qualities Applies to the total and to every column.
---@field total_quality? lupe.Qualities Applies to the total alone.
---@field took_input? boolean The command read from a pipe on standard input, so it cannot run again.
---@field steps? table<string, number> The resolution of a count that advances in ticks.
---@field notices? string[]

---What one thread or one CPU did. A thread's row also names the CPU that it ran on, if that is known.
---@class lupe.Row
---@field pid? integer
---@field tid? integer
---@field namesakes? integer How many earlier threads of the run had the same ids.
---@field cpu? integer
---@field time? number Seconds that the thread lived.
---@field counts table<string, number>
---@field quality? lupe.Qualities

---By quantity. The key "*" stands for all that the source gave.
---@alias lupe.Qualities table<string, lupe.Quality>

---How a value is less than it seems.
---@class lupe.Quality
---@field running_share? number It was counted for this share of the time, and scaled up.
---@field substitute? string It is this other thing.
---@field incomplete? boolean|string Some of the work was not counted; a string says which.
---@field rounded? boolean It is above 2^53.
---@field error? number It was sampled, with this relative error.

---@class lupe.Handle
---@field start fun(self)
---@field stop fun(self)
---@field read fun(self, counts: table<string, number>): lupe.Qualities? Stores the counts of all spans so far.
---@field close fun(self)
---@field missing? table<string, lupe.Refusal> What was asked for and cannot be given.
---@field devices? lupe.Column[] As in a report, after a `read`.

---@type lupe.Source[]?
local all

---Every source, the cheapest first.
---@return lupe.Source[]
function sources.all()
  if all then return all end
  local list, names, files = {}, paths.list "sources"
  for i, name in ipairs(names) do
    local built_in = files[name] == paths.built_in "sources" .. "/" .. name .. ".lua"
    list[i] = built_in and require("lupe.sources." .. name) or paths.compile(files[name])()
    list[i].name = list[i].part_of or name
  end
  table.sort(list, function(a, b) return a.cost < b.cost or a.cost == b.cost and a.name < b.name end)
  all = list
  return all
end

---A source by its name.
---@param name string
---@return lupe.Source
function sources.find(name)
  local names = {}
  for _, source in ipairs(sources.all()) do
    if source.name == name:lower() then return source end
    names[#names + 1] = not source.part_of and source.name or nil
  end
  return errors.unknown("source", name, names)
end

---Makes a handle out of running totals that never stop.
---@param size integer How many totals there are.
---@param sample fun(totals: number[]) Stores them.
---@param publish fun(sums: number[], counts: table<string, number>): lupe.Qualities? Turns their growth into counts.
---@param close? fun()
---@return lupe.Handle
function sources.handle(size, sample, publish, close)
  local sums, base, now, running = {}, {}, {}, false
  for i = 1, size do
    sums[i], base[i], now[i] = 0, 0, 0
  end
  local function advance(into)
    sample(now)
    for i = 1, size do
      into[i] = sums[i] + (now[i] - base[i])
    end
    return into
  end
  return {
    start = function()
      running = true
      sample(base)
    end,
    stop = function()
      advance(sums)
      running = false
    end,
    read = function(_, counts) return publish(running and advance(now) or sums, counts) end,
    close = close or function() end,
  }
end

return sources

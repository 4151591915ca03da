local errors = require "lupe.errors"
local kernels = require "lupe.bench.kernels"
local machine = require "lupe.machine"
local progress = require "lupe.progress"
local streaming = require "lupe.bench.streaming"
local workgroups = require "lupe.bench.workgroups"

---Microbenchmarks. Calling the module runs one: `lupe.bench { "triad", size = "1MB" }`.
---@class lupe.bench
---@overload fun(options: lupe.BenchOptions): lupe.BenchResult
local bench = {}

---@class lupe.BenchOptions
---@field [1]? string|table A kernel's name, file or description, or "latency", "core_to_core", "access" or "timers".
---@field snippet? string Time these instructions instead.
---@field form? string Suffixes for the kernel's name, such as "sp_avx_fma".
---@field size? string|number For all streams and threads. Without one, there is a row for each level of memory.
---@field cpus? lupe.CpuList A thread on each. The default is one, or all for "core_to_core" and a sweep over threads.
---@field threads? integer So many of the CPUs, or of the machine's cores.
---@field workgroups? (string|table)[] Instead of those three: each "S0:1GB:4", or a table with `cpus` and `size`.
---@field stride? string|number Bytes from one access to the next.
---@field sweep? "size"|"threads"|"stride"|"level"
---@field values? (string|number)[] The points of the sweep.
---@field seconds? number The least time for each figure.
---@field iterations? integer Exactly so many for each thread instead.
---@field force? boolean Let threads share CPUs.
---@field progress? boolean Show it on standard error.
---@field current_folder? boolean Look for NAME.ptt there too.

---Rates are for all threads together, and figures per cycle for one. `print` shows the result as the tool does.
---@class lupe.BenchResult
---@field test? string
---@field kernel? table<string, any> Its properties.
---@field cpus? integer[]
---@field threads? integer
---@field size? number In bytes, as rounded down to whole passes of the loop.
---@field bandwidth? number Bytes a second: the median of the rounds. Likewise `flop_rate`.
---@field best_bandwidth? number That of the fastest round. Likewise `best_flop_rate` and `best_latency`.
---@field latency? number Seconds.
---@field cycles? number The same in core cycles.
---@field spread? number The rounds' interquartile range over their median.
---@field clock? number The core clock in Hz, from the source in `clock_source`.
---@field counts? table<string, number> Of the whole run: flops, bytes, load_bytes, store_bytes, updates, instructions.
---@field workgroups? lupe.BenchResult[]
---@field rows? lupe.BenchResult[] Of a sweep or a table.
---@field plateaus? table[] Of a sweep over size.
---@field [string] any
local Result = {}
Result.__index = Result

function Result:__tostring() return (require("lupe.bench.views").txt(self):gsub("\n$", "")) end

---Writes the result in the format that the file's suffix names: .txt, .csv, .json, .html or .svg.
---@param path string
function Result:save(path) require("lupe.formats").output({ output = path }, require "lupe.bench.views")(self) end

local KEYS = {
  snippet = "string",
  form = "string",
  size = "string|number",
  cpus = "string|number|table",
  threads = "number",
  workgroups = "table",
  stride = "string|number",
  sweep = "string",
  values = "table",
  seconds = "number",
  iterations = "number",
  force = "boolean",
  progress = "boolean",
  current_folder = "boolean",
}
local SECONDS = { alone = 0.2, in_sweep = 0.04, in_table = 0.015 }

---The tests that are not kernels, each with its summary.
---@type table<string, string>
bench.tests = {
  access = "loads and stores per cycle, by width and alignment",
  core_to_core = "the time that a cache line takes from one CPU to another",
  latency = "the latency of loads, by chasing pointers",
  timers = "the cost of reading each timer and counter",
}

---@param options lupe.BenchOptions
---@param all boolean Whether the default is every CPU.
---@return integer[]
local function cpus_of(options, all)
  local list = options.cpus and require "lupe.cpus"(options.cpus) or workgroups.all_cpus()
  return workgroups.take(list, options.threads or (options.cpus or all) and #list or 1)
end

---@param options lupe.BenchOptions
---@return lupe.bench.Workgroup[]
local function groups_of(options)
  if not options.workgroups then
    local list = cpus_of(options, options.sweep == "threads")
    local levels = not options.size and workgroups.levels(list)
    return {
      {
        cpus = list,
        size = levels and levels[#levels].size or workgroups.bytes(options.size --[[@as string]]),
      },
    }
  end
  if options.size or options.cpus or options.threads then
    errors.raise "a workgroup has its own size, CPUs and threads"
  end
  if #options.workgroups == 0 then errors.raise "the list of workgroups is empty" end
  local groups = {}
  for i, wanted in ipairs(options.workgroups) do
    groups[i] = workgroups.resolve(wanted)
  end
  return groups
end

---@param options lupe.BenchOptions
---@return lupe.bench.Subject
---@return lupe.bench.Kernel?
local function subject_of(options, stride)
  if options[1] == "latency" then
    local function run(groups, distance, effort)
      return require("lupe.bench.latency").loads(groups, distance, effort, options.force)
    end
    return { run = run, least_size = 2 * (stride or 8), least_stride = stride or 8, figure = "latency" }
  end
  local function find(distance)
    return kernels.find(
      options[1],
      options.form,
      { stride = distance, current_folder = options.current_folder }
    )
  end
  local kernel = find(stride)
  local function run(groups, distance, effort)
    return streaming.run(distance == stride and kernel or find(distance), groups, effort, options)
  end
  local least_stride = kernel.stride or kernel.element
  return {
    run = run,
    least_size = kernel.step * kernel.streams,
    least_stride = least_stride,
    figure = "bandwidth",
  },
    kernel
end

---@param options lupe.BenchOptions
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
local function run_on_data(options, effort)
  local stride = options.stride and workgroups.bytes(tonumber(options.stride) or tostring(options.stride))
  local subject, kernel = subject_of(options, stride)
  local groups, sweep =
    groups_of(options), options.sweep or not (options.size or options.workgroups) and "level"
  if options.values and not options.sweep then errors.raise "values belong to a sweep" end
  if sweep and groups[2] then errors.raise "a sweep takes one workgroup" end
  effort.seconds, effort.markers = effort.seconds or sweep and SECONDS.in_sweep or SECONDS.alone, true
  local asked = { sweep = sweep, values = options.values, stride = stride, force = options.force }
  local result = sweep and require("lupe.bench.sweeps").run(subject, groups[1], asked, effort)
    or subject.run(groups, stride, effort)
  result.test, result.kernel = kernel and kernel.name or "latency", kernel and streaming.properties(kernel)
  return result
end

---@param test string
---@param options lupe.BenchOptions
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
local function run_without_data(test, options, effort)
  for _, key in ipairs { "size", "workgroups", "stride", "sweep", "values", "form" } do
    if options[key] then errors.raise(("the %s test takes no %s"):format(test, key)) end
  end
  local list = cpus_of(options, test == "core_to_core")
  if test == "core_to_core" then return require("lupe.bench.latency").core_to_core(list, effort) end
  if list[2] then errors.raise(("the %s test runs on one CPU"):format(test)) end
  effort.seconds = effort.seconds or test == "snippet" and SECONDS.in_sweep or SECONDS.in_table
  if test == "timers" then return require("lupe.bench.latency").timers(list[1], effort) end
  if test == "access" then return require("lupe.bench.access").run(list[1], effort) end
  return require("lupe.bench.snippet").run(options.snippet, list[1], effort)
end

---@param options lupe.BenchOptions
local function check(options)
  errors.check_keys("lupe.bench", options, KEYS)
  local kind = type(options[1])
  if options[2] or (kind == "string" or kind == "table") == (options.snippet ~= nil) then
    errors.raise("a benchmark is one kernel, test or snippet", "`lupe bench -a` lists the kernels and tests.")
  end
  if options.seconds and options.iterations then
    errors.raise "give either a time or a number of iterations"
  end
  if options.seconds and not (options.seconds > 0 and options.seconds <= 1e6) then
    errors.raise "the time must be above 0 and at most a million seconds"
  end
  local iterations = options.iterations or 1
  if not (iterations % 1 == 0 and iterations >= 1 and iterations <= 2 ^ 53) then
    errors.raise "the iterations must be a whole number from 1 to 2^53"
  end
  if not workgroups.topology().live then
    errors.raise "benchmarks run only on the running machine, not on a recorded one"
  end
end

---Gives stored figures the methods of a result.
---@param figures table
---@return lupe.BenchResult
function bench.of(figures) return setmetatable(figures, Result) end

---Runs a benchmark.
---
---```lua
---local r = lupe.bench { "triad", size = "16KiB", seconds = 0.01 }
---print(r.bandwidth / 1e9, r.spread, r.bytes_per_cycle)
---```
---@param options lupe.BenchOptions
---@return lupe.BenchResult
function bench.run(options)
  if type(options) == "string" then options = { options } end
  check(options)
  local test = options.snippet and "snippet" or options[1]
  local label = options.progress
    and (type(test) == "string" and require("lupe.text").printable(test) or "kernel")
  local result = progress.during(label or false, function(report)
    local effort = { seconds = options.seconds, iterations = options.iterations, progress = report }
    if test == "latency" or not (options.snippet or bench.tests[test]) then
      return run_on_data(options, effort)
    end
    return run_without_data(test --[[@as string]], options, effort)
  end)
  result.test, result.machine = result.test or tostring(test), machine.describe()
  return setmetatable(result, Result)
end

---Every kernel, each with `name`, `summary` and, if this CPU cannot run it, the reason in `unavailable`.
---@param options? { current_folder?: boolean }
---@return table[]
function bench.kernels(options) return kernels.list(options) end

---A kernel's properties: its streams, and its FLOPs, bytes, loads and stores for each update.
---@param name string|table
---@param options? { form?: string, stride?: integer, current_folder?: boolean }
---@return table<string, any> properties
---@return string assembly
function bench.describe(name, options)
  if bench.tests[name] then errors.raise(("%s is a test of its own, not a kernel"):format(name)) end
  local kernel = kernels.find(name, options and options.form, options --[[@as lupe.bench.Search]])
  return streaming.properties(kernel), kernel.assembly
end

return setmetatable(bench --[[@as table]], { __call = function(_, ...) return bench.run(...) end }) --[[@as lupe.bench]]

local core = require "lupe.core"
local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local json = require "lupe.json"
local kernels = require "lupe.bench.kernels"
local machine = require "lupe.machine"
local progress = require "lupe.progress"
local store = require "lupe.store"
local streaming = require "lupe.bench.streaming"
local workgroups = require "lupe.bench.workgroups"

---The most FLOPs and bytes a second that one core reaches, and all of them.
local ceilings = {}

---@class lupe.Ceilings
---@field cpus integer[] One of each core.
---@field peaks lupe.Ceiling[] FLOPs a second, by precision and then by width.
---@field bandwidths lupe.Ceiling[] Bytes a second, from the first cache to memory.
---@field busy boolean Other work disturbed the measurement, so the figures may be low and were not kept.
---@field cached boolean
---@field measured string When, in UTC.

---@class lupe.Ceiling
---@field precision? "dp"|"sp"
---@field width? "scalar"|"128"|"256"|"512"
---@field level? string
---@field one lupe.CeilingFigure On one core.
---@field all lupe.CeilingFigure

---@alias lupe.CeilingFigure { rate: number, per_cycle?: number, spread?: number, kernel: string, size: number }

local SECONDS = 0.03
local RETRIES = 8 -- in all, so that a passing disturbance does not spoil the whole
local PEAK_BYTES = 2 ^ 13 -- of each thread, well within any first cache

-- Beyond the first cache, none may fetch a line only to overwrite it: that traffic would go uncounted.
local MOVERS = {
  { "load" },
  { "update" },
  { "ddot", fma = true },
  { "daxpy", fma = true },
  { "triad", fma = true, only = "L1" },
  { "stream", fma = true, only = "L1" },
  { "copy_mem", only = "Memory" },
}

---The first of some kernels that this CPU can run.
---@param ... string
---@return lupe.bench.Kernel?
local function first_runnable(...)
  for _, name in ipairs { ... } do
    local kernel = kernels.find(name)
    if not kernel.unavailable then return kernel end
  end
end

---@class lupe.CeilingTrial One run of one kernel.
---@field ceiling lupe.Ceiling
---@field scope "one"|"all"
---@field kernel lupe.bench.Kernel
---@field group lupe.bench.Workgroup

---@param result lupe.Ceilings Gets its ceilings, with no figures yet.
---@return lupe.CeilingTrial[]
local function plan_trials(result)
  local trials, scopes, widest =
    {}, { { "one", { result.cpus[1] } }, result.cpus[2] and { "all", result.cpus } }, ""
  local function add(ceiling, scope, kernel, size)
    trials[#trials + 1] = kernel
      and { ceiling = ceiling, scope = scope[1], kernel = kernel, group = { cpus = scope[2], size = size } }
  end
  for _, precision in ipairs { "dp", "sp" } do
    for _, width in ipairs { {}, unpack(kernels.instruction_set().widths) } do
      local suffix = width[1] and "_" .. width[1] or ""
      local name = (precision == "sp" and "peakflops_sp" or "peakflops") .. suffix
      local kernel = first_runnable(name .. "_fma", name)
      local peak = kernel
        and { precision = precision, width = width[2] and tostring(8 * width[2]) or "scalar" }
      result.peaks[#result.peaks + 1], widest = peak, kernel and suffix or widest
      for _, scope in ipairs(scopes) do
        add(peak, scope, kernel, PEAK_BYTES * #scope[2])
      end
    end
  end
  local movers, by_name = {}, {}
  for i, mover in ipairs(MOVERS) do
    local name = mover[1] .. widest
    movers[i] = first_runnable(mover.fma and name .. "_fma" or name, name)
  end
  for _, scope in ipairs(scopes) do
    for _, level in ipairs(workgroups.levels(scope[2])) do
      if scope[1] == "one" then
        by_name[level.name] = { level = level.name }
        table.insert(result.bandwidths, by_name[level.name])
      end
      for i, mover in ipairs(by_name[level.name] and MOVERS or {}) do
        if (mover.only or level.name) == level.name then
          add(by_name[level.name], scope, movers[i], level.size)
        end
      end
    end
  end
  return trials
end

---All that the figures depend on. The boot stands for what only firmware or a hypervisor can change.
---@param list integer[]
---@param trials lupe.CeilingTrial[]
---@param seconds number
---@return string
local function key_of(list, trials, seconds)
  ---@type table<string, any>, table
  local facts, seen = { machine = machine.describe(), cpus = list, seconds = seconds, code = {} }, {}
  local function note(path) facts[path] = machine.read(path) end
  note "/proc/sys/kernel/random/boot_id"
  for _, name in ipairs { "online", "cpufreq/boost", "intel_pstate/no_turbo", "intel_pstate/max_perf_pct" } do
    note("/sys/devices/system/cpu/" .. name)
  end
  for _, cpu in ipairs(list) do
    for name in
      ("scaling_governor scaling_min_freq scaling_max_freq energy_performance_preference boost"):gmatch "%S+"
    do
      note(("/sys/devices/system/cpu/cpu%d/cpufreq/%s"):format(cpu, name))
    end
  end
  local uncore, caps = "/sys/devices/system/cpu/intel_uncore_frequency/", "/sys/class/powercap/"
  for _, name in ipairs(machine.list(uncore)) do
    note(uncore .. name .. "/min_freq_khz")
    note(uncore .. name .. "/max_freq_khz")
  end
  for _, name in ipairs(machine.list(caps)) do
    note(caps .. name .. "/constraint_0_power_limit_uw")
  end
  facts.quota, facts.memory_policy = require("lupe.cgroup").cpu_quota(), { core.memory.get_policy() }
  for name, feature in pairs(require("lupe.features").read { list[1] }) do
    facts[name] = type(feature) == "table" and feature.state or nil -- prefetchers, huge pages and the like
  end
  for _, trial in ipairs(trials) do
    table.insert(facts.code, not seen[trial.kernel] and trial.kernel.assembly or "")
    seen[trial.kernel] = true
  end
  return json.encode(facts)
end

---@param result lupe.Ceilings
---@param trials lupe.CeilingTrial[]
---@param seconds number
---@param report lupe.Progress
local function measure(result, trials, seconds, report)
  local function was_busy(run) return run.disturbed > run.rounds / 2 end
  local retries = RETRIES
  for index, trial in ipairs(trials) do
    local effort =
      { seconds = seconds, least_iterations = 3, progress = progress.part(report, index, #trials) }
    local ceiling, run = trial.ceiling, streaming.run(trial.kernel, { trial.group }, effort, {})
    while was_busy(run) and retries > 0 do
      run, retries = streaming.run(trial.kernel, { trial.group }, effort, {}), retries - 1
    end
    local rate = ceiling.level and run.best_bandwidth or run.best_flop_rate
    result.busy = result.busy or was_busy(run)
    if not ceiling[trial.scope] or rate > ceiling[trial.scope].rate then
      local per_cycle = ceiling.level and run.bytes_per_cycle or run.flops_per_cycle
      ceiling[trial.scope] = {
        rate = rate,
        per_cycle = per_cycle,
        spread = run.spread,
        kernel = trial.kernel.name,
        size = run.size,
      }
    end
  end
  for _, trial in ipairs(trials) do
    trial.ceiling.all = trial.ceiling.all or trial.ceiling.one
  end
end

---One CPU of each core, those of the fastest kind first.
---@param wanted? lupe.CpuList
---@return integer[]
local function cores_of(wanted)
  local listed, taken, chosen = cpus.set(cpus(wanted or workgroups.all_cpus())), {}, {}
  for index, cpu in ipairs(workgroups.topology().cpus) do
    if listed[cpu.id] and not taken[cpu.core] then
      chosen[#chosen + 1], taken[cpu.core] = { id = cpu.id, rank = index - (cpu.kind or 0) * 2 ^ 20 }, true
    end
  end
  table.sort(chosen, function(a, b) return a.rank < b.rank end)
  for i, cpu in ipairs(chosen) do
    chosen[i] = cpu.id
  end
  return chosen
end

---@param options lupe.CeilingOptions
---@return lupe.Ceilings
function ceilings.get(options)
  if not workgroups.topology().live then
    errors.raise "ceilings can be measured only on the running machine"
  end
  if require("lupe.sources").find("exact").active { in_process = true } then
    errors.raise "ceilings cannot be measured while Lupe itself runs translated"
  end
  local seconds = options.seconds or SECONDS
  if not (seconds > 0 and seconds <= 1e3) then
    errors.raise "the time must be above 0 and at most 1000 seconds"
  end
  local result = { cpus = cores_of(options.cpus), peaks = {}, bandwidths = {}, busy = false, cached = false }
  local trials = plan_trials(result)
  local key = key_of(result.cpus, trials, seconds)
  local kept = not options.refresh and store.get("ceilings", key)
  kept = kept and json.decode(kept)
  if kept then
    kept.cached = true
    return kept
  end
  progress.during(
    options.progress and "measuring the ceilings" or false,
    function(report) measure(result, trials, seconds, report) end
  )
  result.measured = os.date "!%Y-%m-%d %H:%M" --[[@as string]]
  if not result.busy then store.put("ceilings", key, json.encode(result)) end
  return result
end

---A ceiling for some number of cores. Between one and all, it grows until it meets that of all.
---@param ceiling lupe.Ceiling
---@param cores integer
---@return number
function ceilings.rate(ceiling, cores)
  return math.max(ceiling.one.rate, math.min(cores * ceiling.one.rate, ceiling.all.rate))
end

return ceilings

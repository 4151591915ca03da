local core = require "lupe.core"
local errors = require "lupe.errors"
local progress = require "lupe.progress"
local timing = require "lupe.bench.timing"
local workgroups = require "lupe.bench.workgroups"

---The latency of loads, of passing a cache line between cores, and of reading timers.
local latency = {}

local LINE = 64
local MOST_WARMING_LOADS = 2 ^ 21
local RALLY_LINES, RALLY_DISTANCE = 5, 4096 + 3 * 128

---@param row table
---@param timed lupe.bench.Timing
---@param steps? integer In one iteration.
---@return table row
local function with_latency(row, timed, steps)
  row.latency, row.best_latency = timed.median / (steps or 1), timed.best / (steps or 1)
  row.cycles = timed.clock and row.latency * timed.clock
  return timing.annotate(row, timed)
end

---Each thread follows pointers through its own share of the data, in one random cycle.
---@param groups lupe.bench.Workgroup[]
---@param stride? integer Bytes from one pointer to the next.
---@param effort lupe.bench.Effort
---@param force? boolean
---@return lupe.BenchResult
function latency.loads(groups, stride, effort, force)
  stride = stride or LINE
  if stride < 8 or stride % 8 ~= 0 then
    errors.raise "the stride must be a multiple of the 8 bytes of a pointer"
  end
  if groups[2] then errors.raise "the latency test takes one workgroup" end
  local group, members = groups[1], workgroups.members(groups, force)
  local slots, placed = math.floor(group.size / #members / stride), group.streams and group.streams[1]
  if slots < 2 then errors.raise(("the size must be at least %d bytes"):format(2 * stride * #members)) end
  if group.streams and (table.maxn(group.streams) ~= 1 or group.streams[1].offset ~= 0) then
    errors.raise "the latency test has only stream 0, with no offset"
  end
  workgroups.check_room(#members * timing.footprint(slots * stride), placed and placed.nodes)
  local levels = workgroups.levels(members)
  local cached = group.size < 2 * (levels[#levels - 1] or { capacity = 0 }).capacity
  local function measure(session)
    local starts, routines = {}, core.team.routines
    session.progress = effort.progress
    session:assign(function(member)
      starts[member] = session:map(slots * stride)
      return { starts[member], slots, stride, routine = routines.link_slots }
    end)
    session:run {}
    session:assign(function(member) return { starts[member], routine = routines.chase } end)
    -- Linking leaves its last lines in the caches, which a whole lap puts right.
    session:run { repeats = math.min(2 * slots, cached and MOST_WARMING_LOADS or MOST_WARMING_LOADS / 16) }
    return timing.summarize(session:measure(effort))
  end
  local function run() return timing.with(members, measure) end
  local timed = placed and require("lupe.memory").with_policy("bind", placed.nodes, run) or run()
  return with_latency(
    { cpus = members, threads = #members, size = slots * stride * #members, stride = stride },
    timed
  )
end

---@param pair integer[]
---@param effort lupe.bench.Effort
---@return lupe.bench.Timing
local function rally(pair, effort)
  return timing.with(pair, function(session)
    local memory, rounds = session:map(RALLY_LINES * RALLY_DISTANCE), {}
    -- A line's address decides which slice of the shared cache it passes through.
    for line = 0, RALLY_LINES - 1 do
      session:assign(
        function(member)
          return { memory + line * RALLY_DISTANCE, member - 1, routine = core.team.routines.rally }
        end
      )
      local more = session:measure { seconds = effort.seconds / RALLY_LINES, iterations = effort.iterations }
      table.move(more, 1, #more, #rounds + 1, rounds)
    end
    return timing.summarize(rounds)
  end)
end

---The one-way time of a cache line between each two CPUs.
---@param list integer[]
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
function latency.core_to_core(list, effort)
  if #workgroups.members { { cpus = list } } < 2 then errors.raise "the core-to-core test needs two CPUs" end
  local rows, pairs_count = {}, #list * (#list - 1) / 2
  local each = {
    seconds = effort.seconds or math.max(0.002, math.min(0.05, 2 / pairs_count)),
    iterations = effort.iterations,
  }
  for i = 1, #list do
    for j = i + 1, #list do
      rows[#rows + 1] = with_latency({ from = list[i], to = list[j] }, rally({ list[i], list[j] }, each), 2)
      progress.part(effort.progress, #rows, pairs_count)(1)
    end
  end
  return { cpus = list, rows = rows }
end

local SOFTWARE, TASK_CLOCK, HARDWARE, CYCLES = 1, 1, 0, 0
local TIMERS = {
  { jit.arch == "x64" and "rdtsc" or "cntvct_el0", "read_ticks" },
  { jit.arch == "x64" and "lfence; rdtsc" or "isb; cntvct_el0", "read_ticks_in_order" },
  { "clock_gettime MONOTONIC", "read_clock", 1 },
  { "clock_gettime MONOTONIC_RAW", "read_clock", 4 },
  { "clock_gettime MONOTONIC_COARSE", "read_clock", 6 },
  { "clock_gettime REALTIME", "read_clock", 0 },
  { "clock_gettime THREAD_CPUTIME_ID", "read_clock", 3 },
  { "clock_gettime PROCESS_CPUTIME_ID", "read_clock", 2 },
  { "gettimeofday", "read_time_of_day" },
  { "getrusage", "read_usage" },
  { "sched_getcpu", "read_cpu" },
  { "an empty system call", "call_kernel" },
  { "read of a software counter", "read_counter", SOFTWARE, TASK_CLOCK },
  { "read of a hardware counter", "read_counter", HARDWARE, CYCLES, hardware = true },
  { "rdpmc", "read_counter_directly", HARDWARE, CYCLES, hardware = true },
}

---The cost of one read of each timer and counter.
---@param cpu integer
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
function latency.timers(cpu, effort)
  local rows, has_counter, refusal = {}, timing.can_count_cycles()
  local each = { seconds = effort.seconds, iterations = effort.iterations }
  for index, timer in ipairs(TIMERS) do
    local job = { timer[3], timer[4], routine = core.team.routines[timer[2]] }
    rows[index] =
      { name = timer[1], missing = timer.hardware and not has_counter and refusal and refusal.reason or nil }
    if not rows[index].missing then
      timing.with({ cpu }, function(session)
        session:assign(function() return job end)
        rows[index].missing = session:refusal()
        if not rows[index].missing then with_latency(rows[index], timing.summarize(session:measure(each))) end
      end)
    end
    progress.part(effort.progress, index, #TIMERS)(1)
  end
  return { cpus = { cpu }, rows = rows }
end

return latency

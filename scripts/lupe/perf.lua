local core = require "lupe.core"
local errors = require "lupe.errors"
local machine = require "lupe.machine"
local sources = require "lupe.sources"

---Counting with perf_event, for the sources that do.
local perf = {}

---@class lupe.PerfEvent
---@field name string
---@field codes lupe.PerfCode[] Their counts add up. A hybrid CPU has one for each kind of core.
---@field user_only? boolean

---@class lupe.PerfCode
---@field type integer
---@field config integer
---@field config_high? integer
---@field cpus? table<integer, true> The CPUs that have it, if not all.

local EPERM, EACCES, ENOSYS = 1, 13, 38
local SOFTWARE = 1
local FULL_SHARE = 0.999 -- two clocks read a moment apart never agree exactly

---The time that tasks spend on a CPU. It includes the kernel's share whatever the rights.
---@type lupe.PerfEvent
perf.task_clock = { name = "cpu_time", codes = { { type = SOFTWARE, config = 1 } }, user_only = true }

---@param event lupe.PerfEvent
---@param problem? string
---@param errno? integer
---@return lupe.Refusal
local function refusal(event, problem, errno)
  if errno ~= EPERM and errno ~= EACCES and errno ~= ENOSYS then
    return { reason = ("the kernel cannot count %s here (%s)"):format(event.name, problem) }
  end
  local level = tonumber((machine.read "/proc/sys/kernel/perf_event_paranoid"))
  local needed = event.user_only and 2 or 1
  if errno == EACCES and level and level > needed then
    local what = level > 2 and "all counting" or "counting inside the kernel"
    return {
      reason = ("kernel.perf_event_paranoid is %d, which forbids %s"):format(level, what),
      remedy = ("`sudo sysctl kernel.perf_event_paranoid=%d` allows it."):format(needed),
      denied = true,
    }
  end
  return {
    reason = ("perf_event_open is denied (%s)"):format(problem),
    remedy = "Allow that system call in the sandbox; for Docker, add --cap-add PERFMON.",
    denied = true,
  }
end

---@param event lupe.PerfEvent
---@param code lupe.PerfCode
---@param site { pid?: integer, cpu?: integer, on_exec?: boolean }
---@return lupe.core.Counter?
---@return lupe.Refusal?
---@return integer? errno
local function open(event, code, site)
  local counter, problem, errno = core.counter.open {
    type = code.type,
    config = code.config,
    config_high = code.config_high,
    user_only = event.user_only,
    pid = site.pid,
    cpu = site.cpu,
    on_exec = site.on_exec,
    inherit = true,
  }
  return counter, not counter and refusal(event, problem, errno) or nil, errno
end

---@type table<lupe.PerfEvent, lupe.Refusal|false>
local tried = setmetatable({}, { __mode = "k" })

---Whether this process may count an event. Asking opens it once, and the first open of a run can take 20 ms.
---@param event lupe.PerfEvent
---@return boolean
---@return lupe.Refusal?
function perf.can_count(event)
  if tried[event] == nil then
    tried[event] = false
    for _, code in ipairs(event.codes) do
      local counter, refused = open(event, code, { on_exec = true })
      if counter then counter:close() end
      tried[event] = tried[event] or refused or false
    end
  end
  return not tried[event], tried[event] or nil
end

---@param counters lupe.core.Counter[]
---@return number value
---@return number enabled The longest of them.
---@return number running
local function read(counters)
  local value, enabled, running = 0, 0, 0
  for i = 1, #counters do
    local more, asked, counted = counters[i]:read()
    if not more then errors.raise("cannot read a counter: " .. asked) end
    value, enabled, running = value + more, math.max(enabled, asked), running + counted
  end
  return value, enabled, running
end

---Scales a count that shared its counter with others. Software events never do.
---@param event lupe.PerfEvent
---@param value number
---@param enabled number
---@param running number
---@return number? count Missing if the event never had a counter.
---@return lupe.Quality?
local function estimate(event, value, enabled, running)
  if event == perf.task_clock then return value / 1e9 end
  if event.codes[1].type == SOFTWARE or running >= enabled * FULL_SHARE then return value end
  if running == 0 then return nil end
  return math.floor(value * enabled / running + 0.5), { running_share = running / enabled }
end

---@type lupe.Refusal
local NEVER_COUNTED = {
  reason = "the event never got a counter",
  remedy = "Count fewer events at once, or free one with `sudo sysctl kernel.nmi_watchdog=0`.",
}

---Keeps the counters of one measurement, so that they are closed together.
---@return fun(event: lupe.PerfEvent, site: table): lupe.core.Counter[]?, lupe.Refusal?, integer? open_at
---@return fun() close
local function new_set()
  local all = {}
  local function open_at(event, site)
    local counters = {}
    for _, code in ipairs(event.codes) do
      if not site.cpu or not code.cpus or code.cpus[site.cpu] then
        local counter, refused, errno = open(event, code, site)
        if not counter then return nil, refused, errno end
        counters[#counters + 1], all[#all + 1] = counter, counter
      end
    end
    return counters
  end
  return open_at, function()
    for _, counter in ipairs(all) do
      counter:close()
    end
  end
end

---@class lupe.PerfSite
---@field cpu? integer
---@field [lupe.PerfEvent] lupe.core.Counter[]

---@param events lupe.PerfEvent[]
---@param site lupe.PerfSite
---@param missing table<string, lupe.Refusal>
---@return lupe.Row
local function read_site(events, site, missing)
  local row = { cpu = site.cpu, counts = {}, quality = {} }
  -- On one CPU, an event is enabled also while the tasks run elsewhere. Their clock there is the true span.
  local span = site.cpu and site[perf.task_clock] and select(3, read(site[perf.task_clock]))
  for _, event in ipairs(events) do
    if site[event] then
      local value, enabled, running = read(site[event])
      row.counts[event.name], row.quality[event.name] = estimate(event, value, span or enabled, running)
      if not row.counts[event.name] then missing[event.name] = NEVER_COUNTED end
    end
  end
  return row
end

---Counts events in a command, its threads and its children: on each CPU if there are several, else in all.
---@param events lupe.PerfEvent[]
---@param cpus? integer[]
---@return lupe.Session
function perf.session(events, cpus)
  local open_at, close = new_set()
  local by_cpu = cpus and #cpus > 1
  local sites, missing, anywhere = {}, {}, nil
  local function attach(_, pid)
    for i = 1, by_cpu and #cpus or 1 do
      local cpu = by_cpu and cpus and cpus[i] or nil
      local place = { pid = pid, cpu = cpu, on_exec = true }
      sites[i] = { cpu = cpu, [perf.task_clock] = cpu and open_at(perf.task_clock, place) }
      for _, event in ipairs(events) do
        if not sites[i][event] and not missing[event.name] then
          sites[i][event], missing[event.name] = open_at(event, place)
        end
      end
    end
    anywhere = by_cpu and open_at(perf.task_clock, { pid = pid, on_exec = true })
  end
  local function collect()
    local rows, listed_time = {}, 0
    local all_time = anywhere and read(anywhere) or 0
    for i, site in ipairs(sites) do
      rows[i] = read_site(events, site, missing)
      listed_time = listed_time + read(site[perf.task_clock] or {})
    end
    if not by_cpu then return { total = rows[1].counts, quality = rows[1].quality, missing = missing } end
    local strayed = listed_time < all_time * 0.99 - 1e5
    local quality = strayed and { ["*"] = { incomplete = "the command also ran on CPUs outside the list" } }
      or nil
    return { rows = rows, missing = missing, quality = quality }
  end
  return { attach = attach, collect = collect, close = close }
end

local ESRCH = 3

---Counts events in every thread of this process, and in those that start later.
---@param events lupe.PerfEvent[]
---@return lupe.Handle
function perf.handle(events)
  local open_at, close = new_set()
  local counted, threads_of, missing = {}, {}, {}
  local threads = core.system.list "/proc/self/task" or { 0 }
  for _, event in ipairs(events) do
    local opened = {}
    for _, thread in ipairs(threads) do
      local counters, refused, errno = open_at(event, { pid = tonumber(thread) })
      opened[#opened + 1] = counters
      if not counters and errno ~= ESRCH then missing[event.name] = refused end
    end
    if not missing[event.name] then
      counted[#counted + 1], threads_of[#counted + 1] = event, opened
    end
  end
  local function sample(totals)
    for i = 1, #counted do
      local value, enabled, running = 0, 0, 0
      for thread = 1, #threads_of[i] do
        local more, asked, ran = read(threads_of[i][thread])
        value, enabled, running = value + more, enabled + asked, running + ran
      end
      totals[3 * i - 2], totals[3 * i - 1], totals[3 * i] = value, enabled, running
    end
  end
  local function publish(sums, counts)
    local qualities
    for i = 1, #counted do
      local name = counted[i].name
      local count, quality = estimate(counted[i], sums[3 * i - 2], sums[3 * i - 1], sums[3 * i])
      counts[name], missing[name] = count, not count and NEVER_COUNTED or nil
      if quality then
        qualities = qualities or {}
        qualities[name] = quality
      end
    end
    return qualities
  end
  local handle = sources.handle(3 * #counted, sample, publish, close)
  handle.missing = missing
  return handle
end

return perf

local core = require "lupe.core"
local errors = require "lupe.errors"
local machine = require "lupe.machine"

---Decides where a bank's counters are opened: on a command, on a process that runs already, or on whole CPUs.
local places = {}

---Each new thread copies every counter, which takes about three microseconds apiece.
local MAX_THREAD_COUNTERS = 256
local ATTACH_ATTEMPTS, ATTACH_PATIENCE = 5, 0.1 -- at least so many, and for so many seconds

---@class lupe.Opening
---@field pid? integer The command.
---@field waits? boolean The bank starts with a later turn, not at the exec.
---@field by_thread? boolean
---@field escort? lupe.Escort

---What opening found out.
---@class lupe.Placement
---@field threads? lupe.ThreadLedger
---@field escort? lupe.Escort
---@field anywhere? lupe.OpenGroup The command's clock on all CPUs, where its events count only on some.
---@field incomplete? string
---@field notice? string

---@param unit lupe.Pmu
---@param cpu integer One of its cpumask.
---@param cpus integer[]
---@return integer? first The first of the CPUs that this instance serves.
function places.first_served(unit, cpu, cpus)
  local list = unit.name == "amd_l3" and "cache/index3/shared_cpu_list" or "topology/core_siblings_list"
  local text = machine.read(("/sys/devices/system/cpu/cpu%d/%s"):format(cpu, list))
  if not text or #require("lupe.pmu").find(require("lupe.pmu").class(unit.name)) * #unit.cpumask == 1 then
    return cpus[1] -- a single counter serves the whole machine
  end
  local served = require("lupe.cpus").set(require("lupe.cpus").numbers(text))
  for _, listed in ipairs(cpus) do
    if served[listed] then return listed end
  end
end

---Opens each shared PMU once for each socket or cache, or for those of the listed CPUs. The kernel would take any
---other CPU for one of its cpumask, and so count twice.
---@param bank lupe.Bank
---@param cpus? integer[]
local function open_shared(bank, cpus)
  local tallies = {}
  for _, tally in ipairs(bank.tallies) do
    tallies[tally.cpu or false] = tally.cpu and tally or nil
  end
  for _, group in ipairs(bank.layout.groups) do
    for _, cpu in ipairs(group.pmu.cpumask or {}) do
      local column = cpus and places.first_served(group.pmu, cpu, cpus)
      if column or not cpus then
        local key = column or (-1 - cpu)
        tallies[key] = tallies[key] or bank:tally { cpu = column }
        bank:add({ pid = -1, cpu = cpu, stopped = true }, tallies[key], { group })
      end
    end
  end
end

---@param bank lupe.Bank
---@param pid integer
---@param mode lupe.Mode
---@param placement lupe.Placement
local function follow_threads(bank, pid, mode, placement)
  local size, cpus = 0, machine.online_cpus()
  for _, group in ipairs(bank.layout.groups) do
    size = size + (group.pmu.cpumask and 0 or #group)
  end
  if size == 0 or not mode.per_thread and (size + 1) * #cpus > MAX_THREAD_COUNTERS then return end
  local threads = require "lupe.perf.threads"
  placement.threads = threads.supported() and threads.follow(bank, pid, cpus) or nil
  if mode.per_thread and not placement.threads then
    placement.notice = "there are no totals for each thread: see `ulimit -Hn` and kernel.perf_event_mlock_kb"
  end
end

---@param bank lupe.Bank
---@param cpus? integer[]
---@param mode lupe.Mode
---@param how lupe.Opening
---@return lupe.Placement
local function open_on_command(bank, cpus, mode, how)
  local placement, pid, waits = {}, assert(how.pid), how.waits
  local function place(cpu) return { pid = pid, cpu = cpu, on_exec = not waits, stopped = waits } end
  if cpus and (#cpus > 1 or mode.unpinned) then
    for _, cpu in ipairs(cpus) do
      bank:add(place(cpu), bank:tally { cpu = cpu })
    end
    placement.anywhere = not mode.unpinned and bank:clock(place()) or nil
    return placement
  end
  if how.escort then
    local problem = how.escort:follow(pid)
    if not problem then return { escort = how.escort } end
    placement.notice = "there are no totals for each thread, since the command cannot be traced: " .. problem
  elseif how.by_thread then
    follow_threads(bank, pid, mode, placement)
  end
  if not placement.threads then bank:add(place(), bank:tally { cpu = cpus and cpus[1] }) end
  return placement
end

---@param list fun(): { tid: integer }[]
---@param known table<integer, true>
---@return boolean
local function has_newcomer(list, known)
  for _ = 1, 2 do -- a listing stops short at a thread that ends just then
    for _, thread in ipairs(list()) do
      if not known[thread.tid] then return true end
    end
  end
  return false
end

---A thread that starts meanwhile may have inherited all of the counters, some or none, and one that ends makes the
---kernel refuse them. Then Lupe starts over.
---@generic T: { tid: integer }
---@param bank lupe.Bank
---@param list fun(): T[]
---@param open_each fun(threads: T[])
---@return string? incomplete
local function open_on_threads(bank, list, open_each)
  local attempts, deadline = 0, core.system.now() + ATTACH_PATIENCE
  while true do
    bank:close()
    local threads, known = list(), {}
    for _, thread in ipairs(threads) do
      known[thread.tid] = true
    end
    open_each(threads)
    if bank.exhausted then return nil end
    attempts = attempts + 1
    local settled, persistent = not has_newcomer(list, known) and bank:is_whole(), attempts >= ATTACH_ATTEMPTS
    if settled and (persistent or not next(bank.refused)) then return nil end
    if persistent and core.system.now() > deadline then
      return "threads kept starting while Lupe attached, and some may have escaped"
    end
  end
end

---@param bank lupe.Bank
---@param pid integer
---@param cpus? integer[]
---@return lupe.Placement
local function open_on_process(bank, pid, cpus)
  local function open_each(threads)
    local by_cpu = {}
    for i, cpu in ipairs(cpus or {}) do
      by_cpu[i] = bank:tally { cpu = cpu }
    end
    for _, thread in ipairs(threads) do
      for i = 1, cpus and #cpus or 1 do
        local place = { pid = thread.tid, cpu = cpus and cpus[i], stopped = true, foreign = true }
        bank:add(place, by_cpu[i] or bank:tally(thread))
      end
    end
  end
  local function list() return require("lupe.tasks").threads(pid) end
  return { incomplete = open_on_threads(bank, list, open_each) }
end

---@param bank lupe.Bank
local function check_descriptors(bank)
  if not bank.exhausted then return end
  bank:close()
  errors.raise(
    ("too many open files: each CPU or thread needs up to %d for its counters"):format(bank.layout.size + 1),
    "Raise the hard limit (`ulimit -Hn`), or count fewer events or CPUs."
  )
end

---Opens a bank, stopped. What follows a command starts at its exec.
---@param bank lupe.Bank
---@param request lupe.Request
---@param how lupe.Opening
---@return lupe.Placement
function places.open(bank, request, how)
  local mode, cpus, placement = request.mode or {}, request.cpus, {}
  if mode.scope == "cpus" then
    for _, cpu in ipairs(mode.cpus) do
      bank:add({ pid = -1, cpu = cpu, stopped = true }, bank:tally { cpu = cpu })
    end
  elseif mode.scope == "process" then
    placement = open_on_process(bank, mode.pid, cpus)
  else
    placement = open_on_command(bank, cpus, mode, how)
  end
  open_shared(bank, cpus)
  check_descriptors(bank)
  return placement
end

---Opens a bank, stopped, on every thread of this process.
---@param bank lupe.Bank
---@return string? incomplete
function places.open_here(bank)
  local function list()
    local threads = {}
    for i, tid in ipairs(core.system.list "/proc/self/task" or { 0 }) do
      threads[i] = { tid = tonumber(tid) }
    end
    return threads
  end
  local incomplete = open_on_threads(bank, list, function(threads)
    local all = bank:tally {}
    for _, thread in ipairs(threads) do
      bank:add({ pid = thread.tid, stopped = true }, all)
    end
  end)
  open_shared(bank)
  check_descriptors(bank)
  return incomplete
end

return places

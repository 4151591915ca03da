local command = require "lupe.command"
local core = require "lupe.core"
local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local files = require "lupe.files"
local pin = require "lupe.pin"
local text = require "lupe.text"

---Where a pinned command's threads really were, by the kernel's word. Lupe looks at them while they run, and the
---preloaded library, or for a static program a tracer, logs each as it ends. These are live processes, so /proc
---is never a recorded one.
local placement = {}

---@class lupe.PinnedRun
---@field command string[]
---@field exit integer
---@field cpus integer[] The list.
---@field threads? lupe.PlacedThread[] With `report`: by process, and in the order of their start.
---@field sampled? boolean No log came, so short threads may be missing.

---@class lupe.PlacedThread
---@field pid integer
---@field tid integer
---@field name string
---@field mask integer[] The CPUs that it was allowed when last seen.
---@field ran_on integer[] Each CPU on which it was seen.
---@field cpu_time number Seconds until it was last seen, in the kernel's steps of 10 ms.

---@class lupe.Sighting : lupe.PlacedThread
---@field started integer
---@field stays table<string, { since: integer, ticks: integer, cpus: table<integer, true> }> By mask.

local TRACER = "lupe-pin-trace"
local FIRST_PAUSE, LONGEST_PAUSE, TICKS = 0.0005, 0.1, 100
-- Fields of a stat file, counted from the one after the name.
local USER_TIME, SYSTEM_TIME, START_TIME, LAST_CPU = 12, 13, 20, 37

---@param seen table<string, lupe.Sighting>
---@param pid integer
---@param mask integer[]
---@param stat string
local function note(seen, pid, mask, stat)
  local tid, name, rest = stat:match "^(%d+) %((.*)%) (.*)"
  local fields = {}
  for word in (rest or ""):gmatch "%S+" do
    fields[#fields + 1] = tonumber(word) or false
  end
  if not fields[LAST_CPU] or name == TRACER then return end
  local key = tid .. " " .. fields[START_TIME] -- ids are used again
  local thread = seen[key] or { pid = pid, tid = tonumber(tid), started = fields[START_TIME], stays = {} }
  local cpu, ticks, mask_key =
    fields[LAST_CPU], fields[USER_TIME] + fields[SYSTEM_TIME], table.concat(mask, ",")
  local stay = thread.stays[mask_key] or { ticks = 0, cpus = {} }
  if thread.mask and table.concat(thread.mask, ",") == mask_key then
    stay.ticks = stay.ticks + ticks - stay.since
  end
  -- A sleeping thread keeps a last CPU from before its mask was set.
  stay.since, stay.cpus[cpu] = ticks, cpus.set(mask)[cpu]
  seen[key], thread.stays[mask_key] = thread, stay
  thread.name, thread.mask, thread.cpu_time = name, mask, ticks / TICKS
end

---@param pid integer
---@param record fun(pid: integer, mask: integer[], stat: string)
local function look_at_tree(pid, record)
  local pending = { pid }
  for _, process in ipairs(pending) do
    local folder = ("/proc/%d/task/"):format(process)
    for _, tid in ipairs(core.system.list(folder) or {}) do
      local mask, stat = core.affinity.get(tonumber(tid)), files.read(folder .. tid .. "/stat")
      if mask and stat then record(process, mask, stat) end
      for child in (files.read(folder .. tid .. "/children") or ""):gmatch "%d+" do
        pending[#pending + 1] = tonumber(child)
      end
    end
  end
end

---@param seen table<string, lupe.Sighting>
---@return lupe.PlacedThread[]
local function threads_of(seen)
  local sightings, born = {}, {}
  for _, thread in pairs(seen) do
    sightings[#sightings + 1], born[thread.pid] =
      thread, math.min(born[thread.pid] or math.huge, thread.started)
  end
  table.sort(sightings, function(a, b)
    if born[a.pid] ~= born[b.pid] then return born[a.pid] < born[b.pid] end
    if a.pid ~= b.pid then return a.pid < b.pid end
    if a.started ~= b.started then return a.started < b.started end
    return a.tid < b.tid
  end)
  local threads = {}
  for i, thread in ipairs(sightings) do
    -- Masks that it only passed through do not count: LLVM's OpenMP visits every CPU as it starts.
    local ran_on, last = {}, table.concat(thread.mask, ",")
    for mask_key, stay in pairs(thread.stays) do
      for cpu in pairs((mask_key == last or stay.ticks > 1) and stay.cpus or {}) do
        ran_on[cpu] = true
      end
    end
    threads[i] = {
      pid = thread.pid,
      tid = thread.tid,
      name = thread.name,
      mask = thread.mask,
      ran_on = text.keys(ran_on),
      cpu_time = thread.cpu_time,
    }
  end
  return threads
end

---Moves Lupe out of the command's way, if there is anywhere to go.
---@param list integer[]
local function step_aside(list)
  local listed, others = cpus.set(list), {}
  for _, cpu in ipairs(pin.allowed()) do
    others[#others + 1] = not listed[cpu] and cpu or nil
  end
  if others[1] then core.affinity.set(others) end
end

---@param launch lupe.Launch
---@param result lupe.PinnedRun
---@param log lupe.core.Draft
---@param wrapper? boolean
---@return lupe.PinnedRun
local function watch(launch, result, log, wrapper)
  local seen, pid, read = {}, 0, 0
  local function record(...) note(seen, ...) end
  local function read_log()
    local lines, rest = log:read(read), 1
    for process, mask, stat, after in lines:gmatch "(%d+) ([%d,]+) (%d+ %(.-%) %a [%d %-]+)\n()" do
      record(tonumber(process), cpus.numbers(mask), stat)
      result.sampled, rest = result.sampled and stat:find(TRACER, 1, true) ~= nil, after
    end
    read = read + rest - 1
  end
  result.sampled = true
  local options = { wrapper = wrapper, every = FIRST_PAUSE }
  function options.attach(child)
    pid = child
    step_aside(result.cpus)
  end
  function options.poll()
    local start = os.clock() -- waiting for a CPU is no cost of looking
    read_log()
    look_at_tree(pid, record)
    -- However many threads there are, looking takes at most a twentieth of the time.
    options.every = math.max(math.min(options.every * 1.2, LONGEST_PAUSE), 20 * (os.clock() - start))
  end
  result.exit = command.run(launch, options).status
  read_log()
  result.threads = threads_of(seen)
  return result
end

---@param result lupe.PinnedRun
---@return lupe.Table
local function rows_of(result)
  local rows =
    { header = { "Thread", "PID", "TID", "Name", "Mask", "Ran on", "CPU time [s]" }, align = "rrrlllr" }
  local number
  for i, thread in ipairs(result.threads or {}) do
    number = i > 1 and thread.pid == result.threads[i - 1].pid and number + 1 or 0
    local ran_on = thread.ran_on[1] ~= nil and cpus.format(thread.ran_on)
    rows[i] = {
      number,
      thread.pid,
      thread.tid,
      thread.name,
      cpus.format(thread.mask),
      ran_on,
      ("%.2f"):format(thread.cpu_time),
    }
  end
  return rows
end

---A placement in each format, by suffix.
---@type table<string, fun(result: lupe.PinnedRun): string>
placement.views = {}

function placement.views.txt(result)
  local caveat = "The program could only be sampled, so short threads may be missing.\n"
  return require("lupe.tables").text(rows_of(result)) .. (result.sampled and caveat or "")
end

function placement.views.csv(result) return require("lupe.tables").csv(rows_of(result)) end

function placement.views.json(result)
  local json, threads = require "lupe.json", {}
  for i, thread in ipairs(result.threads or {}) do
    threads[i] = json.object(thread, { "pid", "tid", "name", "mask", "ran_on", "cpu_time" })
  end
  local document = setmetatable({ format = 1, threads = threads }, { __index = result })
  return json.encode(json.object(document, { "format", "command", "exit", "cpus", "sampled", "threads" }))
end

local Placement = { __tostring = function(result) return placement.views.txt(result):sub(1, -2) end }

---Runs a command that lupe.pin.command has prepared.
---@param launch lupe.Launch
---@param options { report?: boolean, wrapper?: boolean }
---@return lupe.PinnedRun
function placement.run(launch, options)
  local result = { command = launch.argv, cpus = launch.cpus }
  if not options.report then
    result.exit = command.run(launch).status
    return result
  end
  local log, mask = files.scratch(), pin.current()
  launch.env.LUPE_PIN_LOG = assert(log:address())
  if command.is_static(launch.path) and not pin.sets_identity(launch.path) then -- tracing would cancel that
    launch.argv = table.move(launch.argv, 1, #launch.argv, 3, { TRACER, launch.path })
    launch.path = core.prefix .. "/lib/lupe/" .. TRACER
  end
  errors.ensure(function() return watch(launch, result, log, options.wrapper) end, function()
    log:close()
    core.affinity.set(mask)
  end)
  return setmetatable(result, Placement)
end

return placement

-- A tree in Chrome's trace format, for Perfetto.
local json = require "lupe.json"
local text = require "lupe.text"

local PID_LIMIT = 2 ^ 22 -- a pid that comes round again moves up by this, or its tracks would merge
local PROCESS_KEYS = { "pid", "ppid", "utime", "stime", "minflt", "majflt", "peak_memory", "exit", "threads" }
local THREAD_KEYS = { "utime", "stime", "minflt", "majflt" }

local COUNTER, LABEL, SLICE =
  { "ph", "pid", "name", "ts" }, { "ph", "pid", "tid", "name" }, { "ph", "pid", "tid", "name", "ts", "dur" }
local VALUE, NAME = { "value" }, { "name" }

---Writes an event with these keys, and those of its arguments.
---@alias lupe.TraceAdder fun(event: table, keys: string[], arguments: table, argument_keys: string[])

local function microseconds(seconds) return math.floor(seconds * 1e6 + 0.5) end

---@param add lupe.TraceAdder
---@param timeline lupe.TreeTimeline
local function add_counters(add, timeline)
  local function counter(name, values, scale)
    for i, value in ipairs(values) do
      local ts = microseconds(timeline.at[i - 1] or 0)
      if value then
        add({ ph = "C", pid = 0, name = name, ts = ts }, COUNTER, { value = value * scale }, VALUE)
      end
    end
  end
  add({ ph = "M", pid = 0, tid = 0, name = "process_name" }, LABEL, { name = "Whole run" }, NAME)
  for _, cpu in ipairs(timeline.cpus) do
    counter(("CPU %d [%%]"):format(cpu.cpu), cpu.busy, 100)
  end
  for _, metric in ipairs(timeline.metrics) do
    counter(metric.name, metric.values, 1)
  end
end

---@param add lupe.TraceAdder
---@param processes lupe.Process[]
local function add_tasks(add, processes)
  local uses, titles, event = {}, {}, {}
  local function track(task, kind, title, keys)
    event.ph, event.name = "M", kind
    add(event, LABEL, task, NAME)
    event.ph, event.name, event.ts, event.dur =
      "X", title, microseconds(task.start), microseconds(task.elapsed or 0)
    add(event, SLICE, task, keys)
  end
  for _, process in ipairs(processes) do
    local offset, argv = (uses[process.pid] or 0) * PID_LIMIT, process.argv
    uses[process.pid] = (uses[process.pid] or 0) + 1
    titles[argv] = titles[argv] or text.shorten(text.command_line(argv), 200)
    event.pid, event.tid = process.pid + offset, process.pid + offset
    track(process, "process_name", titles[argv], PROCESS_KEYS)
    for _, thread in ipairs(process.thread_list or {}) do
      event.tid = thread.tid + offset
      if thread.tid ~= process.pid then track(thread, "thread_name", thread.name, THREAD_KEYS) end
    end
  end
end

---@param tree lupe.Tree
---@param spill? fun(piece: string.buffer)
---@return string
return function(tree, spill)
  local function write(writer, next_line)
    local function add(event, keys, arguments, argument_keys)
      next_line()
      writer.out:put "{"
      writer.fields(event, keys)
      writer.out:put ', "args": {'
      writer.fields(arguments, argument_keys)
      writer.out:put "}}"
    end
    add_counters(add, tree.timeline)
    add_tasks(add, tree.processes)
  end
  return json.encode { displayTimeUnit = "ms", traceEvents = json.lines(write, spill) }
end

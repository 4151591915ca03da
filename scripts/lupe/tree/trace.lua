-- A tree in Chrome's trace format, for Perfetto.
local json = require "lupe.json"
local text = require "lupe.text"

local PID_LIMIT = 2 ^ 22 -- a pid that comes round again moves up by this, or its tracks would merge
local PROCESS_KEYS = { "pid", "ppid", "utime", "stime", "minflt", "majflt", "peak_memory", "exit", "threads" }
local THREAD_KEYS = { "utime", "stime", "minflt", "majflt" }

local function microseconds(seconds) return math.floor(seconds * 1e6 + 0.5) end

---@param add fun(event: table)
---@param tree lupe.Tree
local function add_counters(add, tree)
  local timeline = tree.timeline
  local function counter(name, values, scale)
    for i, value in ipairs(values) do
      local ts = microseconds(timeline.at[i - 1] or 0)
      if value then add { ph = "C", pid = 0, name = name, ts = ts, args = { value = value * scale } } end
    end
  end
  add { ph = "M", pid = 0, name = "process_name", args = { name = "Whole run" } }
  for _, cpu in ipairs(timeline.cpus) do
    counter(("CPU %d [%%]"):format(cpu.cpu), cpu.busy, 100)
  end
  for _, metric in ipairs(timeline.metrics) do
    counter(metric.name, metric.values, 1)
  end
end

---@param tree lupe.Tree
---@return string
return function(tree)
  local events, uses = {}, {}
  local function add(event) events[#events + 1] = json.in_one_line(json.object(event)) end
  local function slice(task, pid, tid, name, keys)
    local ts, dur = microseconds(task.start), microseconds(task.elapsed or 0)
    add {
      ph = "X",
      pid = pid,
      tid = tid,
      name = name,
      ts = ts,
      dur = dur,
      args = json.object(task, keys, true),
    }
  end
  add_counters(add, tree)
  for _, process in ipairs(tree.processes) do
    local offset = (uses[process.pid] or 0) * PID_LIMIT
    local pid = process.pid + offset
    uses[process.pid] = (uses[process.pid] or 0) + 1
    add { ph = "M", pid = pid, name = "process_name", args = { name = process.name } }
    slice(process, pid, pid, text.shorten(text.command_line(process.argv), 200), PROCESS_KEYS)
    for _, thread in ipairs(process.thread_list or {}) do
      if thread.tid ~= process.pid then
        add {
          ph = "M",
          pid = pid,
          tid = thread.tid + offset,
          name = "thread_name",
          args = { name = thread.name },
        }
        slice(thread, pid, thread.tid + offset, thread.name, THREAD_KEYS)
      end
    end
  end
  return json.encode { displayTimeUnit = "ms", traceEvents = events }
end

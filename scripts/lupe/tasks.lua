local core = require "lupe.core"
local files = require "lupe.files"
local machine = require "lupe.machine"

---What /proc tells anyone about running processes and about CPUs.
local tasks = {}

---The step of the times in /proc, in seconds.
tasks.tick = 0.01

---Visits processes and their descendants, parents first.
---@param queue integer[] The roots. It gets the others.
---@param visit fun(pid: integer, tids: string[])
function tasks.walk(queue, visit)
  local known = { [core.system.identity().pid] = true, [core.process.witness()] = true } -- Lupe is no part of the work
  for _, pid in ipairs(queue) do
    known[pid] = true
  end
  for _, pid in ipairs(queue) do
    local tids = core.system.list(("/proc/%d/task"):format(pid)) or {}
    visit(pid, tids)
    for _, tid in ipairs(tids) do
      for word in (files.read(("/proc/%d/task/%s/children"):format(pid, tid)) or ""):gmatch "%d+" do
        local child = tonumber(word) --[[@as integer]]
        queue[#queue + 1], known[child] = not known[child] and child or nil, true
      end
    end
  end
end

---The threads of a process and of its descendants, Lupe apart.
---@param root integer
---@return { pid: integer, tid: integer }[]
function tasks.threads(root)
  local threads = {}
  tasks.walk({ root }, function(pid, tids)
    for _, tid in ipairs(tids) do
      threads[#threads + 1] = { pid = pid, tid = tonumber(tid) }
    end
  end)
  return threads
end

---The main thread of a process, or another where that has ended before the rest.
---@param pid integer
---@return integer
function tasks.living_thread(pid)
  local folder = ("/proc/%d/task/"):format(pid)
  for _, tid in ipairs(core.system.list(folder) or {}) do
    local state = (files.read(folder .. tid .. "/stat") or ""):match "^.*%) (%a) "
    if state and state ~= "Z" and state ~= "X" then
      return tonumber(tid) --[[@as integer]]
    end
  end
  return pid
end

---The user and system seconds of each CPU since boot. Interrupts are system time.
---@return table<integer, number[]>
function tasks.cpu_usage()
  local usage = {}
  local pattern = "\ncpu(%d+) (%d+) (%d+) (%d+) %d+ %d+ (%d+) (%d+)"
  for cpu, user, nice, system, hard, soft in (machine.read "/proc/stat" or ""):gmatch(pattern) do
    usage[tonumber(cpu)] = { (user + nice) * tasks.tick, (system + hard + soft) * tasks.tick }
  end
  return usage
end

return tasks

local core = require "lupe.core"
local files = require "lupe.files"
local machine = require "lupe.machine"

---What /proc tells anyone about running processes and about CPUs.
local tasks = {}

---The step of the times in /proc, in seconds.
tasks.tick = 0.01

local KEPT_OPEN = 64
-- After the name: minflt, cminflt, majflt, cmajflt, utime, stime, cutime and cstime.
local STAT = "^.*%) " .. ("%S+ "):rep(7) .. ("(%d+) "):rep(8)

---Visits a process and its descendants, parents first.
---@param root integer
---@param skipped table<integer, true> Processes to leave out, with their descendants.
---@param visit fun(pid: integer, tids: string[])
local function walk(root, skipped, visit)
  local queue = { root }
  for _, pid in ipairs(queue) do
    local tids = core.system.list(("/proc/%d/task"):format(pid)) or {}
    visit(pid, tids)
    for _, tid in ipairs(tids) do
      for child in (files.read(("/proc/%d/task/%s/children"):format(pid, tid)) or ""):gmatch "%d+" do
        queue[#queue + 1] = not skipped[tonumber(child)] and tonumber(child) or nil
      end
    end
  end
end

---The threads of a process and of its descendants, Lupe apart.
---@param root integer
---@return { pid: integer, tid: integer }[]
function tasks.threads(root)
  local threads = {}
  walk(root, { [core.system.identity().pid] = true }, function(pid, tids)
    for _, tid in ipairs(tids) do
      threads[#threads + 1] = { pid = pid, tid = tonumber(tid) }
    end
  end)
  return threads
end

---@param path string
---@return file*?
local function open_unbuffered(path)
  local file = files.open(path, "r")
  if file then file:setvbuf "no" end
  return file
end

---@param file file*
---@return string
local function reread(file)
  file:seek "set"
  return file:read(1024) or ""
end

---Running totals of a tree of processes, with those that have ended and been waited for.
---@class lupe.TreeUsage
---@field read fun(): number[]? User and system seconds, minor and major faults; nothing once the root is gone.
---@field close fun()

---@param root? integer The default is the commands that this process starts from now on.
---@return lupe.TreeUsage
function tasks.usage(root)
  local own = core.system.identity().pid
  local skipped, members, load, newest = { [own] = true }, {}, open_unbuffered "/proc/loadavg", nil
  if not root then walk(own, {}, function(pid) skipped[pid] = true end) end
  local function forget()
    for i = #members, 1, -1 do
      if members[i].file then members[i].file:close() end
      members[i] = nil
    end
  end
  local function enrol(pid)
    local path = ("/proc/%d/stat"):format(pid)
    members[#members + 1] = { path = path, file = #members < KEPT_OPEN and open_unbuffered(path) }
  end
  local function read()
    -- The tree can have grown only if the system has handed out another process id.
    local latest = load and reread(load):match " (%d+)\n"
    if not latest or latest ~= newest then
      forget()
      skipped[core.process.witness()] = true
      walk(root or own, skipped, enrol)
    end
    newest = latest
    local user, system, minor, major = 0, 0, 0, 0
    for i, member in ipairs(members) do
      local text = member.file and reread(member.file) or files.read(member.path) or ""
      local minflt, cminflt, majflt, cmajflt, utime, stime, cutime, cstime = text:match(STAT)
      if not minflt and i == 1 then return nil end
      if minflt then
        local counted = (root or i > 1) and 1 or 0 -- Lupe's own work is not the command's
        user, system = user + counted * utime + cutime, system + counted * stime + cstime
        minor, major = minor + counted * minflt + cminflt, major + counted * majflt + cmajflt
      end
    end
    return { user * tasks.tick, system * tasks.tick, minor, major }
  end
  local function close()
    forget()
    if load then load:close() end
  end
  return { read = read, close = close }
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

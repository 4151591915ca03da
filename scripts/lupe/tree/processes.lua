local core = require "lupe.core"
local errors = require "lupe.errors"
local new_table = require "table.new"
local rounded = require("lupe.tree.totals").rounded
local text = require "lupe.text"

---The processes of a command, from the follower's log.
local processes = {}

---Times are in seconds, and `start` and `finish` count from the command's start. All is without its children.
---@class lupe.Process
---@field id integer Its number by birth. Unlike a pid, it is never used twice.
---@field parent? integer The id of the process that started it, even if that one ended first.
---@field pid integer
---@field ppid integer
---@field name string
---@field argv string[] Of its last program, up to 4096 bytes.
---@field start number
---@field finish? number
---@field elapsed? number
---@field utime? number
---@field stime? number
---@field minflt? integer
---@field majflt? integer
---@field nvcsw? integer Voluntary context switches.
---@field nivcsw? integer Involuntary ones.
---@field peak_memory? integer Resident bytes, of its last program.
---@field exit? integer The exit status, or 128 plus the signal.
---@field signal? integer
---@field threads integer How many it has had.
---@field thread_list? table[] If it has had several: `tid`, `name`, and the keys from `start` to `majflt`.
---@field note? string Why it lacks values, or how they are less than they seem.
---@field counts? table<string, number> Of the groups.
---@field total lupe.Subtree

---@class lupe.TreeFamily
---@field processes lupe.Process[]
---@field notices string[]

local PROCESS_KEYS = 32 -- a table that grows is copied several times
local USAGE = { "utime", "stime", "minflt", "majflt", "nvcsw", "nivcsw" }
local NOTES = {
  running = "was still running, so its values are those so far; --wait follows it to its end",
  debugger = "may trace its children, so they are not listed, and count as its own use",
  sanitized = "was let go, since LeakSanitizer fails under a tracer; it and its children count only in the whole run",
  privileged = "ran without its set-user-ID or set-group-ID rights, as any traced program does",
  lost = "has no record of its end",
}

local LONGEST_NAME = 15 -- bytes that the kernel keeps
local INTERPRETERS =
  { "^[bdakzc]*sh$", "^python", "^pypy", "^perl", "^ruby", "^lua", "^lupe$", "^node", "^julia$", "^tclsh" }

---@param path? string
---@return string
local function base_name(path) return (path or ""):match "[^/]*$" end

---The kernel cuts the name of a program or script short, and the arguments have the rest.
---@param name string
---@param argv string[]
---@return string
local function whole_name(name, argv)
  for i = 1, #name == LONGEST_NAME and 3 or 0 do -- a script may come after its interpreter and an option
    if base_name(argv[i]):sub(1, LONGEST_NAME) == name then return base_name(argv[i]) end
  end
  return name
end

---@param task table
---@param record table
---@param origin number
local function take_usage(task, record, origin)
  task.finish = math.max(rounded(record.time - origin), task.start)
  task.name, task.elapsed = record.name ~= "" and record.name or task.name, rounded(task.finish - task.start)
  task.utime, task.stime = record.utime and rounded(record.utime), record.stime and rounded(record.stime)
  task.minflt, task.majflt = record.minflt, record.majflt
end

---Equal command lines share one list.
---@param known table<string, string[]>
---@param bytes string
---@return string[]
local function arguments(known, bytes)
  if known[bytes] then return known[bytes] end
  local argv = {}
  for word in (bytes:find "[^%z]$" and bytes .. "\0" or bytes):gmatch "(%Z*)%z" do
    argv[#argv + 1] = word
  end
  if #bytes == core.follow.most_text then argv[#argv] = argv[#argv] .. "…" end
  known[bytes] = argv
  return argv
end

---@param follower lupe.core.Follower
---@param origin number
---@return lupe.Process[]
---@return table<integer, lupe.Process> unusual By id, those with a note, with threads or without an end.
local function read_log(follower, origin)
  local list, unusual, record, known = {}, {}, {}, {}
  local lupe_itself = { pid = core.system.identity().pid, name = "", argv = {} }
  for event in function() return follower:next(record) end do
    local process, start = list[record.process], math.max(rounded(record.start - origin), 0)
    if event == "birth" then
      local parent = list[record.parent] or lupe_itself
      process = new_table(0, PROCESS_KEYS)
      process.id, process.parent, process.pid, process.ppid = record.process, parent.id, record.id, parent.pid
      process.name, process.argv, process.start, process.threads = parent.name, parent.argv, start, 1
      list[record.process], unusual[record.process] = process, process
    elseif event == "exec" then
      process.argv, process.note = arguments(known, record.arguments), NOTES[record.program]
      process.name = base_name(process.argv[1]) -- until its end tells the kernel's name for it
    elseif event == "thread" then
      local thread = { tid = record.id, start = start, name = process.name }
      take_usage(thread, record, origin)
      process.thread_list = process.thread_list or {}
      table.insert(process.thread_list, thread)
    else
      take_usage(process, record, origin)
      process.name = whole_name(process.name, process.argv)
      process.threads, process.peak_memory = record.threads, record.peak_memory
      process.nvcsw, process.nivcsw = record.nvcsw, record.nivcsw
      if event == "running" then
        process.finish, process.note = nil, NOTES.running
      else
        process.signal = record.signal > 0 and record.signal or nil
        process.exit = process.signal and 128 + process.signal or record.status
      end
      unusual[record.process] = (process.note or process.thread_list) and process or nil
    end
  end
  return list, unusual
end

---@param noted lupe.Process[]
---@return string[]
local function notices_for(noted)
  local notices, first, count = {}, {}, {}
  for _, process in ipairs(noted) do
    local note = process.note or ""
    first[note], count[note] = first[note] or process, (count[note] or 0) + 1
  end
  for i, note in ipairs(text.keys(first)) do
    local others = count[note] > 1 and (", like %d more,"):format(count[note] - 1) or ""
    notices[i] = ("%s (%d)%s %s"):format(text.printable(first[note].name), first[note].pid, others, note)
  end
  return notices
end

---Until its exec, the command's process is a copy of Lupe.
---@param task table
---@param held number[]
local function leave_out(task, held)
  local user = task.utime and task.utime - held[1]
  local both = user and math.max(user + task.stime - held[2], 0)
  if both then -- the split moves with each tick, and only the sum is sure to grow
    task.utime = rounded(math.min(math.max(user, 0), both))
    task.stime = rounded(math.max(both - task.utime, 0))
  end
  for i = 3, #USAGE do
    task[USAGE[i]] = task[USAGE[i]] and math.max(task[USAGE[i]] - held[i], 0)
  end
end

---The command's own end is known even if it was let go. If it is alone, so is all that it used.
---@param list lupe.Process[]
---@param outcome lupe.Outcome
local function complete_root(list, outcome)
  local root = list[1]
  leave_out(root, outcome.held)
  for _, thread in ipairs(root.thread_list or {}) do
    if thread.tid == root.pid then leave_out(thread, outcome.held) end
  end
  if root.exit then return end
  root.exit, root.signal, root.finish = outcome.status, outcome.signal, rounded(outcome.time)
  root.elapsed = root.finish
  for i, key in ipairs(not list[2] and USAGE or {}) do
    root[key] = outcome.usage[i]
  end
end

---@param follower lupe.core.Follower
---@param origin number The monotonic time at which the command started.
---@param outcome lupe.Outcome
---@return lupe.TreeFamily
function processes.read(follower, origin, outcome)
  local complete = follower:finish()
  local list, unusual = read_log(follower, origin)
  if not list[1] then errors.raise("the records of the processes are lost", "See `ulimit -f`.") end
  local noted = {}
  for _, id in ipairs(text.keys(unusual)) do
    local process = unusual[id]
    if not process.elapsed and process.note ~= NOTES.sanitized then process.note = NOTES.lost end
    if process.thread_list then
      table.sort(process.thread_list, function(a, b) return a.start < b.start end)
    end
    noted[#noted + 1] = process.note and process
  end
  complete_root(list, outcome)
  local notices = notices_for(noted)
  if not complete then
    list[1].note = list[1].note or NOTES.lost
    table.insert(notices, 1, "records were lost, since the process that followed the command ended early")
  end
  return { processes = list, notices = notices }
end

---The name of the script that an interpreter runs, or else "".
---@param argv string[]
---@return string
local function script_of(argv)
  local program, at = base_name(argv[1]), 2
  while (argv[at] or ""):find "^%-" and not argv[at]:find "^%-%a*c$" do
    at = at + 1
  end
  for _, pattern in ipairs(argv[at] and not argv[at]:find "^%-" and INTERPRETERS or {}) do
    if program:find(pattern) then return base_name(argv[at]) end
  end
  return ""
end

---Keeps only the subtrees of the processes whose name, or whose program's or script's, fits a pattern.
---@param tree lupe.Tree
---@param globs string|string[]
---@param quiet? boolean
function processes.select(tree, globs, quiet)
  globs = type(globs) == "table" and globs or { globs }
  local patterns, kept, list = {}, {}, {}
  for i, glob in ipairs(globs) do
    patterns[i] = "^"
      .. tostring(glob):gsub("%p", "%%%0"):gsub("%%(%p)", { ["*"] = ".*", ["?"] = "." })
      .. "$"
  end
  for _, process in ipairs(tree.processes) do
    local keep = kept[process.parent]
    for _, pattern in ipairs(patterns) do
      keep = keep
        or process.name:find(pattern)
        or base_name(process.argv[1]):find(pattern)
        or script_of(process.argv):find(pattern)
    end
    kept[process.id], list[#list + 1] = keep, keep and process or nil
  end
  if list[1] then
    tree.processes = list
    return
  end
  local notice = ("no process is named %s, so all are shown"):format(
    text.printable(table.concat(globs, " or "))
  )
  table.insert(tree.notices, notice)
  if not quiet then errors.notice(notice) end
end

return processes

local core = require "lupe.core"
local files = require "lupe.files"
local tasks = require "lupe.tasks"

---Running totals of a tree of processes, from /proc. A process stays a member until it is gone, also as an orphan.
---Its totals then pass to the parent that waits for it, and where none does, they are kept as last seen.
local census = {}

---@class lupe.Member
---@field pid integer
---@field path string
---@field file? file*
---@field born? string Its start time, since ids are used again.
---@field astray? boolean Its parent is outside the tree, where its totals will go.
---@field own? number[] User and system ticks, minor and major faults.
---@field reaped? number[] The same of the children that it has waited for.

---@class lupe.Census
---@field lost? boolean A member ended that no other waited for.
---@field package root integer
---@field package of_command boolean
---@field package members lupe.Member[] Parents first.
---@field package open_files integer
---@field package load? file*
---@field package newest? string
---@field package walks_due integer
---@field package reaped number[] By Lupe, of a command's processes.
---@field package kept number[]
local Census = {}
Census.__index = Census

local KEPT_OPEN, PATIENCE, MINOR_FAULTS = 64, 1000, 3
local NOTHING = { 0, 0, 0, 0 }
-- The state; the parent; minflt, cminflt, majflt, cmajflt, utime, stime, cutime and cstime; the threads; the start time.
local STAT = "^.*%) (%a) (%d+) " .. ("%S+ "):rep(5) .. ("(%d+) "):rep(8) .. "%S+ %S+ (%d+) %S+ (%d+)"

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

---@param sum number[]
---@param part? number[]
---@param sign 1|-1
local function add(sum, part, sign)
  for i = 1, #sum do
    sum[i] = sum[i] + sign * (part or NOTHING)[i]
  end
end

---@param root integer
---@param of_command boolean The root is a command of Lupe's, which reaps it and its orphans.
---@return lupe.Census
function census.new(root, of_command)
  local self = { root = root, of_command = of_command, members = {}, open_files = 0, walks_due = 0 }
  self.load, self.reaped, self.kept = open_unbuffered "/proc/loadavg", NOTHING, { 0, 0, 0, 0 }
  return setmetatable(self, Census)
end

---@param self lupe.Census
local function enrol(self)
  local queue, known = {}, {}
  for i, member in ipairs(self.members) do
    queue[i], known[member.pid] = member.pid, true
  end
  queue[1] = queue[1] or not self.newest and self.root or nil
  for _, pid in ipairs(self.of_command and core.process.orphans(self.root) or {}) do
    queue[#queue + 1] = not known[pid] and pid or nil
  end
  tasks.walk(queue, function(pid)
    if known[pid] then return end
    local path = ("/proc/%d/stat"):format(pid)
    local file = self.open_files < KEPT_OPEN and open_unbuffered(path) or nil
    self.open_files = self.open_files + (file and 1 or 0)
    table.insert(self.members, { pid = pid, path = path, file = file })
  end)
end

---The tree can have grown only if the system has handed out another process id. A walk misses a process that is just
---being born or handed to another parent, so a second one follows.
---@param self lupe.Census
local function look_for_members(self)
  local latest = self.load and reread(self.load):match " (%d+)\n" or ""
  if latest == "" or latest ~= self.newest then self.walks_due = 2 end
  if not self.newest then enrol(self) end -- what is missed at the start would later count with all its past
  self.newest = latest
  if self.walks_due > 0 then enrol(self) end
  self.walks_due = math.max(self.walks_due - 1, 0)
end

---Reads each member. One that is still there after its parent was read is not in that parent's totals.
---@param self lupe.Census
---@param owed number[] Gets the totals of those that are gone, less what the others have reaped.
---@param patient boolean Keep those that are just being reaped.
---@return boolean settled Whether none has gone meanwhile.
local function read_members(self, owed, patient)
  local staying, settled, inside = {}, true, {}
  for _, member in ipairs(self.members) do
    local text = member.file and reread(member.file) or files.read(member.path) or ""
    local state, parent, minflt, cminflt, majflt, cmajflt, utime, stime, cutime, cstime, threads, born =
      text:match(STAT)
    inside[member.pid] = true
    local present = state and born == (member.born or born)
    local leaving = state == "X" or threads == "0" -- the latter comes with zeros for its totals
    if present and not leaving then
      add(owed, member.reaped, 1)
      member.born, member.own = born, { 0 + utime, 0 + stime, 0 + minflt, 0 + majflt }
      member.reaped = { 0 + cutime, 0 + cstime, 0 + cminflt, 0 + cmajflt }
      add(owed, member.reaped, -1)
      member.astray = not self.of_command and not inside[tonumber(parent)]
    else
      settled = false
    end
    if present and (not leaving or patient) then
      staying[#staying + 1] = member
    else
      add(member.astray and self.kept or owed, member.own, 1)
      add(member.astray and self.kept or owed, member.reaped, 1)
      self.lost = self.lost or member.astray
      if member.file then member.file:close() end
      self.open_files = self.open_files - (member.file and 1 or 0)
    end
  end
  self.members = staying
  return settled
end

---@param accounts { usage: number[], held: number[] }
---@return number[]
local function in_ticks(accounts)
  local sums = {}
  for i = 1, #NOTHING do
    local sum = accounts.usage[i] + accounts.held[i] -- /proc has both
    sums[i] = i < MINOR_FAULTS and math.floor(sum / tasks.tick + 1e-6) or sum
  end
  return sums
end

---A command's totals are those since its exec.
---@param outcome? lupe.Outcome
---@return number[]? usage User and system seconds, minor and major faults; nothing once a foreign root is gone.
function Census:read(outcome)
  local owed, passes, held = { 0, 0, 0, 0 }, 0, NOTHING
  look_for_members(self)
  repeat
    passes = passes + 1
  until read_members(self, owed, passes < PATIENCE)
  if self.of_command then
    local accounts = outcome and outcome.usage and outcome or assert(core.process.so_far(self.root))
    add(owed, self.reaped, 1)
    self.reaped, held = in_ticks(accounts), accounts.held
    add(owed, self.reaped, -1)
  elseif not self.members[1] or self.members[1].pid ~= self.root then
    return nil
  end
  self.lost = self.lost or owed[MINOR_FAULTS] > 0
  local sums = {}
  for i = 1, #owed do
    self.kept[i] = self.kept[i] + math.max(owed[i], 0)
    sums[i] = self.kept[i] + self.reaped[i]
  end
  for _, member in ipairs(self.members) do
    add(sums, member.own, 1)
    add(sums, member.reaped, 1)
  end
  return { sums[1] * tasks.tick, sums[2] * tasks.tick, sums[3] - held[3], sums[4] - held[4] }
end

function Census:close()
  for _, member in ipairs(self.members) do
    if member.file then member.file:close() end
  end
  if self.load then self.load:close() end
  self.members, self.load = {}, nil
end

return census

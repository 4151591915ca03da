local access = require "lupe.perf.access"
local errors = require "lupe.errors"

---The open counters of one layout, at all the places where it counts.
local bank = {}

---What the counters of one thread or CPU saw. Each list is by counter number, and lacks those that are not there.
---@class lupe.PerfTally
---@field cpu? integer
---@field pid? integer
---@field tid? integer
---@field value table<integer, number>
---@field running table<integer, number> The nanoseconds for which it had a counter.
---@field span table<integer, number> Those for which it should have had one.

---@class lupe.PerfReading
---@field [integer] number The value of each member.
---@field enabled number
---@field running number

---A perf group, opened at one place.
---@class lupe.OpenGroup
---@field [integer] lupe.core.Counter
---@field group lupe.PerfGroup
---@field now lupe.PerfReading
---@field before lupe.PerfReading At the start of the interval.
---@field base lupe.PerfReading At the start of the measurement.
---@field taken? lupe.PerfReading What the next `read` is to find.
---@field on_exec? boolean
---@field by_thread? boolean

---@class lupe.PerfSite
---@field [integer] lupe.OpenGroup
---@field place lupe.PerfPlace
---@field tally lupe.PerfTally Sites may share one.
---@field clock? lupe.OpenGroup The time that the tasks spent on the site's CPU.

---@class lupe.Bank
---@field layout lupe.PerfLayout
---@field sites lupe.PerfSite[]
---@field tallies lupe.PerfTally[]
---@field refused table<integer, lupe.Refusal> By counter number.
---@field exhausted? boolean This process has no descriptor left.
---@field opened lupe.OpenGroup[]
local Bank = {}
Bank.__index = Bank

local ESRCH, ENFILE, EMFILE = 3, 23, 24

---The time that tasks spend on a CPU. It includes the kernel's share whatever the rights.
---@type lupe.Event
bank.task_clock = { name = "task-clock", pmu = "software", terms = { config = 1 } }

local CLOCK = { access.specs(bank.task_clock)[1], pmu = access.software, first = 0 }

---@param layout lupe.PerfLayout
---@return lupe.Bank
function bank.new(layout)
  return setmetatable({ layout = layout, sites = {}, tallies = {}, refused = {}, opened = {} }, Bank)
end

---A new row of results.
---@param label { cpu?: integer, pid?: integer, tid?: integer }
---@return lupe.PerfTally
function Bank:tally(label)
  local tally = { cpu = label.cpu, pid = label.pid, tid = label.tid, value = {}, running = {}, span = {} }
  self.tallies[#self.tallies + 1] = tally
  return tally
end

---@param size integer
---@return lupe.PerfReading
local function zeros(size)
  local values = { enabled = 0, running = 0 }
  for i = 1, size do
    values[i] = 0
  end
  return values
end

---@param self lupe.Bank
---@param group lupe.PerfGroup
---@param place lupe.PerfPlace
---@return lupe.OpenGroup?
local function open_group(self, group, place)
  if self.refused[group.first] or self.exhausted then return nil end
  local open = { group = group, now = zeros(#group), before = zeros(#group), base = zeros(#group) }
  for i, spec in ipairs(group) do
    local counter, problem, errno = access.open(spec, place, open[1])
    if not counter then
      for j = #open, 1, -1 do
        open[j]:close()
      end
      self.exhausted = errno == EMFILE or errno == ENFILE
      for number = group.first, errno ~= ESRCH and group.first + #group - 1 or -1 do
        self.refused[number] = access.refusal(spec, place, problem, errno)
      end
      return nil
    end
    open[i] = counter
  end
  open.on_exec, open.by_thread, self.opened[#self.opened + 1] = place.on_exec, place.by_thread, open
  return open
end

---@type table<lupe.Pmu, table<integer, true>>
local cpus_of = {}

---@param group lupe.PerfGroup
---@param cpu? integer
---@return boolean
local function belongs(group, cpu)
  local unit = group.pmu
  if unit.cpumask or cpu and group.filler then return false end
  if not cpu or not unit.cpus then return true end
  cpus_of[unit] = cpus_of[unit] or require("lupe.cpus").set(unit.cpus)
  return cpus_of[unit][cpu] == true
end

---Opens groups at a place.
---@param place lupe.PerfPlace
---@param tally lupe.PerfTally
---@param groups? lupe.PerfGroup[] The default is those of a task or a CPU.
---@return lupe.PerfSite
function Bank:add(place, tally, groups)
  local site = { place = place, tally = tally }
  for _, group in ipairs(groups or self.layout.groups) do
    if groups or belongs(group, place.cpu) then site[#site + 1] = open_group(self, group, place) end
  end
  if place.cpu and place.pid ~= -1 then site.clock = self:clock(place) end
  self.sites[#self.sites + 1] = site
  return site
end

---The groups that follow a task wherever it runs.
---@return lupe.PerfGroup[]
function Bank:task_groups()
  local groups = {}
  for _, group in ipairs(self.layout.groups) do
    groups[#groups + 1] = belongs(group) and group or nil
  end
  return groups
end

---Takes in a thread that others have counted.
---@param label { pid: integer, tid: integer }
---@param readings number[] The value, enabled and running time of each counter of the task's groups.
---@param at integer How many of these numbers belong to other banks, before this one's.
function Bank:adopt(label, readings, at)
  local site = { place = {}, tally = self:tally(label) }
  for i, group in ipairs(self:task_groups()) do
    local now = { enabled = readings[at + 2], running = readings[at + 3] }
    for member = 1, #group do
      now[member], at = readings[at + 1], at + 3
    end
    site[i] = { group = group, now = now, base = zeros(#group) }
  end
  self.sites[#self.sites + 1] = site
end

---Opens the clock of a task.
---@param place lupe.PerfPlace
---@return lupe.OpenGroup?
function Bank:clock(place) return open_group(self, CLOCK, place) end

---Starts or stops all groups.
---@param on boolean
---@param before_exec? boolean Leave those alone that wait for the exec.
function Bank:enable(on, before_exec)
  for _, open in ipairs(self.opened) do
    if not (before_exec and open.on_exec) then assert(open[1]:enable(on)) end
  end
end

---@param open lupe.OpenGroup
---@param into table
---@return lupe.PerfReading
local function read_group(open, into)
  local enabled, running
  if open.by_thread then
    for member = #open, 1, -1 do
      into[member], enabled, running = open[member]:read()
      if not into[member] then errors.raise("cannot read a counter: " .. enabled) end
    end
  else
    enabled, running = open[1]:read_group(into)
    if not enabled then errors.raise("cannot read a counter: " .. running) end
  end
  into.enabled, into.running = enabled, running
  return into
end

---Whether each group can be read, which it cannot while a thread has inherited only a part of it.
---@return boolean
function Bank:is_whole()
  for _, open in ipairs(self.opened) do
    if open[2] and not open[1]:read_group {} then return false end
  end
  return true
end

---Makes a new reading, unless one has been taken for it. The former becomes the start of the interval.
function Bank:read()
  for i = 1, #self.opened do
    local open = self.opened[i]
    open.now, open.before, open.taken = open.taken or read_group(open, open.before), open.now, nil
  end
end

---Makes this moment the start of the measurement.
function Bank:begin()
  self:read()
  for _, open in ipairs(self.opened) do
    table.move(open.now, 1, #open, 1, open.base)
    open.base.enabled, open.base.running = open.now.enabled, open.now.running
  end
end

---A task's events are enabled also while it runs on the other kind of core. The groups of one kind take turns, so
---their running times add up to the time that it spent there.
---@param site lupe.PerfSite
---@param since "before"|"base"
---@return table<lupe.Pmu, number> shares
local function share_of_each_kind(site, since)
  local shares, all = {}, 0
  for _, open in ipairs(site) do
    local unit, running = open.group.pmu, open.now.running - open[since].running
    if unit.core then
      shares[unit], all = (shares[unit] or 0) + running, all + running
    end
  end
  for unit, running in pairs(shares) do
    shares[unit] = all > 0 and running / all or 1
  end
  return shares
end

---@param site lupe.PerfSite
---@param since "before"|"base"
---@param hybrid boolean
local function add_site(site, since, hybrid)
  local value, ran, span = site.tally.value, site.tally.running, site.tally.span
  -- On one CPU, an event is enabled also while the tasks run elsewhere. Their clock there is the true span.
  local clock = site.clock and site.clock.now.running - site.clock[since].running
  local shares = hybrid and not site.place.cpu and share_of_each_kind(site, since)
  for i = 1, #site do
    local open = site[i]
    local now, start, unit = open.now, open[since], open.group.pmu
    local running = now.running - start.running
    local due = unit.type == 1 and running -- software events never wait for a counter
      or clock
      or (now.enabled - start.enabled) * (shares and shares[unit] or 1)
    for member = 1, #open.group do
      local n = open.group.first + member - 1
      value[n] = (value[n] or 0) + (now[member] - start[member])
      ran[n], span[n] = (ran[n] or 0) + running, (span[n] or 0) + due
    end
  end
end

---Fills the tallies with what was counted up to the latest reading.
---@param since "before"|"base" From the reading before, or from the start.
---@return lupe.PerfTally[]
function Bank:count(since)
  for i = 1, #self.tallies do
    local tally = self.tallies[i]
    for n = 1, self.layout.size do
      tally.value[n], tally.running[n], tally.span[n] = nil, nil, nil
    end
  end
  for i = 1, #self.sites do
    add_site(self.sites[i], since, self.layout.hybrid)
  end
  return self.tallies
end

---Closes the counters, and leaves the bank as new.
function Bank:close()
  for _, open in ipairs(self.opened) do
    for member = #open, 1, -1 do
      open[member]:close()
    end
  end
  self.sites, self.tallies, self.refused, self.opened, self.exhausted = {}, {}, {}, {}, nil
end

return bank

local access = require "lupe.perf.access"
local core = require "lupe.core"

---Totals for each thread of a command, without touching it. The kernel writes a record when a thread ends, but only
---for an event that is bound to one CPU. So every event is opened on every CPU, each with a buffer of its own.
local threads = {}

---@class lupe.ThreadLedger
---@field package bank lupe.Bank
---@field package pid integer
---@field package anchors lupe.core.Counter[]
---@field package feeds table[]
---@field package by_key table<number, lupe.PerfTally>
---@field package tallies lupe.PerfTally[]
---@field lost? boolean
local Ledger = {}
Ledger.__index = Ledger

local LOCKABLE = 516 * 1024 -- what perf_event_mlock_kb grants each user for each CPU
local LARGEST_BUFFER = 64 * 1024
local DUMMY = 9

---Seconds between two calls of `drain`. A buffer holds 1600 threads, or fewer if there are many events.
threads.every = 0.025

---@param counters integer How many buffers one CPU needs.
---@return integer pages
local function buffer_pages(counters)
  local page = core.counter.page_size
  local pages = math.max(LARGEST_BUFFER / page, 1)
  while pages > 1 and (pages + 1) * page * counters > LOCKABLE do
    pages = pages / 2
  end
  return pages
end

---@param self lupe.ThreadLedger
---@param site lupe.PerfSite
---@return boolean mapped
local function map_site(self, site)
  if not site.clock then return false end
  local feeds, waiting = {}, {}
  for _, open in ipairs(site) do
    for member, counter in ipairs(open) do
      local number, software = open.group.first + member - 1, open.group.pmu.type == access.software.type
      feeds[#feeds + 1] = { counter = counter, number = number, spans = software and { number } or {} }
      waiting[#waiting + 1] = not software and number or nil
    end
  end
  feeds[#feeds + 1] = { counter = site.clock[1], spans = waiting }
  local pages = buffer_pages(#feeds)
  for _, feed in ipairs(feeds) do
    if not feed.counter:map(pages) then return false end
    self.feeds[#self.feeds + 1] = feed
  end
  return true
end

---@type boolean?
local supported

---Whether the kernel writes the records.
---@return boolean
function threads.supported()
  if supported == nil then supported = core.counter.records_threads() end
  return supported
end

---Without an event that is not inherited, the kernel swaps the main thread's events for a worker's, whose record
---is then never written. Before Linux 6.2, software and hardware events are swapped apart, and each need one.
---@param self lupe.ThreadLedger
---@return boolean
local function drop_anchors(self)
  local requests = { { type = access.software.type, config = DUMMY } }
  for _, group in ipairs(self.bank.layout.groups) do
    local leader = group[1].request
    requests[2] = requests[2]
      or group.pmu.core and { type = leader.type, config = leader.config, config_high = leader.config_high }
      or nil
  end
  for i, request in ipairs(requests) do
    request.pid, request.stopped, request.user_only = self.pid, true, true
    self.anchors[i] = core.counter.open(request)
    if not self.anchors[i] then return false end
  end
  return true
end

---Opens a bank on a command that waits for its exec. If a limit is in the way, the bank stays empty.
---@param bank lupe.Bank
---@param pid integer
---@param cpus integer[]
---@return lupe.ThreadLedger?
function threads.follow(bank, pid, cpus)
  local self =
    setmetatable({ bank = bank, pid = pid, anchors = {}, feeds = {}, by_key = {}, tallies = {} }, Ledger)
  local all, ready = bank:tally {}, drop_anchors(self)
  for _, cpu in ipairs(cpus) do
    ready = ready
      and map_site(self, bank:add({ pid = pid, cpu = cpu, on_exec = true, by_thread = true }, all))
      and not bank.exhausted
  end
  if ready then return self end
  self:close()
  bank:close()
end

---@param self lupe.ThreadLedger
---@param pid integer
---@param tid integer
---@return lupe.PerfTally
local function tally_of(self, pid, tid)
  local key = pid * 2 ^ 23 + tid
  if not self.by_key[key] then
    self.by_key[key] = { pid = pid, tid = tid, value = {}, running = {}, span = {} }
    self.tallies[#self.tallies + 1] = self.by_key[key]
  end
  return self.by_key[key]
end

---Takes in the records of the threads that have ended.
function Ledger:drain()
  for i = 1, self.lost and 0 or #self.feeds do
    local feed = self.feeds[i]
    local pid, tid, value, running = feed.counter:next_thread()
    while pid do
      local tally, n = tally_of(self, pid, tid), feed.number
      if n then
        tally.value[n], tally.running[n] = (tally.value[n] or 0) + value, (tally.running[n] or 0) + running
      end
      for _, number in ipairs(feed.spans) do
        tally.span[number] = (tally.span[number] or 0) + running
      end
      pid, tid, value, running = feed.counter:next_thread()
    end
    self.lost = self.lost or tid ~= nil
  end
end

---Splits the bank's tallies by thread, once all have ended. The main thread has no record: it gets the rest.
---@param tallies lupe.PerfTally[] The first is that of all threads.
---@return lupe.PerfTally[]
function Ledger:split(tallies)
  self:drain()
  if self.lost then return tallies end
  local main = tallies[1]
  table.sort(self.tallies, function(a, b) return a.pid < b.pid or a.pid == b.pid and a.tid < b.tid end)
  for _, list in ipairs { "value", "running", "span" } do
    for n, rest in pairs(main[list]) do
      for _, tally in ipairs(self.tallies) do
        tally[list][n] = tally[list][n] or 0
        rest = rest - tally[list][n]
      end
      if rest < 0 and list == "value" then self.lost = true end
      main[list][n] = math.max(rest, 0)
    end
  end
  if self.lost then return self.bank:count "base" end
  local all =
    { { pid = self.pid, tid = self.pid, value = main.value, running = main.running, span = main.span } }
  table.move(self.tallies, 1, #self.tallies, 2, all)
  return table.move(tallies, 2, #tallies, #all + 1, all)
end

function Ledger:close()
  for _, anchor in ipairs(self.anchors) do
    anchor:close()
  end
end

return threads

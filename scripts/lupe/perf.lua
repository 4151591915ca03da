local access = require "lupe.perf.access"
local bank = require "lupe.perf.bank"
local estimate = require "lupe.perf.estimate"
local packing = require "lupe.perf.packing"
local places = require "lupe.perf.places"

---Counting with perf_event, for the sources that do.
local perf = {}

---A quantity or named event, and how to count it.
---@class lupe.PerfItem
---@field name string
---@field recipe lupe.Recipe
---@field real? boolean Its counts are not whole numbers.
---@field shared? boolean A socket or a cache counts it, whatever runs there.

---@param name string
---@param recipe lupe.Recipe
---@return lupe.PerfItem
function perf.item(name, recipe)
  local item = { name = name, recipe = recipe }
  for _, event in ipairs(recipe.events) do
    local spec = access.specs(event)[1]
    item.real = item.real or (event.scale or 1) % 1 ~= 0
    item.shared = item.shared or spec and spec.pmu.cpumask ~= nil
  end
  return item
end

---A recipe of one of the kernel's own events.
---@param name string
---@param config integer
---@param details? { modes?: "both", scale?: number }
---@return lupe.Recipe
function perf.software(name, config, details)
  details = details or {}
  local event = { name = name, pmu = "software", terms = { config = config }, modes = details.modes }
  event.scale = details.scale
  return {
    events = { event },
    factor = event.scale or 1,
    combine = function(counts) return (counts[event] or 0) * (event.scale or 1) end,
  }
end

---Whether this process may count all events of a recipe. The first question of a run can take 20 ms.
---@param recipe lupe.Recipe
---@param mode? lupe.Mode
---@return boolean
---@return lupe.Refusal?
function perf.can_count(recipe, mode)
  for _, event in ipairs(recipe.events) do
    local refusal = access.obstacle(event, mode)
    if refusal then return false, refusal end
  end
  return true
end

---@param items lupe.PerfItem[]
---@return lupe.Bank
local function bank_for(items)
  local bundles = {}
  for i, item in ipairs(items) do
    bundles[i] = item.recipe.events
  end
  return bank.new(packing.pack(bundles))
end

---The events that count at the same time: all, or under rotation those of one group.
---@class lupe.PerfTurn
---@field items lupe.PerfItem[]
---@field bank lupe.Bank
---@field placement lupe.Placement

---@param turn lupe.PerfTurn
---@param since "before"|"base"
---@return boolean
local function has_strayed(turn, since)
  local anywhere, listed = turn.placement.anywhere, 0
  if not anywhere then return false end
  for _, site in ipairs(turn.bank.sites) do
    listed = listed + (site.clock and site.clock.now.running - site.clock[since].running or 0)
  end
  return listed < (anywhere.now.running - anywhere[since].running) * 0.99 - (since == "base" and 1e5 or 1e6)
end

---@param qualities? lupe.Qualities
---@param items lupe.PerfItem[]
---@param reason? string|false
---@return lupe.Qualities?
local function mark_incomplete(qualities, items, reason)
  if not reason then return qualities end
  qualities = qualities or {}
  for _, item in ipairs(items) do
    if not item.shared then
      qualities[item.name] = qualities[item.name] or {}
      qualities[item.name].incomplete = reason
    end
  end
  return qualities
end

---@param turn lupe.PerfTurn
---@param since "before"|"base"
---@param outcome? lupe.Outcome
---@return lupe.Report
local function report_of(turn, since, outcome)
  local placement, tallies = turn.placement, turn.bank:count(since)
  local threads = outcome and not outcome.survivors and placement.threads
  local report = estimate.report(turn.items, turn.bank, threads and threads:split(tallies) or tallies)
  local incomplete = placement.incomplete
    or has_strayed(turn, since) and "the command also ran on CPUs outside the list"
  report.quality = mark_incomplete(report.quality, turn.items, incomplete)
  local lost = threads
    and threads.lost
    and "threads ended faster than Lupe could note them, so there is only a total"
  report.notices = outcome and { placement.notice or lost or nil }
  return report
end

---@class lupe.PerfSession : lupe.Session
---@field package request lupe.Request
---@field package turns lupe.PerfTurn[]
---@field package current lupe.PerfTurn
---@field package by_thread? boolean
---@field package escort? lupe.Escort
---@field package ended? boolean
local Session = {}
Session.__index = Session

function Session:attach(pid)
  for i, turn in ipairs(self.turns) do
    turn.placement = places.open(
      turn.bank,
      self.request,
      { pid = pid, waits = i > 1, by_thread = self.by_thread, escort = self.escort }
    )
  end
  if not self.request.mode then self:begin() end
end

function Session:begin() self.current.bank:enable(true, true) end

function Session:poll()
  if self.current.placement.threads then self.current.placement.threads:drain() end
end

function Session:turn(index)
  local turn = self.turns[index] or self.current
  if turn == self.current then return end
  self.current.bank:enable(false)
  turn.bank:begin()
  turn.bank:enable(true)
  self.current = turn
end

function Session:counters() return self.current end

function Session:sample(outcome)
  self.current.bank:read()
  self.ended = not outcome.running
  return report_of(self.current, "before")
end

function Session:collect(outcome)
  local placement = self.current.placement
  if not self.ended then self.current.bank:read() end
  if placement.escort then placement.incomplete = placement.escort:finish() end
  return report_of(self.current, "base", outcome)
end

function Session:close()
  if self.escort then self.escort:close() end
  for _, turn in ipairs(self.turns) do
    if turn.placement.threads then turn.placement.threads:close() end
    turn.bank:close()
  end
end

---Counts in a command, its threads and its children, or wherever the request's mode says.
---@param items lupe.PerfItem[]
---@param request lupe.Request
---@param scarce? boolean The counters are the CPU's: groups take the mode's turns, and threads have totals unasked.
---@return lupe.Session
function perf.session(items, request, scarce)
  local mode, turns = request.mode or {}, {}
  for i, names in ipairs(scarce and mode.turns or { false }) do
    local own = {}
    for _, item in ipairs(items) do
      own[#own + 1] = (not names or names[item.name]) and item or nil
    end
    turns[i] = { items = own, bank = bank_for(own), placement = {} }
  end
  local by_thread = (scarce or mode.per_thread) and not (request.cpus or mode.scope or mode.sampled)
  local self = { request = request, turns = turns, current = turns[1], by_thread = by_thread }
  self.every = by_thread and require("lupe.perf.threads").every or nil
  if by_thread and mode.per_thread and not require("lupe.perf.threads").supported() then
    self.escort = require("lupe.perf.escort").enlist(mode, turns[1].bank)
  end
  return setmetatable(self, Session)
end

---Counts in every thread of this process, and in those that start later.
---@param items lupe.PerfItem[]
---@return lupe.Handle
function perf.handle(items)
  local counters = bank_for(items)
  local incomplete = places.open_here(counters)
  local tallies, cells = counters:count "base", {}
  local missing = {}
  estimate.totals(items, counters, tallies, {}, missing)
  for _, tally in ipairs(tallies) do
    for n in pairs(tally.value) do
      cells[#cells + 1] = { tally, n }
    end
  end
  counters:enable(true)
  local function sample(totals)
    counters:read()
    counters:count "base"
    for i = 1, #cells do
      local tally, n = cells[i][1], cells[i][2]
      totals[3 * i - 2], totals[3 * i - 1], totals[3 * i] = tally.value[n], tally.running[n], tally.span[n]
    end
  end
  local function publish(sums, counts)
    for i = 1, #cells do
      local tally, n = cells[i][1], cells[i][2]
      tally.value[n], tally.running[n], tally.span[n] = sums[3 * i - 2], sums[3 * i - 1], sums[3 * i]
    end
    local qualities = estimate.totals(items, counters, tallies, counts, missing)
    return mark_incomplete(qualities, items, incomplete)
  end
  local handle = require("lupe.sources").handle(3 * #cells, sample, publish, function() counters:close() end)
  handle.missing = missing
  if not incomplete then require("lupe.perf.direct").speed_up(handle, items, counters) end
  return handle
end

return perf

local core = require "lupe.core"
local errors = require "lupe.errors"
local fold = require "lupe.fold"
local orders = require "lupe.markers.orders"
local pin = require "lupe.pin"
local regions = require "lupe.markers.regions"
local result = require "lupe.result"
local spans = require "lupe.markers.spans"

---Measuring a command's marker regions.
local markers = {}

---One run of the command. With native time there are two.
---@class lupe.MarkedPass
---@field requests lupe.SourceRequest[]
---@field orders lupe.MarkerOrders
---@field state lupe.core.BoardState
---@field regions lupe.MarkedRegion[]
---@field by_name table<string, lupe.MarkedRegion>

---@class lupe.MarkedRun
---@field package plan lupe.Plan
---@field package cpus? integer[]
---@field package optional? boolean
---@field package passes lupe.MarkedPass[]
local Run = {}
Run.__index = Run

local CONFLICTS = {
  { "fn", "a function is measured as a whole" },
  { "seconds", "regions are those of a command, not of a time" },
  { "pid", "regions are those of a command that Lupe starts" },
  { "every", "a timeline has no regions" },
  { "rotate", "with regions, the program takes the turns by LIKWID_MARKER_SWITCH" },
  { "system_wide", "regions count their own threads, not whole CPUs" },
}

---Refuses what does not go with markers.
---@param options lupe.MeasureOptions
function markers.check(options)
  for _, conflict in ipairs(CONFLICTS) do
    if options[conflict[1]] then errors.raise("cannot measure with markers: " .. conflict[2]) end
  end
end

---@param plan lupe.Plan
---@param cpus? integer[] Those of the columns.
---@param optional? boolean The command may well have no regions.
---@return lupe.MarkedRun
function markers.new(plan, cpus, optional)
  return setmetatable({ plan = plan, cpus = cpus, optional = optional, passes = {} }, Run)
end

---@param pass lupe.MarkedPass
---@param launch lupe.Launch
---@param speaks boolean Whether it gives notices.
---@param optional? boolean Not if there is no region.
---@return lupe.Session
local function open_session(pass, launch, speaks, optional)
  local board = pass.orders:open()
  local session, pollers = {}, {}
  launch.env[core.board.variable] = board:address()
    or errors.raise "cannot measure with markers: /proc is not mounted"
  -- The search path serves a program that asks for LIKWID's library, and the preload one that names its folder.
  pin.put_first(launch, "LD_LIBRARY_PATH", core.prefix .. "/lib/lupe/likwid/lib")
  pin.preload(launch, core.prefix .. "/lib", "liblupe.so.0")
  for _, reader in pairs(pass.orders.readers) do
    pollers[#pollers + 1] = reader.poll
    session.every = reader.every and math.min(reader.every, session.every or math.huge) or session.every
  end
  session.poll = pollers[1]
    and function()
      for _, poll in ipairs(pollers) do
        poll(board)
      end
    end
  function session.collect()
    pass.state = board:read()
      or errors.raise(
        "the markers' counts are damaged",
        "The program may have written to memory that is not its own."
      )
    pass.regions, pass.by_name = regions.of(pass.state)
    if optional and not pass.regions[1] then return {} end
    return { notices = speaks and regions.notices(pass.regions, pass.state) or nil }
  end
  function session.close()
    board:close()
    pass.orders:close()
  end
  return session
end

---@param request lupe.Request
---@param refusal lupe.Refusal
---@return lupe.Report
local function refused(request, refusal)
  local missing = {}
  for _, name in ipairs(request.names) do
    missing[name] = refusal
  end
  return { missing = missing }
end

---Adds the markers to the requests of one run.
---@param requests lupe.SourceRequest[]
---@return lupe.SourceRequest[]
function Run:join(requests)
  local pass = { requests = requests, orders = orders.new(self.plan, requests, { cpus = self.cpus }) }
  self.passes[#self.passes + 1] = pass
  for request, reader in pairs(pass.orders.readers) do
    request.prepare = reader.exclusive
      and function()
        return { collect = function() return refused(request, reader.exclusive) end }
      end
  end
  local joined = table.move(requests, 1, #requests, 1, {})
  joined[#joined + 1] = {
    source = { name = "markers" },
    names = {},
    prepare = function(_, launch) return open_session(pass, launch, #self.passes == 1, self.optional) end,
  }
  return joined
end

---A source with no part in regions. A mean such as the clock holds for them as for the whole run.
---@param request lupe.SourceRequest
---@param whole lupe.Folded
---@param own lupe.Spans
---@return lupe.Report
local function from_whole_run(request, whole, own)
  local report =
    refused(request, { reason = ("the %s source counts only a whole run"):format(request.source.name) })
  for _, name in ipairs(request.names) do
    if not (require("lupe.quantities")[name] or {}).mean then return report end
  end
  local by_cpu = {}
  for _, column in ipairs(whole.columns) do
    by_cpu[column.cpu or false] = column.cpu and column.counts
  end
  report = { rows = {}, missing = whole.missing }
  local seen = {}
  for _, tally in ipairs(own) do
    local key = by_cpu[tally.cpu] and tally.cpu or spans.thread_key(tally)
    local row =
      { pid = tally.pid, tid = tally.tid, cpu = tally.cpu, counts = by_cpu[tally.cpu] or whole.total.counts }
    report.rows[#report.rows + 1], seen[key] = not seen[key] and row or nil, true
  end
  return report
end

local UNFINISHED = { incomplete = "a call of the region never ended" }
local NO_CALL = { reason = "no call of the region ended" }
local NOT_NATIVE = { reason = "the native run did not go through the region" }

---@param self lupe.MarkedRun
---@param region lupe.MarkedRegion
---@param turn integer
---@param whole lupe.Folded
---@return lupe.Delivery[]
---@return lupe.Spans[] By pass.
local function deliveries_of(self, region, turn, whole)
  local deliveries, spans_of = {}, {}
  for i = 1, self.plan.native_time and 2 or 1 do
    local pass = self.passes[i]
    local own = spans.of(pass.by_name[region.name] or {}, turn)
    for _, request in ipairs(pass.requests) do
      local reader = pass.orders.readers[request]
      local report = not own[1] and refused(request, i == 1 and NO_CALL or NOT_NATIVE)
        or reader and reader.read(own, pass.state)
        or from_whole_run(request, whole, own)
      deliveries[#deliveries + 1] = { request = request, report = report, other_run = i == 2 }
    end
    spans_of[i] = own
  end
  return deliveries, spans_of
end

---The CPUs that were in a region: those of the list first, in its order.
---@param listed integer[]
---@param entered table<number, any>
---@return integer[]
local function cpus_in(listed, entered)
  local cpus, seen = {}, {}
  for _, list in ipairs { listed, require("lupe.text").keys(entered) } do
    for _, cpu in ipairs(list) do
      cpus[#cpus + 1], seen[cpu] = entered[cpu] and not seen[cpu] and cpu or nil, true
    end
  end
  return cpus
end

---@param self lupe.MarkedRun
---@param region lupe.MarkedRegion
---@param turn integer
---@param whole lupe.Folded
---@return lupe.Folded
local function fold_region(self, region, turn, whole)
  local deliveries, spans_of = deliveries_of(self, region, turn, whole)
  local timed, columns = spans_of[#spans_of], spans.columns(spans_of[1], self.cpus)
  local folded = fold.run(self.plan, deliveries, {
    time = timed[1] and timed.time,
    cpus = self.cpus and cpus_in(self.cpus, columns),
    quality = region.unfinished > 0 and UNFINISHED or nil,
  })
  local timed_columns = spans_of[2] and spans.columns(timed, self.cpus) or columns
  folded.total.calls = 0
  for _, column in ipairs(folded.columns) do
    local key = column.cpu or spans.thread_key(column)
    column.calls = 0
    for _, tally in ipairs(columns[key] or {}) do
      column.calls = column.calls + tally.calls
    end
    folded.total.calls = folded.total.calls + column.calls
    if folded.total.time and columns[key] and folded.columns[2] then
      column.time = timed_columns[key] and spans.elapsed(timed_columns[key])
    end
  end
  if not folded.columns[1] then folded.total.calls = region.calls end
  if not timed[1] then folded.missing.time = spans_of[1][1] and NOT_NATIVE or NO_CALL end
  return folded
end

---@param region lupe.MarkedRegion
---@param turn integer
---@return boolean
local function has_turn(region, turn)
  for _, tally in ipairs(region) do
    if tally.turn == turn and (tally.calls > 0 or tally.open) then return true end
  end
  return false
end

---The result: each group's entry for the whole run, and then those of each region.
---@param whole lupe.Folded
---@param document table The keys that go beside `results`.
---@return lupe.Result
function Run:result(whole, document)
  local plan, first, entries = self.plan, self.passes[1], {}
  local switched = first.state.switches > 0 and #plan.groups > 1
  for i, planned in ipairs(plan.groups) do
    entries[i] = result.entry(planned, plan, whole)
  end
  local timed = self.passes[plan.native_time and 2 or 1]
  for _, region in ipairs(first.regions) do
    local found, folded = regions.warnings(region, first.state), nil
    found.short = timed.by_name[region.name]
      and regions.warnings(timed.by_name[region.name], timed.state).short
    local warnings = {}
    for _, kind in ipairs { "unmatched", "unfinished", "short" } do
      warnings[#warnings + 1] = found[kind]
    end
    for turn, planned in ipairs(plan.groups) do
      if not switched or has_turn(region, turn) or turn == 1 and region.calls + region.unfinished == 0 then
        folded = not switched and folded or fold_region(self, region, switched and turn or 1, whole)
        local entry = result.entry(planned, plan, folded)
        entry.region, entry.parent, entry.warnings = region.name, region.parent, warnings[1] and warnings
        entries[#entries + 1] = entry
      end
    end
  end
  document.results, document.switched = entries, switched or nil
  return result.new(document)
end

return markers

local core = require "lupe.core"
local errors = require "lupe.errors"

---What marked threads sample. Each source adds its running totals as slots, and says how they make its counts.
local orders = {}

---A count as a weighted sum of slots.
---@alias lupe.Form { slot: integer, weight: number, group_slot?: integer, shared?: boolean }[]

---A source's part in a run with markers.
---@class lupe.RegionReader
---@field read fun(spans: lupe.Spans, state: lupe.core.BoardState): lupe.Report
---@field exclusive? lupe.Refusal Why the source cannot count the whole run besides.
---@field every? number
---@field poll? fun(board: lupe.core.Board) Called while the command runs, at least once in `every` seconds.
---@field close? fun()

---@class lupe.MarkerOrders
---@field plan lupe.Plan
---@field cpus? integer[]
---@field standalone? boolean No Lupe runs beside the program.
---@field readers table<lupe.SourceRequest, lupe.RegionReader>
---@field forms table<string, lupe.Form>[] By turn, or at 0 for every turn.
---@field slots integer
---@field kinds integer[]
---@field events table[]
---@field groups table[]
---@field terms table[]
---@field account_slot? integer
---@field feed_slot? integer
---@field feed_count integer
local Orders = {}
Orders.__index = Orders

---Takes some slots.
---@param count integer
---@return integer first
function Orders:reserve(count)
  self.slots = self.slots + count
  return self.slots - count
end

---@param name string
---@param form lupe.Form
---@param turn? integer
function Orders:define(name, form, turn)
  self.forms[turn or 0] = self.forms[turn or 0] or {}
  self.forms[turn or 0][name] = form
end

---One row for each of a region's tallies, with the counts that hold in every turn.
---@param names string[]
---@param spans lupe.Spans
---@return lupe.Row[]
function Orders:rows(names, spans)
  local rows, forms = {}, self.forms[0]
  for i, tally in ipairs(spans) do
    local counts = {}
    for _, name in ipairs(names) do
      local form, sum = forms[name], 0
      for term = 1, #form do
        sum = sum + form[term].weight * tally[form[term].slot]
      end
      counts[name] = math.max(sum, 0)
    end
    rows[i] = { pid = tally.pid, tid = tally.tid, cpu = tally.cpu, counts = counts }
  end
  return rows
end

---Spells out a group's own counts for the program, which has no Lua. A term with no weight makes one missing.
---@param self lupe.MarkerOrders
---@param turn integer
local function add_terms(self, turn)
  local planned = self.plan.groups[turn]
  for count, own_name in ipairs(planned.group.counts) do
    local name = planned.events[own_name] or own_name
    for part, factor in pairs(self.plan.sums[name] or { [name] = 1 }) do
      local form = (self.forms[turn] or {})[part] or self.forms[0][part] or {}
      for _, term in ipairs(form[1] and form or { {} }) do
        self.terms[#self.terms + 1] = {
          turn = turn,
          count = count,
          slot = term.slot,
          group_slot = term.group_slot,
          shared = term.shared,
          weight = term.weight and term.weight * factor,
        }
      end
    end
  end
end

---@param plan lupe.Plan
---@param requests lupe.SourceRequest[] Those of this run, the cheapest first.
---@param how { cpus?: integer[], standalone?: boolean }
---@return lupe.MarkerOrders
function orders.new(plan, requests, how)
  local self =
    setmetatable({ plan = plan, cpus = how.cpus, standalone = how.standalone, readers = {} }, Orders)
  self.forms, self.slots, self.feed_count = { [0] = {} }, 1, 0
  self.kinds, self.events, self.groups, self.terms = {}, {}, {}, {}
  for i = #requests, 1, -1 do -- the translator's kinds come right after the time
    local request = requests[i]
    self.readers[request] = request.source.mark and request.source.mark(request, self)
  end
  for turn = 1, #plan.groups do
    add_terms(self, turn)
  end
  return self
end

---Writes the orders to a board.
---@param descriptor? integer That of an empty board, if not a new one.
---@return lupe.core.Board
function Orders:open(descriptor)
  local board, problem = core.board.open(
    setmetatable({
      turns = #self.plan.groups,
      by_cpu = self.cpus ~= nil,
      -- The translator would count the instructions of libc's clock.
      by_counter = core.board.steady_counter or #self.kinds > 0,
    }, { __index = self }),
    descriptor
  )
  return board
    or errors.raise(
      "cannot make the markers' shared memory: " .. problem,
      "Count fewer events, or see `ulimit -f`, `ulimit -v` and `ulimit -n`."
    )
end

function Orders:close()
  for _, reader in pairs(self.readers) do
    if reader.close then reader.close() end
  end
end

return orders

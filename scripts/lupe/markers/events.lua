-- Perf events in regions. Each marked thread opens the groups that lupe.perf has packed, and reads them itself.
local access = require "lupe.perf.access"
local bank = require "lupe.perf.bank"
local estimate = require "lupe.perf.estimate"
local packing = require "lupe.perf.packing"
local places = require "lupe.perf.places"

local ENABLED, RUNNING, VALUES = 0, 1, 2 -- a group's slots

---@type lupe.Refusal
local NO_TURN = {
  reason = "the groups do not fit the counters together, and the program never switched to this one",
  remedy = "Call LIKWID_MARKER_SWITCH, or measure each group in a run of its own.",
}
---@type lupe.Refusal
local TAKEN =
  { reason = "the regions have the CPU's counters", remedy = "Measure without markers for the whole run." }

---The groups that count together.
---@class lupe.MarkedTurn
---@field items lupe.PerfItem[]
---@field layout lupe.PerfLayout
---@field sites { group: lupe.PerfGroup, index: integer, slot: integer, shared?: integer, column?: integer }[]

---@param items lupe.PerfItem[]
---@param names? table<string, true> Those to take, if not all.
---@return lupe.MarkedTurn
local function pack(items, names)
  local own, bundles = {}, {}
  for _, item in ipairs(items) do
    if not names or names[item.name] then
      own[#own + 1], bundles[#own + 1] = item, item.recipe.events
    end
  end
  return { items = own, layout = packing.pack(bundles), sites = {} }
end

---@param layout lupe.PerfLayout
---@return boolean
local function fits_at_once(layout)
  local taken = {}
  for _, group in ipairs(layout.groups) do
    if taken[group.pmu] then return false end
    taken[group.pmu] = true
  end
  return true
end

---@param orders lupe.MarkerOrders
---@param turn lupe.MarkedTurn
---@param number? integer
local function order_groups(orders, turn, number)
  for _, group in ipairs(turn.layout.groups) do
    local first_event, unit, by_read = #orders.events, group.pmu, not group.pmu.core
    for _, spec in ipairs(group) do
      orders.events[#orders.events + 1] = spec.request
    end
    for _, event in ipairs(turn.layout.events) do -- rdpmc gives the top-down metrics only as 8-bit shares
      local n = event.leader and turn.layout.numbers[event][1]
      by_read = by_read or n ~= nil and n >= group.first and n < group.first + #group
    end
    for _, cpu in ipairs(unit.cpumask or { false }) do
      local column = cpu and orders.cpus and places.first_served(unit, cpu, orders.cpus) or nil
      if column or not (cpu and orders.cpus) then
        local slot, index = orders:reserve(VALUES + #group), #orders.groups + 1
        local order =
          { first_event = first_event, size = #group, slot = slot, turn = number, cpu = cpu or nil }
        order.by_read, order.by_switch = by_read, #group == 1 and group[1].name == "cpu_migrations"
        orders.groups[index] = order
        table.insert(
          turn.sites,
          { group = group, index = index, slot = slot, shared = order.cpu, column = column }
        )
      end
    end
  end
end

---The weight of each event in a recipe, unless it is more than a weighted sum.
---@param recipe lupe.Recipe
---@return table<lupe.Event, number>?
local function weights_of(recipe)
  local UNIT, weights, mixture, expected = 2 ^ 30, {}, {}, 0
  for i, event in ipairs(recipe.events) do
    weights[event], mixture[event] = recipe.combine { [event] = UNIT } / UNIT, UNIT * (i + 2)
    expected = expected + weights[event] * mixture[event]
  end
  return math.abs(recipe.combine(mixture) - expected) <= 1e-9 * math.abs(expected) and weights or nil
end

---@param orders lupe.MarkerOrders
---@param turn lupe.MarkedTurn
---@param number? integer
local function define_counts(orders, turn, number)
  for _, item in ipairs(turn.items) do
    local form = {}
    for event, weight in pairs(weights_of(item.recipe) or {}) do
      for _, n in ipairs(turn.layout.numbers[event]) do
        for _, site in ipairs(turn.sites) do
          local member, unit = n - site.group.first, site.group.pmu
          -- On a hybrid CPU a group also waits while its thread is on the other kind of core.
          local scales = unit.type ~= 1 and not (unit.core and turn.layout.hybrid)
          if member >= 0 and member < #site.group then
            local term = { slot = site.slot + VALUES + member, weight = weight, shared = site.shared ~= nil }
            form[#form + 1], term.group_slot = term, scales and site.slot or nil
          end
        end
      end
    end
    orders:define(item.name, form, number)
  end
end

local ZEROS = setmetatable({}, { __index = function() return 0 end })

---A site's sums as a reading of lupe.perf.bank.
---@param site table
---@param tally lupe.core.BoardTally
---@return lupe.OpenGroup
local function reading(site, tally)
  local now = { enabled = tally[site.slot + ENABLED], running = tally[site.slot + RUNNING] }
  local open = { group = site.group, now = now, base = ZEROS }
  for member = 1, #site.group do
    open[member], now[member] = true, tally[site.slot + VALUES + member - 1]
  end
  return open
end

---@param turn lupe.MarkedTurn
---@param spans lupe.Spans
---@param state lupe.core.BoardState
---@return lupe.Report
local function report_of(turn, spans, state)
  local counted, by_place = bank.new(turn.layout), {}
  for i, tally in ipairs(spans) do
    counted.sites[i] = { place = {}, tally = counted:tally(tally) }
    by_place[tally.cpu] = counted.sites[i].tally
  end
  for _, site in ipairs(turn.sites) do
    local failure = state.group_errors[site.index]
    for member, spec in ipairs(failure and site.group or {}) do
      counted.refused[site.group.first + member - 1] =
        access.refusal(spec, { pid = site.shared and -1 }, failure.problem, failure.errno)
    end
    if site.shared then -- every thread saw the same total, so it counts once: over the time that the region took
      local key = site.column or (-1 - site.shared)
      by_place[key] = by_place[key] or counted:tally { cpu = site.column }
      for _, tally in ipairs(spans.critical) do
        table.insert(counted.sites, { reading(site, tally), place = {}, tally = by_place[key] })
      end
    else
      for i, tally in ipairs(spans) do
        table.insert(counted.sites[i], reading(site, tally))
      end
    end
  end
  return estimate.report(turn.items, counted, counted:count "base")
end

---@param items lupe.PerfItem[]
---@param orders lupe.MarkerOrders
---@param scarce? boolean The counters are the CPU's, so groups that do not fit together take turns.
---@return lupe.RegionReader
return function(items, orders, scarce)
  local plan, turns = orders.plan, { pack(items) }
  local together = not scarce or #plan.groups == 1 or fits_at_once(turns[1].layout)
  for number, planned in ipairs(together and {} or plan.groups) do
    turns[number] = pack(items, require("lupe.plan").names_of(plan, planned))
  end
  for number, turn in ipairs(turns) do
    order_groups(orders, turn, not together and number or nil)
    define_counts(orders, turn, not together and number or nil)
  end
  local function read(spans, state)
    local report = report_of(turns[together and 1 or spans.turn], spans, state)
    for _, item in ipairs(items) do
      if not report.total[item.name] then report.missing[item.name] = report.missing[item.name] or NO_TURN end
    end
    return report
  end
  return { read = read, exclusive = scarce and TAKEN or nil }
end

-- The kernel's accounts in regions. They need no right, and see inside system calls.

---The slots, in the order of runtime/marker/board.h.
local OFF_CPU, SYSTEM, MINOR, MAJOR, YIELDS, PREEMPTIONS, SLOTS = 0, 1, 2, 3, 4, 5, 6
local SCHEDULER_TICK = 0.004 -- the kernel splits CPU time between user and system by sampling at about this step
local MANY_TICKS = 250

---@type table<string, table<integer|"time", number>>
local WEIGHTS = {
  cpu_time = { time = 1e-9, [OFF_CPU] = -1e-9 },
  user_time = { time = 1e-9, [OFF_CPU] = -1e-9, [SYSTEM] = -1e-9 },
  system_time = { [SYSTEM] = 1e-9 },
  page_faults = { [MINOR] = 1, [MAJOR] = 1 },
  major_faults = { [MAJOR] = 1 },
  context_switches = { [YIELDS] = 1, [PREEMPTIONS] = 1 },
  involuntary_switches = { [PREEMPTIONS] = 1 },
}

---@param request lupe.Request
---@param orders lupe.MarkerOrders
---@param items lupe.PerfItem[] What the accounts lack.
---@return lupe.RegionReader
return function(request, orders, items)
  local first, names = orders:reserve(SLOTS), {}
  orders.account_slot = first
  for _, name in ipairs(request.names) do
    local form = {}
    for slot, weight in pairs(WEIGHTS[name] or {}) do
      form[#form + 1] = { slot = slot == "time" and 0 or first + slot, weight = weight }
    end
    if form[1] then
      names[#names + 1] = name
      orders:define(name, form)
    end
  end
  local events = items[1] and require "lupe.markers.events"(items, orders)
  local function read(spans, state)
    local cpu_time = 0
    for _, tally in ipairs(spans) do
      local on_cpu = math.max(tally[0] - tally[first + OFF_CPU], 0)
      tally[first + SYSTEM], cpu_time = math.min(tally[first + SYSTEM], on_cpu), cpu_time + on_cpu / 1e9
    end
    local report = events and events.read(spans, state) or { rows = {} }
    local rows = orders:rows(names, spans)
    table.move(rows, 1, #rows, #report.rows + 1, report.rows)
    if cpu_time < MANY_TICKS * SCHEDULER_TICK then
      local mark = { error = math.min(SCHEDULER_TICK / cpu_time, 1) }
      report.quality = { user_time = mark, system_time = mark }
    end
    return report
  end
  return { read = read }
end

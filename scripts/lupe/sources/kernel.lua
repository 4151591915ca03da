-- Totals come from process accounting, which needs no right and sees inside system calls. Software events add
-- migrations and the share of each CPU, but only where they count the very same thing.
local core = require "lupe.core"

local kernel = { summary = "process accounting and software events", cost = 0 }

---Each reads a usage: user and system time, minor and major faults, voluntary and involuntary switches.
---@type table<string, fun(usage: number[]): number>
local ACCOUNTED = {
  cpu_time = function(usage) return usage[1] + usage[2] end,
  user_time = function(usage) return usage[1] end,
  system_time = function(usage) return usage[2] end,
  page_faults = function(usage) return usage[3] + usage[4] end,
  major_faults = function(usage) return usage[4] end,
  context_switches = function(usage) return usage[5] + usage[6] end,
  involuntary_switches = function(usage) return usage[6] end,
}

---These happen inside the kernel. Counted in user mode alone they would be too low, or a false zero.
---@type table<string, lupe.PerfEvent>
local EVENTS = {}
for name, config in pairs { page_faults = 2, context_switches = 3, cpu_migrations = 4 } do
  EVENTS[name] = { name = name, codes = { { type = 1, config = config } } }
end

function kernel.offers(name, context)
  if name ~= "cpu_migrations" then return ACCOUNTED[name] ~= nil end
  if context.explaining then return true end
  return require("lupe.perf").can_count(EVENTS.cpu_migrations)
end

---@param names string[]
---@param usage number[]
---@param counts table<string, number>
local function account(names, usage, counts)
  for i = 1, #names do
    local formula = ACCOUNTED[names[i]]
    if formula then counts[names[i]] = formula(usage) end
  end
end

---@param request lupe.Request
---@return lupe.PerfEvent[]
local function events_for(request)
  local by_cpu, events = request.cpus and #request.cpus > 1 and #request.required > 0, {}
  for _, name in ipairs(request.names) do
    if by_cpu or not ACCOUNTED[name] then
      events[#events + 1] = name == "cpu_time" and require("lupe.perf").task_clock or EVENTS[name]
    end
  end
  return events
end

function kernel.prepare(request)
  local events = events_for(request)
  local counting = #events > 0 and require("lupe.perf").session(events, request.cpus) or {}
  local function collect(_, outcome)
    local report, accounted = counting.collect and counting:collect(outcome) or { missing = {} }, {}
    account(request.names, outcome.usage, accounted)
    report.total, report.missing_in_columns = report.total or {}, {}
    for name, count in pairs(accounted) do
      local in_rows = report.rows and report.rows[1].counts[name] and not report.missing[name]
      -- Events miss the start of exec and the end of exit, so their time would be less than the user time.
      if not in_rows or name == "cpu_time" then report.total[name] = count end
      report.missing_in_columns[name], report.missing[name] = report.missing[name], nil
    end
    if report.rows and report.quality then -- only the events miss what ran outside the list
      local mark = report.quality["*"]
      report.quality = {}
      for name in pairs(report.rows[1].counts) do
        report.quality[name] = mark
      end
    end
    return report
  end
  return { attach = counting.attach, collect = collect, close = counting.close }
end

function kernel.open(request)
  local names, own_usage = request.names, core.process.own_usage
  local events = events_for { names = names, required = {}, wanted = {} }
  local accounting = require("lupe.sources").handle(6, function(usage)
    usage[1], usage[2], usage[3], usage[4], usage[5], usage[6] = own_usage()
  end, function(usage, counts) account(names, usage, counts) end)
  if #events == 0 then return accounting end
  local counting = require("lupe.perf").handle(events)
  local both = {}
  for _, method in ipairs { "start", "stop", "read", "close" } do
    both[method] = function(_, counts)
      accounting[method](accounting, counts)
      return counting[method](counting, counts)
    end
  end
  both.missing = counting.missing
  return both
end

return kernel --[[@as lupe.Source]]

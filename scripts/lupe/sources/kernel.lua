-- Totals come from process accounting, which needs no right and sees inside system calls. Software events add
-- migrations and the share of each CPU, but only where they count the very same thing.
local core = require "lupe.core"

local kernel = { summary = "process accounting and software events", cost = 0, observes = true }

---@param name string
---@param config integer
---@param details table
---@return fun(): lupe.Recipe
local function software(name, config, details)
  local recipe
  return function()
    recipe = recipe or require("lupe.perf").software(name, config, details)
    return recipe
  end
end

---Faults happen inside the kernel too. Counted in user mode alone they would be too few.
local EVERYWHERE = { modes = "both" }

---A usage is user and system time, minor and major faults, voluntary and involuntary switches.
---@type lupe.Accounted
local KNOWN = {
  cpu_time = {
    of_usage = function(usage) return usage[1] + usage[2] end,
    recipe = software("cpu_time", 1, { scale = 1e-9 }),
    live = "anywhere",
    seconds = true,
  },
  user_time = { of_usage = function(usage) return usage[1] end, live = "anywhere", seconds = true },
  system_time = { of_usage = function(usage) return usage[2] end, live = "anywhere", seconds = true },
  page_faults = {
    of_usage = function(usage) return usage[3] + usage[4] end,
    recipe = software("page_faults", 2, EVERYWHERE),
    live = "tasks",
  },
  major_faults = {
    of_usage = function(usage) return usage[4] end,
    recipe = software("major_faults", 6, EVERYWHERE),
    live = "tasks",
  },
  context_switches = {
    of_usage = function(usage) return usage[5] + usage[6] end,
    recipe = software("context_switches", 3, EVERYWHERE),
  },
  involuntary_switches = { of_usage = function(usage) return usage[6] end },
  cpu_migrations = { recipe = software("cpu_migrations", 4, EVERYWHERE) },
}

---The accounts leave out the children of a process that ignores SIGCHLD. This event does not, and cannot otherwise exceed them.
local WITNESS = { name = "minor faults in user mode", recipe = software("minor_faults", 5, {}), slack = 16 }
local UNACCOUNTED =
  { incomplete = "a process ignored SIGCHLD, so its children are not in the kernel's accounts" }

function kernel.offers(name, context)
  local quantity, mode = KNOWN[name], context.mode
  if not quantity or context.explaining then return quantity ~= nil end
  if mode and (mode.scope or mode.unpinned) then
    local route, refusal = require("lupe.accounting").route(quantity, mode)
    return route ~= nil, refusal
  end
  if quantity.of_usage then return true end
  return require("lupe.perf").can_count(quantity.recipe())
end

---@param names string[]
---@param usage number[]
---@param counts table<string, number>
local function account(names, usage, counts)
  for i = 1, #names do
    local formula = KNOWN[names[i]].of_usage
    if formula then counts[names[i]] = formula(usage) end
  end
end

---@param names string[]
---@param in_columns? boolean Whether events must also split what the accounts give as a whole.
---@return lupe.PerfItem[]
---@return table<string, lupe.Refusal> refused
local function items_for(names, in_columns)
  local items, refused = {}, {}
  for _, name in ipairs(names) do
    local quantity = KNOWN[name]
    if quantity.recipe and (in_columns or not quantity.of_usage) then
      local perf = require "lupe.perf"
      local allowed, refusal = perf.can_count(quantity.recipe())
      items[#items + 1], refused[name] = allowed and perf.item(name, quantity.recipe()) or nil, refusal
    end
  end
  return items, refused
end

---Puts the accounts of a command that has ended into the events' report.
---@param report lupe.Report
---@param request lupe.Request
---@param usage number[]
---@return lupe.Report
local function settle(report, request, usage)
  local accounted = {}
  account(request.names, usage, accounted)
  report.missing_in_columns, report.steps = report.missing_in_columns or {}, nil
  local has_gap = (report.total[WITNESS.name] or 0) > usage[3] + WITNESS.slack
  for name, count in pairs(accounted) do
    local in_rows = report.rows[2] and report.rows[1].counts[name] and not report.missing[name]
    if request.mode and request.mode.sampled then count = math.max(count, report.total[name] or 0) end -- as sampled
    -- Events miss the start of exec and the end of exit, so their time would be less than the user time.
    if not in_rows or KNOWN[name].seconds then
      report.total[name] = count
      if has_gap then
        report.total_quality = report.total_quality or {}
        report.total_quality[name] = UNACCOUNTED
      end
    end
    report.missing_in_columns[name], report.missing[name] = report.missing[name], nil
  end
  return report
end

---@param request lupe.Request
---@return lupe.Session
---@return table<string, lupe.Refusal>? refused
local function command_session(request)
  local mode = request.mode or {}
  if mode.sampled then return require("lupe.accounting").session(KNOWN, request) end
  local in_columns = mode.per_thread or request.cpus and #request.cpus > 1 and #request.required > 0
  local items, refused = items_for(request.names, in_columns)
  local wants_events = items[1] or next(refused) or (request.missing or {}).cpu_migrations
  if wants_events and require("lupe.perf").can_count(WITNESS.recipe()) then
    items[#items + 1] = require("lupe.perf").item(WITNESS.name, WITNESS.recipe())
  end
  if items[1] then return require("lupe.perf").session(items, request), refused end
  return { collect = function() return { total = {}, rows = {}, missing = {} } end }, refused
end

function kernel.prepare(request)
  if request.mode and (request.mode.scope or request.mode.unpinned) then
    return require("lupe.accounting").session(KNOWN, request)
  end
  local session, refused = command_session(request)
  local collect = session.collect
  function session:collect(outcome)
    local report = collect(self, outcome)
    for name, refusal in pairs(refused or {}) do
      report.missing[name] = refusal
    end
    return outcome.usage and settle(report, request, outcome.usage) or report
  end
  return session
end

function kernel.mark(request, orders)
  return require "lupe.markers.accounts"(request, orders, items_for(request.names))
end

function kernel.open(request)
  local names, own_usage = request.names, core.process.own_usage
  local items = items_for(names)
  local accounts = require("lupe.sources").handle(6, function(usage)
    usage[1], usage[2], usage[3], usage[4], usage[5], usage[6] = own_usage()
  end, function(usage, counts) account(names, usage, counts) end)
  if #items == 0 then return accounts end
  local counting = require("lupe.perf").handle(items)
  local both = {}
  for _, method in ipairs { "start", "stop", "read", "close" } do
    both[method] = function(_, counts)
      accounts[method](accounts, counts)
      return counting[method](counting, counts)
    end
  end
  both.missing = counting.missing
  return both
end

return kernel --[[@as lupe.Source]]

local tasks = require "lupe.tasks"

---The kernel source's counts of work that has not ended: a command in a timeline, another process, or whole CPUs.
---Software events give what they can, and /proc the rest, in ticks.
local accounting = {}

---@class lupe.KernelQuantity
---@field of_usage? fun(usage: number[]): number
---@field recipe? fun(): lupe.Recipe
---@field live? "anywhere"|"tasks" What /proc shows it for.
---@field seconds? boolean

local ONLY_AT_THE_END = { reason = "the kernel tells it only for a command that has ended" }
local GONE = "the process was gone before its last moments could be read"
local UNAWAITED = "processes ended that no parent among them waited for, so their last moments are unknown"
local FINEST_SPLIT = 0.25 -- seconds
local TOO_COARSE = {
  reason = "the kernel tells it in ticks of 10 ms",
  remedy = "A timeline has it for intervals from 250 ms on.",
}

---Where a quantity comes from while the work goes on.
---@param quantity lupe.KernelQuantity
---@param mode lupe.Mode
---@return "event"|"proc"|nil
---@return lupe.Refusal?
function accounting.route(quantity, mode)
  local whole_cpus = mode.scope == "cpus"
  local refusal = ONLY_AT_THE_END
  if quantity.recipe and not (whole_cpus and quantity.seconds) then -- a CPU's clock runs on while it idles
    local allowed, refused = require("lupe.perf").can_count(quantity.recipe(), mode)
    if allowed then return "event" end
    refusal = refused or refusal
  end
  local on_some_cpus = mode.unpinned or mode.scope == "process" and mode.cpus
  if quantity.live and on_some_cpus then
    return nil, quantity.recipe and refusal or { reason = "the kernel does not tell it for each CPU" }
  end
  if quantity.live == "anywhere" or quantity.live and not whole_cpus then return "proc" end
  return nil, refusal
end

---@param now number[]
---@param start number[]
---@return number[]
local function growth(now, start)
  local usage = {}
  for i = 1, #now do -- whole ticks, without the dust of a subtraction
    usage[i] = math.max(math.floor((now[i] - start[i]) * 100 + 0.5) / 100, 0)
  end
  return usage
end

---@alias lupe.Accounted table<string, lupe.KernelQuantity>

---@param accounted lupe.Accounted
---@param cpus integer[]
---@return table meter
local function cpu_meter(accounted, cpus)
  local start
  local function add(report)
    local now = tasks.cpu_usage()
    for i, cpu in ipairs(cpus) do
      report.rows[i] = report.rows[i] or { cpu = cpu, counts = {} }
      local usage = now[cpu] and start[cpu] and growth(now[cpu], start[cpu])
      for name, quantity in pairs(accounted) do
        report.rows[i].counts[name] = usage and quantity.of_usage(usage)
        report.total[name] = (report.total[name] or 0) + (report.rows[i].counts[name] or 0)
        if not usage then
          report.missing[name] = { reason = ("/proc/stat does not list CPU %d"):format(cpu) }
        end
      end
    end
  end
  return { begin = function() start = tasks.cpu_usage() end, add = add }
end

---@param accounted lupe.Accounted
---@param pid? integer The default is the command.
---@return table meter
local function tree_meter(accounted, pid)
  local meter, start, latest = {}, nil, nil
  local tree ---@type lupe.Census
  local function read(outcome)
    local now = tree:read(outcome)
    latest = now or latest
    return now ~= nil
  end
  function meter.attach(command) tree = require("lupe.census").new(pid or command, not pid) end
  function meter.begin()
    if pid then read() end
    start = pid and latest or not pid and { 0, 0, 0, 0 }
  end
  function meter.poll() read() end
  function meter.add(report, outcome)
    local flaw = not read(outcome) and GONE or tree.lost and UNAWAITED or nil
    local usage = start and latest and growth(latest, start)
    for name, quantity in pairs(accounted) do
      report.total[name] = usage and quantity.of_usage(usage)
      report.missing[name] = not usage and { reason = "/proc does not show the process" } or nil
      report.quality[name] = flaw and { incomplete = flaw }
    end
  end
  function meter.close() return tree and tree:close() end
  return meter
end

---Reading /proc costs more than all the rest of a sample. In short intervals it is not done for the split of CPU time
---alone, which its ticks would hardly show.
---@param accounted lupe.Accounted
---@param refused table<string, lupe.Refusal>
local function drop_split(accounted, refused)
  for _, quantity in pairs(accounted) do
    if quantity.recipe then return end
  end
  for name in pairs(accounted) do
    accounted[name], refused[name] = nil, TOO_COARSE
  end
end

---@param known lupe.Accounted The kernel source's quantities.
---@param request lupe.Request
---@return lupe.Session
function accounting.session(known, request)
  local mode, items, accounted, refused = assert(request.mode), {}, {}, {}
  for _, name in ipairs(request.names) do
    local route, refusal = accounting.route(known[name], mode)
    items[#items + 1] = route == "event" and require("lupe.perf").item(name, known[name].recipe()) or nil
    accounted[name], refused[name] = route == "proc" and known[name] or nil, refusal
  end
  if items[1] and not mode.scope and (mode.every or math.huge) < FINEST_SPLIT then
    drop_split(accounted, refused)
  end
  local counting = items[1] and require("lupe.perf").session(items, request)
  local meter = next(accounted)
    and (mode.scope == "cpus" and cpu_meter(accounted, mode.cpus) or tree_meter(accounted, mode.pid))
  local polled, session = meter and mode.pid and not mode.every, {}
  for _, hook in ipairs { "attach", "begin", "poll", "close" } do
    session[hook] = function(_, pid)
      if counting then counting[hook](counting, pid) end
      if meter and meter[hook] and (hook ~= "poll" or polled) then meter[hook](pid) end
    end
  end
  function session.collect(_, outcome)
    local report = counting and counting:collect(outcome) or { total = {}, rows = {}, missing = {} }
    report.quality, report.steps = report.quality or {}, {}
    if meter then meter.add(report, outcome) end
    for name, quantity in pairs(accounted) do
      report.steps[name] = quantity.seconds and tasks.tick or nil
    end
    for name, refusal in pairs(refused) do
      report.missing[name] = refusal
    end
    return report
  end
  if counting and not meter then session.counters = function() return counting:counters() end end
  session.every = polled and 0.05 or nil -- once the process is gone, /proc has nothing more to tell
  return session
end

return accounting

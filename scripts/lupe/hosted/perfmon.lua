-- LIKWID's perfmon calls, by their names. Its numbers count from 0.
local errors = require "lupe.errors"

local perfmon = {}

---@class lupe.PerfmonSet
---@field group lupe.Group
---@field watch lupe.CpuCounters
---@field events { name?: string, event: string, counter: string }[] One with no name only holds its place.
---@field entries table<"sum"|"last", lupe.Entry> Made on demand, after each read.

---@type integer[]?
local cpus
---@type lupe.PerfmonSet[]
local sets = {}
local active = -1

---@param id integer
---@return lupe.PerfmonSet
local function set_of(id)
  return sets[(id < 0 and active or id) + 1]
    or errors.raise(id < 0 and "perfmon_setupCounters has not been called" or "there is no group " .. id)
end

function perfmon.finalize()
  for _, set in ipairs(sets) do
    set.watch:close()
  end
  cpus, sets, active = nil, {}, -1
  return 0
end

function perfmon.init(_, ...)
  local listed, seen = { ... }, {}
  if cpus and table.concat(cpus, ",") == table.concat(listed, ",") then return 0 end
  local online = require("lupe.cpus").set(require("lupe.machine").online_cpus())
  if not listed[1] then errors.raise "no CPU is given" end
  for _, cpu in ipairs(listed) do
    if seen[cpu] or not online[cpu] then
      errors.raise(("CPU %d is %s"):format(cpu, seen[cpu] and "given twice" or "not online"))
    end
    seen[cpu] = true
  end
  perfmon.finalize()
  cpus = listed
  return 0
end

---A caller counts the events of its own string, so MERGE keeps its place there, though the kernel does its job.
---@param given string
---@param planned lupe.Plan
---@return table[]
local function events_of(given, planned)
  local group, sources, events = planned.groups[1], {}, {}
  for _, name in ipairs(group.group.counts) do
    sources[name] = (planned.source_of[group.events[name] or name] or {}).name
  end
  local labels = require("lupe.likwid.counts").labels {
    count_names = group.group.counts,
    sources = sources,
    events = group.events,
  }
  for i, name in ipairs(group.group.counts) do
    events[i] = { name = name, event = labels[name][1], counter = labels[name][2] }
  end
  for i, word in ipairs(require("lupe.events.spelling").split(given)) do
    if word:find "^MERGE:" then table.insert(events, i, { event = "MERGE", counter = word:sub(7) }) end
  end
  return events
end

function perfmon.addEventSet(given)
  if not cpus then return errors.raise "perfmon_init has not been called" end
  local group = require("lupe.group").find(given or errors.raise "no group is given")
  local variable = os.getenv "LIKWID_PERF_PID"
  local pid = variable
    and (
      require("lupe.options").pid(variable) or errors.raise "LIKWID_PERF_PID is not the number of a process"
    )
  local watch = require("lupe.hosted.watch").new(group, cpus, pid)
  sets[#sets + 1] = { group = group, watch = watch, events = events_of(given, watch.plan), entries = {} }
  return #sets - 1
end

function perfmon.setupCounters(_, id)
  local set = set_of(id)
  if active >= 0 and set ~= set_of(active) then set_of(active).watch:close() end
  set.watch:open()
  active = id < 0 and active or id
  return 0
end

for call, method in pairs { startCounters = "start", readCounters = "read", stopCounters = "stop" } do
  perfmon[call] = function()
    local set = set_of(-1)
    set.watch[method](set.watch)
    set.entries = {}
    return 0
  end
end

function perfmon.switchActiveGroup(_, id)
  local running = set_of(id) and active >= 0 and set_of(active).watch.since
  if running then perfmon.stopCounters() end
  perfmon.setupCounters(nil, id)
  return running and perfmon.startCounters() or 0
end

---@param set lupe.PerfmonSet
---@param span "sum"|"last"
---@return lupe.Entry
local function entry_of(set, span)
  local folded = set.watch[span] or errors.raise "the counters have not been read yet"
  set.entries[span] = set.entries[span] or set.watch:result(folded).results[1]
  return set.entries[span]
end

---Callers add up the CPUs, so those that share a socket's counter with an earlier one show 0.
---@param entry lupe.Entry
---@param kind "counts"|"metrics"
---@param name? string
---@param thread integer
---@return number?
local function value_of(entry, kind, name, thread)
  local column = entry.columns[thread + 1]
  if not column or not name then return nil end
  local is_shared = (entry.missing_in_columns[name] or ""):find "a whole socket"
  return column[kind][name] or is_shared and 0 or nil
end

for infix, span in pairs { [""] = "sum", Last = "last" } do
  perfmon["get" .. infix .. "Result"] = function(_, id, index, thread)
    local set = set_of(id)
    local event = set.events[index + 1] or {}
    return event.event == "MERGE" and 0 or value_of(entry_of(set, span), "counts", event.name, thread)
  end
  perfmon["get" .. infix .. "Metric"] = function(_, id, index, thread)
    local entry = entry_of(set_of(id), span)
    return value_of(entry, "metrics", entry.metric_names[index + 1], thread)
  end
  perfmon["get" .. infix .. "TimeOfGroup"] = function(_, id)
    local folded = set_of(id).watch[span]
    return folded and folded.total.time or 0
  end
end

---@param id integer
---@return lupe.Metric[]
local function metrics_of(id) return set_of(id).watch.plan.groups[1].metrics end

function perfmon.getNumberOfGroups() return #sets end
function perfmon.getNumberOfThreads() return cpus and #cpus or 0 end
function perfmon.getIdOfActiveGroup() return active end
function perfmon.getNumberOfEvents(_, id) return #set_of(id).events end
function perfmon.getNumberOfMetrics(_, id) return #metrics_of(id) end
function perfmon.getGroupName(_, id) return nil, set_of(id).group.name end
function perfmon.getGroupInfoShort(_, id) return nil, set_of(id).group.summary end
function perfmon.getEventName(_, id, index) return nil, (set_of(id).events[index + 1] or {}).event end
function perfmon.getCounterName(_, id, index) return nil, (set_of(id).events[index + 1] or {}).counter end
function perfmon.getMetricName(_, id, index) return nil, (metrics_of(id)[index + 1] or {}).label end

function perfmon.cpus(list)
  if os.getenv "LIKWID_IGNORE_CPUSET" then require("lupe.pin").ignore_mask() end
  return require "lupe.cpus"(list or errors.raise "no CPU list is given", { logical = true })
end

---@return integer[] facts Family, model, stepping, whether it is Intel's, and the number of general counters.
function perfmon.processor()
  local vendor, family, model, stepping =
    require("lupe.machine").processor().key:match "^(%a+)%-(%d+)%-(%x+)%-(%x+)$"
  local counters = require("lupe.pmu").find("cpu")[1] and require("lupe.families").kinds()[1].family.counters
  return {
    tonumber(family) or 0,
    tonumber(model or "0", 16),
    tonumber(stepping or "0", 16),
    vendor == "GenuineIntel" and 1 or 0,
    counters or 0,
  }
end

function perfmon.family_name() return nil, require("lupe.families").find().name or "" end

function perfmon.short_name()
  local families = require "lupe.families"
  return nil, families.likwid_name() or families.find().id or ""
end

return perfmon

local fold = require "lupe.fold"
local formula = require "lupe.formula"
local new_table = require "table.new"
local quantities = require "lupe.quantities"

---Gives each process its counts, and each subtree its totals.
local totals = {}

---A process with all its descendants.
---@class lupe.Subtree
---@field processes integer
---@field tasks integer Threads, the first of each process among them.
---@field elapsed? number From its start to the last finish.
---@field utime number
---@field stime number
---@field minflt? integer
---@field majflt? integer
---@field peak_memory? integer The largest peak of any one process.
---@field on_core? number User and system time over elapsed time: the CPUs that it kept busy.
---@field on_cpu? number That over the CPUs available.
---@field incomplete? boolean It holds a process whose use is not all known.
---@field counts? table<string, number>
---@field metrics? table<string, number>
---@field quality? table<string, lupe.Quality>

local SUBTREE_KEYS = 16 -- a table that grows is copied several times
local REUSED = "the counts of processes that had the same pid cannot be told apart"

local function plus(a, b) return a and b and a + b end

---@param seconds number
---@return number
function totals.rounded(seconds) return math.floor(seconds * 1e6 + 0.5) / 1e6 end
local rounded = totals.rounded

---The kernel source's quantities, from a process's own accounts.
---@type table<string, fun(process: lupe.Process): number?>
local ACCOUNTED = {
  cpu_time = function(process) return plus(process.utime, process.stime) end,
  user_time = function(process) return process.utime end,
  system_time = function(process) return process.stime end,
  page_faults = function(process) return plus(process.minflt, process.majflt) end,
  major_faults = function(process) return process.majflt end,
  context_switches = function(process) return plus(process.nvcsw, process.nivcsw) end,
  involuntary_switches = function(process) return process.nivcsw end,
}

---On_Core and On_CPU.
---@param user number Seconds.
---@param system number
---@param elapsed? number
---@param cpus integer
---@return number? on_core
---@return number? on_cpu
function totals.load(user, system, elapsed, cpus)
  if not elapsed or elapsed <= 0 then return nil end
  return (user + system) / elapsed, (user + system) / elapsed / cpus
end

---@param sum table
---@param part table
---@param names string[]
local function add_counts(sum, part, names)
  for _, name in ipairs(names) do
    sum.counts[name] = plus(sum.counts[name], part.counts[name])
    if part.quality then fold.mark(sum, name, part.quality[name]) end
  end
end

---Adds one subtree to another, all but its elapsed time.
---@param sum lupe.Subtree
---@param part lupe.Subtree
function totals.merge(sum, part)
  sum.processes, sum.tasks = sum.processes + part.processes, sum.tasks + part.tasks
  sum.utime, sum.stime = plus(sum.utime, part.utime), plus(sum.stime, part.stime)
  sum.minflt, sum.majflt = plus(sum.minflt, part.minflt), plus(sum.majflt, part.majflt)
  if part.peak_memory then sum.peak_memory = math.max(sum.peak_memory or 0, part.peak_memory) end
  sum.incomplete = sum.incomplete or part.incomplete
  if not sum.counts then return end
  for name, count in pairs(sum.counts) do
    local other = part.counts and part.counts[name]
    sum.counts[name] = quantities[name] and quantities[name].mean and other or plus(count, other)
    if part.quality then
      fold.mark(sum --[[@as lupe.Column]], name, part.quality[name])
    end
  end
end

---@param plan lupe.Plan
---@return lupe.Metric[]
local function metrics_of(plan)
  local metrics = {}
  for _, planned in ipairs(plan.groups) do
    table.move(planned.metrics, 1, #planned.metrics, #metrics + 1, metrics)
  end
  return metrics
end

---Applies formulas to a subtree's counts.
---@param total lupe.Subtree
---@param metrics lupe.Metric[]
---@param timed boolean Whether elapsed time means anything.
function totals.evaluate(total, metrics, timed)
  if not total.counts then return end
  total.metrics = {}
  for _, metric in ipairs(metrics) do
    local value = formula.apply(metric, total.counts, timed and total.elapsed or nil)
    total.metrics[metric.label] = value
    for _, name in ipairs(value and total.quality and metric.reads or {}) do
      fold.mark(total --[[@as lupe.Column]], metric.label, total.quality[name])
    end
  end
end

local formulas = setmetatable({}, { __mode = "k" })

---@param tree lupe.Result
---@param plan lupe.Plan
function totals.keep_formulas(tree, plan) formulas[tree] = metrics_of(plan) end

---The formulas of a tree. For a stored one, they are those of the known groups that still read the same.
---@param tree lupe.Tree
---@return lupe.Metric[]
function totals.formulas(tree)
  if formulas[tree] then return formulas[tree] end
  local metrics = {}
  for _, entry in ipairs(tree.results) do
    local name = entry.group == "IPC" and "TMA" or entry.group:match "^[%w_]+$"
    local found, group = pcall(require("lupe.group").find, name)
    for _, metric in ipairs(found and group:expand() or {}) do
      local same = entry.formulas[metric.label] == require("lupe.code").of_formula(metric.formula)
      metrics[#metrics + 1] = same and metric or nil
    end
  end
  return metrics
end

---Where each count of a process comes from.
---@class lupe.TreeCounts
---@field accounted string[]
---@field in_columns string[]
---@field constant table<string, number> Levels, such as the clock, which hold for all.
---@field key_of table<string, string> Each name's quantity or event.

---@param plan lupe.Plan
---@param whole lupe.Folded
---@param divided boolean Whether the columns are those of threads.
---@param missing table<string, string>
---@return lupe.TreeCounts
local function sort_counts(plan, whole, divided, missing)
  local sorted = { accounted = {}, in_columns = {}, constant = {}, key_of = {} }
  for _, planned in ipairs(plan.groups) do
    for key in pairs(require("lupe.plan").names_of(plan, planned)) do
      sorted.key_of[key] = plan.source_of[key] and whole.total.counts[key] and key
    end
    for name, event in pairs(planned.events) do
      sorted.key_of[name], sorted.key_of[event] = whole.total.counts[event] and event, nil
    end
  end
  for name, key in pairs(sorted.key_of) do
    if ACCOUNTED[key] then
      table.insert(sorted.accounted, name)
    elseif quantities[key] and quantities[key].mean then
      sorted.constant[name] = whole.total.counts[key]
    elseif divided and not whole.missing_in_columns[key] then
      table.insert(sorted.in_columns, name)
    else
      missing[name] = (whole.missing_in_columns[key] or {}).reason
        or ("the %s source gave it only for the whole run"):format(plan.source_of[key].name)
    end
  end
  return sorted
end

---@param columns lupe.Column[]
---@param sorted lupe.TreeCounts
---@return table<integer, lupe.Column>
local function sum_by_pid(columns, sorted)
  local by_pid = {}
  for _, column in ipairs(columns) do
    for name, key in pairs(sorted.key_of) do
      column.counts[name] = column.counts[key]
    end
    local sum = by_pid[column.pid or 0]
    if sum then add_counts(sum, column, sorted.in_columns) end
    by_pid[column.pid or 0] = sum or column
  end
  return by_pid
end

---@param list lupe.Process[]
---@param sorted lupe.TreeCounts
---@param columns lupe.Column[]
---@param missing table<string, string>
local function give_counts(list, sorted, columns, missing)
  local by_pid, users = sum_by_pid(columns, sorted), {}
  for _, process in ipairs(list) do
    users[process.pid] = (users[process.pid] or 0) + 1
  end
  for _, process in ipairs(list) do
    local own, total, column = {}, process.total, users[process.pid] == 1 and by_pid[process.pid]
    process.counts, total.counts = own, {}
    for _, name in ipairs(sorted.accounted) do
      own[name] = ACCOUNTED[name](process)
    end
    for _, name in ipairs(sorted.in_columns) do
      own[name] = column and column.counts[name] or nil
      if column and column.quality then
        fold.mark(total --[[@as lupe.Column]], name, column.quality[sorted.key_of[name]])
      end
      if not column then
        missing[name] = missing[name] or users[process.pid] > 1 and REUSED or "a process was not counted"
      end
    end
    for name in pairs(sorted.key_of) do
      total.counts[name] = own[name] or sorted.constant[name]
    end
  end
end

---Under a translator, faults and memory are its own. Under a model, so is time.
---@param process lupe.Process
---@param time_source string
local function forget_distorted(process, time_source)
  process.peak_memory, process.nvcsw, process.nivcsw = nil, nil, nil
  for i = 0, #(process.thread_list or {}) do
    local task = i == 0 and process or process.thread_list[i]
    task.minflt, task.majflt = nil, nil
    if time_source == "modelled" then
      task.utime, task.stime = nil, nil
    end
  end
end

---@param process lupe.Process
---@param time_source string
---@return lupe.Subtree
local function start_total(process, time_source)
  local total = new_table(0, SUBTREE_KEYS)
  total.processes, total.tasks, total.elapsed = 1, process.threads, process.elapsed
  total.incomplete = not (process.finish and process.utime) or nil
  if time_source ~= "native" then forget_distorted(process, time_source) end
  if time_source ~= "modelled" then
    total.utime, total.stime = process.utime or 0, process.stime or 0
  end
  if time_source == "native" then
    total.minflt, total.majflt, total.peak_memory =
      process.minflt or 0, process.majflt or 0, process.peak_memory
  end
  return total
end

---The first subtree also has what no process could be given.
---@param total lupe.Subtree
---@param whole lupe.Column
---@param sorted lupe.TreeCounts
local function take_whole(total, whole, sorted)
  for name, key in pairs(sorted.key_of) do
    total.counts[name] = not ACCOUNTED[key] and whole.counts[key] or total.counts[name]
    fold.mark(total --[[@as lupe.Column]], name, (whole.quality or {})[key])
  end
end

---@param list lupe.Process[]
---@param plan lupe.Plan
---@param whole lupe.Folded
---@param cpus integer
---@param has_counts boolean Whether the groups say more than the times do.
---@return table<string, string> missing Why processes lack a value.
function totals.add(list, plan, whole, cpus, has_counts)
  local missing, metrics = {}, metrics_of(plan)
  for _, process in ipairs(list) do
    process.total = start_total(process, whole.time_source)
  end
  if plan.translator then
    missing[(whole.time_source == "modelled" and "CPU times, " or "") .. "faults and peak memory"] =
      "they would describe the translator, not the program"
  end
  local sorted = sort_counts(plan, whole, #whole.columns > 1 or #whole.columns == #list, missing)
  if has_counts then give_counts(list, sorted, whole.columns, missing) end
  for id = #list, 1, -1 do -- children come after their parents
    local process = list[id]
    local total, parent = process.total, list[process.parent]
    if id == 1 and has_counts then take_whole(total, whole.total, sorted) end
    if total.utime then
      total.utime, total.stime = rounded(total.utime), rounded(total.stime)
      total.on_core, total.on_cpu = totals.load(total.utime, total.stime, total.elapsed, cpus)
    end
    totals.evaluate(total, metrics, whole.time_source ~= "modelled")
    if parent then
      totals.merge(parent.total, total)
      local reach = rounded(process.start + (total.elapsed or 0) - parent.start)
      parent.total.elapsed = math.max(parent.total.elapsed or 0, reach)
    end
  end
  return missing
end

return totals

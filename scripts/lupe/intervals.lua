local fold = require "lupe.fold"
local quantities = require "lupe.quantities"

---The counts of one interval after another, for timelines and rotation.
local intervals = {}

---What a total has grown by. One that falls back for a moment has not grown until it passes its old value.
---@param marks table<string, number> The highest values so far.
---@param totals table<string, number>
---@param into table<string, number>
local function add_growth(marks, totals, into)
  for name, total in pairs(totals) do
    local before = marks[name] or 0
    if quantities[name] and quantities[name].mean then
      into[name] = total
    elseif total > before then -- seconds are whole nanoseconds, and should not show a subtraction's dust
      local growth = total % 1 == 0 and before % 1 == 0 and total - before
        or math.floor((total - before) * 1e9 + 0.5) / 1e9
      into[name], marks[name] = (into[name] or 0) + growth, total
    else
      into[name] = into[name] or 0
    end
  end
end

---Makes intervals of a session's totals so far. The last totals also answer its next `collect`.
---@param session lupe.Session
---@param by_cpu boolean Whether to keep rows. Those of threads are summed, since they come and go.
---@return fun(outcome: lupe.Outcome): lupe.Report
local function differences(session, by_cpu)
  local marks, row_marks, lacked = {}, {}, {}
  return function(outcome)
    local totals = session:collect(outcome)
    if not outcome.running then session.collect = function() return totals end end
    local report = { total = {}, rows = {}, missing = {}, quality = totals.quality, steps = totals.steps }
    report.missing_in_columns = totals.missing_in_columns
    local sums, seen = {}, {}
    for i, row in ipairs(totals.rows or {}) do
      local key = row.tid and (row.pid or 0) * 2 ^ 23 + row.tid or -1 - (row.cpu or i)
      local counts = by_cpu and {} or sums
      -- A thread has another row after an exec, and a later thread may have its ids.
      local nth, of_thread = (seen[key] or 0) + 1, row_marks[key] or {}
      seen[key], row_marks[key], of_thread[nth] = nth, of_thread, of_thread[nth] or {}
      add_growth(of_thread[nth], row.counts, counts)
      report.rows[i] = by_cpu and { cpu = row.cpu, tid = row.tid, counts = counts, quality = row.quality }
        or nil
    end
    add_growth(marks, totals.total or {}, report.total)
    for name, sum in pairs(sums) do
      report.total[name] = report.total[name] or sum
    end
    -- What was unknown at the start of the interval is missing too.
    for _, missing in ipairs { lacked, totals.missing or {} } do
      for name, refusal in pairs(missing) do
        report.missing[name] = refusal
      end
    end
    lacked = totals.missing or {}
    return report
  end
end

---Gives the function that ends an interval and returns its counts.
---@param plan lupe.Plan
---@param sessions lupe.Session[] One for each of the plan's requests.
---@param cpus? integer[]
---@return fun(outcome: lupe.Outcome, seconds: number): lupe.Folded
function intervals.reader(plan, sessions, cpus)
  local samplers, deliveries, run = {}, {}, { cpus = cpus }
  for i, session in ipairs(sessions) do
    samplers[i] = session.sample and function(outcome) return session:sample(outcome) end
      or differences(session, cpus ~= nil)
    deliveries[i] = { request = plan.requests[i] }
  end
  return function(outcome, seconds)
    for i = 1, #samplers do
      local report = samplers[i](outcome)
      if not cpus and report.rows and report.rows[1] then report.rows = nil end
      deliveries[i].report = report
    end
    run.time = seconds
    return fold.run(plan, deliveries, run)
  end
end

---@param sum lupe.Column
---@param column lupe.Column
local function add_column(sum, column)
  sum.time = column.time and (sum.time or 0) + column.time
  local weight = column.time and sum.time > 0 and column.time / sum.time or 1
  for name, count in pairs(weight < 1 and sum.counts or {}) do -- a slow sensor gives nothing for a short interval
    if not column.counts[name] and not (quantities[name] and quantities[name].mean) then
      sum.counts[name] = count % 1 == 0 and math.floor(count / (1 - weight) + 0.5) or count / (1 - weight)
      fold.mark(sum, name, { running_share = 1 - weight })
    end
  end
  for name, count in pairs(column.counts) do
    local before, is_mean = sum.counts[name], quantities[name] and quantities[name].mean
    sum.counts[name] = before and before + (is_mean and (count - before) * weight or count) or count
    fold.mark(sum, name, column.quality and column.quality[name])
  end
end

---Adds an interval to a sum of them.
---@param sum? lupe.Folded
---@param interval lupe.Folded
---@return lupe.Folded
function intervals.add(sum, interval)
  sum = sum
    or {
      total = { counts = {} },
      columns = {},
      time_source = interval.time_source,
      missing = interval.missing,
      missing_in_columns = interval.missing_in_columns,
    }
  add_column(sum.total, interval.total)
  for i, column in ipairs(interval.columns) do
    sum.columns[i] = sum.columns[i] or { cpu = column.cpu, counts = {} }
    add_column(sum.columns[i], column)
  end
  return sum
end

return intervals

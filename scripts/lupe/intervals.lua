local fold = require "lupe.fold"
local quantities = require "lupe.quantities"

---The counts of one interval after another, for timelines and rotation.
local intervals = {}

---@param name string
---@return boolean?
local function is_mean(name) return quantities[name] and quantities[name].mean end

---What a total has grown by. One that falls back for a moment has not grown until it passes its old value.
---@param marks table<string, number> The highest values so far.
---@param totals table<string, number>
---@param into table<string, number>
local function add_growth(marks, totals, into)
  for name, total in pairs(totals) do
    local before = marks[name] or 0
    if is_mean(name) then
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

---For each sum and name: the count so far, and the seconds of the intervals that had one.
---@type table<lupe.Column, table<string, { count: number, seconds: number, marks: table }>>
local ledgers = setmetatable({}, { __mode = "k" })

---A slow sensor gives nothing for a short interval, nor does an event that got no counter. The others' rate fills
---the gap.
---@param sum lupe.Column
---@param column lupe.Column
local function add_column(sum, column)
  local ledger, seconds = ledgers[sum] or {}, column.time or 0
  ledgers[sum], sum.time, sum.quality = ledger, column.time and (sum.time or 0) + seconds, nil
  for name, count in pairs(column.counts) do
    local part = ledger[name] or { count = 0, seconds = 0, marks = {} }
    ledger[name], part.seconds = part, part.seconds + seconds
    local weight = part.seconds > 0 and seconds / part.seconds or 1
    part.count = part.count + (is_mean(name) and (count - part.count) * weight or count)
    fold.mark(part.marks, name, column.quality and column.quality[name])
  end
  for name, part in pairs(ledger) do
    local share = part.seconds > 0 and not is_mean(name) and part.seconds / sum.time or 1
    local count = part.count / share
    local real = is_mean(name) or part.count % 1 ~= 0 or name:find "energy"
    sum.counts[name] = not real and math.floor(count + 0.5) or count
    fold.mark(sum, name, part.marks.quality and part.marks.quality[name])
    if share < 1 then fold.mark(sum, name, { running_share = share }) end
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
  for _, list in ipairs { "columns", "devices" } do
    for i, column in ipairs(interval[list] or {}) do
      sum[list] = sum[list] or {}
      sum[list][i] = sum[list][i] or { cpu = column.cpu, gpu = column.gpu, counts = {} }
      add_column(sum[list][i], column)
    end
  end
  return sum
end

return intervals

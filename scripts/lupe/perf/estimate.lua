local clear = require "table.clear"

---From what the counters saw to a source's report: scaling what was multiplexed, and applying the recipes.
local estimate = {}

local FULL_SHARE = 0.999 -- two clocks read a moment apart never agree exactly
local READ_SKEW = 2e4 -- nanoseconds
local NEGLIGIBLE = 0.01

---@type lupe.Refusal
local NEVER_COUNTED = {
  reason = "the event never got a counter",
  remedy = "Run for longer, count fewer events at once, or free a counter with `sudo sysctl kernel.nmi_watchdog=0`.",
}
---@type lupe.Refusal
local SHARED = { reason = "a whole socket or cache shares this counter, so only its first CPU shows it" }

---@param value number
---@param running number
---@param span number
---@return number? count Missing if it never had a counter.
---@return number? share If it was scaled up.
local function scale(value, running, span)
  if running == 0 then return span == 0 and value or nil end
  if running >= span * FULL_SHARE or span - running < math.min(READ_SKEW, span / 20) then return value end
  return value * span / running, running / span
end

---The tally of all. Each part is scaled by itself, and one that never had a counter gets the others' rate.
---@param tallies lupe.PerfTally[]
---@param size integer
---@return lupe.PerfTally
local function pool(tallies, size)
  local all = { value = {}, running = {}, span = {} }
  for n = 1, size do
    local sum, running, span, covered, scaled = nil, 0, 0, 0, false
    for i = 1, #tallies do
      local tally = tallies[i]
      if tally.value[n] then
        local count, share = scale(tally.value[n], tally.running[n], tally.span[n])
        sum, span, scaled =
          (sum or 0) + (count or 0), span + tally.span[n], scaled or share ~= nil or not count
        running = running + ((share or not count) and tally.running[n] or tally.span[n])
        covered = covered + (count and tally.span[n] or 0)
      end
    end
    all.value[n] = scaled and covered > 0 and sum * running / covered or sum
    all.running[n], all.span[n] = running, span
  end
  return all
end

---@param tally lupe.PerfTally
---@param numbers integer[]
---@param time number The longest span of any of the recipe's counters.
---@return number|false|nil count False if it never had a counter, and nil if it is not there.
---@return number? share
local function count_event(tally, numbers, time)
  local sum, least
  for i = 1, #numbers do
    local n = numbers[i]
    if tally.value[n] then
      local count, share = scale(tally.value[n], tally.running[n], tally.span[n])
      if not count then -- a moment on the other kind of core does not cost the whole count
        if tally.span[n] > NEGLIGIBLE * time then return false end
        count, share = 0, 1 - tally.span[n] / time
      end
      sum, least = (sum or 0) + count, share and math.min(least or 1, share) or least
    end
  end
  return sum, least
end

local event_counts = {}

---@param item lupe.PerfItem
---@param tally lupe.PerfTally
---@param numbers table<lupe.Event, integer[]>
---@return number|false|nil count
---@return lupe.Quality?
local function apply(item, tally, numbers)
  local events, time, present, least = item.recipe.events, 0, false, nil
  for i = 1, #events do
    for _, n in ipairs(numbers[events[i]]) do
      time = math.max(time, tally.span[n] or 0)
    end
  end
  clear(event_counts)
  for i = 1, #events do
    local count, share = count_event(tally, numbers[events[i]], time)
    if count == false then return false end
    event_counts[events[i]], present = count, present or count ~= nil
    least = share and math.min(least or 1, share) or least
  end
  if not present and item.shared then return nil end
  local count = item.recipe.combine(event_counts)
  return item.real and count or math.floor(count + 0.5), least and { running_share = least }
end

---@param item lupe.PerfItem
---@param bank lupe.Bank
---@return lupe.Refusal?
local function refusal_of(item, bank)
  for _, event in ipairs(item.recipe.events) do
    for _, n in ipairs(bank.layout.numbers[event]) do
      if bank.refused[n] then return bank.refused[n] end
    end
  end
end

---@param report lupe.Report
---@param item lupe.PerfItem
---@param tallies lupe.PerfTally[]
---@param numbers table<lupe.Event, integer[]>
local function fill_rows(report, item, tallies, numbers)
  local name, at = item.name, 0
  for _, tally in ipairs(tallies) do
    if tally.cpu or tally.tid then
      at = at + 1
      local row = report.rows[at] or { cpu = tally.cpu, pid = tally.pid, tid = tally.tid, counts = {} }
      local count, quality = apply(item, tally, numbers)
      report.rows[at], row.counts[name] = row, count or nil
      if quality then
        row.quality = row.quality or {}
        row.quality[name] = quality
      end
      if not count then report.missing_in_columns[name] = count == false and NEVER_COUNTED or SHARED end
    end
  end
end

---Stores each item's count over all tallies, or why it has none.
---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@param tallies lupe.PerfTally[]
---@param counts table<string, number>
---@param missing table<string, lupe.Refusal>
---@return lupe.Qualities?
function estimate.totals(items, bank, tallies, counts, missing)
  local numbers, refused, qualities = bank.layout.numbers, next(bank.refused), nil
  local all = #tallies == 1 and tallies[1] or pool(tallies, bank.layout.size)
  for i = 1, #items do
    local item = items[i]
    local count, quality = apply(item, all, numbers)
    local refusal = refused and refusal_of(item, bank) or not count and NEVER_COUNTED or nil
    counts[item.name], missing[item.name] = not refusal and count or nil, refusal
    if not refusal and (quality or item.recipe.substitute) then
      qualities, quality = qualities or {}, quality or {}
      qualities[item.name], quality.substitute = quality, item.recipe.substitute
    end
  end
  return qualities
end

---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@param tallies lupe.PerfTally[]
---@return lupe.Report
function estimate.report(items, bank, tallies)
  local report = { total = {}, rows = {}, missing = {}, missing_in_columns = {} }
  report.total_quality = estimate.totals(items, bank, tallies, report.total, report.missing)
  for i = 1, #items do
    local item = items[i]
    if report.total[item.name] then fill_rows(report, item, tallies, bank.layout.numbers) end
    if item.recipe.substitute then
      report.quality = report.quality or {}
      report.quality[item.name] = { substitute = item.recipe.substitute }
    end
  end
  return report
end

return estimate

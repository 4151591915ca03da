local core = require "lupe.core"
local direct = require "lupe.perf.direct"
local errors = require "lupe.errors"
local fold = require "lupe.fold"

---A timeline of perf events alone. After a sleep the caches are cold, and each function that runs costs about as
---much as a system call. So C waits and reads, and an interval that needs no scaling and no mark is worked out in
---straight-line code, in the tables of the one before.
local tape = {}

---@class lupe.PerfCounters
---@field bank lupe.Bank
---@field items lupe.PerfItem[]

---@class lupe.TapeOptions
---@field counters lupe.PerfCounters[]
---@field grid lupe.core.TapeRequest Without the groups.
---@field sample fun(outcome: table, unseen?: boolean): lupe.Interval Ends an interval the general way, with the banks'
---next reading, and delivers it unless it is `unseen`.
---@field deliver fun(interval: lupe.Interval)

local LONGEST_PLAIN = 10 -- seconds; no count passes 2^53 in them, which would want a mark

---@param folded lupe.Folded
---@param counters lupe.PerfCounters[]
---@return boolean
local function is_plain(folded, counters)
  local plain = not (folded.total.quality or folded.columns[2] or folded.devices)
  for _, part in ipairs(counters) do
    plain = plain and direct.is_plain(part.items, part.bank) and not part.bank.sites[1].clock
    for _, item in ipairs(part.items) do
      plain = plain and folded.total.counts[item.name] ~= nil
    end
  end
  return plain
end

---Makes the function that stores the counts between two rows, unless an event lacked its counter for a while.
---@param counters lupe.PerfCounters[]
---@param first table<lupe.OpenGroup, integer> Where each group starts in a row.
---@return fun(now: number[], before: number[], counts: table<string, number>): true?
local function compile(counters, first)
  local checks, stores, constants = {}, {}, {}
  local function growth(cell) return ("(now[%d] - before[%d])"):format(cell, cell) end
  for _, part in ipairs(counters) do
    for _, open in ipairs(part.bank.opened) do
      checks[#checks + 1] = ("if %s ~= %s then return end\n"):format(
        growth(first[open]),
        growth(first[open] + 1)
      )
    end
    local function term(_, open, member) return growth(first[open] + 1 + member) end
    stores[#stores + 1] = direct.stores(part.items, part.bank, term, constants)
  end
  local body = table.concat(checks) .. table.concat(stores) .. "return true"
  return direct.compile("now, before, counts", body, constants)
end

---@param counters lupe.PerfCounters[]
---@param grid lupe.core.TapeRequest
---@return lupe.core.Tape
---@return table<lupe.OpenGroup, integer> first
local function open_tape(counters, grid)
  local first, cell = {}, 2
  grid.leaders, grid.members = {}, {}
  for _, part in ipairs(counters) do
    for _, open in ipairs(part.bank.opened) do
      table.insert(grid.leaders, open[1]:descriptor())
      table.insert(grid.members, #open)
      first[open], cell = cell, cell + 2 + #open
    end
  end
  return core.tape.open(grid), first
end

---Makes a row the next reading of its groups.
---@param row number[]
---@param first table<lupe.OpenGroup, integer>
---@return table outcome
local function put_back(row, first)
  for open, cell in pairs(first) do
    open.taken =
      table.move(row, cell + 2, cell + 1 + #open, 1, { enabled = row[cell], running = row[cell + 1] })
  end
  return { running = true, time = row[1] }
end

---@param counts table<string, number>
---@param sums table<string, table<string, number>>
local function add_sums(counts, sums)
  for name, parts in pairs(sums) do
    counts[name] = fold.sum(counts, name, parts)
  end
end

---@param options lupe.TapeOptions
---@return fun(): boolean follow Hands intervals over until a signal comes, or with true until no more are due.
---@return fun() finish Hands over what is left, and brings the banks up to date.
function tape.new(options)
  local counters, deliver, await = options.counters, options.deliver, core.tape.await
  local reel, first = open_tape(counters, options.grid)
  local now, before, behind = {}, {}, false
  local interval, total, column, sums, store -- `total` is that of the last interval, if it was plain
  local function catch_up()
    if behind then options.sample(put_back(before, first), true) end
    behind = false
  end
  local function sample_generally()
    catch_up()
    interval = options.sample(put_back(now, first))
    total, column = is_plain(interval.folded, counters) and interval.folded.total, interval.folded.columns[1]
    if not total then return end
    store, sums = store or compile(counters, first), next(interval.plan.sums) and interval.plan.sums
    if column then column.counts = total.counts end
  end
  local function run(next_row)
    while true do
      local got, why = next_row(reel, now)
      if got == nil then errors.raise("cannot read a counter: " .. why) end
      if not got then return why end
      local seconds = total and now[1] - before[1]
      if seconds and seconds < LONGEST_PLAIN and store(now, before, total.counts) then
        seconds = seconds * 1e9 + 0.5
        interval.at, total.time, behind = now[1], (seconds - seconds % 1) / 1e9, true
        if column then column.time = total.time end
        if sums then add_sums(total.counts, sums) end
        deliver(interval)
      else
        sample_generally()
      end
      now, before = before, now
    end
  end
  return function() return run(await) end, function()
    run(core.tape.play)
    catch_up()
  end
end

return tape

---How long a region took, and in which columns, when several threads were in it.
local spans = {}

---The tallies of one region that count for one group.
---@class lupe.Spans
---@field [integer] lupe.core.BoardTally
---@field turn integer
---@field time number Elapsed seconds.
---@field critical lupe.core.BoardTally[] Those that make up this time.

---@param tally { pid?: integer, tid?: integer }
---@return number
function spans.thread_key(tally) return tally.pid * 2 ^ 23 + tally.tid end

---@param tallies lupe.core.BoardTally[]
---@return table[] threads Each with its tallies, `time`, `first` and `last`, the earliest to end first.
local function by_thread(tallies)
  local threads, known = {}, {}
  for _, tally in ipairs(tallies) do
    local key = spans.thread_key(tally)
    local thread = known[key] or { time = 0, first = tally.first, last = tally.last }
    threads[#threads + 1], known[key] = not known[key] and thread or nil, thread
    thread[#thread + 1], thread.time = tally, thread.time + tally[0]
    thread.first, thread.last = math.min(thread.first, tally.first), math.max(thread.last, tally.last)
  end
  table.sort(threads, function(a, b) return a.last < b.last end)
  return threads
end

---Threads that work side by side take as long as the slowest, and those that follow each other as long as all.
---So the elapsed time is the longest chain of threads of which each began after the one before had ended.
---@param tallies lupe.core.BoardTally[]
---@return number seconds
---@return lupe.core.BoardTally[] chain
function spans.elapsed(tallies)
  if #tallies == 1 then return tallies[1][0] / 1e9, tallies end
  local threads, best = by_thread(tallies), { [0] = { time = 0 } }
  for i, thread in ipairs(threads) do
    local low, high = 0, i - 1
    while low < high do
      local middle = math.ceil((low + high) / 2)
      if threads[middle].last <= thread.first then
        low = middle
      else
        high = middle - 1
      end
    end
    local time = best[low].time + thread.time
    best[i] = time >= best[i - 1].time and { time = time, thread = thread, rest = best[low] } or best[i - 1]
  end
  local chain, link = {}, best[#threads]
  while link.thread do
    table.move(link.thread, 1, #link.thread, #chain + 1, chain)
    link = link.rest
  end
  return best[#threads].time / 1e9, chain
end

---The finished calls of a region.
---@param region lupe.MarkedRegion
---@param turn integer
---@return lupe.Spans
function spans.of(region, turn)
  local self = { turn = turn }
  for _, tally in ipairs(region) do
    if tally.calls > 0 and tally.turn == self.turn then self[#self + 1] = tally end
  end
  self.time, self.critical = spans.elapsed(self)
  return self
end

---The tallies of each column: by CPU, or else by thread.
---@param self lupe.Spans
---@param by_cpu any
---@return table<number, lupe.core.BoardTally[]>
function spans.columns(self, by_cpu)
  local columns = {}
  for _, tally in ipairs(self) do
    local key = by_cpu and tally.cpu or spans.thread_key(tally)
    columns[key] = columns[key] or {}
    table.insert(columns[key], tally)
  end
  return columns
end

return spans

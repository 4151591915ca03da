-- Energy and GPU counts in regions. A sensor is far too slow for a marker, so Lupe reads it while the command
-- runs and keeps its running total on the board.
local core = require "lupe.core"
local quantities = require "lupe.quantities"

local LEAST_READINGS = 4

---@type lupe.Refusal
local OF_THE_END = { reason = "it is read only when the command has ended" }

---@param request lupe.SourceRequest
---@param orders lupe.MarkerOrders
---@param period number Seconds between two readings.
---@return lupe.RegionReader
return function(request, orders, period)
  local feeds, fed = {}, {}
  for _, name in ipairs(orders.standalone and {} or request.names) do
    if name ~= "temperature" then
      -- A slot holds a whole number. A mean is fed as its integral over time.
      local feed = { name = name, slot = orders:reserve(1), unit = name:find "energy" and 1e-6 or 1 }
      feed.mean, orders.feed_count = quantities[name].mean, orders.feed_count + 1
      feed.unit, feed.index = feed.mean and 1e-3 or feed.unit, orders.feed_count
      feeds[#feeds + 1], fed[#fed + 1], orders.feed_slot = feed, name, orders.feed_slot or feed.slot
      if not feed.mean then
        orders:define(name, { { slot = feed.slot, weight = feed.unit, shared = true } })
      end
    end
  end
  local handle = fed[1] and request.source.open(setmetatable({ names = fed }, { __index = request }))
  local totals, began, qualities = {}, core.system.now(), nil
  if handle then handle:start() end

  local function poll(board)
    qualities = handle:read(totals)
    for _, feed in ipairs(feeds) do
      local seconds = feed.mean and core.system.now() - began or 1
      board:feed(feed.index, (totals[feed.name] or 0) * seconds / feed.unit)
    end
  end

  local function read(spans)
    local report, calls = { total = {}, missing = { temperature = OF_THE_END }, quality = {} }, 0
    for _, tally in ipairs(spans.critical) do
      calls = calls + tally.calls
    end
    -- Each call gains or loses up to one period at its ends.
    local uncertainty = period * math.sqrt(calls) / spans.time
    for _, feed in ipairs(feeds) do
      local name, sum = feed.name, 0
      for _, tally in ipairs(spans.critical) do
        sum = sum + tally[feed.slot] * feed.unit
      end
      report.missing[name] = (handle.missing or {})[name]
        or uncertainty * LEAST_READINGS > 1 and {
          reason = ("the region is too short for a sensor that is read every %g s"):format(period),
        }
        or nil
      report.total[name] = feed.mean and sum / spans.time or sum
      report.quality[name] = { error = uncertainty, substitute = ((qualities or {})[name] or {}).substitute }
    end
    return report
  end
  return { read = read, every = handle and period, poll = handle and poll, close = handle and handle.close }
end

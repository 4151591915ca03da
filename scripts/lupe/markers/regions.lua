local core = require "lupe.core"
local text = require "lupe.text"

---From the threads' records on a board to regions, and to what went wrong with them.
local regions = {}

---One name in all threads.
---@class lupe.MarkedRegion
---@field [integer] lupe.core.BoardTally
---@field name string
---@field parent? string
---@field strays? boolean
---@field unmatched_stops integer
---@field unfinished integer The threads that never ended their last call.
---@field calls integer
---@field time number Of all threads together.

local DISTORTING_SHARE = 0.05
local NAMED_IN_NOTICE = 3

---A thread with no region around this one says nothing against a parent: it may be one of that parent's team.
---@param region lupe.MarkedRegion
---@param record lupe.core.BoardRecord
local function add_record(region, record)
  local differs = record.parent and region.parent and record.parent ~= region.parent
  region.parent, region.strays = region.parent or record.parent, region.strays or record.strays or differs
  region.unmatched_stops = region.unmatched_stops + record.unmatched_stops
  for i = #record, 1, -1 do
    local tally = record[i]
    region[#region + 1], region.unfinished = tally, region.unfinished + (tally.open and 1 or 0)
    region.calls, region.time = region.calls + tally.calls, region.time + tally[0] / 1e9
  end
end

---One that was only registered, or was reset, has nothing to show.
---@param record lupe.core.BoardRecord
---@return boolean
local function is_used(record)
  for _, tally in ipairs(record) do
    if tally.calls > 0 or tally.open then return true end
  end
  return record.unmatched_stops > 0
end

---The regions that were used, each behind its parent.
---@param state lupe.core.BoardState
---@return lupe.MarkedRegion[]
---@return table<string, lupe.MarkedRegion> by_name
function regions.of(state)
  local list, by_name = {}, {}
  for i = #state.records, 1, -1 do
    local record = state.records[i]
    if is_used(record) then
      local region = by_name[record.name]
        or { name = record.name, unmatched_stops = 0, unfinished = 0, calls = 0, time = 0 }
      list[#list + 1], by_name[record.name] = not by_name[record.name] and region or nil, region
      add_record(region, record)
    end
  end
  for _, region in ipairs(list) do
    if region.strays then region.parent = nil end
  end
  return require("lupe.markers.tree").order(list), by_name
end

---@param seconds number
---@return string
local function duration(seconds)
  return seconds < 1e-6 and ("%.0f ns"):format(seconds * 1e9) or ("%.1f us"):format(seconds * 1e6)
end

---What is amiss with a region, by kind.
---@param region lupe.MarkedRegion
---@param state lupe.core.BoardState
---@return table<string, string> Clauses that follow its name.
function regions.warnings(region, state)
  local warnings, mean = {}, region.time / region.calls
  if region.unmatched_stops > 0 then
    warnings.unmatched = ("was stopped %s without a start"):format(
      text.counted(region.unmatched_stops, "time")
    )
  end
  if region.unfinished > 0 then
    warnings.unfinished = ("was never stopped in %s, so only its finished calls count"):format(
      text.counted(region.unfinished, "thread")
    )
  end
  if region.calls > 0 and state.sample_time > DISTORTING_SHARE * mean then
    warnings.short = ("takes %s a call, so the markers' cost of up to %s distorts its time and rates"):format(
      duration(mean),
      duration(state.sample_time)
    )
  end
  return warnings
end

local DROPS = {
  { "unnamed", "a region needs a name" },
  { "long_name", ("a name has at most %d bytes"):format(core.board.max_name) },
  { "regions", ("a thread has at most %d regions"):format(core.board.max_regions) },
  { "memory", "the memory for regions was full" },
}

---What the user must hear of, whatever the format of the report. Short regions are left to the report.
---@param list lupe.MarkedRegion[]
---@param state lupe.core.BoardState
---@return string[]
function regions.notices(list, state)
  local notices, seen = {}, { unmatched = 0, unfinished = 0 }
  if state.processes == 0 then
    notices[1] = "the command called no marker: build it with -DLIKWID_PERFMON, and link it with -llikwid"
  elseif not list[1] and not next(state.drops) then
    notices[1] = "the command started no region"
  end
  for _, region in ipairs(list) do
    local warnings = regions.warnings(region, state)
    for _, kind in ipairs { "unmatched", "unfinished" } do
      seen[kind] = seen[kind] + (warnings[kind] and 1 or 0)
      if warnings[kind] and seen[kind] <= NAMED_IN_NOTICE then
        notices[#notices + 1] = ("region %s %s"):format(text.printable(region.name), warnings[kind])
      end
    end
  end
  if math.max(seen.unmatched, seen.unfinished) > NAMED_IN_NOTICE then
    notices[#notices + 1] = "the report names more regions whose starts and stops do not match"
  end
  for _, drop in ipairs(DROPS) do
    local dropped = state.drops[drop[1]]
    if dropped then
      local first = dropped.first_name ~= ""
        and (", the first for '%s'"):format(text.printable(dropped.first_name))
      notices[#notices + 1] = ("dropped %s%s: %s"):format(
        text.counted(dropped.calls, "marker call"),
        first or "",
        drop[2]
      )
    end
  end
  return notices
end

return regions

local ceilings = require "lupe.roofline.ceilings"
local sheet = require "lupe.sheet"

---Finds the roof over a piece of work, and words what bounds it.
local placement = {}

---Some work, and where it stands.
---@class lupe.RooflinePoint
---@field name string
---@field kind? "program"|"region"|"loop"
---@field counts table<string, number> By quantity.
---@field time? number Elapsed seconds of a native run.
---@field cores integer Whose ceilings apply.
---@field error? number Its time comes from its share of the counted run, and sampling leaves this relative error.
---@field flops? number
---@field flop_rate? number
---@field traffic? table<string, number> Bytes by level, where they were counted.
---@field intensity? table<string, number> FLOPs for each of those bytes.
---@field bound? string "compute", or a level.
---@field roof? number The FLOP rate that the bound allows.
---@field share? number How much of that it reaches.
---@field verdict? string

---The quantities whose sum is each level's traffic.
placement.traffic = {
  L1 = { "load_bytes", "store_bytes" },
  L2 = { "l2_bytes" },
  L3 = { "l3_bytes" },
  Memory = { "mem_bytes" },
}

local BITS = { dp = 64, sp = 32 }

---@param rate number
---@return string
local function giga(rate) return sheet.figure(rate, 1e9) end

---@param share number
---@return string
local function percent(share) return (share < 0.095 and "%.2g%%" or "%.0f%%"):format(100 * share) end

---@param counts table<string, number>
---@param names string[]
---@return number?
local function sum(counts, names)
  local total = 0
  for _, name in ipairs(names) do
    if not counts[name] then return nil end
    total = total + counts[name]
  end
  return total
end

---The least time for a point's FLOPs: in the widest vectors, and in the widths that it has.
---@param point lupe.RooflinePoint
---@param limits lupe.Ceilings
---@return number ideal
---@return number as_written
---@return string? width The one that takes most of the latter.
local function compute_times(point, limits)
  local best, ideal, as_written, longest, width = {}, 0, 0, 0, nil
  for _, peak in ipairs(limits.peaks) do
    local rate = ceilings.rate(peak, point.cores)
    local lanes = (tonumber(peak.width) or BITS[peak.precision]) / BITS[peak.precision]
    local seconds = lanes * (point.counts[("fp_%s_%s"):format(peak.precision, peak.width)] or 0) / rate
    best[peak.precision], as_written = math.max(best[peak.precision] or 0, rate), as_written + seconds
    if seconds > longest then
      longest, width = seconds, peak.width
    end
  end
  for precision, rate in pairs(best) do
    ideal = ideal + (point.counts["flops_" .. precision] or 0) / rate
  end
  return ideal, as_written, width
end

---With only the first cache's traffic known: which levels could deliver that much.
---@param point lupe.RooflinePoint
---@param limits lupe.Ceilings
---@return string?
local function hint_at_levels(point, limits)
  local rate = point.traffic.L1 / point.time
  for index = #limits.bandwidths, 2, -1 do
    local level = limits.bandwidths[index]
    local limit = ceilings.rate(level, point.cores)
    if point.traffic[level.level] then return nil end
    if rate <= 1.1 * limit then
      return ("Its loads and stores, %s GB/s, are %s of the %s bandwidth%s."):format(
        giga(rate),
        percent(rate / limit),
        level.level == "Memory" and "memory" or level.level,
        rate > 0.6 * limit and ", which is the real bound if its data comes from there"
          or ": look for latency, or for cache lines that it uses only in part"
      )
    end
  end
end

---@param point lupe.RooflinePoint
---@param limits lupe.Ceilings
---@param as_written number
---@param width? string
---@return string
local function verdict(point, limits, as_written, width)
  local bound = point.bound == "compute" and "the peak FLOP rate"
    or (point.bound == "Memory" and "memory" or point.bound) .. " bandwidth"
  local sentences = {
    ("%s reaches %s%s GFLOP/s on %s: %s of its roof of %s, which %s sets."):format(
      point.name,
      point.error and "about " or "",
      giga(point.flop_rate)
        .. (point.error and point.error > 0.02 and " ± " .. giga(point.error * point.flop_rate) or ""),
      require("lupe.text").counted(point.cores, "core"),
      percent(point.share),
      giga(point.roof),
      bound
    ),
  }
  if point.share > 1.05 + 2 * (point.error or 0) then
    sentences[2] =
      "It is above the roof, so a time or a ceiling is too low, or it uses more units than the benchmarks."
    return table.concat(sentences, " ")
  end
  if as_written > 1.2 * point.flops / point.roof then
    sentences[2] = ("Its mostly %s arithmetic allows only %s, of which it has %s."):format(
      width == "scalar" and width or width .. "-bit",
      giga(point.flops / as_written),
      percent(as_written / point.time)
    )
  end
  if (point.traffic.L1 or 0) > 0 and math.max(point.share, as_written / point.time) < 0.6 then
    sentences[#sentences + 1] = hint_at_levels(point, limits)
  end
  return table.concat(sentences, " ")
end

---Fills in a point from its counts, its time and its cores.
---@param point lupe.RooflinePoint
---@param limits lupe.Ceilings
---@return lupe.RooflinePoint point
function placement.place(point, limits)
  local counts = point.counts
  point.flops = (counts.flops_dp or counts.flops_sp) and (counts.flops_dp or 0) + (counts.flops_sp or 0)
  point.traffic, point.intensity = {}, {}
  for level, names in pairs(placement.traffic) do
    local bytes = sum(counts, names)
    point.traffic[level], point.intensity[level] =
      bytes, bytes and bytes > 0 and point.flops and point.flops / bytes or nil
  end
  local lack = not point.flops and "its FLOPs were not counted"
    or point.flops == 0 and "it does no arithmetic in single or double precision"
    or not (point.time and point.time > 0) and "it has no native time"
  if lack then
    point.verdict = ("%s has no place on the roofline: %s."):format(point.name, lack)
    return point
  end
  local least, as_written, width = compute_times(point, limits)
  point.bound = "compute"
  for _, level in ipairs(limits.bandwidths) do
    local seconds = (point.traffic[level.level] or 0) / ceilings.rate(level, point.cores)
    if seconds > least then
      least, point.bound = seconds, level.level
    end
  end
  point.flop_rate, point.roof, point.share = point.flops / point.time, point.flops / least, least / point.time
  point.verdict = verdict(point, limits, as_written, width)
  return point
end

return placement

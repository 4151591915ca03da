---An axis: where a value falls on it, and which values get a tick.
local axis = {}

---@class lupe.plot.Extent What the data and the user ask of an axis.
---@field min number Above max where there is no value.
---@field max number
---@field log boolean
---@field whole boolean Every value is a whole number.
---@field binary boolean Every value is a power of two.
---@field from number? The user's bounds.
---@field to number?

---@class lupe.plot.Axis
---@field place fun(value: number): number From 0 to 1 inside the axis.
---@field ticks { at: number, text: string }[]

local SUFFIXES = { "k", "M", "G", "T", "P", "E" }

---A short form of a number: 15k, 2.5M.
---@param value number
---@param digits integer? Significant digits. By default 4, and no suffix below 10k.
---@return string
function axis.short(value, digits)
  local format = "%." .. (digits or 4) .. "g"
  local rounded = tonumber(format:format(value)) or value
  local power = math.floor(math.log10(math.abs(rounded)) / 3)
  if SUFFIXES[power] and (digits or math.abs(rounded) >= 1e4) then
    return format:format(rounded / 1000 ^ power) .. SUFFIXES[power]
  end
  return value == 0 and "0" or (format:format(value):gsub("e%+?(%-?)0*", "e%1"))
end

---@param value number
local function binary_text(value)
  local power = math.floor(select(2, math.frexp(value / 2)) / 10)
  if not SUFFIXES[power] then return axis.short(value) end
  return ("%d%si"):format(value / 1024 ^ power, SUFFIXES[power]:upper())
end

---The least of 1, 2 and 5 times a power of ten that cuts the span into at most `parts`.
local function round_step(span, parts, whole)
  local least = math.max(span / parts, whole and 1 or 0)
  local power = 10 ^ math.floor(math.log10(least))
  for _, factor in ipairs { 1, 2, 5 } do
    if factor * power >= least * (1 - 1e-9) then return factor * power end
  end
  return 10 * power
end

---@return number[]
local function multiples(step, from, to)
  local values = {}
  for index = math.ceil(from / step - 1e-9), math.floor(to / step + 1e-9) do
    values[#values + 1] = index * step
  end
  return values
end

---Powers of the base, with round values between those of ten where there is room.
---@return number[]
local function log_ticks(from, to, base, parts)
  local low, high = math.log(from, base), math.log(to, base)
  local values = {}
  if base == 10 and 3 * (high - low) <= parts then
    for power = math.floor(low), high do
      for _, factor in ipairs(6 * (high - low) <= parts and { 1, 1.5, 2, 3, 5, 7 } or { 1, 2, 5 }) do
        local value = factor * 10 ^ power
        if value >= from and value <= to then values[#values + 1] = value end
      end
    end
  else
    for index, power in ipairs(multiples(math.ceil((high - low) / parts), low, high)) do
      values[index] = base ^ power
    end
  end
  return #values >= 2 and values or multiples(round_step(to - from, parts), from, to)
end

---The ends of the axis, after `scale`. `style` is "zero" to start from zero, or "tight".
---@param extent lupe.plot.Extent
local function bounds(extent, scale, style)
  local low, high = 0, 1
  if extent.min <= extent.max then
    low, high = scale(extent.min), scale(extent.max)
  end
  local margin = 0
  if style == "zero" and not extent.log then
    low, high = math.min(low, 0), math.max(high, 0)
  else
    margin = (style == "zero" and 0.06 or 0.025) * (high - low)
  end
  low = extent.from and scale(extent.from) or (low == 0 and not extent.log and 0 or low - margin)
  high = extent.to and scale(extent.to) or high + margin
  if high - low > math.max(1e-11 * math.abs(high), 1e-290) then return low, high end

  local around = extent.from and low or high
  local room = extent.log and 1 or math.max(math.abs(around) / 2, around == 0 and 1 or 1e-290)
  if extent.from or (around == 0 and not extent.log and not extent.to) then return around, around + room end
  return around - room, extent.to and around or around + room
end

local function identity(value) return value end

---@param extent lupe.plot.Extent
---@param parts number The most intervals between ticks that there is room for.
---@param style "zero"|"tight"
---@return lupe.plot.Axis
function axis.new(extent, parts, style)
  parts = math.max(parts, 2)
  local scale = extent.log and math.log or identity
  local low, high = bounds(extent, scale, style)
  local values
  if extent.log then
    local from, to = math.exp(math.max(low, -700)), math.exp(math.min(high, 700))
    values = log_ticks(from * (1 - 1e-12), to * (1 + 1e-12), extent.binary and 2 or 10, parts)
  else
    local step = round_step(high - low, parts, extent.whole and high - low >= 1)
    if style == "zero" then
      low = extent.from or math.floor(low / step + 1e-9) * step
      high = extent.to or math.ceil(high / step - 1e-9) * step
    end
    values = multiples(step, low, high)
  end

  local span = high - low
  local function place(value) return (scale(value) - low) / span end
  local ticks = {}
  for index, value in ipairs(values) do
    local binary = extent.log and extent.binary and value >= 1024 and math.frexp(value) == 0.5
    ticks[index] = { at = place(value), text = binary and binary_text(value) or axis.short(value, 13) }
  end
  return { place = place, ticks = ticks }
end

return axis

---Turns a series into the few points that a grid of pixels can show. Both renderers draw what this gives.
local trace = {}

---More corners than this make a smear, not a line, and are drawn as dots.
local MOST_CORNERS = 20000

---@class lupe.plot.Frame Two axes on a grid whose origin is at the top left.
---@field x lupe.plot.Axis
---@field y lupe.plot.Axis
---@field width number
---@field height number

---@alias lupe.plot.Point { x: number, y: number, index: integer? }

---The place of a value on the grid; nothing if it is a gap or outside.
---@param frame lupe.plot.Frame
---@return number? x
---@return number y
function trace.locate(frame, x, y)
  x, y = frame.x.place(x), frame.y.place(y)
  local inside = x >= -1e-9 and x <= 1 + 1e-9 and y >= -1e-9 and y <= 1 + 1e-9
  return inside and x * frame.width or nil, (1 - y) * frame.height
end

---One point for each square of `size` pixels that holds any, and every point that has a label.
---@param series lupe.plot.Series
---@param frame lupe.plot.Frame
---@param size number
---@return lupe.plot.Point[]
function trace.dots(series, frame, size)
  local dots, taken, columns = {}, {}, math.ceil(frame.width / size) + 2
  for index = 1, #series.y do
    local x, y = trace.locate(frame, series.x[index], series.y[index])
    if x then
      local square = math.floor(y / size + 0.5) * columns + math.floor(x / size + 0.5)
      if not taken[square] or series.labels[index] then
        taken[square] = true
        dots[#dots + 1] = { x = x, y = y, index = index }
      end
    end
  end
  return dots
end

---The indices of the first, lowest, highest and last point in each column of pixels, so that every spike
---stays. `false` stands for a gap.
---@param series lupe.plot.Series
---@param frame lupe.plot.Frame
---@return (integer|false)[]?
local function corners(series, frame)
  local xs, ys, place, width = series.x, series.y, frame.x.place, frame.width
  local kept, column = {}, nil
  local first, lowest, highest = 0, 0, 0

  local function close_column(last)
    for _, index in ipairs { first, math.min(lowest, highest), math.max(lowest, highest), last } do
      if kept[#kept] ~= index then kept[#kept + 1] = index end
    end
  end

  for index = 1, #ys + 1 do
    local x, y = xs[index], ys[index]
    local here = x and x == x and y == y and math.floor(math.max(-1, math.min(place(x) * width, width + 1)))
      or nil
    if here ~= column then
      if column then close_column(index - 1) end
      if not here then kept[#kept + 1] = false end
      if #kept > MOST_CORNERS then return nil end
      column, first, lowest, highest = here, index, index, index
    elseif here and y < ys[lowest] then
      lowest = index
    elseif here and y > ys[highest] then
      highest = index
    end
  end
  return kept
end

---The shares of the way from a to b between which a segment is inside the frame (Liang and Barsky).
local function visible_part(a, b, frame)
  local enter, leave = 0, 1
  for _, side in ipairs { { a.x, b.x - a.x, frame.width }, { a.y, b.y - a.y, frame.height } } do
    local start, change, size = side[1], side[2], side[3]
    if change ~= 0 then
      local near, far = (-1e-6 - start) / change, (size + 1e-6 - start) / change
      enter, leave = math.max(enter, math.min(near, far)), math.min(leave, math.max(near, far))
    elseif start < -1e-6 or start > size + 1e-6 then
      return 1, 0
    end
  end
  return enter, leave
end

local function between(a, b, share) return { x = a.x + share * (b.x - a.x), y = a.y + share * (b.y - a.y) } end

---Far outside the frame, a place need not be exact, but must leave room for arithmetic.
local function tame(share) return math.max(-1e9, math.min(share, 1e9)) end

---The unbroken parts of a line, clipped to the frame. A value between two gaps is a part of two equal points.
---Nothing where the line is too tangled to draw.
---@param series lupe.plot.Series
---@param frame lupe.plot.Frame
---@return lupe.plot.Point[][]?
function trace.lines(series, frame)
  local indices = corners(series, frame)
  if not indices then return nil end
  local parts, part, previous = {}, nil, nil
  for _, index in ipairs(indices) do
    local point, joined = nil, false
    if index then
      local x, y = tame(frame.x.place(series.x[index])), tame(frame.y.place(series.y[index]))
      point = { x = x * frame.width, y = (1 - y) * frame.height }
      local start = previous or point
      local enter, leave = visible_part(start, point, frame)
      if enter <= leave then
        if not part then
          part = { between(start, point, enter) }
          parts[#parts + 1] = part
        end
        part[#part + 1] = between(start, point, leave)
        joined = leave == 1
      end
    end
    previous, part = point, joined and part or nil
  end
  return parts
end

---Calls visit(x, y) along a line, at most `step` pixels apart in each direction.
---@param part lupe.plot.Point[]
---@param step number
---@param visit fun(x: number, y: number)
function trace.walk(part, step, visit)
  for index = 2, #part do
    local a, b = part[index - 1], part[index]
    local steps = math.max(1, math.ceil(math.max(math.abs(b.x - a.x), math.abs(b.y - a.y)) / step))
    for share = 0, steps do
      visit(a.x + (b.x - a.x) * share / steps, a.y + (b.y - a.y) * share / steps)
    end
  end
end

---A mark as a line: across the frame, up it, or of no length. Nothing if it is outside.
---@param mark lupe.plot.Mark
---@param frame lupe.plot.Frame
---@return lupe.plot.Point[]?
function trace.mark(mark, frame)
  local x, y = mark.x and frame.x.place(mark.x), mark.y and frame.y.place(mark.y)
  if not (math.abs((x or 0) - 0.5) <= 0.5 + 1e-9 and math.abs((y or 0) - 0.5) <= 0.5 + 1e-9) then
    return nil
  end
  return {
    { x = (x or 0) * frame.width, y = (1 - (y or 0)) * frame.height },
    { x = (x or 1) * frame.width, y = (1 - (y or 1)) * frame.height },
  }
end

---@class lupe.plot.Bar
---@field series integer
---@field value number NaN for a gap.
---@field from number Its ends along the axis, from 0 to 1, the one at the base first.
---@field to number

---The bars of one category: side by side from the base, or stacked end to end.
---@param figure lupe.plot.Figure
---@param values lupe.plot.Axis
---@param category integer
---@return lupe.plot.Bar[] bars
---@return number total NaN where any part is missing.
function trace.bars(figure, values, category)
  local function place(value)
    return figure.y.log and value == 0 and 0 or math.max(0, math.min(values.place(value), 1))
  end
  local bars, total, ends = {}, 0, { [true] = 0, [false] = 0 }
  for index, series in ipairs(figure.series) do
    local value = series.y[category] or (0 / 0)
    local length = value == value and value or 0
    local base = figure.stacked and ends[length < 0] or 0
    ends[length < 0], total = base + length, total + value
    bars[index] = { series = index, value = value, from = place(base), to = place(base + length) }
  end
  return bars, total
end

return trace

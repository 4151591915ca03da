---Draws a figure in text: lines in Braille dots, and bars in eighths of a cell.
local Labels = require "lupe.plot.labels"
local axis = require "lupe.plot.axis"
local text = require "lupe.text"
local trace = require "lupe.plot.trace"

-- Series differ by symbol as well as by colour, since a log file has no colour.
local SYMBOLS = { "●", "▲", "■", "◆", "▼", "○", "△", "□" }
local FILLS = { "█", "▒", "▓", "░", "#", "=", "+", "%" }
local EIGHTHS = { [0] = "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" }
local COLORS, DIM = { "34", "33", "32", "31", "35", "36", "94", "91" }, "2"
local BRAILLE_BITS = { [0] = 0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80 }

---@class lupe.plot.Screen
---@field width integer
---@field height integer
---@field color boolean
---@field lines string[]

local function cycle(list, index) return list[(index - 1) % #list + 1] end

local function paint(screen, code, words)
  return screen.color and code and words ~= "" and ("\27[%sm%s\27[0m"):format(code, words) or words
end

local function add(screen, line) screen.lines[#screen.lines + 1] = line:gsub(" +$", "") end

local function right_aligned(words, width) return (" "):rep(width - text.width(words)) .. words end

---The line of a horizontal axis, the text of its ticks, and its label.
local function add_horizontal_axis(screen, ticks, margin, columns, place, label)
  local rule, line = {}, ""
  for column = 1, columns do
    rule[column] = "─"
  end
  for _, tick in ipairs(ticks) do
    local column = place(tick.at)
    local start = math.min(margin + 1 + column - math.floor(#tick.text / 2), screen.width - #tick.text)
    if start > #line then
      rule[column + 1] = "┬"
      line = line .. (" "):rep(start - #line) .. tick.text
    end
  end
  add(screen, (" "):rep(margin) .. paint(screen, DIM, "└" .. table.concat(rule)))
  add(screen, line)
  if label then
    add(screen, right_aligned(label, margin + 1 + math.floor((columns + text.width(label)) / 2)))
  end
end

---@param figure lupe.plot.Figure
local function add_legend(screen, figure, keys)
  local line, used = "", 0
  for _, series in ipairs(figure.series) do
    if series.name then
      local index = series.look
      local width = text.width(series.name) + 5
      if used > 0 and used + width - 3 > screen.width then
        add(screen, line)
        line, used = "", 0
      end
      line = line .. paint(screen, cycle(COLORS, index), cycle(keys, index)) .. " " .. series.name .. "   "
      used = used + width
    end
  end
  if used > 0 then add(screen, line) end
end

---Cells of 2 by 4 dots. A cell's text hides its dots.
---@class lupe.plot.Canvas
---@field columns integer
---@field dots table<integer, integer>
---@field texts table<integer, string>
---@field colors table<integer, string>
---@field labels lupe.plot.Labels
local Canvas = {}
Canvas.__index = Canvas

function Canvas.new(columns, rows)
  local labels = Labels.new(columns, rows)
  return setmetatable({ columns = columns, dots = {}, texts = {}, colors = {}, labels = labels }, Canvas)
end

-- The ends of the y axis are in the middle of their rows.
local function to_dot(x, y) return math.floor(x + 0.5), math.floor(y + 0.5) + 2 end

local function to_cell(point)
  local x, y = to_dot(point.x, point.y)
  return math.floor(x / 2), math.floor(y / 4)
end

function Canvas:line(part, step, color)
  trace.walk(part, step, function(exact_x, exact_y)
    local x, y = to_dot(exact_x, exact_y)
    local cell = math.floor(y / 4) * self.columns + math.floor(x / 2)
    self.dots[cell] = bit.bor(self.dots[cell] or 0, BRAILLE_BITS[y % 4 * 2 + x % 2])
    if not self.texts[cell] then self.colors[cell] = color end
    self.labels:cover(x / 2, y / 4, 1)
  end)
end

function Canvas:write(column, row, words, color)
  local first = row * self.columns + column
  for offset = 0, text.width(words) - 1 do
    self.texts[first + offset], self.colors[first + offset] = offset == 0 and words or "", color
    self.labels:cover(column + offset, row, math.huge)
  end
end

function Canvas:row(screen, row)
  local cells = {}
  for cell = row * self.columns, (row + 1) * self.columns - 1 do
    local dots = self.dots[cell]
    local words = self.texts[cell]
      or dots and string.char(0xe2, 0xa0 + math.floor(dots / 64), 0x80 + dots % 64)
    cells[#cells + 1] = words and paint(screen, self.colors[cell], words) or " "
  end
  return table.concat(cells)
end

---Draws a series, and adds the labels that it wants to `wanted`.
---@param series lupe.plot.Series
local function draw_series(canvas, frame, series, index, alone, wanted)
  local color = cycle(COLORS, index)
  local parts = series.kind == "line" and trace.lines(series, frame)
  local dots = trace.dots(series, frame, 1)
  for _, part in ipairs(parts or {}) do
    canvas:line(part, 1, color)
  end
  local sparse = #dots <= canvas.columns / (parts and 3 or 0.5)
  for number, dot in ipairs(dots) do
    local label = series.labels[dot.index]
    local telling = not alone and (not parts or (number + index * 7) % math.ceil(#dots / 5) == 0)
    if sparse or label or telling then
      local column, row = to_cell(dot)
      canvas:write(column, row, cycle(SYMBOLS, index), color)
    elseif not parts then
      canvas:line({ dot, dot }, 1, color)
    end
    if label then wanted[#wanted + 1] = { dot, label, color, series.x[dot.index], series.y[dot.index] } end
  end
end

---@param figure lupe.plot.Figure
---@return string[] unplaced The labels that found no room.
local function draw(canvas, frame, figure)
  local wanted, unplaced = {}, {}
  for _, mark in ipairs(figure.marks) do
    local line = trace.mark(mark, frame)
    if line then
      canvas:line(line, 2, DIM)
      local column, row = to_cell(line[2])
      if mark.x and mark.y then canvas:write(column, row, "×") end
      if mark.label then wanted[#wanted + 1] = { line[2], mark.label, nil, mark.x, mark.y } end
    end
  end
  for _, series in ipairs(figure.series) do
    draw_series(canvas, frame, series, series.look, #figure.series == 1, wanted)
  end
  for _, entry in ipairs(wanted) do
    local point, label, color, x, y = unpack(entry, 1, 5)
    local column, row = to_cell(point)
    local left, top =
      canvas.labels:place(column, row, { width = text.width(label), height = 1, gap_x = 1, gap_y = 0 })
    if left then
      canvas:write(left, top, label, color)
    else
      local at = (x and " x = " .. axis.short(x) or "") .. (y and " y = " .. axis.short(y) or "")
      unplaced[#unplaced + 1] = label .. ":" .. at
    end
  end
  return unplaced
end

---@param figure lupe.plot.Figure
local function add_points(screen, figure)
  local rows = screen.height
  local y = axis.new(figure.y, (rows - 1) / 2.5, "zero")
  if #y.ticks > 1 and y.ticks[1].at < 1e-9 and y.ticks[#y.ticks].at > 1 - 1e-9 then
    rows = rows - (rows - 1) % (#y.ticks - 1) -- so that the ticks are evenly spaced
  end
  local tick_texts, margin = {}, 0
  for _, tick in ipairs(y.ticks) do
    tick_texts[math.floor((1 - tick.at) * (rows - 1) + 0.5)] = tick.text
    margin = math.max(margin, #tick.text + 1)
  end
  local columns = math.max(screen.width - margin - 1, 10)
  local x = axis.new(figure.x, columns / 8, "tight")
  local frame = { x = x, y = y, width = 2 * columns - 1, height = 4 * (rows - 1) }
  local canvas = Canvas.new(columns, rows)
  local unplaced = draw(canvas, frame, figure)

  if figure.y_label then add(screen, figure.y_label) end
  for row = 0, rows - 1 do
    local edge = paint(screen, DIM, tick_texts[row] and "┤" or "│")
    add(screen, right_aligned(tick_texts[row] or "", margin - 1) .. " " .. edge .. canvas:row(screen, row))
  end
  local function column_of(at) return (to_cell { x = at * frame.width, y = 0 }) end
  add_horizontal_axis(screen, x.ticks, margin, columns, column_of, figure.x_label)
  add_legend(screen, figure, SYMBOLS)
  for _, line in ipairs(unplaced) do
    add(screen, line)
  end
end

---One row of bars, with their value after them.
---@param bars lupe.plot.Bar[]
local function bar_row(screen, bars, value, columns, fills)
  table.sort(bars, function(a, b) return a.from + a.to < b.from + b.to end)
  local line, used = "", 0
  for _, bar in ipairs(bars) do
    local left, right = math.min(bar.from, bar.to) * columns, math.max(bar.from, bar.to) * columns
    local start, fill = math.floor(left + 0.5), cycle(fills, bar.series)
    local cells, tip = math.floor(right + 0.5) - start, ""
    if #bars == 1 and fill == FILLS[1] and bar.to > bar.from then
      local eighths = math.max(1, math.floor((right - start) * 8 + 0.5))
      cells, tip = math.floor(eighths / 8), EIGHTHS[eighths % 8]
    end
    line = line .. (" "):rep(start - used) .. paint(screen, cycle(COLORS, bar.series), fill:rep(cells) .. tip)
    used = math.max(used, start + cells)
  end
  return line .. " " .. (value == value and axis.short(value) or "-")
end

---@param figure lupe.plot.Figure
local function add_bars(screen, figure)
  local margin = 1
  for _, name in ipairs(figure.categories) do
    margin = math.max(margin, text.width(name) + 1)
  end
  margin = math.min(margin, math.floor(screen.width / 2))
  local columns = math.max(screen.width - margin - 13, 5)
  local values = axis.new(figure.y, columns / 8, "zero")
  local fills = screen.color and { FILLS[1] } or FILLS
  local edge = " " .. paint(screen, DIM, "│")

  if figure.x_label then add(screen, figure.x_label) end
  for index, name in ipairs(figure.categories) do
    if text.width(name) >= margin then
      add(screen, name)
      name = ""
    end
    local bars, total = trace.bars(figure, values, index)
    for number = 1, figure.stacked and 1 or #bars do
      local shown, value = { bars[number] }, bars[number].value
      if figure.stacked then
        shown, value = bars, total
      end
      local head = right_aligned(number == 1 and name or "", margin - 1)
      add(screen, head .. edge .. bar_row(screen, shown, value, columns, fills))
    end
  end
  local function column_of(at) return math.max(0, math.min(math.ceil(at * columns - 1e-6) - 1, columns - 1)) end
  for _, mark in ipairs(figure.marks) do
    local at = values.place(mark.y)
    if at >= 0 and at <= 1 then
      local column, label = column_of(at), mark.label or axis.short(mark.y)
      local fits = margin + column + 3 + text.width(label) <= screen.width
      local words = fits and (" "):rep(column) .. "▲ " .. label
        or right_aligned(label .. " ▲", column + 1)
      add(screen, (" "):rep(margin - 1) .. edge .. words)
    end
  end
  add_horizontal_axis(screen, values.ticks, margin, columns, column_of, figure.y_label)
  add_legend(screen, figure, fills)
end

---@param figure lupe.plot.Figure
---@param width integer
---@param height integer
---@param color boolean
---@return string
return function(figure, width, height, color)
  ---@type lupe.plot.Screen
  local screen = { width = width, height = height, color = color, lines = {} }
  if figure.title then add(screen, paint(screen, "1", figure.title)) end
  if figure.categories then
    add_bars(screen, figure)
  elseif figure.y.min <= figure.y.max then
    add_points(screen, figure)
  end
  if figure.note then add(screen, figure.note) end
  return table.concat(screen.lines, "\n")
end

---Draws a figure as SVG that follows the reader's light or dark setting, alone or inside a page.
local Labels = require "lupe.plot.labels"
local axis = require "lupe.plot.axis"
local escape = require("lupe.markup").escape
local text = require "lupe.text"
local trace = require "lupe.plot.trace"

local PAD, LINE, LETTER, LABEL_CELL, MOST_SYMBOLS = 14, 18, 7, 4, 64
local LIGHT = { "#1f6fc5", "#b85c00", "#17804f", "#cf3b4c", "#8455c9", "#0a7c8a", "#a8438f", "#77751c" }
local DARK = { "#5fa8f5", "#f5a742", "#4cc590", "#f7788a", "#b598f2", "#4cc9d9", "#e88ad0", "#bfbd55" }
local SYMBOLS = {
  "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  "m0-4.5l4.5 8h-9z",
  "m-3.5-3.5h7v7h-7z",
  "m0-5l5 5l-5 5l-5-5z",
  "m0 4.5l4.5-8h-9z",
}

local function theme(colors, paper, ink, faint, grid)
  local rules = ([[.paper{fill:%s}.ink{color:%s}.faint{color:%s}.grid{color:%s}.halo{stroke:%s}]]):format(
    paper,
    ink,
    faint,
    grid,
    paper
  )
  for index, color in ipairs(colors) do
    rules = rules .. (".s%d{color:%s}"):format(index, color)
  end
  return rules
end

local STYLE = ("%s@media(prefers-color-scheme:dark){%s}")
  :format(
    theme(LIGHT, "#fff", "#1c2128", "#59636e", "#e3e7eb"),
    theme(DARK, "#161b22", "#e6edf3", "#9ba7b4", "#2b323b")
  )
  :gsub("%.(%a%w*){", ".lupe-plot .%1{")

---A drawing that grows downwards from `top`.
---@class lupe.plot.Sheet
---@field width number
---@field top number
---@field parts string[]
local Sheet = {}
Sheet.__index = Sheet

function Sheet:add(format, ...) self.parts[#self.parts + 1] = format:format(...) end

---`y` is the middle of the letters.
function Sheet:write(x, y, words, class, anchor)
  local attributes = (anchor and ' text-anchor="' .. anchor .. '"' or "")
  self:add('<text x="%.1f" y="%.1f" class="%s"%s>%s</text>', x, y + 4, class, attributes, escape(words))
end

function Sheet:rule(x1, y1, x2, y2, class, dashed)
  local dashes = dashed and ' stroke-dasharray="5 4"' or ""
  self:add(
    '<path d="M%.1f %.1fL%.1f %.1f" class="%s" stroke="currentColor"%s/>',
    x1,
    y1,
    x2,
    y2,
    class,
    dashes
  )
end

function Sheet:shape(path, class, hint)
  self:add(
    '<path d="%s" class="%s">%s</path>',
    path,
    class,
    hint and "<title>" .. escape(hint) .. "</title>" or ""
  )
end

local function color(index) return "s" .. (index - 1) % #LIGHT + 1 end

local function symbol(index, x, y) return ("M%.1f %.1f"):format(x, y) .. SYMBOLS[(index - 1) % #SYMBOLS + 1] end

---A generous guess at the width of text, since the reader's font is unknown.
local function pixels(words)
  local function count(pattern) return select(2, words:gsub(pattern, "")) end
  return LETTER * text.width(words) + 2 * count "%u" + 4 * count "[MWmw@%%]" + 6 * count "[\226-\244]"
end

local function fitted(words, room)
  local length = text.width(words)
  while length > 1 and pixels(text.shorten(words, length)) > room do
    length = length - 1
  end
  return text.shorten(words, length)
end

local function in_full(value) return (value % 1 == 0 and "%.16g" or "%.6g"):format(value) end

---@param figure lupe.plot.Figure
local function add_heading(sheet, figure)
  if figure.title then
    local title = fitted(figure.title, (sheet.width - 2 * PAD) / 1.3) -- larger, and bold
    sheet:add(
      '<text x="%d" y="%d" class="ink" font-size="14" font-weight="600">%s</text>',
      PAD,
      PAD + 12,
      escape(title)
    )
    sheet.top = sheet.top + LINE + 6
  end
  local left = PAD
  for _, series in ipairs(figure.series) do
    if series.name then
      local index = series.look
      if left > PAD and left + 16 + pixels(series.name) > sheet.width - PAD then
        left, sheet.top = PAD, sheet.top + LINE
      end
      sheet:shape(symbol(figure.categories and 3 or index, left + 5, sheet.top + 8), color(index))
      sheet:write(left + 15, sheet.top + 8, fitted(series.name, sheet.width - left - 2 * PAD), "ink")
      left = left + 30 + pixels(series.name)
    end
  end
  if left > PAD then sheet.top = sheet.top + LINE + 4 end
  local upright_label = figure.y_label
  if figure.categories then upright_label = figure.x_label end
  if upright_label then
    sheet:write(PAD, sheet.top + 8, upright_label, "faint")
    sheet.top = sheet.top + LINE + 2
  end
end

---Grid lines from the sheet's top down to `height`, with their ticks and label below.
local function add_horizontal_axis(sheet, ticks, left, width, height, label)
  local bottom, used = sheet.top + height, -math.huge
  for _, tick in ipairs(ticks) do
    local x, half = left + tick.at * width, pixels(tick.text) / 2
    sheet:rule(x, sheet.top, x, bottom, "grid")
    if x - half > used and x + half <= sheet.width then
      sheet:write(x, bottom + 13, tick.text, "faint", "middle")
      used = x + half + 4
    end
  end
  if label then sheet:write(left + width / 2, bottom + 13 + LINE, label, "faint", "middle") end
  return bottom + LINE + (label and LINE or 0)
end

local function path_of(parts)
  local steps = {}
  for _, part in ipairs(parts) do
    for index, point in ipairs(part) do
      steps[#steps + 1] = ("%s%.1f %.1f"):format(index == 1 and "M" or "L", point.x, point.y)
    end
  end
  return table.concat(steps)
end

local function cover(labels, part)
  trace.walk(part, LABEL_CELL, function(x, y) labels:cover(x / LABEL_CELL, y / LABEL_CELL, 1) end)
end

local STROKE = '<path d="%s" class="%s" fill="none" stroke="currentColor" stroke-width="%g" '
  .. 'stroke-linecap="round" stroke-linejoin="round"/>'

---Draws a series, and adds the labels that it wants to `wanted`.
---@param series lupe.plot.Series
local function draw_series(sheet, frame, series, index, labels, wanted)
  local parts = series.kind == "line" and trace.lines(series, frame)
  local few = #series.y <= MOST_SYMBOLS * (parts and 1 or 8)
  if parts then sheet:add(STROKE, path_of(parts), color(index), few and 2 or 1.4) end
  for _, part in ipairs(parts or {}) do
    cover(labels, part)
  end
  if parts and not few and not next(series.labels) then return end

  local specks = {}
  for _, dot in ipairs(trace.dots(series, frame, few and 0.1 or 3)) do
    local label = series.labels[dot.index]
    if few or label then
      local name = label or series.name
      local at = in_full(series.x[dot.index]) .. ", " .. in_full(series.y[dot.index])
      sheet:shape(symbol(index, dot.x, dot.y), color(index), name and name .. ": " .. at or at)
      labels:cover(dot.x / LABEL_CELL, dot.y / LABEL_CELL, 100)
    elseif not parts then
      specks[#specks + 1] = ("M%.0f %.0fh0"):format(dot.x, dot.y)
    end
    if label then wanted[#wanted + 1] = { dot, label, color(index) } end
  end
  if specks[1] then sheet:add(STROKE, table.concat(specks), color(index), 3) end
end

---@param figure lupe.plot.Figure
local function draw(sheet, frame, figure)
  local labels = Labels.new(math.floor(frame.width / LABEL_CELL), math.floor(frame.height / LABEL_CELL))
  local wanted = {}
  for _, mark in ipairs(figure.marks) do
    local line = trace.mark(mark, frame)
    if line then
      local start, tip = line[1], line[2]
      if mark.x and mark.y then
        sheet:add(STROKE, ("M%.1f %.1fm-4-4l8 8m0-8l-8 8"):format(tip.x, tip.y), "ink", 1.5)
      else
        sheet:rule(start.x, start.y, tip.x, tip.y, "faint", true)
      end
      cover(labels, line)
      if mark.label then wanted[#wanted + 1] = { tip, mark.label, "ink" } end
    end
  end
  for _, series in ipairs(figure.series) do
    draw_series(sheet, frame, series, series.look, labels, wanted)
  end
  for _, entry in ipairs(wanted) do
    local point, label, class = unpack(entry)
    local size = { width = math.ceil(pixels(label) / LABEL_CELL), height = 3, gap_x = 2, gap_y = 1 }
    local left, top = labels:place(point.x / LABEL_CELL, point.y / LABEL_CELL, size)
    if left then
      -- The width is a guess, so the text keeps to the side that faces its point.
      local from, to = left * LABEL_CELL, (left + size.width) * LABEL_CELL
      local anchor = from > point.x and "start" or to <= point.x and "end" or "middle"
      local x = ({ start = from, middle = (from + to) / 2, ["end"] = to })[anchor]
      sheet:write(x, (top + 1.5) * LABEL_CELL, label, class .. " halo", anchor)
    end
  end
end

---@param figure lupe.plot.Figure
local function add_points(sheet, figure, height)
  sheet.top = sheet.top + 8
  local y, left = axis.new(figure.y, height / 40, "zero"), 0
  for _, tick in ipairs(y.ticks) do
    left = math.max(left, PAD + pixels(tick.text) + 8)
  end
  local width = sheet.width - left - PAD - 8
  local x = axis.new(figure.x, width / 60, "tight")
  for _, tick in ipairs(y.ticks) do
    local level = sheet.top + (1 - tick.at) * height
    sheet:rule(left, level, left + width, level, "grid")
    sheet:write(left - 8, level, tick.text, "faint", "end")
  end
  local bottom = add_horizontal_axis(sheet, x.ticks, left, width, height, figure.x_label)
  sheet:rule(left, sheet.top + height, left + width, sheet.top + height, "faint")
  sheet:add('<g transform="translate(%.1f %.1f)">', left, sheet.top)
  draw(sheet, { x = x, y = y, width = width, height = height }, figure)
  sheet:add "</g>"
  sheet.top = bottom
end

---@param figure lupe.plot.Figure
---@param row { left: number, width: number, top: number, thickness: number }
local function add_category(sheet, figure, values, index, row)
  local bars, total = trace.bars(figure, values, index)
  local reach = 0
  for number, bar in ipairs(bars) do
    local top = row.top + (figure.stacked and 0 or (number - 1) * row.thickness)
    local from, to = row.left + bar.from * row.width, row.left + bar.to * row.width
    if bar.value == bar.value then
      local name = figure.series[number].name
      local hint = figure.categories[index] .. (name and ", " .. name or "") .. ": " .. in_full(bar.value)
      sheet:shape(
        ("M%.1f %.1fH%.1fv%dH%.1fz"):format(from, top + 1, to, row.thickness - 2, from),
        color(number),
        hint
      )
    end
    reach = math.max(figure.stacked and reach or 0, from, to)
    if not figure.stacked or number == #bars then
      local value = figure.stacked and total or bar.value
      sheet:write(
        reach + 6,
        top + row.thickness / 2,
        value == value and axis.short(value) or "–",
        "ink halo"
      )
    end
  end
end

---@param figure lupe.plot.Figure
local function add_bars(sheet, figure)
  local longest, left = sheet.width * 0.4, PAD
  for _, name in ipairs(figure.categories) do
    left = math.max(left, PAD + pixels(fitted(name, longest)) + 8)
  end
  local width = sheet.width - left - PAD - 50
  local values = axis.new(figure.y, width / 60, "zero")
  local rows = figure.stacked and 1 or #figure.series
  local thickness = (rows > 1 or #figure.categories > 16) and 15 or 20
  local pitch = rows * thickness + (rows > 1 and 10 or 4)
  local height = #figure.categories * pitch + 4
  sheet.top = sheet.top + #figure.marks * LINE
  local bottom = add_horizontal_axis(sheet, values.ticks, left, width, height, figure.y_label)
  for index, mark in ipairs(figure.marks) do
    local at, top = values.place(mark.y), sheet.top - index * LINE
    if at >= 0 and at <= 1 then
      local x, side = left + at * width, at > 0.5 and -1 or 1
      sheet:rule(x, top, x, sheet.top + height, "faint", true)
      sheet:write(
        x + 6 * side,
        top + 7,
        mark.label or axis.short(mark.y),
        "ink halo",
        side < 0 and "end" or nil
      )
    end
  end
  for index, name in ipairs(figure.categories) do
    local middle = sheet.top + 2 + (index - 0.5) * pitch
    sheet:write(left - 8, middle, fitted(name, longest), "ink", "end")
    local row = { left = left, width = width, top = middle - rows * thickness / 2, thickness = thickness }
    add_category(sheet, figure, values, index, row)
  end
  sheet.top = bottom
end

local DOCUMENT = [[
<svg xmlns="http://www.w3.org/2000/svg" class="lupe-plot" role="img" aria-label="%s"
 width="%d" height="%d" viewBox="0 0 %d %d" font-family="system-ui,sans-serif" font-size="12">
<style>.lupe-plot text,.lupe-plot path:not([fill]){fill:currentColor}
.lupe-plot .halo{stroke-width:3px;stroke-linejoin:round;paint-order:stroke}
%s</style>
<rect width="100%%" height="100%%" class="paper"/>
%s
</svg>
]]

---@param figure lupe.plot.Figure
---@param width integer
---@param height integer Of the area inside the axes; bars take what they need.
---@return string
return function(figure, width, height)
  local sheet = setmetatable({ width = width, top = PAD, parts = {} }, Sheet)
  add_heading(sheet, figure)
  if figure.categories then
    add_bars(sheet, figure)
  elseif figure.y.min <= figure.y.max then
    add_points(sheet, figure, height)
  end
  if figure.note then
    sheet:write(PAD, sheet.top + 12, figure.note, "faint")
    sheet.top = sheet.top + LINE
  end
  local total, name = sheet.top + PAD, escape(figure.title or figure.y_label or "Plot")
  return DOCUMENT:format(name, width, total, width, total, STYLE, table.concat(sheet.parts, "\n"))
end

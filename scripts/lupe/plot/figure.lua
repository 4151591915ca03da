---Checks what the user asked to plot, and brings it into the one form that the renderers read.
local errors = require "lupe.errors"
local null = require("lupe.json").null
local text = require "lupe.text"

local figure = {}

---@class lupe.plot.Series
---@field name string?
---@field kind "line"|"scatter"|"bar"|"stacked"
---@field x number[] NaN for a gap, as in y.
---@field y number[]
---@field labels table<integer, string>
---@field look integer The number of its colour and symbol.

---@class lupe.plot.Figure
---@field title string?
---@field x_label string?
---@field y_label string?
---@field series lupe.plot.Series[]
---@field categories string[]? Of a bar chart.
---@field stacked boolean
---@field marks lupe.plot.Mark[]
---@field x lupe.plot.Extent
---@field y lupe.plot.Extent
---@field note string? What could not be drawn.

local MOST_SERIES, MOST_BARS, MOST_LABELS, MOST_VALUES, LONGEST_TEXT = 1024, 10000, 1000, 5e7, 200
local LARGEST, GAP = 1e300, 0 / 0
local KINDS = { "line", "scatter", "bar", "stacked" }
local WORDS = "string|number"
local MARK_KEYS = { x = "number", y = "number", label = WORDS }
local SERIES_KEYS =
  { name = WORDS, kind = "string", x = "table", y = "table", labels = "table", look = "number" }
local KEYS = {
  title = WORDS,
  x_label = WORDS,
  y_label = WORDS,
  x_range = "table",
  y_range = "table",
  log = "string",
  marks = "table",
}
for key, types in pairs(SERIES_KEYS) do
  KEYS[key] = types
end

local function refuse(format, ...) errors.raise("cannot plot: " .. format:format(...)) end

local function one_of(value, choices, what)
  for _, choice in ipairs(choices) do
    if value == choice then return value end
  end
  errors.unknown(what, tostring(value), choices)
end

---@return string?
local function words(value)
  if type(value) == "number" then return ("%.16g"):format(value) end
  return value and text.shorten(text.valid_utf8(text.printable(tostring(value)), "?"), LONGEST_TEXT) or nil
end

---@return lupe.plot.Extent
local function new_extent(options, name)
  local log = options.log and one_of(options.log, { "x", "y", "xy" }, "log setting"):find(name) ~= nil
    or false
  local range = options[name .. "_range"] or {}
  for index = 1, 2 do
    local bound = range[index]
    if bound and not (type(bound) == "number" and math.abs(bound) < LARGEST and (bound > 0 or not log)) then
      refuse("%s_range must hold finite numbers%s", name, log and " above zero, on a log axis" or "")
    end
  end
  local from, to = range[1] or nil, range[2] or nil
  if from and to and from >= to then refuse("%s_range must rise", name) end
  return { min = math.huge, max = -math.huge, log = log, whole = true, binary = log, from = from, to = to }
end

---@param extent lupe.plot.Extent
local function widen(extent, values)
  local min, max, whole, binary = extent.min, extent.max, extent.whole, extent.binary
  for index = 1, #values do
    local value = values[index]
    if value == value then
      min, max = math.min(min, value), math.max(max, value)
      whole = whole and value % 1 == 0
      binary = binary and math.frexp(value) == 0.5
    end
  end
  extent.min, extent.max, extent.whole, extent.binary = min, max, whole, binary
end

---A copy with NaN for each gap, and how many values the axis cannot show.
local function numbers(values, count, log, what)
  local copy, unfit = {}, 0
  for index = 1, count do
    local value = values[index]
    if type(value) ~= "number" then
      -- The userdata is cjson's null.
      if value and value ~= null and type(value) ~= "userdata" then
        refuse("%s[%d] is a %s, not a number", what, index, type(value))
      end
      value = GAP
    elseif math.abs(value) > LARGEST or (log and value <= 0) then
      value, unfit = GAP, unfit + 1
    end
    copy[index] = value
  end
  return copy, unfit
end

local function count_up(count)
  local values = {}
  for index = 1, count do
    values[index] = index
  end
  return values
end

local function point_labels(given, what)
  local labels, count = {}, 0
  for index, label in pairs(given) do
    labels[index], count = words(label), count + 1
    if count > MOST_LABELS then refuse("%smore than %d labels", what, MOST_LABELS) end
  end
  return labels
end

local function is_bars(kind) return kind == "bar" or kind == "stacked" end

---@param self lupe.plot.Figure
---@return integer unfit
local function add_series(self, given, options)
  local what = given == options and "" or ("series %d: "):format(#self.series + 1)
  if given ~= options then errors.check_keys("a series", given, SERIES_KEYS) end
  local kind = one_of(given.kind or options.kind or "line", KINDS, "plot kind")
  if (self.categories or is_bars(kind)) and given ~= options and (given.kind or given.x) then
    refuse("%sbars take kind and x from the plot, not from a series", what)
  end
  local ys, xs = given.y or given, given.x or options.x
  local count = table.maxn(xs or ys)
  if table.maxn(ys) == 0 and given.y and next(ys) then refuse("%sy must be a list", what) end
  if count > MOST_VALUES then refuse("%smore than %d values", what, MOST_VALUES) end
  if table.maxn(ys) > count then refuse("%sy has %d values, and x only %d", what, table.maxn(ys), count) end

  local series = { name = words(given.name), kind = kind, labels = point_labels(given.labels or {}, what) }
  series.look = given.look or #self.series + 1
  if series.look < 1 or series.look % 1 ~= 0 then refuse("%slook must be the number of a series", what) end
  local unfit_x, unfit_y
  series.y, unfit_y = numbers(ys, count, self.y.log, what .. "y")
  series.x, unfit_x = numbers(not self.categories and xs or count_up(count), count, self.x.log, what .. "x")
  widen(self.x, series.x)
  widen(self.y, series.y)
  self.series[#self.series + 1] = series
  return unfit_x + unfit_y
end

---@param self lupe.plot.Figure
local function add_categories(self, names)
  local count = 0
  for _, series in ipairs(self.series) do
    count = math.max(count, #series.y)
  end
  if count * #self.series > MOST_BARS then refuse("more than %d bars; draw a line instead", MOST_BARS) end
  for index = 1, count do
    self.categories[index] = words(names and names[index] or index)
    local above, below = 0, 0
    for _, series in ipairs(self.stacked and self.series or {}) do
      local value = series.y[index] or GAP
      above, below = above + (value > 0 and value or 0), below + (value < 0 and value or 0)
    end
    if self.stacked then widen(self.y, { above, below }) end
  end
end

---@param self lupe.plot.Figure
local function add_marks(self, marks)
  if #marks > MOST_LABELS then refuse("more than %d marks", MOST_LABELS) end
  if marks.x or marks.y then refuse "marks is a list: write marks = { { y = 1 } }" end
  for _, given in ipairs(marks) do
    errors.check_keys("a mark", given, MARK_KEYS)
    if self.categories and given.x then refuse "a mark on bars has a y and no x" end
    local mark = { label = words(given.label) }
    for _, name in ipairs { "x", "y" } do
      if given[name] then
        local values = numbers({ given[name] }, 1, self[name].log, "a mark's " .. name)
        widen(self[name], values)
        mark[name] = values[1]
      end
    end
    if mark.x or mark.y then self.marks[#self.marks + 1] = mark end
  end
end

---Values that have names, in `x` or as the keys of `y`, are bars unless the user says otherwise.
---@param given lupe.plot.Options
---@return table options
local function with_names_as_bars(given)
  local options = {}
  for key, value in pairs(given) do
    options[key] = value
  end
  if given.y and not given.x and type(next(given.y)) == "string" then
    options.x, options.y = text.keys(given.y), {}
    for index, name in ipairs(options.x) do
      options.y[index] = given.y[name]
    end
  end
  if options.x and type(options.x[1]) == "string" then options.kind = options.kind or "bar" end
  return options
end

---@param request lupe.plot.Options
---@return lupe.plot.Figure
function figure.new(request)
  errors.check_keys("lupe.plot", request, KEYS)
  local options = with_names_as_bars(request)
  local has_series = type(options[1]) == "table"
  if has_series and options.y then refuse "give either y or a list of series" end
  if has_series and #options > MOST_SERIES then refuse("more than %d series", MOST_SERIES) end
  ---@type lupe.plot.Figure
  local self = {
    title = words(options.title),
    x_label = words(options.x_label),
    y_label = words(options.y_label),
    series = {},
    categories = is_bars(options.kind) and {} or nil,
    stacked = options.kind == "stacked",
    marks = {},
    x = new_extent(options, "x"),
    y = new_extent(options, "y"),
  }
  if self.categories and self.x.log then refuse 'the values of bars are their y: write log = "y"' end
  if self.stacked and self.y.log then refuse "stacked bars cannot have a log axis" end

  local unfit = 0
  for _, given in ipairs(has_series and options or { options }) do
    unfit = unfit + add_series(self, given, options)
  end
  if self.categories then add_categories(self, options.x) end
  if self.y.min > self.y.max then self.note = "There are no values to draw." end
  if unfit > 0 then
    local why = options.log and "not above zero on a log axis, or infinite" or "infinite"
    self.note = ("Left out: %d value%s, %s."):format(unfit, unfit == 1 and "" or "s", why)
  end
  add_marks(self, options.marks or {})
  return self
end

return figure

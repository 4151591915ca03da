---Plots, in the terminal and as SVG.
local errors = require "lupe.errors"
local figure = require "lupe.plot.figure"

---@alias lupe.plot.Kind "line"|"scatter"|"bar"|"stacked"

---@class lupe.plot.Mark A rule at `x` or at `y`, or a cross at both.
---@field x number?
---@field y number?
---@field label string?

---@class lupe.plot.Data
---@field y (number|false|nil)[]? The values; they may also be the table's own items. nil, false and NaN are gaps.
---@field x (number|string)[]? 1, 2, 3 and so on by default. For bars, the names of the categories.
---@field name string? For the legend.
---@field kind lupe.plot.Kind? "line" by default, or "bar" if `x` holds names.
---@field labels table<integer, string>? Text beside the points with these indices.
---@field look integer? Take the colour and symbol of the series with this number.

---@class lupe.plot.Options: lupe.plot.Data One series, or a list of series that share its `x` and `kind`.
---@field [integer] lupe.plot.Data|number
---@field title string?
---@field x_label string?
---@field y_label string?
---@field log ("x"|"y"|"xy")? The logarithmic axes.
---@field x_range (number|false)[]? The ends of the axis; `false` leaves one to the data.
---@field y_range (number|false)[]?
---@field marks lupe.plot.Mark[]?

---A plot. `print` draws it in the terminal.
---@class lupe.Plot
---@field private figure lupe.plot.Figure
local Plot = {}
Plot.__index = Plot

local function size(options, name, default, least)
  local value = options[name] or default
  if not (value >= least and value <= 10000) then
    errors.raise(("a plot's %s must be a number from %d to 10000"):format(name, least))
  end
  return math.floor(value)
end

---The plot as text. By default it fits the terminal, and has colour if standard output is one.
---@param options { width: integer?, height: integer?, color: boolean? }? In cells; `height` is inside the axes.
---@return string
function Plot:text(options)
  options = options or {}
  errors.check_keys("plot:text", options, { width = "number", height = "number", color = "boolean" })
  local columns = require("lupe.core").system.terminal(1)
  local color = options.color
  if color == nil then
    color = columns ~= nil and (os.getenv "NO_COLOR" or "") == "" and os.getenv "TERM" ~= "dumb"
  end
  local width = size(options, "width", columns and columns >= 30 and math.min(columns - 1, 120) or 80, 29)
  return require "lupe.plot.terminal"(self.figure, width, size(options, "height", 17, 3), color)
end

---The plot as an SVG document, which may also stand inside HTML.
---@param options { width: integer?, height: integer? }? In pixels; `height` is inside the axes.
---@return string
function Plot:svg(options)
  options = options or {}
  errors.check_keys("plot:svg", options, { width = "number", height = "number" })
  return require "lupe.plot.svg"(
    self.figure,
    size(options, "width", 720, 240),
    size(options, "height", 300, 60)
  )
end

---Writes the plot in the format that the file's suffix names: .svg, .html or .txt.
---@param path string
function Plot:save(path)
  if type(path) ~= "string" then
    errors.raise("save takes the name of a file", 'Write plot:save "FILE.svg".')
  end
  require("lupe.formats").output({ output = path }, {
    svg = function() return self:svg() end,
    txt = function() return self:text { width = 80, color = false } .. "\n" end,
    html = function()
      return require("lupe.markup").page(
        self.figure.title or "Plot",
        "<section>" .. self:svg() .. "</section>"
      )
    end,
  })(self)
end

function Plot:__tostring() return self:text() end

---Makes a plot of lines, points or bars.
---
---```lua
---print(lupe.plot { x = { 1, 2, 4 }, y = { 10, 19, 31 }, x_label = "Threads", y_label = "GFLOP/s" })
---```
---@param options lupe.plot.Options
---@return lupe.Plot
local function plot(options) return setmetatable({ figure = figure.new(options) }, Plot) end

return plot

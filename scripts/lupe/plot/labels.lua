---Finds each label a place beside its point, on a grid of cells: never over another label, and if possible
---not over a line.
---@class lupe.plot.Labels
---@field private columns integer
---@field private rows integer
---@field private cells table<integer, number> The cost of covering each.
local Labels = {}
Labels.__index = Labels

---The share of a label's width and height that lies before the point, in order of preference.
local POSITIONS = { { 0, 0.5 }, { 0.5, 1 }, { 1, 0.5 }, { 0.5, 0 }, { 0, 1 }, { 1, 1 }, { 0, 0 }, { 1, 0 } }

---@param columns integer
---@param rows integer
---@return lupe.plot.Labels
function Labels.new(columns, rows) return setmetatable({ columns = columns, rows = rows, cells = {} }, Labels) end

---Notes that a line (cost 1) or something that must stay visible (math.huge) covers a cell.
function Labels:cover(column, row, cost)
  local cell = math.floor(row) * (self.columns + 1) + math.floor(column)
  self.cells[cell] = math.max(self.cells[cell] or 0, cost)
end

---@private
function Labels:cost(left, top, width, height)
  if left < 0 or top < 0 or left + width > self.columns or top + height > self.rows then return math.huge end
  local cost = 0
  for row = top, top + height - 1 do
    for column = left, left + width - 1 do
      cost = cost + (self.cells[row * (self.columns + 1) + column] or 0)
    end
  end
  return cost
end

---The top left cell for a label beside a cell, or nothing where there is no room.
---@param size { width: integer, height: integer, gap_x: integer, gap_y: integer }
---@return integer? left
---@return integer top
function Labels:place(column, row, size)
  local least, left, top = math.huge, nil, 0
  for _, position in ipairs(POSITIONS) do
    local x = math.floor(column) + math.ceil(size.gap_x + 1 - position[1] * (size.width + 2 * size.gap_x + 1))
    local y = math.floor(row) + math.ceil(size.gap_y + 1 - position[2] * (size.height + 2 * size.gap_y + 1))
    local cost = self:cost(x, y, size.width, size.height)
    if cost < least then
      least, left, top = cost, x, y
    end
  end
  for cell = 0, left and size.width * size.height - 1 or -1 do
    self:cover(left + cell % size.width, top + cell / size.width, math.huge)
  end
  return left, top
end

return Labels

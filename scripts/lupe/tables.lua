local text = require "lupe.text"

---Tables as aligned text or CSV, for every tool.
local tables = {}

---A list of rows, each a list of strings and numbers. `false` is a missing value, and an empty row is a rule.
---@class lupe.Table
---@field [integer] (string|number|false)[]
---@field header? string[]
---@field align? string A letter a column, `l` or `r`. By default numbers are on the right.

---@param cell string|number|false
---@return string
local function cell_text(cell)
  if type(cell) == "string" then return cell:find "%c" and text.printable(cell) or cell end
  return text.number(cell or nil)
end

---Aligns a table for the terminal.
---@param rows lupe.Table
---@return string text Ends with a newline.
function tables.text(rows)
  local grid = rows.header and { rows.header, {} } or {}
  table.move(rows, 1, #rows, #grid + 1, grid)
  local widths, right = {}, {}
  for r, row in ipairs(grid) do
    grid[r] = {}
    for c, cell in ipairs(row) do
      grid[r][c] = cell_text(cell)
      widths[c] = math.max(widths[c] or 0, text.columns(grid[r][c]))
      right[c] = right[c] or type(cell) ~= "string"
    end
  end
  local rule = {}
  for c, width in ipairs(widths) do
    rule[c] = ("-"):rep(width)
    if rows.align then right[c] = rows.align:sub(c, c) == "r" end
  end
  local lines = {}
  for r, row in ipairs(grid) do
    while row[#row] == "" and #row > 1 do
      row[#row] = nil
    end
    for c, cell in ipairs(row) do
      local padding = (" "):rep(widths[c] - text.columns(cell))
      row[c] = right[c] and padding .. cell or c < #row and cell .. padding or cell
    end
    lines[r] = table.concat(#row > 0 and row or rule, "  ") .. "\n"
  end
  return table.concat(lines)
end

---@param cell string|number|false
---@return string
local function csv_cell(cell)
  if type(cell) ~= "string" then return cell and text.exact_number(cell) or "" end
  if cell:find "^[=+%-@\t\r]" then cell = "'" .. cell end -- a spreadsheet would run it as a formula
  return cell:find '[",\r\n]' and '"' .. cell:gsub('"', '""') .. '"' or cell
end

---One line of CSV, with every digit of each number. A missing value is an empty cell.
---@param row (string|number|false)[]
---@return string line Ends with a newline.
function tables.csv_line(row)
  local cells = {}
  for c, cell in ipairs(row) do
    cells[c] = csv_cell(cell)
  end
  return table.concat(cells, ",") .. "\n"
end

---Writes a table as CSV.
---@param rows lupe.Table
---@return string
function tables.csv(rows)
  local lines = { rows.header and tables.csv_line(rows.header) }
  for _, row in ipairs(rows) do
    if #row > 0 then lines[#lines + 1] = tables.csv_line(row) end
  end
  return table.concat(lines)
end

---Any text as Markdown that shows just that text.
---@param words string
---@return string
function tables.markdown_text(words)
  return (text.valid_utf8(text.printable(words), "�"):gsub("[\\`*_%[%]<>|&~$#@!]", "\\%0"))
end

---Writes a table with a header as GitHub's Markdown.
---@param rows lupe.Table
---@return string
function tables.markdown(rows)
  local lines, rule = {}, {}
  for r = 0, #rows do
    local cells = {}
    for c, cell in ipairs(rows[r] or rows.header) do
      cells[c], rule[c] =
        tables.markdown_text(cell_text(cell)), (rows.align or ""):sub(c, c) == "r" and "--:" or "---"
    end
    lines[#lines + 1] = cells[1] and "| " .. table.concat(cells, " | ") .. " |\n"
  end
  table.insert(lines, 2, "|" .. table.concat(rule, "|") .. "|\n")
  return table.concat(lines)
end

return tables

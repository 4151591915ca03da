local tables = require "lupe.tables"
local text = require "lupe.text"

---Values as tables. Calling the module prints one: `lupe.show(r.metrics)`.
---@class lupe.show
---@overload fun(...: any)
local show = {}

local CELL_WIDTH = 70
local MAX_ACROSS = 8 -- records with more fields than this, and no more rows, are shown one a column

---@param value any
---@return boolean
local function is_plain(value)
  local meta = getmetatable(value)
  return type(value) == "table" and not (type(meta) == "table" and meta.__tostring)
end

---@param value table
---@return boolean
local function is_list(value)
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  return count == #value
end

---@param value any
---@return string
local function scalar(value)
  if type(value) == "number" and value % 1 == 0 then return text.exact_number(value) end
  return tostring(value)
end

---A value in one line, as it would be typed.
---@param value any
---@param room integer About how wide it may be.
---@return string
local function inline(value, room)
  if type(value) == "string" then
    return '"' .. text.shorten(text.printable(value), math.max(room, 20)) .. '"'
  end
  if not is_plain(value) then return (scalar(value):gsub("\n.*", " ...")) end
  local parts, list = {}, is_list(value)
  for index, key in ipairs(list and value or text.keys(value)) do
    if room <= 0 then
      parts[index] = "..."
      break
    end
    local prefix = list and ""
      or tostring(key):find "^[%a_][%w_]*$" and key .. " = "
      or ("[%s] = "):format(inline(key, 20))
    parts[index] = prefix .. inline(value[list and index or key], math.min(room, CELL_WIDTH) - #prefix - 10)
    room = room - #parts[index] - 2
  end
  return parts[1] and "{ " .. table.concat(parts, ", ") .. " }" or "{}"
end

---@param value any
---@return string|number|false
local function cell(value)
  if type(value) == "number" or type(value) == "string" then return value end
  return value ~= nil and inline(value, CELL_WIDTH)
end

---A record's fields, with those of a record inside it (such as a column's counts) beside its own.
---@param record table
---@param names table Gets each new field's name, as an entry and as a key.
---@return table
local function flatten(record, names)
  local flat, inner = {}, {}
  local function add(key, value)
    if not names[tostring(key)] then
      names[tostring(key)], names[#names + 1] = true, tostring(key)
    end
    flat[tostring(key)] = value
  end
  for _, key in ipairs(text.keys(record)) do
    if (key == "counts" or key == "metrics") and is_plain(record[key]) then
      inner[#inner + 1] = record[key]
    else
      add(key, record[key])
    end
  end
  for _, map in ipairs(inner) do
    for _, key in ipairs(text.keys(map)) do
      add(key, map[key])
    end
  end
  return flat
end

---@param records table[]
---@return lupe.Table
local function grid_of(records)
  local names, flats = {}, {}
  for i, record in ipairs(records) do
    flats[i] = flatten(record, names)
  end
  local turned = #names > MAX_ACROSS and #records <= MAX_ACROSS
  local rows = { header = not turned and not records[1][1] and { unpack(names) } or nil }
  for n, name in ipairs(names) do
    for i, flat in ipairs(flats) do
      local r, c = turned and n or i, turned and i + 1 or n
      rows[r] = rows[r] or { turned and name }
      rows[r][c] = cell(flat[name])
    end
  end
  return rows
end

---@param value table
---@param limit number
---@return lupe.Table
---@return integer count Of all its rows.
local function rows_of(value, limit)
  local keys, rows, all_records = text.keys(value), { align = "ll" }, is_list(value)
  for i = 1, math.min(#keys, limit) do
    local item = value[keys[i]]
    rows[i] = { cell(keys[i]), cell(item) }
    all_records = all_records and is_plain(item) and next(item) ~= nil
  end
  return all_records and grid_of(table.move(value, 1, #rows, 1, {})) or rows, #keys
end

---The text that `show` prints. Results, groups, topologies and plots have their own. A list of records is a table
---with a header, any other table has a line a key, and whole numbers have every digit.
---@param value any
---@param limit? integer The most rows to show.
---@return string
function show.text(value, limit)
  if not is_plain(value) then return scalar(value) end
  if is_list(value) and type(value[1]) ~= "table" then
    return text.wrap(inline(value, limit and limit * 20 or 2 ^ 31), 100, "  ")
  end
  local rows, count = rows_of(value, limit or math.huge)
  local more = limit and count > limit and ("... and %d more, which lupe.show prints\n"):format(count - limit)
    or ""
  return (tables.text(rows) .. more):sub(1, -2)
end

---Prints each value, a table as a table.
---
---```lua
---lupe.show { { threads = 1, seconds = 2.5 }, { threads = 2, seconds = 1.3 } }
---```
---@param ... any
function show.print(...)
  for i = 1, select("#", ...) do
    io.stdout:write(show.text((select(i, ...))), "\n")
  end
end

return setmetatable(show --[[@as table]], { __call = function(_, ...) return show.print(...) end }) --[[@as lupe.show]]

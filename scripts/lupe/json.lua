local buffer = require "string.buffer"
local errors = require "lupe.errors"
local text = require "lupe.text"

---JSON with a steady order of keys and every digit of a number.
local json = {}

local MAX_DEPTH, SPILL_SIZE = 100, 2 ^ 16
local ONE_LINE_DEPTH = 4 -- from here on a value takes one line, which keeps long lists compact

---Stands for `null` where nil cannot, as in a list.
json.null = setmetatable({}, { __tostring = function() return "null" end })

local View, Lines = {}, {}

---Has a table written as an object even when it is empty, with these keys first. A key that it lacks is `null`.
---Without this, a table with a first entry or none at all is a list, and any other has its keys sorted.
---@param map table
---@param order? string[]
---@param only? boolean Leave the other keys out.
---@return table
function json.object(map, order, only)
  return setmetatable({ map = map, order = order or {}, only = only }, View)
end

---Has an object from `json.object` written in one line, as suits the entries of a long list.
---@param object table
---@return table object
function json.in_one_line(object)
  object.in_one_line = true
  return object
end

---What writes the entries of `json.lines`.
---@class lupe.JsonWriter
---@field out string.buffer
---@field value fun(value: any) Writes any value, in one line.
---@field fields fun(map: table, keys: string[]) Writes these keys with their values, without the braces.

---A long list that `write` puts out itself, so that its entries need no tables. It calls `next_line` before each.
---@param write fun(writer: lupe.JsonWriter, next_line: fun())
---@param spill? fun(piece: string.buffer) Gets the text so far now and then, and `json.encode` returns only the rest.
---@return table
function json.lines(write, spill) return setmetatable({ write = write, spill = spill }, Lines) end

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

---@param word string
---@return string
local function quote(word)
  word = word:gsub('[%c"\\]', function(byte) return ESCAPES[byte] or ("\\u%04x"):format(byte:byte()) end)
  return '"' .. text.valid_utf8(word, "\\ufffd") .. '"'
end

---@param view table
---@return any[]
local function keys_of(view)
  if view.only then return view.order end
  local keys, listed = {}, {}
  for i, key in ipairs(view.order) do
    keys[i], listed[key] = key, true
  end
  for _, key in ipairs(text.keys(view.map)) do
    if not listed[key] then keys[#keys + 1] = key end
  end
  return keys
end

---@param out string.buffer
---@param quoted table<any, string> Names and keys come again and again.
---@param value any
local function put_scalar(out, quoted, value)
  local kind = type(value)
  if kind == "number" and value - value == 0 then
    out:putf(text.exact_format(value), value)
  elseif kind == "string" then
    quoted[value] = quoted[value] or quote(value)
    out:put(quoted[value])
  elseif kind == "boolean" then
    out:put(tostring(value))
  elseif value == nil or value == json.null or kind == "number" then
    out:put "null"
  else
    errors.raise("JSON cannot hold a " .. kind)
  end
end

---@param out string.buffer
---@param quoted table<any, string>
---@param put fun(item: any, depth: integer)
---@param list table From json.lines.
---@param depth integer
local function put_lines(out, quoted, put, list, depth)
  local indent, any = "\n" .. ("  "):rep(depth), false
  local function value(item)
    if type(item) == "table" then return put(item, ONE_LINE_DEPTH) end
    put_scalar(out, quoted, item)
  end
  local function fields(map, keys)
    for i = 1, #keys do
      local key = keys[i]
      quoted[key] = quoted[key] or quote(key)
      out:put(i > 1 and ", " or "", quoted[key], ": ")
      value(map[key])
    end
  end
  out:put "["
  list.write({ out = out, value = value, fields = fields }, function()
    if list.spill and #out > SPILL_SIZE then
      list.spill(out)
      out:reset()
    end
    out:put(any and "," or "", indent, "  ")
    any = true
  end)
  out:put(any and indent or "", "]")
end

---Encodes a value. Infinity and NaN become `null`.
---@param value any
---@return string text Ends with a newline.
function json.encode(value)
  local out, quoted = buffer.new(), {}
  local function put(item, depth)
    if type(item) ~= "table" or item == json.null then return put_scalar(out, quoted, item) end
    if depth > MAX_DEPTH then errors.raise(("JSON nested deeper than %d levels"):format(MAX_DEPTH)) end
    if getmetatable(item) == Lines then return put_lines(out, quoted, put, item, depth) end
    if getmetatable(item) ~= View and item[1] == nil and next(item) then item = json.object(item) end
    local keys = getmetatable(item) == View and keys_of(item)
    if keys and item.in_one_line then depth = math.max(depth, ONE_LINE_DEPTH) end
    local count = #(keys or item)
    local broken = depth < ONE_LINE_DEPTH and count > 0 and (keys or type(item[1]) == "table")
    local gap = broken and "\n" .. ("  "):rep(depth + 1)
    out:put(keys and "{" or "[")
    for i = 1, count do
      out:put(i > 1 and "," or "", gap or i > 1 and " " or "")
      if keys then
        local key = keys[i]
        quoted[key] = quoted[key] or quote(tostring(key))
        out:put(quoted[key], ": ")
        put(item.map[key], depth + 1)
      else
        put(item[i], depth + 1)
      end
    end
    out:put(gap and gap:sub(1, -3) or "", keys and "}" or "]")
  end
  put(value, 0)
  return out:put("\n"):tostring()
end

---@param value table
---@param null any
local function drop_nulls(value, null)
  for key, item in pairs(value) do
    if item == null then
      value[key] = type(key) == "number" and json.null or nil
    elseif type(item) == "table" then
      drop_nulls(item, null)
    end
  end
end

---Decodes JSON. In an object `null` becomes nil, and in a list json.null.
---@param source string
---@return any value
---@return string? problem Why it is not JSON, with the line.
function json.decode(source)
  local cjson = require("cjson").new()
  cjson.decode_max_depth(MAX_DEPTH)
  cjson.decode_invalid_numbers(false)
  source = source:gsub("^\239\187\191", "")
  local ok, value = pcall(cjson.decode, source)
  if not ok then
    local at = tonumber(value:match "at character (%d+)") or 1
    local _, newlines = source:sub(1, at - 1):gsub("\n", "")
    local cut_short = value:find "T_END" or value:find "unexpected end" or not source:find("[]},\n]", at)
    local what = cut_short and "the text ends too early"
      or value:gsub(" at character %d+", ""):gsub("^%u", string.lower)
    return nil, ("line %d: %s"):format(newlines + 1, what)
  end
  local root = { value }
  drop_nulls(root, cjson.null)
  return root[1]
end

return json

local buffer = require "string.buffer"
local errors = require "lupe.errors"
local text = require "lupe.text"

---JSON with a steady order of keys and every digit of a number.
local json = {}

local MAX_DEPTH = 100
local ONE_LINE_DEPTH = 4 -- from here on a value takes one line, which keeps long lists compact

---Stands for `null` where nil cannot, as in a list.
json.null = setmetatable({}, { __tostring = function() return "null" end })

local View = {}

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

---@param value any
---@return string
local function scalar(value)
  local kind = type(value)
  if kind == "number" then return value - value == 0 and text.exact_number(value) or "null" end
  if kind == "string" then return quote(value) end
  if kind == "boolean" then return tostring(value) end
  if value ~= nil and value ~= json.null then errors.raise("JSON cannot hold a " .. kind) end
  return "null"
end

---Encodes a value. Infinity and NaN become `null`.
---@param value any
---@return string text Ends with a newline.
function json.encode(value)
  local out, quoted = buffer.new(), {}
  local function put(item, depth)
    if type(item) ~= "table" or item == json.null then return out:put(scalar(item)) end
    if depth > MAX_DEPTH then errors.raise(("JSON nested deeper than %d levels"):format(MAX_DEPTH)) end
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
        quoted[key] = quoted[key] or quote(tostring(key)) .. ": "
        out:put(quoted[key])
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

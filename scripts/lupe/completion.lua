local files = require "lupe.files"
local quantities = require "lupe.quantities"
local reference = require "lupe.reference"
local text = require "lupe.text"

---What Tab does at the prompt. It looks values up, but never calls a function of the user's.
local completion = {}

-- stylua: ignore
local KEYWORDS = {
  "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "help", "if", "in", "local", "nil",
  "not", "or", "repeat", "return", "then", "true", "until", "while",
}

---@param ... string[]
---@return string[]
local function joined(...)
  local all = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

---Every name that stands by itself at the prompt.
---@return string[]
function completion.globals() return joined(text.keys(_G), select(2, reference.members()), KEYWORDS) end

---The value of a chain of names and constant indices, such as `r.columns[1].counts`.
---@param chain? string
---@return any
local function evaluate(chain)
  local ok, value = pcall(chain and loadstring("return " .. chain) or error)
  return ok and value or nil
end

---The chain at the end of some code.
---@param code string
---@return string?
local function last_chain(code)
  local start = #code + 1
  while true do
    local head = code:sub(1, start - 1)
    local index = head:find "%[%d+%]$" or head:find '%["[^"]*"%]$' or head:find "%.[%a_][%w_]*$"
    if not index or head:sub(index - 1, index) == ".." then
      index = index and index + 1 or head:find "[%a_][%w_]*$"
      return index and code:sub(index)
    end
    start = index
  end
end

---@param value any
---@param methods boolean
---@return string[]
local function fields_of(value, methods)
  if rawequal(value, require "lupe") then return (select(2, reference.members())) end
  local names, meta = {}, getmetatable(value)
  for _, holder in ipairs { value, type(meta) == "table" and meta.__index or nil } do
    for key, member in pairs(type(holder) == "table" and holder or {}) do
      local is_method = holder ~= value or type(member) == "function"
      if type(key) == "string" and not key:find "^__" and (is_method or not methods) then
        names[#names + 1] = key
      end
    end
  end
  return names
end

---The keys of the options table that is open at the end of the code, as in `measure { `.
---@param code string
---@return string[]
local function option_keys(code)
  local open = code:gsub('"[^"]*"', '""')
  repeat
    local closed
    open, closed = open:gsub("{[^{}]*}", "")
  until closed == 0
  local member = open:find "[{,]%s*$" and open:match "([%w_]+)%s*%(?%s*{[^{]*$"
  local module = member and reference.members()[member] and reference.module(member)
  local class = module
    and module.call
    and module.call.params[1]
    and reference.class(module.call.params[1].type)
  local keys = {}
  for _, field in ipairs(class and reference.fields(class) or {}) do
    keys[#keys + 1] = field.name:find "^[%a_]" and field.name:gsub("?", "") .. " = " or nil
  end
  return keys
end

---@param code string What stands before the word.
---@return string[]
local function names_after(code)
  local sign = not code:find "%.%.$" and code:match "[.:]$"
  if not sign then
    if code:find "^%s*%?%s*$" then
      return joined(completion.globals(), require("lupe.group").names(), text.keys(quantities))
    end
    local keys = option_keys(code)
    return keys[1] and keys or completion.globals()
  end
  local chain = last_chain(code:sub(1, -2))
  local in_formula = chain
    and (code:find("function%s*%(" .. chain:gsub("%p", "%%%0") .. "%)") or chain == "c" and not evaluate "c")
  if in_formula then return joined(text.keys(quantities), { "time" }) end
  local names = {}
  for _, name in ipairs(fields_of(evaluate(chain), sign == ":")) do
    names[#names + 1] = name:match "^[%a_][%w_]*$"
  end
  return names
end

---@param typed string
---@return string word
---@return string[] names
local function paths_for(typed)
  local folder, word = typed:match "^(.-)([^/]*)$"
  local names = {}
  for _, name in ipairs(files.list(folder == "" and "." or folder)) do
    if name:sub(1, #word) == word and (word ~= "" or name:sub(1, 1) ~= ".") and not name:find "[%c\\\"']" then
      names[#names + 1] = name .. (require("lupe.core").system.kind(folder .. name) == "folder" and "/" or "")
    end
  end
  return word, names
end

---@param typed string
---@return string word
---@return string[] names
local function domains_for(typed)
  local names = {}
  if typed:find "%f[%w][NSDCMG]:%l*$" and not typed:find "[EL]:N:%l*$" then
    names = { "scatter", "balanced", "cbalanced" }
  elseif not typed:find "%w:[^@]*$" or typed:find "%f[%w][EL]:%w*$" then
    for i, domain in ipairs(require("lupe.domains").all()) do
      names[i] = domain.name
    end
  end
  return typed:match "%w*$", names
end

---@return string[]
local function event_names()
  local names = {}
  for i, event in ipairs(require "lupe.events"()) do
    names[i] = event.name
  end
  return names
end

---@param code string What stands before the opening quote.
---@param typed string What follows it.
---@return string word The end of `typed` that is being completed.
---@return string[] names
local function strings_after(code, typed)
  local key = code:match "([%w_]+)%s*[=(]?%s*$" or code:match "([%w_]+)%s*=%s*{[^{}]*$"
  if code:find "%[%s*$" then
    return typed, fields_of(evaluate(last_chain(code:match "^(.-)%[%s*$")), false)
  end
  if key == "explain" then
    local result = evaluate(last_chain(code:match "^(.*):explain" or "")) or {}
    return typed,
      joined(text.keys(result.metrics or {}), text.keys(result.counts or {}), text.keys(result.missing or {}))
  end
  if key == "cpus" or key == "pin" then return domains_for(typed) end
  if key == "source" then return typed, (require("lupe.paths").list "sources") end
  local names_file = key
    and (" run load save dofile loadfile open lines stdin stdout stderr "):find(" " .. key .. " ", 1, true)
  if names_file or typed:find "/" or typed:find "^%." then return paths_for(typed) end
  local word = typed:match "[^,]*$"
  if key == "counts" then return word, text.keys(quantities) end
  local groups = require("lupe.group").names()
  return word, key == "include" and groups or joined(groups, text.keys(quantities), event_names())
end

---Where the string starts that is still open at the end of a line.
---@param line string
---@return integer?
local function open_quote(line)
  local at = line:find "[\"']"
  while at do
    local close = line:gsub("\\.", "__"):find(line:sub(at, at), at + 1, true)
    if not close then return at end
    at = line:find("[\"']", close + 1)
  end
end

---Completes the word at the end of a line.
---@type lupe.Completer
function completion.complete(line)
  if line:find "^%s*$" then return line .. "  ", {}, #line end
  local quote = open_quote(line)
  local word = line:match "[%w_]*$"
  local names
  if quote then
    word, names = strings_after(line:sub(1, quote - 1), line:sub(quote + 1))
  else
    names = names_after(line:sub(1, #line - #word))
  end
  local fitting, common = {}, nil
  for _, name in ipairs(names) do
    if type(name) == "string" and name:sub(1, #word) == word then
      fitting[name], common = true, common or name
      while name:sub(1, #common) ~= common do
        common = common:sub(1, -2)
      end
    end
  end
  if common then return line:sub(1, #line - #word) .. common, text.keys(fitting), #line - #word end
end

return completion

local quantities = require "lupe.quantities"
local reference = require "lupe.reference"
local text = require "lupe.text"

---`help(x)` and `?x` at the prompt.
local help = {}

local WIDTH = 100

---Names in one column, and wrapped text beside them.
---@param rows string[][]
---@return string
local function two_columns(rows)
  local width, lines = 0, {}
  for _, row in ipairs(rows) do
    width = math.max(width, math.min(#row[1], 30))
  end
  for i, row in ipairs(rows) do
    local padding = (" "):rep(width - #row[1])
    lines[i] = ("  %s%s  %s")
      :format(row[1], padding, text.wrap(row[2], WIDTH, (" "):rep(width + 4)))
      :gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

---Markdown for the terminal: paragraphs wrapped, and code indented.
---@param markdown string
---@return string
local function prose(markdown)
  local parts = {}
  for words, code in (markdown .. "\n```\n\n```"):gmatch "(.-)\n?```[^\n]*\n(.-)\n```" do
    for paragraph in (words .. "\n\n"):gmatch "(%S.-)\n\n" do
      parts[#parts + 1] = text.wrap(paragraph, WIDTH, "")
    end
    parts[#parts + 1] = code ~= "" and "    " .. code:gsub("\n", "\n    ") or nil
  end
  return table.concat(parts, "\n\n")
end

---@param parts string[]
---@param title string
---@param slots lupe.Slot[]
local function add_slots(parts, title, slots)
  local rows = {}
  for i, slot in ipairs(slots) do
    rows[i] =
      { slot.name == "[integer]" and "[1], [2], ..." or slot.name, ("(%s) %s"):format(slot.type, slot.about) }
    if slot.name == "" then rows[i] = { slot.type, slot.about } end
  end
  parts[#parts + 1] = rows[1] and title .. ":\n" .. two_columns(rows)
end

---@param about string
---@return string
local function first_sentence(about) return (about:gsub("\n", " "):match "^.-%.%f[%s%z]" or about) end

---@param parts string[]
---@param functions lupe.Item[]
local function add_functions(parts, functions)
  local rows = {}
  for i, item in ipairs(functions) do
    rows[i] = { reference.signature(item), first_sentence(item.about) }
  end
  parts[#parts + 1] = rows[1] and "Functions:\n" .. two_columns(rows)
end

---@param item lupe.Item
---@return string
local function describe(item)
  local main = item.call or item
  local parts = { main.kind == "function" and reference.signature(main) or item.name }
  parts[#parts + 1] = main.about ~= "" and prose(main.about) or nil
  local takes_options = #main.params == 1 and reference.class(main.params[1].type)
  if not (takes_options and not takes_options.alias) then add_slots(parts, "Parameters", main.params) end
  for _, param in ipairs(main.params) do
    local class = param.type:find "^lupe%.[%w.]*$" and reference.class(param.type)
    if class and #class.functions == 0 then
      add_slots(parts, "Keys of " .. param.name:gsub("?", ""), reference.fields(class))
    end
  end
  add_slots(parts, "Returns", main.returns)
  add_slots(parts, "Fields", reference.fields(item))
  add_functions(parts, item.functions)
  return table.concat(parts, "\n\n")
end

---@return string
local function overview()
  local summaries, order = reference.members()
  local rows = {}
  for i, name in ipairs(order) do
    rows[i] = { "lupe." .. name, summaries[name] }
  end
  return table.concat({
    "This is Lua. A line's value is printed, and kept in _. Try:",
    '    r = measure { "OS", run = { "ls" } }\n    r\n    r:explain "CPU utilization [%]"',
    "The library's members also go by their bare names, except that `load` is Lua's own:\n"
      .. two_columns(rows),
    "?x or help(x) explains a function, a result, a group, a quantity or a tool.",
  }, "\n\n")
end

---The annotations of a library function, and of the module or class that holds it.
---@param fn function
---@return lupe.Item? item
---@return lupe.Item? owner
local function find_function(fn)
  local info = debug.getinfo(fn, "S")
  local module = reference.module(info.source:match "^@.-lupe/([%w_/]+)%.lua$" or "")
  if not module then return nil end
  if module.call and module.call.line == info.linedefined then return module end
  for _, owner in ipairs { module, unpack(module.classes) } do
    for _, item in ipairs(owner.functions) do
      if item.line == info.linedefined then return item, owner end
    end
  end
end

---@param value table
---@return lupe.Item?
local function find_table(value)
  for name, loaded in pairs(package.loaded) do
    if rawequal(loaded, value) and name:find "^lupe%." then return reference.module(name:sub(6)) end
  end
  local meta = getmetatable(value)
  for _, method in pairs(type(meta) == "table" and meta or {}) do
    local _, class = find_function(type(method) == "function" and method or print)
    if class then return class end
  end
end

---@param name string
---@return string?
local function of_name(name)
  local paths = require "lupe.paths"
  if quantities[name] then
    local group = require("lupe.group").new { counts = { name } }
    local support = require("lupe.views").support(group)
    local here = support.source and ("Here the %s source gives it."):format(support.source)
      or ("It cannot be had here: %s. %s"):format(support.problem, support.remedy or "")
    return text.wrap(("The quantity %s: %s. %s"):format(name, quantities[name][1], here), WIDTH, "")
  end
  local member = name:match "^lupe%.(.*)" or name
  local item = reference.members()[member] and reference.module(member)
    or reference.class(name)
    or reference.class("lupe." .. name)
  if item then return describe(item) end
  if paths.find("groups", name) or paths.find("groups", name:upper()) then
    return tostring(require("lupe.group").find(name))
  end
  return paths.find("apps", name)
      and require("lupe.options").help(require("lupe.tools").load(name)):sub(1, -2)
    or nil
end

---@param name string
---@return any never
local function unknown(name)
  local known = text.keys(quantities)
  for _, names in ipairs {
    select(2, reference.members()),
    require("lupe.group").names(),
    (require("lupe.paths").list "apps"),
  } do
    table.move(names, 1, #names, #known + 1, known)
  end
  return require("lupe.errors").unknown(
    "topic",
    name,
    known,
    { where = false, otherwise = "`help` gives an overview." }
  )
end

---The docs of a value, or of the group, quantity or tool that a string names.
---@param ... any Without one, an overview.
---@return string
function help.text(...)
  local value = ...
  if select("#", ...) == 0 or rawequal(value, require "lupe") then return overview() end
  if type(value) == "string" then return of_name(value) or unknown(value) end
  local item = type(value) == "function" and find_function(value)
    or type(value) == "table" and find_table(value)
  if item and item.name == "lupe.Group" then return tostring(value) .. "\n\n" .. describe(item) end
  if item then return describe(item) end
  local source = type(value) == "function" and require("lupe.code").of_function(value)
  return source or ("There are no docs for this %s value."):format(type(value))
end

---The same for what follows a `?`: an expression, or a bare name.
---@param words string
---@return string
function help.of_words(words)
  if words == "" then return overview() end
  local ok, value = pcall(loadstring("return " .. words:gsub(":([%w_]+)$", ".%1")) or error)
  if ok and value ~= nil and not rawequal(value, load) then return help.text(value) end
  return help.text(words)
end

return help

local files = require "lupe.files"
local paths = require "lupe.paths"

---Reads the library's annotations, for `help`, for completion and for the API reference.
local reference = {}

---A parameter, a returned value or a field.
---@alias lupe.Slot { name: string, type: string, about: string }

---@class lupe.Item
---@field name? string As a user writes it: lupe.measure, lupe.json.encode, Result:explain; or a class's name.
---@field kind? "function"|"class"|"module"
---@field about string Markdown.
---@field params lupe.Slot[]
---@field returns lupe.Slot[]
---@field fields lupe.Slot[]
---@field functions lupe.Item[] Of a module or a class.
---@field parent? string A class's base.
---@field alias? string The type that an alias stands for.
---@field call? lupe.Item What calling a module does.
---@field line? integer
---@field hidden? boolean

---Splits the type off the front of an annotation's text.
---@param words string
---@return string type
---@return string rest
local function split_type(words)
  local at = 1
  while at <= #words do
    local group = words:match("^%b()", at)
      or words:match("^%b{}", at)
      or words:match("^%b<>", at)
      or words:match("^%b[]", at)
      or words:match('^"[^"]*"', at)
    if not group and words:sub(at, at) == " " and not words:sub(at - 1, at - 1):find "[:,]" then break end
    at = at + #(group or " ")
  end
  return words:sub(1, at - 1), words:sub(at + 1)
end

---@type table<string, fun(item: lupe.Item, words: string): lupe.Slot?>
local tags = {}

function tags.param(item, words)
  local name, rest = words:match "^(%S+) (.*)"
  local kind, about = split_type(rest)
  table.insert(item.params, { name = name, type = kind, about = about })
  return item.params[#item.params]
end

tags["return"] = function(item, words)
  local kind, rest = split_type(words)
  local name, about = rest:match "^([%l_]+)%f[^%w_] ?(.*)"
  table.insert(item.returns, { name = name or "", type = kind, about = about or rest:gsub("^# ?", "") })
  return item.returns[#item.returns]
end

function tags.field(item, words)
  if words:find "^private " or words:find "^package " then return { about = "" } end
  local name, rest = words:match "^(%S+) (.*)"
  local kind, about = split_type(rest)
  table.insert(item.fields, { name = name, type = kind, about = about })
  return item.fields[#item.fields]
end

function tags.class(item, words)
  item.kind, item.name, item.parent = "class", words:match "^([%w_.]+)", words:match "^[%w_.]+ ?: ([%w_.]+)"
  local about = words:match "^[%w_.]+ ?: [%w_.]+ (.*)" or not item.parent and words:match "^[%w_.]+ (.*)"
  item.about = about or item.about
end

function tags.alias(item, words)
  local name, rest = words:match "^(%S+) (.*)"
  item.kind, item.name, item.alias = "class", name, split_type(rest or "")
end

function tags.nodoc(item) item.hidden = true end

---Each block of `---` lines, with the line of code that follows it.
---@param source string
---@return lupe.Item[] items
---@return table<lupe.Item, string> code_of
local function blocks_of(source)
  local items, code_of, item, slot, number = {}, {}, nil, nil, 0
  for line in (source .. "\n"):gmatch "(.-)\r?\n" do
    number = number + 1
    local comment = line:match "^%-%-%-(.*)"
    local tag, words = (comment or ""):match "^@(%a+) ?(.*)"
    if comment and (not item or item.kind and (tag == "class" or tag == "alias")) then
      item, slot = { about = "", params = {}, returns = {}, fields = {}, functions = {} }, nil
      items[#items + 1] = item
    end
    if item and tag then
      slot = tags[tag] and tags[tag](item, words)
    elseif item and comment and slot then
      slot.about = slot.about .. " " .. comment
    elseif item and comment then
      item.about = item.about == "" and comment or item.about .. "\n" .. comment
    elseif item then
      code_of[item], item.line, item = line, number, nil
    end
  end
  return items, code_of
end

---@class lupe.Module : lupe.Item
---@field classes lupe.Item[]

---@param name string
---@param source string
---@return lupe.Module
local function parse(name, source)
  local exported = source:match "\nreturn setmetatable%(%s*([%w_]+)[^\n]*\n?.-$"
    or source:match "\nreturn ([%w_]+)%s*$"
  local called = source:match "__call = function%b()%s*return [%w_]+%.([%w_]+)%("
  local module = {
    kind = "module",
    name = "lupe." .. name,
    about = "",
    params = {},
    returns = {},
    fields = {},
    functions = {},
    classes = {},
  }
  local items, code_of = blocks_of(source)
  local owners = { [exported or ""] = module }
  for _, item in ipairs(items) do
    local code = code_of[item] or ""
    local variable, owner, sign, member =
      code:match "^local ([%w_]+) =", code:match "^function ([%w_]+)([.:])([%w_]+)"
    if exported and (variable == exported or code:match "^local function ([%w_]+)" == exported) then
      module.about, module.fields = item.about, item.fields
      if not variable then
        module.call, item.kind, item.name = item, "function", module.name
      end
    elseif item.kind == "class" then
      module.classes[#module.classes + 1], owners[variable or ""] = item, item
    elseif owners[owner] and item.about ~= "" and not item.hidden then
      local prefix = owners[owner] == module and module.name or owners[owner].name:match "[^.]*$"
      item.kind, item.name = "function", prefix .. sign .. member
      if owners[owner] == module and member == called then
        module.call, item.name = item, module.name
      else
        table.insert(owners[owner].functions, item)
      end
    end
  end
  return module
end

---@type table<string, lupe.Module>
local modules = {}

---The annotations of one module.
---@param name string Without "lupe." in front.
---@return lupe.Module?
function reference.module(name)
  local source = not modules[name] and files.read(("%s/%s.lua"):format(paths.library, name:gsub("%.", "/")))
  if source then modules[name] = parse(name, source) end
  return modules[name]
end

---@type table<string, string>?, string[]
local members, member_order

---The library's public members, which are the fields of the class in init.lua.
---@return table<string, string> summaries By name.
---@return string[] order
function reference.members()
  if not members then
    members, member_order = {}, {}
    for i, field in ipairs(assert(reference.module "init").fields) do
      if field.about ~= "" then
        members[field.name], member_order[i] = field.about, field.name
      end
    end
  end
  return members, member_order
end

---@type table<string, lupe.Item>?
local classes

---A class or alias by its full name.
---@param name string
---@return lupe.Item?
function reference.class(name)
  if classes then return classes[name] end
  classes = {}
  local function read(folder)
    for _, entry in ipairs(files.list(paths.library .. "/" .. folder)) do
      local stem = entry:match "^(.*)%.lua$"
      if not stem then read(folder .. entry .. "/") end
      for _, class in ipairs(stem and reference.module((folder:gsub("/", ".")) .. stem).classes or {}) do
        classes[class.name] = class
      end
    end
  end
  read ""
  return classes[name]
end

---A class's fields, with those of its base.
---@param class lupe.Item
---@return lupe.Slot[]
function reference.fields(class)
  local base = class.parent and reference.class(class.parent)
  local fields = base and reference.fields(base) or {}
  return table.move(class.fields, 1, #class.fields, #fields + 1, fields)
end

---A function's head, such as `lupe.load(path)`.
---@param item lupe.Item
---@return string
function reference.signature(item)
  local names = {}
  for i, param in ipairs(item.params) do
    names[i] = param.name
  end
  return ("%s(%s)"):format(item.name, table.concat(names, ", "))
end

return reference

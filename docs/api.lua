-- Prints docs/api.md, from the library's annotations. `make format` runs it.
local reference = require "lupe.reference"

local out, classes, listed = {}, {}, {}

---@param paragraph string
local function put(paragraph) out[#out + 1] = paragraph ~= "" and paragraph or nil end

---@param name string
local function anchor(name) return "#" .. name:lower():gsub("[^%w_-]", "") end

---A type, linked to its class. Each class that it names gets a section further down.
---@param kind string
---@return string
local function type_text(kind)
  local links = {}
  for name in kind:gmatch "lupe%.[%w_.]*%u[%w_]*" do
    local class = reference.class(name)
    if class and not listed[name] then
      listed[name], classes[#classes + 1] = true, class
    end
    links[#links + 1] = class and name
  end
  local code = "`" .. kind .. "`"
  return links[1] and ("[%s](%s)"):format(code, anchor("type-" .. links[1])) or code
end

---@param fields lupe.Slot[]
local function put_fields(fields)
  local lines = { "| Field | Type | Meaning |\n|---|---|---|" }
  for i, field in ipairs(fields) do
    local kind, about = type_text(field.type):gsub("|", "\\|"), field.about:gsub("|", "\\|")
    lines[i + 1] = ("| `%s` | %s | %s |"):format(field.name:gsub("|", "\\|"), kind, about)
  end
  if fields[1] then put(table.concat(lines, "\n")) end
end

---@param item lupe.Item
local function put_function(item)
  put("### `" .. reference.signature(item) .. "`")
  put(item.about)
  local lines = {}
  for _, slots in ipairs { item.params, item.returns } do
    for _, slot in ipairs(slots) do
      local head = (slots == item.returns and "Returns " or "")
        .. (slot.name ~= "" and "`" .. slot.name .. "`: " or "")
      lines[#lines + 1] = "- "
        .. head
        .. type_text(slot.type)
        .. (slot.about ~= "" and ". " .. slot.about or "")
    end
  end
  put(table.concat(lines, "\n"))
end

local summaries, order = reference.members()
local index = { "| Member | Does |\n|---|---|" }
for _, name in ipairs(order) do
  index[#index + 1] = ("| [`lupe.%s`](%s) | %s |"):format(name, anchor("lupe" .. name), summaries[name])
end
put "<!-- Made by `make format` from the annotations in scripts/lupe. -->\n# API reference"
put [[`require "lupe"` gives the library; under the `lupe` command it is also the global `lupe`. A `?` after a name
marks what may be left out. At the prompt, `?NAME` shows the same text.]]
put(table.concat(index, "\n"))

for _, name in ipairs(order) do
  local module = assert(reference.module(name), "lupe." .. name .. " has no module")
  put("## lupe." .. name)
  if not module.call or module.about ~= module.call.about then put(module.about) end
  put_fields(module.fields)
  if module.call then put_function(module.call) end
  for _, item in ipairs(module.functions) do
    put_function(item)
  end
end

type_text "lupe.Tool"
type_text "lupe.Error"
for _, class in ipairs(classes) do -- the list grows meanwhile
  put("## Type " .. class.name)
  put(class.about)
  if class.alias then put(type_text(class.alias)) end
  put_fields(reference.fields(class))
  for _, item in ipairs(class.functions) do
    put_function(item)
  end
end

io.stdout:write(table.concat(out, "\n\n"), "\n")

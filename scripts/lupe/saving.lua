local code = require "lupe.code"
local errors = require "lupe.errors"
local files = require "lupe.files"
local paths = require "lupe.paths"
local text = require "lupe.text"

---Puts groups and copies of Lupe's own scripts into the user's folder. Nothing there is replaced unasked.
local saving = {}

-- stylua: ignore
local STANDARD = {
  "math", "string", "table", "bit", "assert", "error", "ipairs", "pairs", "next", "pcall", "select", "tonumber",
  "tostring", "type", "unpack", "print",
}

---How a group's file can name a value of Lua's own library, such as math.sqrt.
---@param value any
---@return string?
local function standard_name(value)
  for _, name in ipairs(STANDARD) do
    if _G[name] == value then return name end
    for key, member in pairs(type(_G[name]) == "table" and _G[name] or {}) do
      if member == value then return name .. "." .. key end
    end
  end
end

---@param value string|number|boolean|nil
---@return string
local function constant(value)
  if type(value) == "string" then return (("%q"):format(value):gsub("\\\n", "\\n")) end
  if type(value) ~= "number" then return tostring(value) end
  if value - value == 0 then return text.exact_number(value) end
  return value ~= value and "0 / 0" or value > 0 and "math.huge" or "-math.huge"
end

---Collects the variables that formulas use from outside, as lines that declare them.
---@class lupe.Preamble
---@field lines string[]
---@field values table<string, any[]> The value of each declared name, in a list since it may be nil.
---@field open table<any, boolean> What is being written, to find cycles.
---@field metric lupe.Metric

---@param self lupe.Preamble
---@param why string
---@return any never
local function refuse(self, why)
  return errors.raise(
    ("cannot save '%s': its formula %s"):format(self.metric.label, why),
    "A saved formula can use numbers, strings, plain tables and Lua functions from outside itself."
  )
end

local declare

---@param self lupe.Preamble
---@param fn function
---@return string
local function function_text(self, fn)
  local source = code.of_function(fn) or refuse(self, "has a function whose source is not at hand")
  local names, values = code.captured(fn)
  for i, name in ipairs(names) do
    declare(self, name, values[i], fn)
  end
  for _, name in ipairs(code.globals(fn)) do
    local value = getfenv(fn)[name]
    if standard_name(value) ~= name then declare(self, name, value, fn) end
  end
  return source
end

---@param self lupe.Preamble
---@param name string
---@param value any
---@return string
local function literal(self, name, value)
  local kind = type(value)
  if kind == "nil" or kind == "number" or kind == "string" or kind == "boolean" then
    return constant(value)
  end
  local standard = standard_name(value)
  if standard then return standard end
  local writable = kind == "table" and not getmetatable(value)
    or kind == "function" and debug.getinfo(value, "S").what == "Lua"
  if not writable or self.open[value] then
    local what = writable and "something that refers to itself"
      or kind == "table" and "an object"
      or kind == "function" and "a C function"
      or "a " .. kind
    refuse(self, ("uses the variable '%s', which holds %s"):format(name, what))
  end
  self.open[value] = true
  local parts = {}
  for i, key in ipairs(kind == "table" and text.keys(value) or {}) do
    local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$" and loadstring("local " .. key)
    parts[i] = (key == i and "" or is_name and key .. " = " or ("[%s] = "):format(literal(self, name, key)))
      .. literal(self, name, value[key])
  end
  local written = kind == "function" and function_text(self, value)
    or "{ " .. table.concat(parts, ", ") .. " }"
  self.open[value] = nil
  return written
end

---@param self lupe.Preamble
---@param name string
---@param value any
---@param user function The function that names it.
function declare(self, name, value, user)
  local known = self.values[name]
  if known then
    if not rawequal(known[1], value) and (value == value or known[1] == known[1]) then
      refuse(self, ("uses the variable '%s', which has another value in another formula"):format(name))
    end
    if self.open[value] and value ~= user then -- a local function can call only itself before it is complete
      refuse(self, ("uses the variable '%s', which holds something that refers to itself"):format(name))
    end
    return
  end
  self.values[name] = { value }
  local written = literal(self, name, value)
  local body = type(value) == "function" and written:match "^function(%(.*)"
  table.insert(
    self.lines,
    body and ("local function %s%s"):format(name, body) or ("local %s = %s"):format(name, written)
  )
end

---@param list string[]
---@return string
local function list_text(list)
  local words = {}
  for i, word in ipairs(list) do
    words[i] = constant(word)
  end
  return "{ " .. table.concat(words, ", ") .. " }"
end

---A group as the text of its file.
---@param group lupe.Group
---@return string
local function source_of(group)
  local preamble, lines, counts = { lines = {}, values = {}, open = {} }, { "return {" }, {}
  local function field(key, written)
    lines[#lines + 1] = written and ("  %s = %s,"):format(key, written) or nil
  end
  for _, name in ipairs(group.counts) do
    counts[#counts + 1] = not group.events[name] and name or nil
  end
  field("summary", constant(group.summary))
  field("description", group.description and constant(group.description))
  field("include", group.include[1] and list_text(group.include))
  field("counts", counts[1] and list_text(counts))
  field("events", next(group.events) and literal(preamble, "events", group.events))
  lines[#lines + 1] = "  metrics = {"
  for _, metric in ipairs(group.metrics) do
    preamble.metric = metric
    lines[#lines + 1] = ("    { %s, %s },"):format(
      constant(metric.label),
      function_text(preamble, metric.formula)
    )
  end
  local head = preamble.lines[1] and table.concat(preamble.lines, "\n") .. "\n\n" or ""
  return head .. table.concat(lines, "\n") .. "\n  },\n}\n"
end

---@param kind string
---@param name string
---@return string
local function user_file(kind, name)
  local folder = paths.user(kind)
    or errors.raise("there is no folder for your files", "Set HOME or XDG_CONFIG_HOME.")
  return require("lupe.trust").check(("%s/%s.lua"):format(folder, name))
end

---@param path string
---@param content string
local function write(path, content)
  files.make_folder(path:match "^(.*)/" or ".")
  files.write(path, content)
end

---@param group lupe.Group
---@param name string
local function check_includes(group, name)
  for _, included in ipairs(group.include) do
    if included:upper() == name:upper() then
      errors.raise(("a group named %s would include itself"):format(name), "Save it under another name.")
    end
    check_includes(require("lupe.group").find(included), name)
  end
end

---Says that a file of the user's hides one of Lupe's from now on.
---@param path string
function saving.announce_override(path)
  errors.notice(("%s now takes the place of Lupe's own; remove it to go back"):format(path))
end

---@param group lupe.Group
---@param name string
---@param overwrite? boolean
---@return string path
function saving.save_group(group, name, overwrite)
  local is_file = name:find "/" or name:find "%.lua$"
  if not is_file and not name:find "^[%w_][%w_.+-]*$" then
    errors.raise(
      ("'%s' cannot name a group"):format(text.printable(name)),
      "Use letters, digits and underscores."
    )
  end
  local path = is_file and name or user_file("groups", name)
  if files.exists(path) and not overwrite then
    errors.raise(path .. " exists", ("To replace it, write :save(%q, { overwrite = true })."):format(name))
  end
  if not is_file then check_includes(group, name) end
  write(path, source_of(group))
  local found = not is_file and paths.find("groups", name)
  if found and found ~= path then
    errors.notice(("%s comes first in $LUPE_PATH, and hides %s"):format(found, path))
  elseif found and files.exists(("%s/%s.lua"):format(paths.built_in "groups", name)) then
    saving.announce_override(path)
  end
  return path
end

local KINDS = { "groups", "apps", "kernels", "rules" }

---The user's own file of a group, tool or kernel. One that is still Lupe's is first copied to the user's folder.
---@param name string Such as FLOPS_DP or perfctr. Where two kinds share a name, write groups/NAME or apps/NAME.
---@return string path
---@return string? original The file that was copied.
function saving.own_copy(name)
  local only, rest = name:match "^(%a+)/(.*)"
  local known = {}
  for _, spelling in ipairs { rest or name, (rest or name):upper() } do
    for _, kind in ipairs(only and { only } or KINDS) do
      local path = paths.find(kind, spelling)
      if path and path ~= ("%s/%s.lua"):format(paths.built_in(kind), spelling) then return path end
      if path then
        write(user_file(kind, spelling), errors.must("read " .. path, files.read(path)))
        return user_file(kind, spelling), path
      end
      local names = paths.list(kind)
      table.move(names, 1, #names, #known + 1, known)
    end
  end
  local likwid_group = (only or "groups") == "groups" and require("lupe.likwid_groups").list()[rest or name]
  if likwid_group then return likwid_group end
  return errors.unknown(
    "group, tool or kernel",
    name,
    known,
    { otherwise = "`lupe groups` and `lupe --help` list them." }
  )
end

return saving

local chunks = require "lupe.chunks"
local errors = require "lupe.errors"
local files = require "lupe.files"

---Finds the text of Lua code, for messages, for `explain` and for saving formulas.
local code = {}

---@param source string A chunk's name, as debug.getinfo gives it.
---@return string?
local function text_of(source)
  local text = chunks[source] or source:find "^@" and files.read(source:sub(2))
  return text and (text:gsub("\r\n?", "\n")) or not source:find "^[@=]" and source or nil
end

---The file and line where a word first stands in a chunk, outside comments.
---@param source string A chunk's name.
---@param word string
---@param from? integer The first line to look at.
---@return string
function code.locate_in(source, word, from)
  local number, pattern =
    0, word:gsub("%p", "%%%0"):gsub("^[%w_]", "%%f[%%w_]%0"):gsub("[%w_]$", "%0%%f[^%%w_]")
  for line in ((text_of(source) or "") .. "\n"):gmatch "(.-)\n" do
    number = number + 1
    if number >= (from or 1) and line:gsub("%-%-.*", ""):find(pattern) then
      return errors.place(source, number)
    end
  end
  return errors.place(source, from or 1)
end

---The same for a file.
---@param path string
---@param word string
---@return string
function code.locate(path, word) return code.locate_in("@" .. path, word) end

---What editors and web pages put in place of ASCII, and which looks the same in a message.
local LOOKALIKES = {
  { "\194\160", "This line has a no-break space; type an ordinary one." },
  { "\226\128[\152\153\156\157]", "This line has curly quotes; type straight ones." },
}

---Raises Lua's complaint about a file, with the whole path and what may lie behind it.
---@param path string
---@param problem string
---@return any never
function code.refuse(path, problem)
  local number, message = problem:match "^.-:(%d+): (.*)"
  if not number then return errors.raise(problem, nil, { where = false }) end
  local text, line, hint = text_of("@" .. path) or "", "", nil
  if text:find "^\127ELF" then
    local measuring = ("`lupe perfctr -g GROUP %s` measures it."):format(path)
    errors.raise(path .. " is a compiled program, not Lua", measuring, { where = false })
  elseif text:find "%z" then
    errors.raise(path .. " is not UTF-8 text", "Save it as UTF-8.", { where = false })
  end
  local next_line = (text .. "\n"):gmatch "(.-)\n"
  for _ = 1, math.min(tonumber(number) or 1, #text) do
    line = next_line() or ""
  end
  for _, lookalike in ipairs(LOOKALIKES) do
    hint = hint or line:find(lookalike[1]) and lookalike[2]
  end
  return errors.raise(message, hint, { where = errors.place("@" .. path, tonumber(number) or 1) })
end

---@param text string
---@param at integer
---@return integer last Where the token that starts there ends.
local function token_end(text, at)
  local comment = text:find("^%-%-", at)
  local level = text:match("^%[(=*)%[", comment and at + 2 or at)
  if level then return select(2, text:find("]" .. level .. "]", at, true)) or #text end
  if comment then return (text:find("\n", at, true) or #text + 1) - 1 end
  local quote = text:match("^['\"]", at)
  if not quote then return select(2, text:find("^[%w_]+", at)) or at end
  repeat
    at = text:find("[\\" .. quote .. "]", at + 1) or #text
    local escaped = text:sub(at, at) == "\\"
    if escaped then at = at + 1 end
  until not escaped or at >= #text
  return at
end

local OPENS = { ["function"] = true, ["if"] = true, ["do"] = true, ["repeat"] = true }

---The text of each function that spans exactly these lines.
---@param text string
---@param first integer
---@param last integer
---@return string[]
local function functions_between(text, first, last)
  local found, open, at, line = {}, {}, 1, 1
  while at <= #text and line <= last do
    local stop = token_end(text, at)
    local token = text:sub(at, stop)
    if OPENS[token] then
      open[#open + 1] = token == "function" and line == first and at
    elseif token == "end" or token == "until" then
      local start = table.remove(open)
      if start and line == last then
        found[#found + 1] = text:sub(start, stop):gsub("^function[^(]*", "function")
      end
    end
    if token:find("\n", 1, true) then line = line + select(2, token:gsub("\n", "")) end
    at = text:find("[^ \t]", stop + 1) or #text + 1
  end
  return found
end

---The variables that a function has captured.
---@param fn function
---@return string[] names
---@return any[] values
function code.captured(fn)
  local names, values = {}, {}
  for index = 1, debug.getinfo(fn, "u").nups do
    names[index], values[index] = debug.getupvalue(fn, index)
  end
  return names, values
end

---The global variables that a function reads, also in the functions inside it.
---@param fn function
---@return string[]
function code.globals(fn)
  local util, names = require "jit.util", {}
  local read_global = util.funcbc(function() return _G end, 1) % 256
  local function search(prototype)
    local info = util.funcinfo(prototype)
    for index = 1, info.bytecodes - 1 do
      local instruction = util.funcbc(prototype, index) % 2 ^ 32 -- the opcode is its low byte, the name its upper half
      if instruction % 256 == read_global then
        names[util.funck(prototype, -math.floor(instruction / 2 ^ 16) - 1)] = true
      end
    end
    for index = -info.gcconsts, -1 do
      local constant = util.funck(prototype, index)
      if type(constant) == "proto" then search(constant) end
    end
  end
  search(fn)
  return require("lupe.text").keys(names)
end

---What a function does, apart from where it stands.
---@param fn function
---@return string
local function fingerprint(fn)
  local util, parts = require "jit.util", code.captured(fn)
  local info = util.funcinfo(fn)
  for index = -info.gcconsts, info.nconsts - 1 do
    local constant = util.funck(fn, index)
    parts[#parts + 1] = (type(constant) == "string" or type(constant) == "number") and constant
      or type(constant)
  end
  for index = 1, info.bytecodes - 1 do
    parts[#parts + 1] = tostring((util.funcbc(fn, index)))
  end
  return table.concat(parts, "\0")
end

---The source text of a function, from `function` to `end`, if it can be found.
---@param fn function
---@return string?
function code.of_function(fn)
  local info = debug.getinfo(fn, "S")
  local text = info.what == "Lua" and text_of(info.source)
  local candidates = text and functions_between(text, info.linedefined, info.lastlinedefined) or {}
  if #candidates < 2 then return candidates[1] end
  local names = table.concat(code.captured(fn), ", ")
  for _, candidate in ipairs(candidates) do
    local chunk = loadstring((names == "" and "" or "local " .. names) .. " return " .. candidate)
    if chunk and fingerprint(chunk()) == fingerprint(fn) then return candidate end
  end
end

---A formula in one line: the expression, if it only returns one.
---@param fn function
---@return string
function code.of_formula(fn)
  local text = code.of_function(fn)
  if not text then return "(its source is not at hand)" end
  text = text:gsub("%s%-%-[^\n]*", ""):gsub("%s+", " ")
  return text:match "^function%s*%b() ?return ?(.-) ?end$" or text
end

return code

local bit = require "bit"
local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"
local store = require "lupe.store"

---Turns assembly into machine code, through the system's assembler.
local assembler = {}

---@class lupe.bench.Source
---@field assembly string
---@field locate? fun(line: integer): string? Where a line of it came from.

---The code of an ELF object.
---@param object string
---@return string
local function code_of(object)
  local function number(at, size)
    local value = 0
    for i = size, 1, -1 do
      value = value * 256 + object:byte(at + i)
    end
    return value
  end
  local SHT_RELA, SHF_EXECINSTR = 4, 4
  local headers, header_size, code = number(40, 8), number(58, 2), nil
  for index = 0, number(60, 2) - 1 do
    local header = headers + index * header_size
    if number(header + 4, 4) == SHT_RELA then
      errors.raise(
        "the code names a symbol that it does not define, or one in another section",
        "Check the spelling of its registers. Keep data in the code's section, and address it relative to the code."
      )
    elseif not code and bit.band(number(header + 8, 4), SHF_EXECINSTR) ~= 0 then
      local start = number(header + 24, 8)
      code = object:sub(start + 1, start + number(header + 32, 8))
    end
  end
  return code or errors.raise "the assembler wrote no code"
end

---@param source lupe.bench.Source
---@return string code
local function assemble(source)
  local command = require "lupe.command"
  local found, launch = pcall(command.resolve, { "as" }, { LC_ALL = "C" })
  if not found then errors.raise("the assembler `as` is not installed", "It is in the package binutils.") end
  local input, object, log = files.scratch(), files.scratch(), files.scratch()
  local said, code
  local outcome = errors.ensure(function()
    errors.must("write the assembly", input:write(source.assembly))
    local stream = errors.must("run the assembler", files.open(assert(log:path()), "a"))
    launch.stdout, launch.stderr, launch.argv = stream, stream, { "as", "-o", object:path(), input:path() }
    return command.run(launch)
  end, function()
    said, code = log:read(), object:read()
    for _, file in ipairs { input, object, log, launch.stderr } do
      file:close()
    end
  end)
  if outcome.status == 0 then return code_of(code) end
  local line, message = said:match ":(%d+): Error: ([^\n]*)"
  local where = line and source.locate and source.locate(tonumber(line) --[[@as integer]])
  return errors.raise(
    "the assembler says: " .. (message or said:match "([^\n]*)\n*$"),
    nil,
    { where = where }
  )
end

---Gives a source's machine code, mapped and ready to call at its first byte.
---@param source lupe.bench.Source
---@return lupe.core.Pages
function assembler.load(source)
  local key = jit.arch .. "\n" .. source.assembly
  local self_contained = not key:lower():find "%.inc[lb]" -- .include and .incbin read files that may change
  local code = self_contained and store.get("code", key)
  if not code then
    code = assemble(source)
    if self_contained then store.put("code", key, code) end
  end
  local pages, problem = core.pages.map_code(code)
  return pages or errors.raise("cannot make code executable: " .. problem)
end

return assembler

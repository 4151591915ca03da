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
---@param folder string
---@return string code
local function assemble(source, folder)
  local command = require "lupe.command"
  local found, launch = pcall(
    command.resolve,
    { "as", "-o", folder .. "/code.o", folder .. "/code.s" },
    { LC_ALL = "C" }
  )
  if not found then errors.raise("the assembler `as` is not installed", "It is in the package binutils.") end
  files.write(folder .. "/code.s", source.assembly)
  local log = assert(files.open(folder .. "/log", "w"))
  launch.stdout, launch.stderr = log, log
  local outcome = errors.ensure(function() return command.run(launch) end, function() log:close() end)
  if outcome.status == 0 then return code_of(assert(files.read(folder .. "/code.o"))) end
  local said = files.read(folder .. "/log", 2 ^ 16) or ""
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
---@param parent? string Where to work. The default is $TMPDIR or /tmp.
---@return lupe.core.Pages
function assembler.load(source, parent)
  local key = jit.arch .. "\n" .. source.assembly
  local self_contained = not key:lower():find "%.inc[lb]" -- .include and .incbin read files that may change
  local code = self_contained and store.get("code", key)
  if not code then
    parent = parent or (os.getenv "TMPDIR" or ""):match ".+" or "/tmp"
    local folder, problem = core.private_files.temporary_folder(parent:find "^/" and parent or "./" .. parent)
    if not folder then
      return errors.raise(
        ("cannot work in %s: %s"):format(parent, problem),
        "Name another folder in $TMPDIR."
      )
    end
    code = errors.ensure(function() return assemble(source, folder) end, function()
      for _, name in ipairs { "/code.s", "/code.o", "/log", "" } do
        os.remove(folder .. name)
      end
    end)
    if self_contained then store.put("code", key, code) end
  end
  local pages, problem = core.pages.map_code(code)
  return pages or errors.raise("cannot make code executable: " .. problem)
end

return assembler

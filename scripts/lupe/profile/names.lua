-- Names as the source has them, from the linker's.
local core = require "lupe.core"

local names = {}

-- What compilers add to the name of a copy or a piece of a function.
local COPIES =
  { "%.constprop%.%d+", "%.isra%.%d+", "%.part%.%d+", "%.lto_priv%.%d+", "%.llvm%.%d+", "%.cold[.%d]*$" }

---@param symbol string
---@return string
local function demangled(symbol)
  if not symbol:find "^_Z" then return symbol end
  local name = core.profile.demangle(symbol) or symbol
  return (name:gsub(" %[clone (%..-)%]", "%1"):gsub("%[abi:cxx11%]", ""):gsub("std::__cxx11::", "std::"))
end

---@param symbol string
---@param described { is_fortran?: boolean, source_name?: string }
---@return string
local function from_fortran(symbol, described)
  local module, procedure = symbol:match "^__([%l%d_]+)_MOD_(.+)$"
  if not module then
    module, procedure = symbol:match "^_QM([%l%d_]+)P(.+)$"
  end
  if module then return module .. "::" .. procedure end
  if not described.is_fortran then return symbol end
  if symbol == "MAIN__" then return described.source_name or symbol end
  return (symbol:gsub("^(%l[%l%d_]*)_%f[.%z]", "%1"):gsub("^([%l%d_]+)%.%d+$", "%1"))
end

---@param symbol string
---@param described { is_fortran?: boolean, source_name?: string }
---@return string name
---@return boolean is_copy Whether the compiler made it out of the function of that name.
function names.readable(symbol, described)
  symbol = symbol:match "^[^@]+" or symbol
  local plain = symbol
  if symbol:find(".", 1, true) then
    for _, suffix in ipairs(COPIES) do
      plain = plain:gsub(suffix, "")
    end
  end
  return demangled(from_fortran(plain, described)), plain ~= symbol
end

---@param path string
---@return string
function names.base(path) return path:match "[^/]*$" end

---Fits a name into a table's cell. A C++ name first loses its parameters, and then its template arguments.
---A line or an address at its end stays, since that tells it from the others of its file.
---@param name string
---@param width integer
---@return string
function names.short(name, width)
  if #name > width then name = name:gsub("%(anonymous namespace%)::", ""):gsub("%b()", "()") end
  if #name > width then name = name:gsub("%b<>", "<>") end
  local place = name:match ":%d+$" or name:match "%+0x%x+$" or ""
  return require("lupe.text").shorten(name:sub(1, #name - #place), width - #place) .. place
end

return names

local errors = require "lupe.errors"
local files = require "lupe.files"

---Reads kernels in LIKWID's .ptt format, for x86-64. Their counts are those that the file states.
local ptt = {}

local MAX_FILE_SIZE, MAX_STREAMS = 2 ^ 20, 38
local TYPES = { DOUBLE = { "double", 8 }, SINGLE = { "single", 4 }, INT = { "int", 4 } }
local NUMBERS = {}
for key in
  ("STREAMS FLOPS BYTES LOADS STORES INSTR_CONST INSTR_LOOP UOPS LOADSTORES BRANCHES LOOP"):gmatch "%S+"
do
  NUMBERS[key] = true
end

-- The body is a function of the length and the streams, in the calling convention of C.
local ARGUMENTS = { "rdi", "rsi", "rdx", "rcx", "r8", "r9" }
local GENERAL =
  { "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" }
local SAVED = { "rbx", "r12", "r13", "r14", "r15" }

---@param kind string
---@param digits string
---@return string?
local function operand(kind, digits)
  local number = tonumber(digits)
  if kind == "GPR" then return GENERAL[number] end
  if kind == "FPR" then return "xmm" .. number - 1 end
  local argument = kind == "STR" and number + 2 or kind == "ARG" and number
  return argument and (ARGUMENTS[argument] or ("[rbp + %d]"):format(16 + 8 * (argument - 7))) or nil
end

---@param path string
---@return table<string, any> header
---@return { code: string, line: integer }[] setup
---@return { code: string, line: integer }[] body
local function parse(path)
  local content, problem = files.read(path, MAX_FILE_SIZE + 1)
  if not content then errors.raise(("cannot read %s: %s"):format(path, problem)) end
  ---@cast content -?
  if #content > MAX_FILE_SIZE then errors.raise(path .. " is larger than 1 MiB") end
  if content:find "%z" then errors.raise(path .. " is not text in ASCII or UTF-8", "Save it as UTF-8.") end
  local header, setup, body, number = {}, {}, {}, 0
  for line in (require("lupe.text").plain(content) .. "\n"):gmatch "(.-)\n" do
    number = number + 1
    local function refuse(cause) errors.raise(cause, nil, { where = path .. ":" .. number }) end
    local word, rest = line:match "^%s*([%a_]+)%f[%s%z]%s*(.*)$"
    local key, value =
      word and word:upper(), rest and rest:gsub("#.*", ""):gsub("//.*", ""):match "^.*%S" or ""
    local is_instruction = key == "LOOP" and header.LOOP and word ~= key -- x86 has one of that name
    if key == "DESC" then
      header.DESC = rest:match "^.*%S"
    elseif (key == "TYPE" or NUMBERS[key]) and not is_instruction then
      if header[key] then refuse(key .. " is given twice") end
      if key == "TYPE" then
        header.TYPE = TYPES[value:upper()] or refuse "TYPE must be DOUBLE, SINGLE or INT"
      else
        header[key] = value:find "^[%d.]+$" and tonumber(value) or refuse(key .. " takes a number")
      end
      local most = key == "STREAMS" and MAX_STREAMS or key == "LOOP" and 2 ^ 20
      if most and (header[key] % 1 ~= 0 or header[key] < 1 or header[key] > most) then
        refuse(("%s must be a whole number from 1 to %d"):format(key, most))
      end
    elseif line:find "^%s*[^%s#{}]" or line:find "^%s*{%a" then
      local code = line:gsub("//.*", ""):gsub("%f[%w_](%u%u%u)(%d+)%f[^%w_]", function(kind, digits)
        if kind == "STR" and tonumber(digits) >= (header.STREAMS or MAX_STREAMS) then
          refuse(("there is no STR%s, since STREAMS is %d"):format(digits, header.STREAMS or MAX_STREAMS))
        end
        return operand(kind, digits)
      end)
      table.insert(header.LOOP and body or setup, { code = code, line = number })
    end
  end
  for _, key in ipairs { "STREAMS", "TYPE", "FLOPS", "BYTES", "LOOP" } do
    if not header[key] then errors.raise(("the file has no %s line"):format(key), nil, { where = path }) end
  end
  if not body[1] then errors.raise("no instruction follows the LOOP line", nil, { where = path }) end
  return header, setup, body
end

---@param header table<string, any>
---@param setup { code: string, line: integer }[]
---@param body { code: string, line: integer }[]
---@return string assembly
---@return table<integer, integer> origins The file's line for each of the assembly's.
local function write(header, setup, body)
  local lines, origins = {}, {}
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local function add_users(list)
    for _, entry in ipairs(list) do
      lines[#lines + 1], origins[#lines + 1] = entry.code, entry.line
    end
  end
  add ".intel_syntax noprefix"
  add "push rbx; push r12; push rbp; mov rbx, rdi; mov r12, rsi; mov rbp, rsp"
  add ".Lrepeat:"
  if header.STREAMS > 5 and header.STREAMS % 2 == 0 then add "push rax" end -- keeps the stack aligned
  for stream = header.STREAMS, 1, -1 do
    local register = ARGUMENTS[stream + 1]
    add("%s [rbx + %d]", register and "mov " .. register .. "," or "push qword ptr", 8 * (stream + 1))
  end
  add("mov rdi, [rbx]; shr rdi, %d", header.TYPE[2] == 8 and 3 or 2)
  add "call .Lkernel; mov rsp, rbp; dec r12; jnz .Lrepeat"
  if not require("lupe.bench.kernels").lacking { "avx" } then add "vzeroupper" end
  add "sfence; pop rbp; pop r12; pop rbx; xor eax, eax; ret"
  add(".Lkernel: push rbp; mov rbp, rsp; push %s", table.concat(SAVED, "; push "))
  add_users(setup)
  add "xor eax, eax; .p2align 6; .Lpass:"
  add_users(body)
  add("add rax, %d; cmp rax, rdi; jl .Lpass", header.LOOP)
  for i = #SAVED, 1, -1 do
    add("pop %s", SAVED[i])
  end
  add "pop rbp; ret; .p2align 6"
  add "SCALAR: .rept 8; .double 1; .endr; SSCALAR: .rept 16; .single 1; .endr; ISCALAR: .rept 16; .int 1; .endr"
  return table.concat(lines, "\n") .. "\n", origins
end

---@param path string
---@return lupe.bench.Kernel
function ptt.read(path)
  local header, setup, body = parse(path)
  local assembly, origins = write(header, setup, body)
  local name, element, updates = path:match "([^/]*)%.%a+$", header.TYPE[2], header.LOOP
  local accesses = (header.LOADS or 0) + (header.STORES or 0)
  local function share(count) return accesses > 0 and updates * header.BYTES * (count or 0) / accesses or nil end
  return {
    name = name,
    summary = header.DESC or name,
    assembly = assembly,
    locate = function(line) return path .. (origins[line] and ":" .. origins[line] or "") end,
    type = header.TYPE[1],
    element = element,
    fill = 1,
    streams = header.STREAMS,
    step = updates * element,
    alignment = element,
    loads = header.LOADS,
    stores = header.STORES,
    repeat_instructions = header.INSTR_CONST or 0,
    pass = {
      flops = updates * header.FLOPS,
      bytes = updates * header.BYTES,
      load_bytes = share(header.LOADS),
      store_bytes = share(header.STORES),
      updates = updates,
      instructions = header.INSTR_LOOP,
      uops = header.UOPS,
    },
    unavailable = jit.arch ~= "x64" and ".ptt kernels run on x86-64 only" or nil,
  }
end

return ptt

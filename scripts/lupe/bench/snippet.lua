local assembler = require "lupe.bench.assembler"
local core = require "lupe.core"
local errors = require "lupe.errors"
local kernels = require "lupe.bench.kernels"
local timing = require "lupe.bench.timing"

---Times instructions that the user types: repeated as they are, and with registers of their own for each copy.
local snippet = {}

local LOOP_INSTRUCTIONS, MAX_INSTRUCTIONS, MOST_SETS, SCRATCH = 240, 10000, 12, 2 ^ 15

---@alias lupe.bench.Register { file: string, number: integer, spell: fun(number: integer): string }

---@class lupe.bench.Dialect
---@field register fun(word: string): lupe.bench.Register?
---@field spare fun(file: string, code: string): integer[] What copies may be renamed to.
---@field frame fun(body: string, code: string): string

local X64_GENERAL = {
  { "rax", "eax", "ax", "al" },
  { "rcx", "ecx", "cx", "cl" },
  { "rdx", "edx", "dx", "dl" },
  { "rbx", "ebx", "bx", "bl" },
  { "rbp", "ebp", "bp", "bpl" },
  { "rsi", "esi", "si", "sil" },
  { "rdi", "edi", "di", "dil" },
}
for number = 8, 15 do
  X64_GENERAL[number] = { "r" .. number, "r" .. number .. "d", "r" .. number .. "w", "r" .. number .. "b" }
end

---@param first integer
---@param last integer
---@return integer[]
local function range(first, last)
  local list = {}
  for number = first, last do
    list[#list + 1] = number
  end
  return list
end

---@param format string
---@param numbers integer[]
---@return string
local function for_each(format, numbers)
  local lines = {}
  for i, number in ipairs(numbers) do
    lines[i] = format:gsub("@", tostring(number))
  end
  return table.concat(lines, "; ")
end

---@param file string
---@param prefix string
---@param digits string
---@return lupe.bench.Register
local function numbered(file, prefix, digits)
  return { file = file, number = tonumber(digits), spell = function(number) return prefix .. number end }
end

---@type table<string, lupe.bench.Dialect>
local dialects = {}

dialects.x64 = {
  register = function(word)
    local prefix, digits = word:match "^(%a+)(%d+)$"
    if prefix == "k" then return numbered("mask", prefix, digits) end
    if prefix and prefix:find "^[xyz]mm$" then return numbered("vector", prefix, digits) end
    for number, names in ipairs(X64_GENERAL) do
      for size, name in ipairs(names) do
        if name == word then
          return {
            file = "general",
            number = number,
            spell = function(other) return X64_GENERAL[other][size] end,
          }
        end
      end
    end
  end,
  spare = function(file, code)
    -- Many instructions use rax, rcx or rdx without naming them.
    return file == "general" and range(4, 15)
      or file == "mask" and range(1, 7)
      or range(0, code:find "zmm" and 31 or 15)
  end,
  frame = function(body, code)
    local lines = {
      ".intel_syntax noprefix; push rbx; push rbp; push r12; push r13; push r14; push r15; push rsi",
      "mov rax, [rdi]; mov [rax], rax",
    }
    local function add(line) lines[#lines + 1] = line end
    if code:find "zmm" or code:find "%f[%w]k%d" or code:find "mm1[6-9]" or code:find "mm[23]%d" then
      add(
        for_each("vmovups zmm@, [rip + .Lones]", range(0, 31))
          .. "; "
          .. for_each("kxnorw k@, k0, k0", range(1, 7))
      )
    else
      add(
        for_each(
          code:find "ymm" and "vmovups ymm@, [rip + .Lones]" or "movups xmm@, [rip + .Lones]",
          range(0, 15)
        )
      )
    end
    for number = 2, 15 do
      add(("mov %s, %s"):format(X64_GENERAL[number][1], number == 3 and "0" or "rax"))
    end
    add(".p2align 6; .Lpass:\n" .. body .. "\ndec qword ptr [rsp]; jnz .Lpass; cld; emms")
    add(kernels.lacking { "avx" } and "" or "vzeroupper")
    add "pop rsi; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; xor eax, eax; ret"
    add(
      ".p2align 6; .Lones: .rept 16; " .. (code:find "%w[ps]s%s" and ".single" or ".double") .. " 1; .endr\n"
    )
    return table.concat(lines, "\n")
  end,
}

dialects.arm64 = {
  register = function(word)
    local prefix, digits = word:match "^([xwvqdshb])(%d+)$"
    return prefix and numbered(prefix:find "[xw]" and "general" or "vector", prefix, digits)
  end,
  spare = function(file) return range(0, file == "general" and 17 or 31) end,
  frame = function(body, code)
    local arm64, kept = require "lupe.bench.arm64", range(19, 30)
    local single = code:find "%.[24]s" or code:find "%f[%w]s%d"
    return table.concat({
      arm64.enter,
      for_each("str x@, [sp, -16]!", kept),
      "mov x30, x1; ldr x0, [x0]; str x0, [x0]; " .. for_each("mov x@, x0", range(1, 29)),
      for_each(single and "fmov v@.4s, 1.0" or "fmov v@.2d, 1.0", range(0, 31)),
      ".p2align 6; .Lpass:",
      body,
      "sub x30, x30, 1; cbnz x30, .Lpass",
      for_each("ldr x@, [sp], 16", { 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19 }),
      arm64.leave,
      "",
    }, "\n")
  end,
}

---@param code string
---@return string[]
local function instructions_of(code)
  local list = {}
  for line in require("lupe.text").plain(code):gmatch "[^\n]+" do
    for instruction in line:gsub("//.*", ""):gsub("#%s.*", ""):gmatch "[^;]+" do
      list[#list + 1] = instruction:lower():match "%S.*%S" or instruction:match "%S"
    end
  end
  if #list == 0 or #list > MAX_INSTRUCTIONS then
    errors.raise(("a snippet has 1 to %d instructions"):format(MAX_INSTRUCTIONS))
  end
  return list
end

---Copies of the code that write no register in common: the first operand of each instruction is renamed.
---@param dialect lupe.bench.Dialect
---@param list string[]
---@return string[] copies The first is the code itself.
local function renamed_copies(dialect, list)
  local code, used, written, spare = table.concat(list, "; "), {}, {}, {}
  for word in code:gmatch "%w+" do
    local register = dialect.register(word)
    if register then used[register.file .. register.number] = true end
  end
  for _, instruction in ipairs(list) do
    local register = dialect.register(instruction:match "^[%w.]+%s+(%w+)" or "")
    if register then written[register.file .. register.number] = register.file end
  end
  for _, file in ipairs { "general", "vector", "mask" } do
    spare[file] = {}
    for _, number in ipairs(dialect.spare(file, code)) do
      if not used[file .. number] then table.insert(spare[file], number) end
    end
  end
  local copies, keys = { code }, require("lupe.text").keys(written)
  while keys[1] and #copies < MOST_SETS do
    local new = {}
    for _, key in ipairs(keys) do
      new[key] = table.remove(spare[written[key]], 1)
      if not new[key] then return copies end
    end
    copies[#copies + 1] = code:gsub("%w+", function(word)
      local register = dialect.register(word)
      local number = register and new[register.file .. register.number]
      return register and number and register.spell(number) or nil
    end)
  end
  return copies
end

---The two routines of a snippet. Their argument is the address of scratch memory.
---@param code string
---@param architecture string
---@return { assembly: string, copies: integer, sets: integer }[]
---@return integer instructions
function snippet.routines(code, architecture)
  kernels.instruction_set(architecture)
  local dialect, list, routines = dialects[architecture], instructions_of(code), {}
  local copies = renamed_copies(dialect, list)
  -- The assembler would take these registers, and their operands in the opposite order.
  if architecture == "x64" and copies[1]:find "%%%a" then
    errors.raise(
      "the snippet is in AT&T's syntax",
      "Write Intel's, with the result first, as `gcc -S -masm=intel` and `objdump -M intel` do."
    )
  end
  if
    copies[1]:find "%f[%w][re]?sp%f[%W]" or architecture == "arm64" and copies[1]:find "%f[%w][xw]30%f[%W]"
  then
    errors.raise "a snippet must leave the stack pointer alone, and x30 on AArch64"
  end
  for i, sets in ipairs { 1, #copies } do
    local times = math.ceil(LOOP_INSTRUCTIONS / #list / sets)
    local body = (table.concat(copies, "\n", 1, sets) .. "\n"):rep(times)
    routines[i] = { assembly = dialect.frame(body, copies[1]), copies = times * sets, sets = sets }
  end
  return routines, #list
end

---@param code string
---@param cpu integer
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
function snippet.run(code, cpu, effort)
  local routines, instructions = snippet.routines(code, jit.arch)
  local rows = { { name = "latency" }, { name = "throughput" } }
  timing.with({ cpu }, function(session)
    local scratch = session:map(SCRATCH)
    session:assign(
      function() return { scratch, SCRATCH, routine = core.team.routines.fill_double, value = 1 } end
    )
    session:run {}
    for i, routine in ipairs(routines) do
      local job = { scratch + SCRATCH / 2, routine = session:keep(assembler.load(routine)) }
      local timed = session:time(job, effort)
      rows[i].latency, rows[i].register_sets = timed.median / routine.copies, routine.sets
      rows[i].cycles = timed.clock and rows[i].latency * timed.clock
      rows[i].instructions_per_cycle = timed.clock and instructions / rows[i].cycles
      timing.annotate(rows[i], timed)
    end
  end)
  return {
    snippet = code,
    cpus = { cpu },
    rows = rows,
    latency_cycles = rows[1].cycles,
    throughput_cycles = rows[2].cycles,
  }
end

return snippet

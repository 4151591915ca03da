---The x86-64 spelling of kernels, in Intel syntax.
local x64 = {}

---Each vector width's suffix and bytes.
x64.widths = { { "sse", 16 }, { "avx", 32 }, { "avx512", 64 } }

---The bytes that displacements may span.
x64.reach = 2 ^ 30

local POINTERS = { "r8", "r9", "r10", "r11", "rbx", "rbp", "r12", "r13" }

---@class lupe.bench.Emitter
---@field registers integer
---@field folds boolean An operation can take its last operand from memory.
---@field in_place boolean An operation overwrites its first operand.
---@field load fun(register: integer, place: lupe.bench.Place)
---@field store fun(registers: integer[], place: lupe.bench.Place, stride: integer)
---@field move fun(to: integer, from: integer)
---@field operate fun(op: string, to: integer, left: integer, right: lupe.bench.Operand)
---@field multiply_add fun(sum: integer, left: integer, right: lupe.bench.Operand)
---@field scale_add? fun(to: integer, factor: integer, addend: lupe.bench.Operand) Where it folds.

---@param form lupe.bench.Form
---@return string prefix
---@return string register
local function spelling(form)
  return (form.fma or form.bytes > 16) and "v" or "",
    form.bytes == 64 and "zmm" or form.bytes == 32 and "ymm" or "xmm"
end

---The flags of /proc/cpuinfo that a form needs.
---@param form lupe.bench.Form
---@param traced lupe.bench.Trace
---@return string[]
function x64.needs(form, traced)
  local streaming_loads = form.non_temporal and not traced.stores[1]
  if form.bytes == 64 then return { "avx512f" } end
  local needs =
    { form.bytes == 32 and (streaming_loads and "avx2" or "avx") or streaming_loads and "sse4_1" or "sse2" }
  needs[2] = form.fma and "fma" or nil
  return needs
end

---@param form lupe.bench.Form
---@param traced lupe.bench.Trace
---@param lines string[]
---@return lupe.bench.Emitter
function x64.emitter(form, traced, lines)
  local v, family = spelling(form)
  local scalar = form.bytes == form.element
  local suffix = (scalar and "s" or "p") .. (form.element == 8 and "d" or "s")
  local plain_move = v .. (scalar and "mov" .. suffix or "movups")
  local function add(mnemonic, ...)
    local operands = { ... }
    for i, operand in ipairs(operands) do
      operands[i] = type(operand) == "number" and family .. operand
        or type(operand) == "table" and ("[%s + %d]"):format(POINTERS[operand.stream], operand.offset)
        or operand
    end
    lines[#lines + 1] = mnemonic .. " " .. table.concat(operands, ", ")
  end
  local emit = { registers = form.bytes == 64 and 32 or 16, folds = true, in_place = v == "" }
  function emit.load(register, place)
    add(form.non_temporal and not traced.stores[1] and v .. "movntdqa" or plain_move, register, place)
  end
  function emit.store(registers, first, stride)
    for i, register in ipairs(registers) do
      local place = { stream = first.stream, offset = first.offset + (i - 1) * stride }
      if not form.non_temporal then
        add(plain_move, place, register)
      elseif not scalar then
        add(v .. "movntps", place, register)
      else -- only general registers have a scalar non-temporal store on every processor
        local general = form.element == 8 and "rax" or "eax"
        add(v .. (form.element == 8 and "movq" or "movd"), general, register)
        add("movnti", place, general)
      end
    end
  end
  function emit.move(to, from) add(v .. "movaps", to, from) end
  function emit.operate(op, to, left, right)
    if emit.in_place then return add(op .. suffix, to, right) end
    add(v .. op .. suffix, to, left, right)
  end
  function emit.multiply_add(sum, left, right) add("vfmadd231" .. suffix, sum, left, right) end
  function emit.scale_add(to, factor, addend) add("vfmadd213" .. suffix, to, factor, addend) end
  return emit
end

---@param loop lupe.bench.Loop
---@param form lupe.bench.Form
---@param traced lupe.bench.Trace
---@return table kernel Its assembly, instruction counts and alignment.
function x64.routine(loop, form, traced)
  local v, family = spelling(form)
  local lines = { ".intel_syntax noprefix", "push rbx", "push rbp", "push r12", "push r13" }
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local function each_stream(format, value)
    for stream = 1, loop.streams do
      add(format, POINTERS[stream], value or (8 * (stream + 1)))
    end
  end
  each_stream "mov %s, [rdi + %d]"
  add "mov rdx, [rdi]\nlea rcx, [r8 + rdx]"
  for index, preset in ipairs(loop.presets) do
    add("%smovups %s%d, [rip + value%d]", v, family, preset.register, index)
  end
  add(".p2align 6\npass:\n  %s", table.concat(loop.body, "\n  "))
  each_stream("  add %s, %d", loop.step)
  add "  cmp r8, rcx\n  jne pass"
  each_stream("sub %s, %s", "rdx")
  add "dec rsi\njnz pass\nmov rax, [rdi + 8]"
  for index, register in ipairs(loop.results) do
    add("%smovups [rax + %d], %s%d", v, 64 * (index - 1), family, register)
  end
  if form.non_temporal then add "sfence" end
  if v == "v" then add "vzeroupper" end
  add "pop r13\npop r12\npop rbp\npop rbx\nxor eax, eax\nret\n.p2align 6"
  for index, preset in ipairs(loop.presets) do
    add("value%d: .rept %d; .%s %.17g; .endr", index, 64 / form.element, form.type, preset.value)
  end
  local strict = form.non_temporal or v == "" and traced.flops > 0
  return {
    assembly = table.concat(lines, "\n") .. "\n",
    pass_instructions = #loop.body + loop.streams + 2,
    repeat_instructions = loop.streams + 2,
    alignment = strict and form.bytes or form.element,
  }
end

return x64

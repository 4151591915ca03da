-- Seeded random programs. Each comes with a twin that tallies its own work, and so needs no translator.
-- No address is left in a register or in the data, so a program and its twin compute the same.
local usual = require "exact.statements"
local writer = require "exact.writer"

local sequences = {}

local Program, words, memory, QUAD = writer.Program, writer.words, writer.memory, writer.QUAD
local LOAD, STORE, UPDATE = usual.LOAD, usual.STORE, usual.UPDATE
local JUMP, BRANCH, RETURN = usual.JUMP, usual.BRANCH, usual.RETURN
local DATA_BYTES, VECTOR_BYTES = writer.DATA_BYTES, 1024

function Program:system(name, ...)
  for i, value in ipairs { ... } do
    local register = ({ "rdi", "rsi", "rdx", "r10" })[i]
    self:emit(nil, type(value) == "number" and "mov %s, %d" or "lea %s, [rip + %s]", register, value)
  end
  self:emit(nil, "mov eax, SYS_%s", name)
  self:emit({ system_calls = 1 }, "syscall")
end

local CONTEXT_REGISTERS, CONTEXT_RDX, CONTEXT_RSP, CONTEXT_RIP = 40, 136, 160, 168

-- What one tick of the timer executes.
sequences.TICK = memory(8, 8, { instructions = 13, branches = 2, conditional_branches = 1, system_calls = 1 })
sequences.TICK.loads, sequences.TICK.load_bytes, sequences.TICK.flops_dp = 3, 24, 1

function Program:add_handlers()
  self:raw(
    [[
on_tick: inc qword ptr [rip + ticks]; mov rax, [rdx + %d]; lea rcx, [rip + _start]; sub rax, rcx
  cmp rax, OFFSET code_bytes; jae 1f; cld; xor ebx, ebx; pxor xmm1, xmm1; addsd xmm1, xmm1; ret
1: ud2
end_tick: mov eax, SYS_rt_sigreturn; syscall]],
    CONTEXT_RIP
  )
  self:place "on_fault"
  for offset = CONTEXT_REGISTERS, CONTEXT_RSP - 8, 8 do
    self:emit(LOAD, "crc32 rax, qword ptr [rdx + %d]", offset)
  end
  self:emit(UPDATE, "add [rip + sum], rax")
  self:emit(nil, "lea rax, [rip + data]")
  self:emit(STORE, "mov [rdx + %d], rax", CONTEXT_RDX)
  self:emit(RETURN, "ret")
  self:place "end_fault"
  self:system "rt_sigreturn"
end

function Program:handle(signal, name)
  for offset, label in pairs { [0] = "on_" .. name, [16] = "end_" .. name } do
    self:emit(nil, "lea rax, [rip + %s]", label)
    self:emit(STORE, "mov [rip + action + %d], rax", offset)
  end
  self:system("rt_sigaction", signal, "action", 0, 8)
end

function Program:add_main(masks)
  self:place "main"
  self:handle(11, "fault")
  self:handle(14, "tick")
  self:system("setitimer", 0, "timer", 0)
  if masks then self:emit(memory(64, 0), "vmovdqu64 zmm31, [rip + indices]") end
  for register = 1, #QUAD do
    self:forget(register)
  end
  self:emit(nil, "cmp eax, ecx")
  self.cost = 0
  self:place "next_round"
  for _ = 1, 12 do
    self:block { held = {}, depth = 0 }
  end
  for _, register in ipairs(QUAD) do
    self:emit(LOAD, "crc32 %s, qword ptr [rip + sum]", register)
    self:emit(UPDATE, "add [rip + sum], %s", register)
  end
  self:emit(UPDATE, "dec qword ptr [rip + round]")
  self:emit(BRANCH, "jnz next_round")
  for i = 0, 15 do
    self:emit(memory(0, 16), "movups [rip + vectors + %d], xmm%d", 16 * i, i)
  end
  self:system("rt_sigprocmask", 0, "all_signals", 0, 8)
  self:system("write", 1, "data", DATA_BYTES + VECTOR_BYTES + 16)
  self:raw "TWIN(lea rsi, [rip + tallies]; system SYS_write, 1, rsi, TALLY_BYTES)"
end

local FRAME = [[
#define ROUNDS %d
#define TALLY_BYTES %d
#ifdef IS_TWIN
#define TALLY(counter) mov [rip + spare], rax; mov rax, counter; lea rax, [rax + 1]; mov counter, rax; mov rax, [rip + spare]
#define AMOUNT(...) lea rsp, [rsp - 128]; pushfq; push rax; __VA_ARGS__; pop rax; popfq; lea rsp, [rsp + 128]
#define TWIN(...) __VA_ARGS__
#else
#define TALLY(counter)
#define AMOUNT(...)
#define TWIN(...)
#endif
%s
sys(exit, 0)
code_bytes = . - _start
.data
.balign 64
data: .fill %d, 8, 0x3ff123456789abcd
vectors: .zero %d
sum: .quad 0
ticks: .quad 0
round: .quad ROUNDS
action: .quad 0, 0x04000004, 0, 0
all_signals: .quad -1
zero: .quad 0
spare: .quad 0
indices: .quad 7, 1, 30, 3, 3, 90, 0, 11
#ifdef IS_TWIN
timer: .zero 32
#else
timer: .quad 0, %d, 0, %d
#endif
tallies: .zero TALLY_BYTES
]]

local CHOICES = "choice choice choice leave register_loop register_loop flagless_loop switch switch call call call "
  .. "call odd_call red_zone flags string fault system_call"

-- Options: instructions (about how many to execute), masks (use AVX-512) and tick (a timer's period in us).
-- Returns the assembly code, which is the twin with IS_TWIN defined, and the work of each of the twin's tallies.
function sequences.generate(seed, options)
  local self =
    setmetatable({ lines = {}, works = {}, functions = {}, labels = 0, cost = 0, weight = 1 }, Program)
  self.state, self.choices = seed * 7919 + 1, words(CHOICES .. (options.masks and " masked masked" or ""))
  self:emit(JUMP, "jmp main")
  self:add_handlers()
  for _ = 1, 24 do
    self:add_function()
  end
  self:add_main(options.masks)
  local rounds, tick = math.ceil(options.instructions / self.cost), options.tick or 0
  local code = table.concat(self.lines, "\n")
  return FRAME:format(rounds, 8 * #self.works, code, DATA_BYTES / 8, VECTOR_BYTES, tick, tick), self.works
end

-- Splits what a program wrote: its final state, the ticks of its timer, and a twin's tallies.
function sequences.read(output)
  local state_bytes = DATA_BYTES + VECTOR_BYTES + 8
  local numbers, words64 = {}, require("ffi").cast("const int64_t *", output) + state_bytes / 8
  for i = 0, (#output - state_bytes) / 8 - 1 do
    numbers[i] = tonumber(words64[i])
  end
  return output:sub(1, state_bytes), numbers[0], numbers
end

return sequences

-- The statements and functions that a random program is made of. Adds them to the writer's methods.
local writer = require "exact.writer"

local Program, memory, within, holding = writer.Program, writer.memory, writer.within, writer.holding
local QUAD, DOUBLE, BYTE, CONDITIONS = writer.QUAD, writer.DOUBLE, writer.BYTE, writer.CONDITIONS
local RAX, RCX, RDX, RSI, RDI, R11 = 1, 2, 3, 6, 7, 11
local LOAD, STORE, UPDATE = memory(8, 0), memory(0, 8), memory(8, 8)
local JUMP, BRANCH = { branches = 1 }, { branches = 1, conditional_branches = 1 }
local CALL, RETURN = memory(0, 8, { branches = 1, calls = 1 }), memory(8, 0, { branches = 1 })

-- W, D and B are a register that may be written, in three sizes; R is any, M data, I a number, C a condition.
-- stylua: ignore
local PLAIN = {
  { "add W, R" }, { "sub D, I" }, { "adc W, R" }, { "sbb W, R" }, { "xor W, R" }, { "or B, 5" }, { "cmp R, R" },
  { "test R, R" }, { "inc W" }, { "dec D" }, { "neg W" }, { "not W" }, { "imul W, R, I" }, { "mov D, I" },
  { "mov W, R" }, { "lea W, [R + R * 4 + I]" }, { "movzx D, cl" }, { "rol W, 13" }, { "rcr W, 1" },
  { "shl W, cl" }, { "shr W, 0" }, { "bt R, 7" }, { "bswap W" }, { "crc32 W, R" }, { "popcnt W, R" },
  { "setC B" }, { "setC B" }, { "cmovC W, R" }, { "cmovC W, R" }, { "cmc" }, { "nop" }, { "endbr64" },
  { "nop dword ptr [rax + rax + 64]" }, { "xchg W, W" }, { "mov W, M", LOAD }, { "add W, M", LOAD },
  { "cmovC W, M", LOAD }, { "cmp qword ptr M, I", LOAD }, { "mov M, R", STORE }, { "add M, R", UPDATE },
  { "adc M, R", UPDATE }, { "lock xadd M, W", UPDATE }, { "setC byte ptr M", memory(0, 1) },
  { "addsd X, X", { flops_dp = 1 } }, { "subpd X, X", { flops_dp = 2 } }, { "minps X, X", { flops_sp = 4 } },
  { "mulsd X, M", memory(8, 0, { flops_dp = 1 }) }, { "cvtsi2sd X, R" }, { "movq W, X" }, { "comisd X, X" },
}

local statements = {}

function Program:block(scope)
  scope = within(scope, { depth = scope.depth + 1 })
  for _ = 1, self:random(1, 6) do
    if scope.depth <= 3 and self:random(0, scope.depth) == 0 then
      statements[self:pick(self.choices)](self, scope)
    else
      self:put(scope, unpack(self:pick(PLAIN)))
    end
  end
end

-- Goes by the flags that happen to be there, rarely, or differently in the first rounds and the last.
function Program:branch(target)
  local style, condition = self:random(1, 6), self:pick(CONDITIONS)
  if style == 1 then
    self:emit(LOAD, "test qword ptr [rip + round], %d", 2 ^ self:random(1, 9) - 1)
    condition = self:pick { "e", "ne" }
  elseif style == 2 then
    self:emit(LOAD, "cmp qword ptr [rip + round], ROUNDS / %d", self:random(2, 9))
    condition = self:pick { "b", "a" }
  end
  self:emit(BRANCH, "j%s %s", condition, target)
end

function statements.choice(self, scope)
  local other, join = self:label(), self:label()
  self:branch(other)
  self:block(scope)
  if self:random(0, 1) == 0 then return self:place(other) end
  self:emit(JUMP, "jmp %s", join)
  self:place(other)
  self:block(scope)
  self:place(join)
end

function statements.leave(self, scope)
  if scope.exits then self:branch(self:pick(scope.exits)) end
end

function Program:loop(scope, trips, latch)
  local head, middle, next_trip, done = self:label(), self:label(), self:label(), self:label()
  scope = within(scope, { exits = { next_trip, done } })
  if self:random(0, 3) == 0 then self:branch(middle) end
  self.weight = self.weight * trips
  self:place(head)
  self:block(scope)
  self:place(middle)
  if self:random(0, 1) == 0 then self:block(scope) end
  self:place(next_trip)
  latch(head, done)
  self.weight = self.weight / trips
  self:place(done)
end

function Program:trips() return self:random(1, self.weight > 20 and 3 or 21) end

function statements.register_loop(self, scope)
  local register, trips = self:free(scope), self:trips()
  self:emit(nil, "mov %s, %d", DOUBLE[register], trips)
  self:loop(holding(scope, register), trips, function(head)
    self:emit(nil, self:pick { "dec %s", "sub %s, 1" }, QUAD[register])
    self:emit(BRANCH, "jnz %s", head)
  end)
end

function statements.flagless_loop(self, scope)
  if scope.held[RCX] then return end
  local trips, again = self:trips(), self:label()
  self:emit(nil, "mov ecx, %d", trips)
  self:loop(holding(scope, RCX), trips, function(head, done)
    if self:random(0, 1) == 0 then
      self:emit(nil, "lea rcx, [rcx - 1]")
      self:emit(BRANCH, "%s %s", self:pick { "jrcxz", "jecxz" }, done)
    else
      self:emit(BRANCH, "%s %s", self:pick { "loop", "loopne", "loope" }, again)
      self:emit(JUMP, "jmp %s", done)
      self:place(again)
    end
    self:emit(JUMP, "jmp %s", head)
  end)
end

-- Leaves the address of one of the labels in a register, which it returns.
function Program:select(scope, labels)
  local index, list = self:free(scope), self:label()
  local base = self:free(holding(scope, index))
  if #labels == 2 then
    self:put(scope, "setC " .. BYTE[index])
    self:emit(nil, "movzx %s, %s", DOUBLE[index], BYTE[index])
  else
    self:emit(nil, "and %s, %d", DOUBLE[index], #labels - 1)
  end
  self:raw(
    ".pushsection .rodata; %s: .long %s - %s; .popsection",
    list,
    table.concat(labels, " - " .. list .. ", "),
    list
  )
  self:emit(nil, "lea %s, [rip + %s]", QUAD[base], list)
  self:emit(memory(4, 0), "movsxd %s, dword ptr [%s + %s * 4]", QUAD[index], QUAD[base], QUAD[index])
  self:emit(nil, "lea %s, [%s + %s]", QUAD[index], QUAD[index], QUAD[base])
  self:forget(base)
  return index
end

function statements.switch(self, scope)
  local cases, join = {}, self:label()
  for i = 1, self:pick { 1, 2, 2, 4 } do
    cases[i] = self:label()
  end
  local target, style, slot = self:select(scope, cases), self:random(1, 4), self:variable()
  if style == 1 then
    self:emit(STORE, "mov %s, %s", slot, QUAD[target])
    self:emit(RETURN, "jmp %s", slot)
  elseif style == 2 and not scope.leaf then
    self:emit(STORE, "push %s", QUAD[target])
    self:emit(RETURN, "ret")
  else
    self:emit(JUMP, "%s %s", self:pick { "jmp", "notrack jmp" }, QUAD[target])
  end
  for _, case in ipairs(cases) do
    self:place(case)
    self:forget(target)
    self:block(within(scope, { depth = scope.depth + 1 }))
    if self:random(0, 3) > 0 then self:emit(JUMP, "jmp %s", join) end
  end
  self:place(join)
end

-- A function that is cheap enough to call from here, if the one drawn is.
function Program:callee()
  local callee = #self.functions > 0 and self:pick(self.functions)
  if not callee or callee.cost * self.weight > 600 then return nil end
  self.cost = self.cost + callee.cost * self.weight
  return callee.name
end

function statements.call(self, scope)
  local first, second, saved = self:callee(), self:callee(), {}
  if scope.leaf or not first then return end
  for register = 1, #QUAD do
    saved[#saved + 1] = scope.held[register] and QUAD[register] or nil
  end
  for i = 1, #saved do
    self:emit(STORE, "push %s", saved[i])
  end
  local style, slot = self:random(1, 4), self:variable()
  local target = style <= 2 and self:select({ held = {} }, { first, second or first })
  if style == 1 then
    self:emit(STORE, "mov %s, %s", slot, QUAD[target])
    self:forget(target)
    self:emit(memory(8, 8, { branches = 1, calls = 1 }), "call %s", slot)
  elseif style == 2 then
    self:emit(nil, "xchg r11, %s", QUAD[target])
    self:emit(CALL, "call r11")
  else
    self:emit(CALL, "call %s", first)
  end
  for i = #saved, 1, -1 do
    self:emit(LOAD, "pop %s", saved[i])
  end
end

-- Calls that never return, return elsewhere, or take an argument with them.
function statements.odd_call(self, scope)
  if scope.leaf then return end
  local callee, after, style, register = self:label(), self:label(), self:random(1, 4), self:free(scope)
  if style == 3 then self:put(scope, "push R", STORE) end
  self:emit(CALL, "call %s", callee)
  if style ~= 4 then self:emit(JUMP, "jmp %s", after) end
  self:place(callee)
  self:block(within(scope, { exits = false }))
  if style == 2 then
    self:emit(nil, "lea %s, [rip + %s]", QUAD[register], after)
    self:emit(STORE, "mov [rsp], %s", QUAD[register])
    self:forget(register)
  end
  if style == 2 or style == 3 then
    self:emit(RETURN, style == 2 and "ret" or "ret 8")
  else
    self:emit(LOAD, "pop %s", QUAD[register])
    self:forget(register)
  end
  self:place(after)
end

function statements.red_zone(self, scope)
  local slot = ("[rsp - %d]"):format(self:pick { 8, 8, 16, 64, 128 })
  self:put(scope, "mov " .. slot .. ", R", STORE)
  self:block(within(scope, { leaf = true }))
  self:put(scope, "crc32 W, qword ptr " .. slot, LOAD)
end

function statements.flags(self, scope)
  if scope.leaf then return end
  self:emit(STORE, "pushfq")
  self:put(scope, "pop W", LOAD)
end

function statements.string(self, scope)
  if scope.held[RCX] or scope.held[RSI] or scope.held[RDI] then return end
  local name, loads, stores = unpack(self:pick {
    { "rep movsb", 1, 1 },
    { "rep stosb", 0, 1 },
    { "repe cmpsb", 2, 0 },
    { "repne scasb", 1, 0 },
  })
  local backwards = self:random(0, 5) == 0
  local elements = self:counter { load_bytes = loads, store_bytes = stores }
  self:emit(nil, "lea rsi, [rip + data + %d]", self:random(256, 700))
  self:emit(nil, "lea rdi, [rip + data + %d]", self:random(256, 700))
  self:put(scope, self:pick { "movzx ecx, bl", "mov ecx, 0", "mov ecx, 3" })
  if backwards then self:emit(nil, "std") end
  self:raw("AMOUNT(add %s, rcx)", elements)
  self:emit({ loads = loads, stores = stores }, name)
  self:raw("AMOUNT(sub %s, rcx)", elements)
  if backwards then self:emit(nil, "cld") end
  self:forget(RSI, RDI)
  self.cost = self.cost + 50 * self.weight
end

function statements.masked(self, scope)
  local mask, gathers = "k" .. self:random(1, 7), self:random(0, 2) == 0 and not scope.held[RDX]
  local name, flops = unpack(self:pick { { "vaddpd", 1 }, { "vfmadd231pd", 2 } })
  local lanes = self:counter(gathers and { load_bytes = 8 } or { flops_dp_masked_off = flops })
  if self:random(0, 2) > 0 then self:put(scope, "kmovw " .. mask .. ", D") end
  local invert = gathers and "" or "not eax;"
  self:raw("AMOUNT(kmovw eax, %s; %s movzx eax, al; popcnt eax, eax; add %s, rax)", mask, invert, lanes)
  if gathers then
    self:emit(nil, "lea rdx, [rip + data]")
    self:put(scope, "vgatherqpd Z{" .. mask .. "}, [rdx + zmm31 * 8 + 16]", { loads = 1 })
    self:forget(RDX)
  else
    self:put(scope, name .. " Z{" .. mask .. "}, Z, Z", { flops_dp = 8 * flops })
  end
  self:put(scope, "vextractf64x4 [rip + data + 64], Z, 1", memory(0, 32))
  self:emit(nil, "vzeroupper")
end

-- Now and then a load faults. The handler sums up the registers that it sees, and mends the address.
function statements.fault(self, scope)
  if scope.held[RDX] or self.weight > 4 then return end
  self:emit(nil, "lea rdx, [rip + data]")
  self:emit(LOAD, "test qword ptr [rip + round], 255")
  self:emit(LOAD, "cmovz rdx, [rip + zero]")
  self:put(holding(scope, RDX), self:pick { "mov W, [rdx]", "add W, [rdx]" }, LOAD)
  self:forget(RDX)
end

function statements.system_call(self, scope)
  if scope.held[RAX] or scope.held[RCX] or scope.held[R11] or self.weight > 1 then return end
  local skip = self:label()
  self:emit(LOAD, "test qword ptr [rip + round], 63")
  self:emit(BRANCH, "jnz %s", skip)
  self:emit(nil, "mov eax, SYS_getuid")
  self:emit({ system_calls = 1 }, "syscall")
  self:forget(RCX)
  self:place(skip)
end

function Program:add_function()
  local name, scope = self:label(), { held = {}, depth = self:random(0, 3) }
  self.cost = 0
  self:place(name)
  self:forget(R11)
  self:block(scope)
  local tail = self:random(0, 3) == 0 and self:callee()
  self:emit(tail and JUMP or RETURN, tail and "jmp " .. tail or self:pick { "ret", "ret", "rep ret" })
  table.insert(self.functions, { name = name, cost = self.cost })
end

return { LOAD = LOAD, STORE = STORE, UPDATE = UPDATE, JUMP = JUMP, BRANCH = BRANCH, RETURN = RETURN }

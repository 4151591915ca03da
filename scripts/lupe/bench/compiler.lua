local errors = require "lupe.errors"
local trace = require "lupe.bench.trace"

---Turns one form of a description into assembly, and derives its counts from what it writes.
---
---The code is a team's routine. Its arguments are the bytes of a stream, the address that gets the carried values
---(64 bytes a register), and the address of each stream.
local compiler = {}

---@class lupe.bench.Form
---@field architecture "x64"|"arm64"|string
---@field type "double"|"single"
---@field element integer Its bytes.
---@field width string "scalar", or a vector's suffix such as "avx".
---@field bytes integer Of one access.
---@field fma boolean
---@field non_temporal boolean

---@alias lupe.bench.Place { stream: integer, offset: integer }
---@alias lupe.bench.Operand integer|lupe.bench.Place A register's number, or memory.

---@class lupe.bench.Loop What an instruction set wraps in a routine.
---@field body string[]
---@field streams integer
---@field step integer The bytes by which a pass advances.
---@field presets { register: integer, value: number }[]
---@field results integer[] Registers.

local UNROLL, LINE = 8, 64
local CROWDED = {} -- raised when the registers run out

---Hands out registers in turn, so that neighbouring instructions look as independent as they are.
---@param first integer
---@param count integer
local function new_pool(first, count)
  local free, pool = {}, {}
  for register = first, count - 1 do
    free[#free + 1] = register
  end
  function pool.take() return table.remove(free, 1) or error(CROWDED) end
  function pool.give(register)
    if register >= first then free[#free + 1] = register end
  end
  function pool.owns(register) return register >= first end
  return pool
end

---The evaluation of the body for one element or vector.
---@class lupe.bench.Copy
---@field emit lupe.bench.Emitter
---@field fma boolean
---@field pool table
---@field offset integer
---@field carried_base integer The register of the first carried value.
---@field stored integer[] The registers to store, by store.
---@field saved integer[] Those that hold old carried values.
---@field held table<lupe.bench.Node, integer>
---@field left table<lupe.bench.Node, integer> Uses still to come.
local Copy = {}
Copy.__index = Copy

---@param node lupe.bench.Node
---@return boolean
function Copy:can_fold(node) return self.emit.folds and node.op == "load" and node.uses == 1 end

---Notes one use of a value, and frees its register after the last.
---@param node lupe.bench.Node
function Copy:release(node)
  self.left[node] = (self.left[node] or node.uses) - 1
  if self.left[node] <= 0 and self.held[node] then self.pool.give(self.held[node]) end
end

---A value as a last operand, which may stay in memory.
---@param node lupe.bench.Node
---@return lupe.bench.Operand
function Copy:operand(node)
  return self:can_fold(node) and { stream = node.index, offset = self.offset } or self:value(node)
end

---Computes a value in the register of `base` if this is its last use, and else in a new one.
---@param base lupe.bench.Node
---@param in_place boolean The instruction overwrites `base`.
---@param write fun(target: integer)
---@return integer register
function Copy:overwrite(base, in_place, write)
  local register, last = self:value(base), (self.left[base] or base.uses) == 1
  if last and base.op ~= "constant" then
    write(register)
    self.left[base] = 0
    return register
  end
  local target = self.pool.take()
  if in_place then self.emit.move(target, register) end
  write(target)
  self:release(base)
  return target
end

---Streams are read in the order in which the body names them, which some processors reward.
---@param product lupe.bench.Node
---@param addend lupe.bench.Node
---@return integer register
function Copy:multiply_add(product, addend)
  local left, right, emit = product.left, product.right, self.emit
  if left.op == "constant" then
    left, right = right, left
  end
  local first = self:value(left)
  local target
  if self:can_fold(addend) and left.uses == 1 and self.pool.owns(first) then
    local factor = self:value(right)
    target = self:overwrite(left, true, function(to) emit.scale_add(to, factor, self:operand(addend)) end)
  else
    local second = self:operand(right)
    target = self:overwrite(addend, true, function(to) emit.multiply_add(to, first, second) end)
    self:release(left)
  end
  self:release(right)
  return target
end

---@param node lupe.bench.Node
---@return integer register
function Copy:operation(node)
  local product, addend = trace.fusion(node)
  if self.fma and product and addend then return self:multiply_add(product, addend) end
  local left, right = node.left, node.right
  if node.op == "add" or node.op == "mul" then
    -- A constant would have to be copied, and a carried value should stay where it is.
    local copied = left.op == "constant" and self.emit.in_place
    if copied or right.op == "carried" or self:can_fold(left) and right.left then
      left, right = right, left
    end
  end
  local first, second = self:value(left), self:operand(right)
  local target = self:overwrite(
    left,
    self.emit.in_place,
    function(to) self.emit.operate(node.op, to, first, second) end
  )
  self:release(right)
  return target
end

---@param node lupe.bench.Node
---@return integer register
function Copy:value(node)
  if node.op == "constant" then return node.index - 1 end
  if node.op == "carried" then return self.carried_base + node.index - 1 end
  if not self.held[node] and node.op == "load" then
    self.held[node] = self.pool.take()
    self.emit.load(self.held[node], { stream = node.index, offset = self.offset })
  end
  self.held[node] = self.held[node] or self:operation(node)
  return self.held[node]
end

---Computes all that the body stores, and updates what it carries.
---@param traced lupe.bench.Trace
function Copy:compute(traced)
  for _, load in ipairs(traced.loads) do
    if load.uses == 0 then self.pool.give(self:value(load)) end
  end
  local moves = {}
  for index, entry in ipairs(traced.carried) do
    local register, home = self:value(entry.value), self.carried_base + index - 1
    if register ~= home then moves[#moves + 1] = { home, entry.value } end
  end
  self.stored = {}
  -- What lies in a carried value's register must be saved before that is replaced.
  local function safe(node)
    if node.op == "constant" or self.pool.owns(self:value(node)) then return self:value(node) end
    local saved = self.pool.take()
    self.emit.move(saved, self:value(node))
    table.insert(self.saved, saved)
    return saved
  end
  self.saved = {}
  for index, entry in ipairs(traced.stores) do
    self.stored[index] = safe(entry.value)
  end
  for _, move in ipairs(moves) do
    move[3] = safe(move[2])
  end
  for _, move in ipairs(moves) do
    self.emit.move(move[1], move[3])
    self:release(move[2])
  end
end

---@param traced lupe.bench.Trace
---@param form lupe.bench.Form
---@param layout { unroll: integer, stride: integer, sets: integer, together: integer, streams: integer }
---@return lupe.bench.Loop
local function write_loop(traced, form, layout)
  local loop =
    { body = {}, streams = layout.streams, step = layout.unroll * layout.stride, presets = {}, results = {} }
  local emit = require("lupe.bench." .. form.architecture).emitter(form, traced, loop.body)
  for index, value in ipairs(traced.constants) do
    loop.presets[index] = { register = index - 1, value = value }
  end
  for _ = 1, layout.sets do
    for _, entry in ipairs(traced.carried) do
      table.insert(loop.results, #loop.presets)
      table.insert(loop.presets, { register = #loop.presets, value = entry.start })
    end
  end
  if #loop.presets > emit.registers then error(CROWDED) end
  local pool = new_pool(#loop.presets, emit.registers)
  for first = 0, layout.unroll - 1, layout.together do
    local copies = {}
    for number = first, first + layout.together - 1 do
      local copy = setmetatable({ emit = emit, fma = form.fma, pool = pool, held = {}, left = {} }, Copy)
      copy.offset, copy.carried_base =
        number * layout.stride, #traced.constants + number % layout.sets * #traced.carried
      copy:compute(traced)
      copies[#copies + 1] = copy
    end
    for index, entry in ipairs(traced.stores) do
      local registers = {}
      for i, copy in ipairs(copies) do
        registers[i] = copy.stored[index]
        copy:release(entry.value)
      end
      emit.store(registers, { stream = entry.stream, offset = first * layout.stride }, layout.stride)
    end
    for _, copy in ipairs(copies) do
      for _, register in ipairs(copy.saved) do
        pool.give(register)
      end
    end
  end
  return loop
end

---The loop with as many independent sets of carried values as fit.
---@param traced lupe.bench.Trace
---@param form lupe.bench.Form
---@param layout table
---@return lupe.bench.Loop
local function fit_loop(traced, form, layout)
  layout.together = form.architecture == "arm64" and layout.unroll % 2 == 0 and 2 or 1 -- it stores pairs
  for sets = math.min(layout.unroll, UNROLL), 1, -1 do
    if layout.unroll % sets == 0 then
      layout.sets = sets
      local fits, loop = pcall(write_loop, traced, form, layout)
      if fits then return loop end
      if loop ~= CROWDED then error(loop, 0) end
    end
  end
  return errors.raise "the kernel needs more registers than this form has"
end

---@param description lupe.bench.Description
---@param form lupe.bench.Form
---@param stride? integer Bytes from one access to the next.
---@return lupe.bench.Kernel
function compiler.compile(description, form, stride)
  local set, traced = require("lupe.bench." .. form.architecture), trace.of(description, form)
  stride = stride or description.stride or form.bytes
  if stride % form.bytes ~= 0 or stride < form.bytes or stride > 2 ^ 24 then
    errors.raise(
      ("the stride must be a multiple of the %d bytes of an access, up to 16 MiB"):format(form.bytes)
    )
  end
  local unroll = description.unroll or UNROLL
  while unroll > 1 and unroll * stride > set.reach do
    unroll = math.floor(unroll / 2)
  end
  local layout = { unroll = unroll, stride = stride, streams = #description.streams }
  local loop = fit_loop(traced, form, layout)
  local kernel = set.routine(loop, form, traced)
  local loads, stores = #traced.loads, #traced.stores
  kernel.type, kernel.element, kernel.fill = form.type, form.element, description.fill or 1
  kernel.streams, kernel.step, kernel.stride = layout.streams, loop.step, stride
  kernel.loads, kernel.stores, kernel.sets = loads, stores, layout.sets
  kernel.pass = {
    instructions = kernel.pass_instructions,
    flops = unroll * traced.flops * form.bytes / form.element,
    load_bytes = unroll * loads * form.bytes,
    store_bytes = unroll * stores * form.bytes,
    -- Skipped bytes of a cache line move between the caches all the same.
    bytes = unroll * (loads + stores) * math.max(form.bytes, math.min(stride, LINE)),
    updates = unroll * math.max(form.bytes, math.min(stride, LINE)) / form.element,
  }
  return kernel
end

return compiler

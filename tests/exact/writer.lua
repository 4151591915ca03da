-- Writes the instructions of a random program, each with the work that it should be counted as.
local function words(text)
  local list = {}
  for word in text:gmatch "%S+" do
    list[#list + 1] = word
  end
  return list
end

local QUAD = words "rax rcx rdx rbx rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15"
local DOUBLE = words "eax ecx edx ebx ebp esi edi r8d r9d r10d r11d r12d r13d r14d r15d"
local BYTE = words "al cl dl bl bpl sil dil r8b r9b r10b r11b r12b r13b r14b r15b"
local CONDITIONS = words "o no b ae e ne be a s ns p np l ge le g"
local DATA_BYTES = 1024

local function memory(loaded, stored, more)
  local work = more or {}
  if loaded > 0 then
    work.loads, work.load_bytes = 1, loaded
  end
  if stored > 0 then
    work.stores, work.store_bytes = 1, stored
  end
  return work
end

local Program = {}
Program.__index = Program

function Program:random(low, high)
  self.state = self.state * 48271 % 2147483647
  return low + self.state % (high - low + 1)
end

function Program:pick(list) return list[self:random(1, #list)] end

function Program:label()
  self.labels = self.labels + 1
  return ".L" .. self.labels
end

function Program:raw(line, ...) table.insert(self.lines, line:format(...)) end

function Program:place(label) self:raw("%s:", label) end

-- The twin's counter for this work.
function Program:counter(work)
  table.insert(self.works, work)
  return ("[rip + tallies + %d]"):format(8 * #self.works - 8)
end

function Program:emit(work, line, ...)
  local whole = { instructions = 1 }
  for kind, amount in pairs(work or {}) do
    whole[kind] = amount
  end
  self:raw("TALLY(%s)", self:counter(whole))
  self:raw(line, ...)
  self.cost = self.cost + self.weight
end

function Program:variable()
  local name = self:label()
  self:raw(".pushsection .data; .balign 8; %s: .quad 0; .popsection", name)
  return ("[rip + %s]"):format(name)
end

-- A scope says which registers are `held`, where a loop may be left, and whether the red zone is in use.
local function within(scope, changes) return setmetatable(changes, { __index = scope }) end

local function holding(scope, register)
  return within(scope, { held = within(scope.held, { [register] = true }) })
end

function Program:free(scope)
  local register
  repeat
    register = self:random(1, #QUAD)
  until not scope.held[register]
  return register
end

function Program:fill(scope, template)
  local parts = {
    W = function() return QUAD[self:free(scope)] end,
    D = function() return DOUBLE[self:free(scope)] end,
    B = function() return BYTE[self:free(scope)] end,
    R = function() return self:pick(QUAD) end,
    M = function() return ("[rip + data + %d]"):format(8 * self:random(0, DATA_BYTES / 8 - 8)) end,
    I = function() return self:random(-2 ^ 29, 2 ^ 29) end,
    C = function() return self:pick(CONDITIONS) end,
    X = function() return "xmm" .. self:random(0, 15) end,
    Z = function() return "zmm" .. self:random(0, 15) end,
  }
  return (template:gsub("%u", function(letter) return parts[letter]() end))
end

function Program:put(scope, template, work) self:emit(work, "%s", self:fill(scope, template)) end

function Program:forget(...)
  for _, register in ipairs { ... } do
    self:emit(nil, "mov %s, %d", DOUBLE[register], self:random(1, 2 ^ 30))
  end
end

return {
  Program = Program,
  words = words,
  memory = memory,
  within = within,
  holding = holding,
  QUAD = QUAD,
  DOUBLE = DOUBLE,
  BYTE = BYTE,
  CONDITIONS = CONDITIONS,
  DATA_BYTES = DATA_BYTES,
}

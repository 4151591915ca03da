local core = require "lupe.core"
local files = require "lupe.files"
local machine = require "lupe.machine"

---Knobs: a system file, or one bit of a model-specific register. Their values are words, and "0" or "1" for a bit.
local knob = {}

---@class lupe.Knob
---@field path string Without $LUPE_SYSROOT.
---@field register? integer With `bit`, when the path is a /dev/cpu/N/msr.
---@field bit? integer

---A value that a knob is to have.
---@class lupe.KnobTarget : lupe.Knob
---@field value? string
---@field always? boolean It is written even if it reads so already, as a limit that something else may be imposing.
---@field loose? boolean The kernel shows it in other words, so a write that succeeds is enough.
---@field fleeting? boolean A later target may make it unreadable.
---@field first? string A word to try before the value, which leaves the knob reading as the value.
---@field written? boolean
---@field problem? string Why it does not have the value.

-- Knobs depend on each other: a minimum may have to wait for its maximum, a register for its CPU to come online.
local PASSES = 3
local PATIENCE, PAUSE = 0.15, 0.002 -- seconds; the kernel applies frequency limits a moment after the write

---Names a knob, in messages and as a key.
---@param place lupe.Knob
---@return string
function knob.name(place)
  if not place.register then return place.path end
  return ("bit %d of register 0x%X in %s"):format(place.bit, place.register, place.path)
end

---@param place lupe.Knob
---@return string? value Of a file that lists its choices, the one in brackets.
---@return string? problem
---@return integer? errno For a register.
function knob.read(place)
  if place.register then
    local bytes, problem, errno = core.setting.read_register(machine.path(place.path), place.register)
    if not bytes then return nil, problem, errno end
    return tostring(math.floor(bytes[math.floor(place.bit / 8) + 1] / 2 ^ (place.bit % 8)) % 2)
  end
  local text, problem = machine.read(place.path)
  return text and (text:match "%[(.-)%]" or text:match "^%s*(.-)%s*$"), problem
end

---@param place lupe.Knob
---@param word string
---@return string? problem
local function write(place, word)
  local path = machine.path(place.path)
  if place.register then
    return (select(2, core.setting.write_bit(path, place.register, place.bit, word == "1")))
  end
  if not files.exists(path) then return "it does not exist" end
  local file, problem = files.open(path, "w")
  if not file then return problem end
  file:write(word, "\n")
  return (select(2, file:close()))
end

---@param target lupe.KnobTarget
---@return boolean
local function is_reached(target)
  if target.loose and target.written then return true end
  local value = knob.read(target)
  return value == target.value or target.fleeting == true and not value and not target.problem
end

---@param targets lupe.KnobTarget[]
---@return lupe.KnobTarget[] unreached
local function await(targets)
  local deadline = core.system.now() + PATIENCE
  while true do
    local unreached, hopeful = {}, false
    for _, target in ipairs(targets) do
      if not is_reached(target) then
        unreached[#unreached + 1] = target
        hopeful = hopeful
          or target.written == true and not (target.first and knob.read(target) == target.first)
      end
    end
    if not hopeful or core.system.now() > deadline then return unreached end
    core.system.sleep(PAUSE)
  end
end

---Writes the targets in order, and again those that do not read back as they should.
---@param targets lupe.KnobTarget[]
---@return lupe.KnobTarget[] unreached Each with its `problem`.
function knob.turn(targets)
  local unreached = {}
  for pass = 1, PASSES do
    for _, target in ipairs(targets) do
      if pass == 1 and target.always or not is_reached(target) then
        target.problem = write(target, pass == 1 and target.first or target.value --[[@as string]])
        target.written = not target.problem
      end
    end
    unreached = await(targets)
    if not unreached[1] then break end
  end
  for _, target in ipairs(unreached) do
    local value, problem = knob.read(target)
    target.problem = target.problem or problem or ("it reads %s afterwards"):format(value)
  end
  return unreached
end

return knob

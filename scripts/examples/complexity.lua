-- Is it accidentally quadratic? Runs a command at sizes N, 2N and 4N, in place of {}, and finds the exponent of
-- its growth. Instruction counts have next to no noise, so small sizes do, and differences cancel the start-up.
-- Try: lupe complexity.lua 64 matrix -k 0 -n {}
local lupe = require "lupe"

local size = tonumber(arg[1] or "")
assert(size and arg[2], "usage: lupe complexity.lua N COMMAND [ARGUMENTS...]")

local function instructions(n)
  local command = { unpack(arg, 2) }
  for i, word in ipairs(command) do
    command[i] = word:gsub("{}", n)
  end
  local r = lupe.measure { "instructions", run = command, stdout = "/dev/null" }
  assert(r.exit == 0, "the command failed")
  print(("n = %d: %d instructions"):format(n, r.counts.instructions))
  return r.counts.instructions
end

local small, middle, large = instructions(size), instructions(2 * size), instructions(4 * size)
if middle < 1.01 * small or large < 1.01 * middle then
  print "The work hardly grows; try a larger N."
else
  print(("The work grows as n^%.1f"):format(math.log((large - middle) / (middle - small), 2)))
end

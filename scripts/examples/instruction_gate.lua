-- A gate for CI: fails if a command executes over 2% more instructions than in the stored baseline. Unlike time,
-- the count does not depend on how busy the machine is. The first run stores the baseline; delete it to renew it.
-- Try: lupe instruction_gate.lua baseline.json matrix -k 0 -n 100
local lupe = require "lupe"

local TOLERANCE = 0.02

local file, command = arg[1], { select(2, ...) }
assert(command[1], "usage: lupe instruction_gate.lua BASELINE.json COMMAND [ARGUMENTS...]")

-- One source on every runner, whether it has a PMU or not.
local r = lupe.measure { "instructions", source = "exact", run = command, stdout = "/dev/null" }
assert(r.exit == 0, "the command failed")
assert(not r.quality.instructions, "the count is incomplete")

if not lupe.files.exists(file) then
  r:save(file)
  print(("Stored a baseline of %d instructions in %s"):format(r.counts.instructions, file))
  return
end

local before = assert(lupe.load(file).counts.instructions, "the baseline has no instruction count")
local growth = r.counts.instructions / before - 1
local verdict = growth > TOLERANCE and "FAILED" or "Passed"
print(
  ("%s: %d instructions, %+.2f%% against %d"):format(verdict, r.counts.instructions, 100 * growth, before)
)
os.exit(growth > TOLERANCE and 1 or 0)

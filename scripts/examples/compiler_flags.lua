-- Which compiler flags vectorize a C program? Builds it with each set, and counts what the result executes.
-- Try: lupe compiler_flags.lua triad.c
local lupe = require "lupe"

local FLAGS = { "-O1", "-O2", "-O3", "-O3 -march=native", "-O3 -march=native -ffast-math" }

local source = assert(arg[1], "usage: lupe compiler_flags.lua SOURCE.c [ARGUMENTS...]")
local program = os.tmpname()

local function measure_with(flags, ...)
  local compile = { os.getenv "CC" or "cc", "-o", program, source, "-lm" }
  for flag in flags:gmatch "%S+" do
    compile[#compile + 1] = flag
  end
  assert(lupe.measure({ "cpu_time", run = compile }).exit == 0, "the program does not compile")
  local r = lupe.measure {
    "FLOPS_DP",
    "instructions",
    run = { program, ... },
    native_time = true,
    stdout = "/dev/null",
  }
  assert(r.exit == 0, "the program failed")
  return r
end

local rows, instructions = { header = { "Flags", "Instructions", "FLOPs", "Vectorized [%]", "Time [s]" } }, {}
lupe.errors.ensure(function()
  for i, flags in ipairs(FLAGS) do
    local r = measure_with(flags, unpack(arg, 2))
    instructions[i] = r.counts.instructions
    rows[i] =
      { flags, instructions[i], r.counts.flops_dp, r.metrics["Vectorization ratio [%]"] or false, r.time }
  end
end, function() os.remove(program) end)

print(lupe.tables.text(rows))
print(lupe.plot { kind = "bar", x = FLAGS, y = instructions, y_label = "Instructions" })

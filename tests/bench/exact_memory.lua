-- The resident memory that the translator adds to a program.
local bench = require "support.bench"
local lupe = require "lupe"

local scale = lupe.paths.prefix .. "/tests/exact/scale"

-- The scenes print their own resident memory.
local function megabytes(argv)
  local launch = lupe.command.resolve(argv)
  launch.stdout, launch.stderr = io.tmpfile(), assert(io.open("/dev/null", "w"))
  assert(lupe.command.run(launch).status == 0)
  launch.stdout:seek "set"
  return launch.stdout:read "*n" / 1024
end

local function added(...)
  local translated =
    { bench.lupe, "perfctr", "--source", "exact", "-g", "INSTRUCTIONS", "-o", "/dev/null", scale, ... }
  return megabytes(translated) - megabytes { scale, ... }
end

local small = added("threads_at_once", 0)
bench.target("MB added to a small program", small, 32)
bench.target("MB added for each of 500 threads", (added("threads_at_once", 500) - small) / 500, 1)
bench.target("MB more after 20,000 threads have ended", added("threads_in_sequence", 20000) - small, 1)
bench.target("MB more after 500 processes have ended", added("processes", 500) - small, 1)
local once, often = added("much_code", 100000, 4), added("much_code", 100000, 40)
bench.target("MB more after 64 MB of code have come and gone than after 6.4 MB", often - once, 32)

-- How many BLAS threads pay? Runs a program that calls OpenBLAS, MKL or BLIS, such as a NumPy script, with more
-- and more of them, and shows what each setting gains in time and costs in CPU time.
-- Try: lupe blas_threads.lua matrix -k 5 -n 768
local lupe = require "lupe"

local command = { ... }
assert(command[1], "usage: lupe blas_threads.lua COMMAND [ARGUMENTS...]")

local rows =
  { header = { "Threads", "GFLOP", "Time [s]", "GFLOP/s", "CPU time [s]", "GFLOP per CPU second" } }
local threads, available = 1, #lupe.cpus "N"
repeat
  local env = {}
  for _, library in ipairs { "OPENBLAS", "MKL", "BLIS", "OMP" } do
    env[library .. "_NUM_THREADS"] = threads
  end
  local r = lupe.measure {
    "flops_dp,flops_sp,cpu_time",
    run = command,
    env = env,
    native_time = true,
    stdout = "/dev/null",
  }
  assert(r.exit == 0, "the command failed")
  local work, cpu_time = (r.counts.flops_dp + r.counts.flops_sp) / 1e9, r.counts.cpu_time
  rows[#rows + 1] = { threads, work, r.time, work / r.time, cpu_time, work / cpu_time }
  threads = math.min(2 * threads, available)
until rows[#rows][1] == available

io.write(lupe.tables.text(rows))

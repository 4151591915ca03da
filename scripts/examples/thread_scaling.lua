-- How much faster does a command get with more threads? Pins it to 1, 2, 4, ... CPUs, which also sets
-- OMP_NUM_THREADS, and keeps the best of three runs.
-- Try: lupe thread_scaling.lua matrix -k 3 -n 512
local lupe = require "lupe"

local command = { ... }
assert(command[1], "usage: lupe thread_scaling.lua COMMAND [ARGUMENTS...]")

local available, threads = #lupe.cpus "N", { 1 }
while threads[#threads] < available do
  threads[#threads + 1] = math.min(2 * threads[#threads], available)
end

local rows, speedups = { header = { "Threads", "Time [s]", "Speed-up", "Efficiency [%]" } }, {}
local serial_time
for i, count in ipairs(threads) do
  local best = math.huge
  for _ = 1, 3 do
    local r = lupe.measure { "cpu_time", cpus = "N:0-" .. count - 1, run = command, stdout = "/dev/null" }
    assert(r.exit == 0, "the command failed")
    best = math.min(best, r.time)
  end
  serial_time = serial_time or best
  speedups[i] = serial_time / best
  rows[i] = { count, best, speedups[i], 100 * speedups[i] / count }
end

print(lupe.tables.text(rows))
print(lupe.plot {
  x = threads,
  x_label = "Threads",
  y_label = "Speed-up",
  { name = "ideal", y = threads },
  { name = "measured", y = speedups },
})

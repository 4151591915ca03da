-- The six kernels of the matrix sample on one plot: the more a kernel does with each byte that it loads, the
-- faster it can be. The plot also goes to matrix_kernels.html.
-- Try: lupe matrix_kernels.lua matrix 256
local lupe = require "lupe"

local matrix, size = assert(arg[1], "usage: lupe matrix_kernels.lua MATRIX_PROGRAM [SIZE]"), arg[2] or 1024
local names = { "serial", "threaded", "interchanged", "blocked", "unrolled", "BLAS" }

local rows, intensities, rates = { header = { "Kernel", "FLOPs", "FLOP per loaded byte", "MFLOP/s" } }, {}, {}
for i, name in ipairs(names) do
  local run = { matrix, "-k", i - 1, "-n", size }
  local r = lupe.measure { "FLOPS_DP", source = "exact", run = run, native_time = true, stdout = "/dev/null" }
  assert(r.exit == 0, "the command failed")
  intensities[i], rates[i] = r.metrics["FLOP per loaded byte"], r.metrics["DP [MFLOP/s]"]
  rows[i] = { name, r.counts.flops_dp, intensities[i], rates[i] }
end

local plot = lupe.plot {
  title = "Matrix product of size " .. size,
  kind = "scatter",
  log = "xy",
  x = intensities,
  x_label = "FLOP per loaded byte",
  y = rates,
  y_label = "MFLOP/s",
  labels = names,
}
print(lupe.tables.text(rows))
print(plot)
plot:save "matrix_kernels.html"

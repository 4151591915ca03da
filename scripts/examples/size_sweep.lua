-- At which size does a program fall out of the cache? Doubles the size from FIRST to LAST, puts it in place of
-- {} in the command, and plots the FLOP rate in the terminal and in size_sweep.svg.
-- Try: lupe size_sweep.lua 128 1024 matrix -k 2 -t 1 -n {}
local lupe = require "lupe"

local size, last = tonumber(arg[1] or ""), tonumber(arg[2] or "")
assert(size and size > 0 and last and arg[3], "usage: lupe size_sweep.lua FIRST LAST COMMAND [ARGUMENTS...]")

local rows, sizes, rates = { header = { "Size", "FLOPs", "Time [s]", "MFLOP/s" } }, {}, {}
while size <= last do
  local command = {}
  for i = 3, #arg do
    command[i - 2] = arg[i]:gsub("{}", size)
  end
  local r = lupe.measure { "FLOPS_DP", run = command, native_time = true, stdout = "/dev/null" }
  local rate = r.exit == 0 and r.metrics["DP [MFLOP/s]"] -- a run that failed is a gap in the plot
  sizes[#sizes + 1], rates[#rates + 1] = size, rate or false
  rows[#rows + 1] = { size, r.counts.flops_dp, r.time, rate or false }
  size = 2 * size
end

local plot = lupe.plot { x = sizes, y = rates, log = "x", x_label = "Size", y_label = "MFLOP/s" }
print(lupe.tables.text(rows))
print(plot)
plot:save "size_sweep.svg"

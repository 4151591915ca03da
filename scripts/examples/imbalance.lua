-- Do the threads share the arithmetic evenly? The busiest one sets the pace, so the others' shortfall is lost.
-- Try: lupe imbalance.lua matrix -k 1 -n 10 -t 4
local lupe = require "lupe"

local command = { ... }
assert(command[1], "usage: lupe imbalance.lua COMMAND [ARGUMENTS...]")

-- The exact source gives a column for each thread, with no need to pin them.
local r = lupe.measure { "flops_dp,flops_sp", source = "exact", run = command, stdout = "/dev/null" }
assert(r.exit == 0, "the command failed")

local threads, flops, total, most = {}, {}, 0, 0
for _, column in ipairs(r.columns) do
  local work = column.counts.flops_dp + column.counts.flops_sp
  if work > 0 then
    threads[#threads + 1], flops[#flops + 1] = column.tid, work
    total, most = total + work, math.max(most, work)
  end
end
assert(total > 0, "the command did no floating-point arithmetic")

local mean = total / #threads
print(lupe.plot {
  kind = "bar",
  x = threads,
  y = flops,
  x_label = "Thread",
  y_label = "FLOPs",
  marks = { { y = mean, label = "mean" } },
})
print(("An even share would take %.0f%% off the busiest thread."):format(100 * (1 - mean / most)))

-- The events that the kernel knows on every CPU, under perf's names. Position gives the number.
local events = {}

local function number(pmu, list)
  for position, names in ipairs(list) do
    for name in names:gmatch "%S+" do
      events[name] = { pmu = pmu, config = position - 1 }
    end
  end
end

number("hardware", {
  "cpu-cycles cycles",
  "instructions",
  "cache-references",
  "cache-misses",
  "branch-instructions branches",
  "branch-misses",
  "bus-cycles",
  "stalled-cycles-frontend",
  "stalled-cycles-backend",
  "ref-cycles",
})
number("software", {
  "cpu-clock",
  "task-clock",
  "page-faults faults",
  "context-switches cs",
  "cpu-migrations migrations",
  "minor-faults",
  "major-faults",
  "alignment-faults",
  "emulation-faults",
})
events["cpu-clock"].scale, events["task-clock"].scale = 1e-6, 1e-6 -- milliseconds, as perf shows them

local OPERATIONS = { { "load", "loads" }, { "store", "stores" }, { "prefetch", "prefetches" } }
for level, cache in ipairs { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node" } do
  for operation, words in ipairs(OPERATIONS) do
    local config = level - 1 + 0x100 * (operation - 1)
    events[cache .. "-" .. words[2]] = { pmu = "hw_cache", config = config }
    events[cache .. "-" .. words[1] .. "-misses"] = { pmu = "hw_cache", config = config + 0x10000 }
  end
end

return { events = events }

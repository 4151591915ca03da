-- Any CPU that has no file: the kernel's generic events.
local function cache(level, operation, result)
  return { pmu = "hw_cache", config = level + 0x100 * operation + 0x10000 * result }
end

return {
  name = "a CPU without a family file",
  events = {
    ["cpu-cycles"] = { pmu = "hardware", config = 0 },
    ["instructions"] = { pmu = "hardware", config = 1 },
    ["cache-references"] = { pmu = "hardware", config = 2 },
    ["cache-misses"] = { pmu = "hardware", config = 3 },
    ["branch-instructions"] = { pmu = "hardware", config = 4 },
    ["branch-misses"] = { pmu = "hardware", config = 5 },
    ["stalled-cycles-frontend"] = { pmu = "hardware", config = 7 },
    ["stalled-cycles-backend"] = { pmu = "hardware", config = 8 },
    ["ref-cycles"] = { pmu = "hardware", config = 9 },
    ["L1-dcache-loads"] = cache(0, 0, 0),
    ["L1-dcache-load-misses"] = cache(0, 0, 1),
    ["L1-icache-load-misses"] = cache(1, 0, 1),
    ["dTLB-load-misses"] = cache(3, 0, 1),
    ["iTLB-load-misses"] = cache(4, 0, 1),
  },
  include = { "common/stalls_as_slots" },
  quantities = {
    cycles = "cpu-cycles",
    instructions = "instructions",
    ref_cycles = "ref-cycles",
    branches = "branch-instructions",
    branch_misses = "branch-misses",
    frontend_stall_cycles = "stalled-cycles-frontend",
    backend_stall_cycles = "stalled-cycles-backend",
    l1d_accesses = { "L1-dcache-loads", substitute = "the kernel's generic L1-dcache-loads" },
    l1d_misses = { "L1-dcache-load-misses", substitute = "the kernel's generic L1-dcache-load-misses" },
    l1i_misses = { "L1-icache-load-misses", substitute = "the kernel's generic L1-icache-load-misses" },
    l3_requests = { "cache-references", substitute = "the kernel's generic cache-references" },
    l3_misses = { "cache-misses", substitute = "the kernel's generic cache-misses" },
    dtlb_misses = { "dTLB-load-misses", substitute = "the kernel's generic dTLB-load-misses" },
    itlb_misses = { "iTLB-load-misses", substitute = "the kernel's generic iTLB-load-misses" },
  },
}

-- Any CPU that has no file: the kernel's generic events.
return {
  name = "a CPU without a family file",
  include = { "common/kernel", "common/stalls_as_slots" },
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

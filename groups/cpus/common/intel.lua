-- Intel's architectural events. The kernel puts the first three on fixed counters.
return {
  include = { "common/likwid_intel" },
  events = {
    ["INST_RETIRED.ANY"] = { event = 0xC0, width = 0 },
    ["CPU_CLK_UNHALTED.THREAD"] = { event = 0x3C, width = 0 },
    ["CPU_CLK_UNHALTED.REF_TSC"] = { event = 0x00, umask = 0x03, width = 0 },
    ["BR_INST_RETIRED.ALL_BRANCHES"] = { event = 0xC4 },
    ["BR_MISP_RETIRED.ALL_BRANCHES"] = { event = 0xC5 },
    ["LONGEST_LAT_CACHE.REFERENCE"] = { event = 0x2E, umask = 0x4F },
    ["LONGEST_LAT_CACHE.MISS"] = { event = 0x2E, umask = 0x41 },
  },
  quantities = {
    instructions = "INST_RETIRED.ANY",
    cycles = "CPU_CLK_UNHALTED.THREAD",
    ref_cycles = "CPU_CLK_UNHALTED.REF_TSC",
    branches = "BR_INST_RETIRED.ALL_BRANCHES",
    branch_misses = "BR_MISP_RETIRED.ALL_BRANCHES",
    l1d_accesses = { loads = 1, stores = 1 },
    l3_requests = "LONGEST_LAT_CACHE.REFERENCE",
    l3_misses = "LONGEST_LAT_CACHE.MISS",
  },
  lacks = { slots_smt = "Intel's top-down method has no such category" },
}

return {
  include = { "common/bridge", "common/intel_load_stalls" },
  events = {
    ["ARITH.FPU_DIV"] = { event = 0x14, umask = 0x04, cmask = 1, edge = 1 },
    ["DTLB_LOAD_MISSES.MISS_CAUSES_A_WALK"] = { event = 0x08, umask = 0x81 },
    ["DTLB_LOAD_MISSES.WALK_DURATION"] = { event = 0x08, umask = 0x84 },
    ["ICACHE.IFETCH_STALL"] = { event = 0x80, umask = 0x04 },
  },
  quantities = { l1i_stall_cycles = "ICACHE.IFETCH_STALL" },
}

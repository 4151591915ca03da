return {
  include = { "common/lake", "common/intel_four_wide" },
  events = {
    ["L1D.M_EVICT"] = { event = 0x51, umask = 0x04 },
    ["INT_MISC.RECOVERY_CYCLES"] = { event = 0x0D, umask = 0x01 },
    ["UOPS_RETIRED.MACRO_FUSED"] = { event = 0xC2, umask = 0x04 },
  },
  quantities = {
    l2_evict_bytes = { ["L1D.M_EVICT"] = 64 },
    slots_heavy = { uops_retired = 1, ["UOPS_RETIRED.MACRO_FUSED"] = 1, instructions = -1 },
  },
}

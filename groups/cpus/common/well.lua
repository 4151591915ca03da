-- Haswell and Broadwell.
return {
  include = { "common/intel_before_skylake", "common/intel_load_stalls" },
  events = {
    ["L2_RQSTS.REFERENCES"] = { event = 0x24, umask = 0xFF },
    ["L2_RQSTS.MISS"] = { event = 0x24, umask = 0x3F },
    ["ICACHE.IFDATA_STALL"] = { event = 0x80, umask = 0x04 },
    ["MEM_LOAD_UOPS_L3_HIT_RETIRED.XSNP_HITM"] = { event = 0xD2, umask = 0x04 },
  },
  quantities = {
    l2_requests = "L2_RQSTS.REFERENCES",
    l2_misses = "L2_RQSTS.MISS",
    l1i_stall_cycles = "ICACHE.IFDATA_STALL",
    hitm_local = "MEM_LOAD_UOPS_L3_HIT_RETIRED.XSNP_HITM",
  },
}

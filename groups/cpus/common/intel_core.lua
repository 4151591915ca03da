-- What Intel's performance cores share. The codes are Haswell's, and other generations replace those that differ.
return {
  include = { "common/intel" },
  events = {
    ["BR_INST_RETIRED.NEAR_CALL"] = { event = 0xC4, umask = 0x02 },
    ["L1D.REPLACEMENT"] = { event = 0x51, umask = 0x01 },
    ["L2_LINES_IN.ALL"] = { event = 0xF1, umask = 0x07 },
    ["L2_TRANS.L2_WB"] = { event = 0xF0, umask = 0x40 },
    ["UOPS_ISSUED.ANY"] = { event = 0x0E, umask = 0x01 },
    ["UOPS_EXECUTED.THREAD"] = { event = 0xB1, umask = 0x01 },
  },
  quantities = {
    calls = "BR_INST_RETIRED.NEAR_CALL",
    l1d_misses = "L1D.REPLACEMENT",
    l2_load_bytes = { l1d_misses = 64 },
    l2_bytes = { l2_load_bytes = 1, l2_evict_bytes = 1, l1i_misses = 64 },
    l3_load_bytes = { ["L2_LINES_IN.ALL"] = 64 },
    l3_evict_bytes = { ["L2_TRANS.L2_WB"] = 64 },
    uops_issued = "UOPS_ISSUED.ANY",
    uops_executed = "UOPS_EXECUTED.THREAD",
  },
}

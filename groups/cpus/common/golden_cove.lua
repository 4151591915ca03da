-- The performance core of Alder Lake, and of Xeons from Sapphire Rapids on.
local function metric(name, umask)
  return { umask = umask, event = 0, width = 0, leader = "TOPDOWN.SLOTS", alias = name }
end

return {
  include = { "common/intel_since_skylake", "common/intel_slots" },
  events = {
    ["ARITH.DIV_ACTIVE"] = { event = 0xB0, umask = 0x09, cmask = 1 },
    ["ARITH.DIV_ACTIVE:e1"] = { event = 0xB0, umask = 0x09, cmask = 1, edge = 1 },
    ["L2_TRANS.L1D_WB"] = { event = 0x23, umask = 0x10 },
    ["L2_TRANS.L2_WB"] = { event = 0x23, umask = 0x40 },
    ["L2_LINES_IN.ALL"] = { event = 0x25, umask = 0x1F },
    ["L2_RQSTS.ALL_CODE_RD"] = { event = 0x24, umask = 0xE4 },
    ["ICACHE_DATA.STALLS"] = { event = 0x80, umask = 0x04 },
    ["MEM_LOAD_L3_HIT_RETIRED.XSNP_FWD"] = { event = 0xD2, umask = 0x04 },
    ["ITLB_MISSES.WALK_COMPLETED"] = { event = 0x11, umask = 0x0E },
    ["ITLB_MISSES.WALK_ACTIVE"] = { event = 0x11, umask = 0x10, cmask = 1 },
    ["DTLB_LOAD_MISSES.WALK_COMPLETED"] = { event = 0x12, umask = 0x0E },
    ["DTLB_LOAD_MISSES.WALK_ACTIVE"] = { event = 0x12, umask = 0x10, cmask = 1 },
    ["DTLB_STORE_MISSES.WALK_COMPLETED"] = { event = 0x13, umask = 0x0E },
    ["DTLB_STORE_MISSES.WALK_ACTIVE"] = { event = 0x13, umask = 0x10, cmask = 1 },
    ["EXE_ACTIVITY.BOUND_ON_LOADS"] = { event = 0xA6, umask = 0x21, cmask = 5 },
    ["IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE"] = { event = 0x9C, umask = 0x01, cmask = 6 },
    ["UOPS_ISSUED.ANY"] = { event = 0xAE, umask = 0x01 },
    ["INT_MISC.UOP_DROPPING"] = { event = 0xAD, umask = 0x10 },
    ["topdown-heavy-ops"] = metric("topdown-heavy-ops", 0x84),
    ["topdown-br-mispredict"] = metric("topdown-br-mispredict", 0x85),
    ["topdown-fetch-lat"] = metric("topdown-fetch-lat", 0x86),
    ["topdown-mem-bound"] = metric("topdown-mem-bound", 0x87),
    ["UOPS_RETIRED.HEAVY"] = { event = 0xC2, umask = 0x01 },
    ["TOPDOWN.BR_MISPREDICT_SLOTS"] = { event = 0xA4, umask = 0x08 },
    ["TOPDOWN.MEMORY_BOUND_SLOTS"] = { event = 0xA4, umask = 0x10 },
  },
  fallbacks = {
    ["topdown-heavy-ops"] = "UOPS_RETIRED.HEAVY",
    ["topdown-br-mispredict"] = "TOPDOWN.BR_MISPREDICT_SLOTS",
    ["topdown-fetch-lat"] = { frontend_stall_cycles = 6 },
    ["topdown-mem-bound"] = "TOPDOWN.MEMORY_BOUND_SLOTS",
  },
  aliases = {
    ARITH_FPDIV_COUNT = "ARITH.DIV_ACTIVE:u0x01:e1",
    ARITH_IDIV_COUNT = "ARITH.DIV_ACTIVE:u0x08:e1",
    L2_REQUEST_ALL = "L2_RQSTS.REFERENCES",
    L2_REQUEST_MISS = "L2_RQSTS.MISS",
    OFFCORE_RESPONSE_0_OPTIONS = "cpu/event=0x2A,umask=0x01/",
    OFFCORE_RESPONSE_1_OPTIONS = "cpu/event=0x2A,umask=0x01/",
    HEAVY_OPS = "topdown-heavy-ops",
    BR_MISPREDICT = "topdown-br-mispredict",
    FETCH_LATENCY = "topdown-fetch-lat",
    MEM_BOUND = "topdown-mem-bound",
  },
  quantities = {
    divides = { "ARITH.DIV_ACTIVE:e1", substitute = "the times that the divider became busy" },
    divider_cycles = "ARITH.DIV_ACTIVE",
    l2_evict_bytes = { ["L2_TRANS.L1D_WB"] = 64 },
    l1i_misses = "L2_RQSTS.ALL_CODE_RD",
    l1i_stall_cycles = "ICACHE_DATA.STALLS",
    hitm_local = "MEM_LOAD_L3_HIT_RETIRED.XSNP_FWD",
    stall_cycles_memory = "EXE_ACTIVITY.BOUND_ON_LOADS",
    frontend_stall_cycles = "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE",
    slots_fetch_latency = function(e)
      return e["topdown-fetch-lat"] - e["INT_MISC.UOP_DROPPING"] * e.slots / e["TOPDOWN.SLOTS"]
    end,
    slots_mispredicts = "topdown-br-mispredict",
    slots_memory = "topdown-mem-bound",
    slots_heavy = "topdown-heavy-ops",
  },
}

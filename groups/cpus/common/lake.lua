-- Skylake and Ice Lake.
return {
  include = { "common/intel_since_skylake" },
  events = {
    ["ARITH.DIVIDER_ACTIVE"] = { event = 0x14, umask = 0x01, cmask = 1 },
    ["ARITH.DIVIDER_ACTIVE:e1"] = { event = 0x14, umask = 0x01, cmask = 1, edge = 1 },
    ["ICACHE_64B.IFTAG_HIT"] = { event = 0x83, umask = 0x01 },
    ["ICACHE_64B.IFTAG_MISS"] = { event = 0x83, umask = 0x02 },
    ["ICACHE_16B.IFDATA_STALL"] = { event = 0x80, umask = 0x04 },
    ["MEM_LOAD_L3_HIT_RETIRED.XSNP_HITM"] = { event = 0xD2, umask = 0x04 },
    ["CYCLE_ACTIVITY.STALLS_MEM_ANY"] = { event = 0xA3, umask = 0x14, cmask = 20 },
    ["EXE_ACTIVITY.1_PORTS_UTIL"] = { event = 0xA6, umask = 0x02 },
    ["EXE_ACTIVITY.2_PORTS_UTIL"] = { event = 0xA6, umask = 0x04 },
    ["EXE_ACTIVITY.BOUND_ON_STORES"] = { event = 0xA6, umask = 0x40 },
  },
  quantities = {
    divides = { "ARITH.DIVIDER_ACTIVE:e1", substitute = "the times that the divider became busy" },
    divider_cycles = "ARITH.DIVIDER_ACTIVE",
    l1i_requests = { ["ICACHE_64B.IFTAG_HIT"] = 1, ["ICACHE_64B.IFTAG_MISS"] = 1 },
    l1i_misses = "ICACHE_64B.IFTAG_MISS",
    l1i_stall_cycles = "ICACHE_16B.IFDATA_STALL",
    hitm_local = "MEM_LOAD_L3_HIT_RETIRED.XSNP_HITM",
    stall_cycles_memory = "CYCLE_ACTIVITY.STALLS_MEM_ANY",
    slots_memory = function(e)
      local stores = e["EXE_ACTIVITY.BOUND_ON_STORES"]
      local few = e["EXE_ACTIVITY.1_PORTS_UTIL"] + e["EXE_ACTIVITY.2_PORTS_UTIL"] * e.slots_retiring / e.slots
      return e.slots_backend * (e.stall_cycles_memory + stores) / (e.stall_cycles + few + stores)
    end,
  },
}

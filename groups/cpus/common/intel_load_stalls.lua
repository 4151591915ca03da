-- Execution stalls and the memory-bound share from Ivy Bridge to Broadwell.
return {
  events = {
    ["CYCLE_ACTIVITY.CYCLES_NO_EXECUTE"] = { event = 0xA3, umask = 0x04, cmask = 4 },
    ["CYCLE_ACTIVITY.STALLS_LDM_PENDING"] = { event = 0xA3, umask = 0x06, cmask = 6 },
    ["RESOURCE_STALLS.SB"] = { event = 0xA2, umask = 0x08 },
    ["RS_EVENTS.EMPTY_CYCLES"] = { event = 0x5E, umask = 0x01 },
    ["UOPS_EXECUTED.CYCLES_GE_1_UOP_EXEC"] = { event = 0xB1, umask = 0x01, cmask = 1 },
    ["UOPS_EXECUTED.CYCLES_GE_2_UOPS_EXEC"] = { event = 0xB1, umask = 0x01, cmask = 2 },
    ["UOPS_EXECUTED.CYCLES_GE_3_UOPS_EXEC"] = { event = 0xB1, umask = 0x01, cmask = 3 },
  },
  quantities = {
    stall_cycles = "CYCLE_ACTIVITY.CYCLES_NO_EXECUTE",
    stall_cycles_memory = "CYCLE_ACTIVITY.STALLS_LDM_PENDING",
    slots_memory = function(e)
      local two, three = e["UOPS_EXECUTED.CYCLES_GE_2_UOPS_EXEC"], e["UOPS_EXECUTED.CYCLES_GE_3_UOPS_EXEC"]
      local empty, stores = e["RS_EVENTS.EMPTY_CYCLES"], e["RESOURCE_STALLS.SB"]
      local few = e["UOPS_EXECUTED.CYCLES_GE_1_UOP_EXEC"] - (e.instructions > 1.8 * e.cycles and three or two)
      local starved = e.slots_fetch_latency > 0.1 * e.slots and empty or 0
      return e.slots_backend * (e.stall_cycles_memory + stores) / (e.stall_cycles + few - starved + stores)
    end,
  },
}

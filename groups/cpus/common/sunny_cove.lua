-- The core of Ice Lake, Tiger Lake and Rocket Lake.
local function in_slots(e, count) return count * e.slots / e["TOPDOWN.SLOTS"] end

return {
  include = { "common/lake", "common/intel_avx512", "common/intel_slots" },
  events = {
    ["ARITH.DIVIDER_ACTIVE"] = { event = 0x14, umask = 0x09, cmask = 1 },
    ["ARITH.DIVIDER_ACTIVE:e1"] = { event = 0x14, umask = 0x09, cmask = 1, edge = 1 },
    ["L2_TRANS.L1D_WB"] = { event = 0xF0, umask = 0x10 },
    ["EXE_ACTIVITY.BOUND_ON_STORES"] = { event = 0xA6, umask = 0x40, cmask = 2 },
    ["IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE"] = { event = 0x9C, umask = 0x01, cmask = 5 },
    ["INT_MISC.CLEARS_COUNT"] = { event = 0x0D, umask = 0x01, cmask = 1, edge = 1 },
    ["MACHINE_CLEARS.COUNT"] = { event = 0xC3, umask = 0x01, cmask = 1, edge = 1 },
    ["IDQ.MS_UOPS"] = { event = 0x79, umask = 0x30 },
    ["IDQ.MITE_UOPS"] = { event = 0x79, umask = 0x04 },
    ["UOPS_DECODED.DEC0"] = { event = 0x56, umask = 0x01 },
    ["UOPS_DECODED.DEC0:c1"] = { event = 0x56, umask = 0x01, cmask = 1 },
  },
  quantities = {
    l2_evict_bytes = { ["L2_TRANS.L1D_WB"] = 64 },
    frontend_stall_cycles = "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE",
    slots_backend = function(e) return e["topdown-be-bound"] + in_slots(e, 5 * e["INT_MISC.CLEARS_COUNT"]) end,
    slots_fetch_latency = function(e)
      return in_slots(e, 5 * e.frontend_stall_cycles - e["INT_MISC.UOP_DROPPING"])
    end,
    slots_mispredicts = function(e)
      return e.slots_bad_speculation * e.branch_misses / (e.branch_misses + e["MACHINE_CLEARS.COUNT"])
    end,
    slots_heavy = function(e)
      local long = (e["UOPS_DECODED.DEC0"] - e["UOPS_DECODED.DEC0:c1"]) / math.max(1, e["IDQ.MITE_UOPS"])
      return in_slots(e, e["IDQ.MS_UOPS"] * e.uops_retired / e.uops_issued) + e.slots_retiring * long
    end,
  },
}

return {
  include = { "common/bridge" },
  events = {
    ["CYCLE_ACTIVITY.CYCLES_NO_DISPATCH"] = { event = 0xA3, umask = 0x04, cmask = 4 },
    ["CYCLE_ACTIVITY.STALLS_L1D_PENDING"] = { event = 0xA3, umask = 0x06, cmask = 6 },
    ["UOPS_DISPATCHED.THREAD"] = { event = 0xB1, umask = 0x01 },
    ["UOPS_EXECUTED.THREAD"] = false,
  },
  quantities = {
    stall_cycles = "CYCLE_ACTIVITY.CYCLES_NO_DISPATCH",
    uops_executed = "UOPS_DISPATCHED.THREAD",
  },
}

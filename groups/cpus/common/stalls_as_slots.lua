-- For a CPU that does not count issue slots: top-down falls back on stalled cycles.
local NO_SLOTS = "this CPU counts stalled cycles, but no issue slots"

return {
  quantities = {
    slots = { "cycles", substitute = "cycles, since this CPU counts no issue slots" },
    slots_frontend = { "frontend_stall_cycles", substitute = "stalled front-end cycles" },
    slots_backend = { "backend_stall_cycles", substitute = "stalled back-end cycles" },
  },
  lacks = {
    slots_retiring = NO_SLOTS,
    slots_bad_speculation = NO_SLOTS,
    slots_smt = NO_SLOTS,
    slots_fetch_latency = NO_SLOTS,
    slots_mispredicts = NO_SLOTS,
    slots_memory = NO_SLOTS,
    slots_heavy = NO_SLOTS,
  },
}

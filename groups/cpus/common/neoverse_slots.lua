-- Neoverse cores with SVE and slot events. Each family says how many `slots` a cycle has.
local ANY = {
  -- The scalable event counts for each 128 bits of a vector.
  function(e, cpu) return e.FP_FIXED_OPS_SPEC + e.FP_SCALE_OPS_SPEC * cpu.sve_bits / 128 end,
  substitute = "the operations of every precision together, with those of wrong paths",
}

return {
  include = { "common/neoverse" },
  events = {
    BR_MIS_PRED = { event = 0x10 },
    OP_RETIRED = { event = 0x3A },
    OP_SPEC = { event = 0x3B },
    STALL = { event = 0x3C },
    STALL_SLOT_BACKEND = { event = 0x3D },
    STALL_SLOT_FRONTEND = { event = 0x3E },
    STALL_SLOT = { event = 0x3F },
    STALL_BACKEND_MEM = { event = 0x4005 },
    FP_SCALE_OPS_SPEC = { event = 0x80C0 },
    FP_FIXED_OPS_SPEC = { event = 0x80C1 },
  },
  quantities = {
    flops_dp = ANY,
    flops_sp = ANY,
    flops_hp = ANY,
    uops_executed = "OP_SPEC",
    uops_retired = "OP_RETIRED",
    stall_cycles = "STALL",
    stall_cycles_l2_miss = {
      "STALL_BACKEND_MEM",
      substitute = "stalls on a miss in the core's last cache level",
    },
    slots_frontend = function(e) return e.STALL_SLOT_FRONTEND - e.BR_MIS_PRED * e.slots / e.cycles end,
    slots_backend = function(e) return e.STALL_SLOT_BACKEND - 3 * e.BR_MIS_PRED * e.slots / e.cycles end,
    slots_retiring = function(e) return (e.slots - e.STALL_SLOT) * e.OP_RETIRED / e.OP_SPEC end,
    slots_bad_speculation = function(e)
      return (e.slots - e.STALL_SLOT) * (1 - e.OP_RETIRED / e.OP_SPEC)
        + 4 * e.BR_MIS_PRED * e.slots / e.cycles
    end,
  },
  lacks = { slots_smt = "this CPU has one thread a core" },
}

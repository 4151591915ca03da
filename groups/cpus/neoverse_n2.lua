-- Before revision r0p3, the stalled slots of the front end are one too many in every cycle.
local function excess(e, cpu) return cpu.key:find "^0x410fd49[0-2]$" and e.cycles or 0 end
local function used(e, cpu) return e.slots - e.STALL_SLOT + excess(e, cpu) end

return {
  name = "Arm Neoverse N2",
  cpus = { "0x41%xfd49%x" },
  likwid = "arm8_n2",
  libpfm = { "arm_n2" },
  include = { "common/neoverse_slots" },
  quantities = {
    slots = { cycles = 5 },
    slots_frontend = function(e, cpu) return e.STALL_SLOT_FRONTEND - excess(e, cpu) - 5 * e.BR_MIS_PRED end,
    slots_retiring = function(e, cpu) return used(e, cpu) * e.OP_RETIRED / e.OP_SPEC end,
    slots_bad_speculation = function(e, cpu)
      return used(e, cpu) * (1 - e.OP_RETIRED / e.OP_SPEC) + 4 * 5 * e.BR_MIS_PRED
    end,
  },
}

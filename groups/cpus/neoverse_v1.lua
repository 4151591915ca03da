return {
  name = "Arm Neoverse V1",
  cpus = { "0x41%xfd40%x" },
  likwid = "arm8_v1",
  libpfm = { "arm_v1" },
  include = { "common/neoverse_slots" },
  quantities = {
    slots = { cycles = 8 },
    slots_frontend = { STALL_SLOT_FRONTEND = 1, BR_MIS_PRED = -4 * 8 },
    slots_backend = "STALL_SLOT_BACKEND",
  },
}

local NO_FLOPS = "Neoverse N1 has no events for floating-point operations"

return {
  name = "Arm Neoverse N1",
  cpus = { "0x41%xfd0c%x" },
  likwid = "arm8_n1",
  libpfm = { "arm_n1" },
  include = { "common/neoverse", "common/stalls_as_slots" },
  events = { INST_SPEC = { event = 0x1B } },
  quantities = { uops_executed = "INST_SPEC" },
  lacks = { flops_dp = NO_FLOPS, flops_sp = NO_FLOPS, flops_hp = NO_FLOPS },
}

return {
  include = { "common/well", "common/intel_fp" },
  events = {
    ["ARITH.FPU_DIV_ACTIVE"] = { event = 0x14, umask = 0x01 },
    ["ARITH.FPU_DIV_ACTIVE:c1:e1"] = { event = 0x14, umask = 0x01, cmask = 1, edge = 1 },
  },
  quantities = {
    divides = { "ARITH.FPU_DIV_ACTIVE:c1:e1", substitute = "the times that the divider became busy" },
    divider_cycles = "ARITH.FPU_DIV_ACTIVE",
  },
}

local NO_FLOPS = "Haswell has no events for floating-point operations"

return {
  include = { "common/well" },
  events = { ["UOPS_EXECUTED.THREAD"] = false, ["ARITH.DIVIDER_UOPS"] = { event = 0x14, umask = 0x02 } },
  quantities = {
    divides = { "ARITH.DIVIDER_UOPS", substitute = "micro-operations that the divider executed" },
  },
  lacks = {
    flops_dp = NO_FLOPS,
    flops_sp = NO_FLOPS,
    uops_executed = "Haswell counts executed micro-operations only for a whole core",
  },
}

return {
  summary = "Double-precision rate, memory bandwidth and their ratio",
  description = [[The operational intensity is the position of the program on the horizontal axis of a
    roofline.]],
  include = { "FLOPS_DP", "MEM", "ENERGY" },
  counts = { "flops_dp", "mem_bytes" },
  metrics = {
    { "Operational intensity [FLOP/Byte]", function(c) return c.flops_dp / c.mem_bytes end },
  },
}

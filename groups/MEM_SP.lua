return {
  summary = "Single-precision rate, memory bandwidth and their ratio",
  description = [[The operational intensity is the position of the program on the horizontal axis of a
    roofline.]],
  include = { "FLOPS_SP", "MEM", "ENERGY" },
  counts = { "flops_sp", "mem_bytes" },
  metrics = {
    { "Operational intensity [FLOP/Byte]", function(c) return c.flops_sp / c.mem_bytes end },
  },
}

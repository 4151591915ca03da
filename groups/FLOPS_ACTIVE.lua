return {
  summary = "Floating-point work in the lanes that AVX-512 masks leave on",
  description = [[The other groups count a masked instruction at its full width, as the hardware does. This one
    leaves out the lanes that are switched off, which only the exact source can tell.]],
  counts = { "flops_dp", "flops_dp_active", "flops_sp", "flops_sp_active" },
  metrics = {
    { "Active DP [MFLOP/s]", function(c) return c.flops_dp_active / c.time / 1e6 end },
    { "Active SP [MFLOP/s]", function(c) return c.flops_sp_active / c.time / 1e6 end },
    { "Active DP lanes [%]", function(c) return 100 * c.flops_dp_active / c.flops_dp end },
    { "Active SP lanes [%]", function(c) return 100 * c.flops_sp_active / c.flops_sp end },
  },
}

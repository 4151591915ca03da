return {
  summary = "Floating-point rate in every precision",
  description = [[A multiply-add is two operations, and a vector counts with all its lanes. The active rates leave
    out the lanes that an AVX-512 mask switched off.]],
  include = { "CLOCK" },
  counts = { "flops_dp", "flops_sp" },
  metrics = {
    { "DP [MFLOP/s]", function(c) return c.flops_dp / c.time / 1e6 end },
    { "SP [MFLOP/s]", function(c) return c.flops_sp / c.time / 1e6 end },
    { "HP [MFLOP/s]", function(c) return c.flops_hp / c.time / 1e6 end },
    { "BF16 [MFLOP/s]", function(c) return c.flops_bf16 / c.time / 1e6 end },
    { "X87 [MFLOP/s]", function(c) return c.flops_x87 / c.time / 1e6 end },
    {
      "Total [MFLOP/s]",
      function(c) return (c.flops_dp + c.flops_sp + c.flops_hp + c.flops_bf16 + c.flops_x87) / c.time / 1e6 end,
    },
    { "Active DP [MFLOP/s]", function(c) return c.flops_dp_active / c.time / 1e6 end },
    { "Active SP [MFLOP/s]", function(c) return c.flops_sp_active / c.time / 1e6 end },
  },
}

return {
  summary = "Floating-point rate of 256-bit and 512-bit instructions",
  description = [[The packed rates in FLOP/s count AVX and AVX-512 instructions alone. The other metrics cover
    single and double precision at every width.]],
  include = { "CLOCK" },
  counts = { "fp_sp_256", "fp_sp_512", "fp_dp_256", "fp_dp_512" },
  metrics = {
    { "Packed SP [MFLOP/s]", function(c) return (8 * c.fp_sp_256 + 16 * c.fp_sp_512) / c.time / 1e6 end },
    { "Packed DP [MFLOP/s]", function(c) return (4 * c.fp_dp_256 + 8 * c.fp_dp_512) / c.time / 1e6 end },
    {
      "Packed [MUOPS/s]",
      function(c)
        return (c.fp_sp_128 + c.fp_sp_256 + c.fp_sp_512 + c.fp_dp_128 + c.fp_dp_256 + c.fp_dp_512)
          / c.time
          / 1e6
      end,
    },
    { "Scalar [MUOPS/s]", function(c) return (c.fp_sp_scalar + c.fp_dp_scalar) / c.time / 1e6 end },
    {
      "Vectorization ratio [%]",
      function(c)
        local packed = c.fp_sp_128 + c.fp_sp_256 + c.fp_sp_512 + c.fp_dp_128 + c.fp_dp_256 + c.fp_dp_512
        return 100 * packed / (packed + c.fp_sp_scalar + c.fp_dp_scalar)
      end,
    },
    { "FLOP per loaded byte", function(c) return (c.flops_sp + c.flops_dp) / c.load_bytes end },
    { "FLOP per stored byte", function(c) return (c.flops_sp + c.flops_dp) / c.store_bytes end },
  },
}

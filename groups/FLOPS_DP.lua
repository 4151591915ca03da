return {
  summary = "Double-precision floating-point rate and vectorization",
  description = [[A multiply-add is two operations, and a vector counts with all its lanes. The packed and scalar
    rates count instructions, a multiply-add twice. Bytes are those that instructions load and store.]],
  include = { "CLOCK" },
  counts = { "flops_dp" },
  metrics = {
    { "DP [MFLOP/s]", function(c) return c.flops_dp / c.time / 1e6 end },
    { "AVX DP [MFLOP/s]", function(c) return (4 * c.fp_dp_256 + 8 * c.fp_dp_512) / c.time / 1e6 end },
    { "AVX512 DP [MFLOP/s]", function(c) return 8 * c.fp_dp_512 / c.time / 1e6 end },
    { "Packed [MUOPS/s]", function(c) return (c.fp_dp_128 + c.fp_dp_256 + c.fp_dp_512) / c.time / 1e6 end },
    { "Scalar [MUOPS/s]", function(c) return c.fp_dp_scalar / c.time / 1e6 end },
    {
      "Vectorization ratio [%]",
      function(c)
        local packed = c.fp_dp_128 + c.fp_dp_256 + c.fp_dp_512
        return 100 * packed / (packed + c.fp_dp_scalar)
      end,
    },
    { "FLOP per loaded byte", function(c) return c.flops_dp / c.load_bytes end },
    { "FLOP per stored byte", function(c) return c.flops_dp / c.store_bytes end },
  },
}

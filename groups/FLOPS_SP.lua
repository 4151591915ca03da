return {
  summary = "Single-precision floating-point rate and vectorization",
  description = [[A multiply-add is two operations, and a vector counts with all its lanes. The packed and scalar
    rates count instructions, a multiply-add twice. Bytes are those that instructions load and store.]],
  include = { "CLOCK" },
  counts = { "flops_sp" },
  metrics = {
    { "SP [MFLOP/s]", function(c) return c.flops_sp / c.time / 1e6 end },
    { "AVX SP [MFLOP/s]", function(c) return (8 * c.fp_sp_256 + 16 * c.fp_sp_512) / c.time / 1e6 end },
    { "AVX512 SP [MFLOP/s]", function(c) return 16 * c.fp_sp_512 / c.time / 1e6 end },
    { "Packed [MUOPS/s]", function(c) return (c.fp_sp_128 + c.fp_sp_256 + c.fp_sp_512) / c.time / 1e6 end },
    { "Scalar [MUOPS/s]", function(c) return c.fp_sp_scalar / c.time / 1e6 end },
    {
      "Vectorization ratio [%]",
      function(c)
        local packed = c.fp_sp_128 + c.fp_sp_256 + c.fp_sp_512
        return 100 * packed / (packed + c.fp_sp_scalar)
      end,
    },
    { "FLOP per loaded byte", function(c) return c.flops_sp / c.load_bytes end },
    { "FLOP per stored byte", function(c) return c.flops_sp / c.store_bytes end },
  },
}

return {
  summary = "Half-precision floating-point rate and vectorization",
  description = [[A multiply-add is two operations, and a vector counts with all its lanes. The packed and scalar
    rates count instructions, a multiply-add twice. Bytes are those that instructions load and store.]],
  include = { "CLOCK" },
  counts = { "flops_hp" },
  metrics = {
    { "HP [MFLOP/s]", function(c) return c.flops_hp / c.time / 1e6 end },
    { "AVX HP [MFLOP/s]", function(c) return (16 * c.fp_hp_256 + 32 * c.fp_hp_512) / c.time / 1e6 end },
    { "AVX512 HP [MFLOP/s]", function(c) return 32 * c.fp_hp_512 / c.time / 1e6 end },
    { "Packed [MUOPS/s]", function(c) return (c.fp_hp_128 + c.fp_hp_256 + c.fp_hp_512) / c.time / 1e6 end },
    { "Scalar [MUOPS/s]", function(c) return c.fp_hp_scalar / c.time / 1e6 end },
    {
      "Vectorization ratio [%]",
      function(c)
        local packed = c.fp_hp_128 + c.fp_hp_256 + c.fp_hp_512
        return 100 * packed / (packed + c.fp_hp_scalar)
      end,
    },
    { "FLOP per loaded byte", function(c) return c.flops_hp / c.load_bytes end },
    { "FLOP per stored byte", function(c) return c.flops_hp / c.store_bytes end },
  },
}

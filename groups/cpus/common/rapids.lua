-- Sapphire, Emerald and Granite Rapids.
return {
  include = { "common/golden_cove", "common/intel_avx512", "common/intel_sockets" },
  events = {
    ["FP_ARITH_INST_RETIRED2.SCALAR_HALF"] = { event = 0xCF, umask = 0x01 },
    ["FP_ARITH_INST_RETIRED2.128B_PACKED_HALF"] = { event = 0xCF, umask = 0x04 },
    ["FP_ARITH_INST_RETIRED2.256B_PACKED_HALF"] = { event = 0xCF, umask = 0x08 },
    ["FP_ARITH_INST_RETIRED2.512B_PACKED_HALF"] = { event = 0xCF, umask = 0x10 },
  },
  quantities = {
    fp_hp_scalar = "FP_ARITH_INST_RETIRED2.SCALAR_HALF",
    fp_hp_128 = "FP_ARITH_INST_RETIRED2.128B_PACKED_HALF",
    fp_hp_256 = "FP_ARITH_INST_RETIRED2.256B_PACKED_HALF",
    fp_hp_512 = "FP_ARITH_INST_RETIRED2.512B_PACKED_HALF",
  },
}

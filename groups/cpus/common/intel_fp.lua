-- FP_ARITH_INST_RETIRED, from Broadwell on. A multiply-add already counts twice.
return {
  events = {
    ["FP_ARITH_INST_RETIRED.SCALAR_DOUBLE"] = { event = 0xC7, umask = 0x01 },
    ["FP_ARITH_INST_RETIRED.SCALAR_SINGLE"] = { event = 0xC7, umask = 0x02 },
    ["FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE"] = { event = 0xC7, umask = 0x04 },
    ["FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE"] = { event = 0xC7, umask = 0x08 },
    ["FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE"] = { event = 0xC7, umask = 0x10 },
    ["FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE"] = { event = 0xC7, umask = 0x20 },
  },
  quantities = {
    fp_dp_scalar = "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE",
    fp_sp_scalar = "FP_ARITH_INST_RETIRED.SCALAR_SINGLE",
    fp_dp_128 = "FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE",
    fp_sp_128 = "FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE",
    fp_dp_256 = "FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE",
    fp_sp_256 = "FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE",
    -- Without AVX-512, none of the instructions is 512 bits wide.
    fp_dp_512 = { instructions = 0 },
    fp_sp_512 = { instructions = 0 },
  },
}

return {
  include = { "common/intel_fp" },
  events = {
    ["FP_ARITH_INST_RETIRED.512B_PACKED_DOUBLE"] = { event = 0xC7, umask = 0x40 },
    ["FP_ARITH_INST_RETIRED.512B_PACKED_SINGLE"] = { event = 0xC7, umask = 0x80 },
  },
  quantities = {
    fp_dp_512 = "FP_ARITH_INST_RETIRED.512B_PACKED_DOUBLE",
    fp_sp_512 = "FP_ARITH_INST_RETIRED.512B_PACKED_SINGLE",
  },
}

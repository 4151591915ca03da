-- The memory channels of Xeons. The codes hold from Sandy Bridge-EP to Cascade Lake.
return {
  events = {
    ["UNC_M_CAS_COUNT.RD"] = { pmu = "uncore_imc", event = 0x04, umask = 0x03 },
    ["UNC_M_CAS_COUNT.WR"] = { pmu = "uncore_imc", event = 0x04, umask = 0x0C },
  },
  quantities = {
    mem_read_bytes = { ["UNC_M_CAS_COUNT.RD"] = 64 },
    mem_write_bytes = { ["UNC_M_CAS_COUNT.WR"] = 64 },
  },
}

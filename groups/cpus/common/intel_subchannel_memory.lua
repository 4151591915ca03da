-- The memory channels of Xeon 6, each with two sub-channels.
return {
  events = {
    ["UNC_M_CAS_COUNT_SCH0.RD"] = { pmu = "uncore_imc", event = 0x05, umask = 0xCF },
    ["UNC_M_CAS_COUNT_SCH0.WR"] = { pmu = "uncore_imc", event = 0x05, umask = 0xF0 },
    ["UNC_M_CAS_COUNT_SCH1.RD"] = { pmu = "uncore_imc", event = 0x06, umask = 0xCF },
    ["UNC_M_CAS_COUNT_SCH1.WR"] = { pmu = "uncore_imc", event = 0x06, umask = 0xF0 },
  },
  quantities = {
    mem_read_bytes = { ["UNC_M_CAS_COUNT_SCH0.RD"] = 64, ["UNC_M_CAS_COUNT_SCH1.RD"] = 64 },
    mem_write_bytes = { ["UNC_M_CAS_COUNT_SCH0.WR"] = 64, ["UNC_M_CAS_COUNT_SCH1.WR"] = 64 },
  },
}

return {
  name = "Intel Sapphire and Emerald Rapids",
  cpus = { "GenuineIntel-6-8F", "GenuineIntel-6-CF" },
  likwid = { SPR = "GenuineIntel-6-8F", EMR = "GenuineIntel-6-CF" },
  libpfm = { "spr", "spr_unc_" },
  include = { "common/rapids", "common/intel_server_memory" },
  events = {
    ["UNC_M_CAS_COUNT.RD"] = { pmu = "uncore_imc", event = 0x05, umask = 0xCF },
    ["UNC_M_CAS_COUNT.WR"] = { pmu = "uncore_imc", event = 0x05, umask = 0xF0 },
  },
}

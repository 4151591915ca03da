return {
  name = "Intel Ice Lake-SP",
  cpus = { "GenuineIntel-6-6[AC]" },
  likwid = "ICX",
  libpfm = { "icx", "icx_unc_" },
  include = { "common/sunny_cove", "common/intel_server_memory", "common/intel_sockets" },
  events = {
    ["UNC_M_CAS_COUNT.RD"] = { pmu = "uncore_imc", event = 0x04, umask = 0x0F },
    ["UNC_M_CAS_COUNT.WR"] = { pmu = "uncore_imc", event = 0x04, umask = 0x30 },
    ["OCR.READS_TO_CORE.LOCAL_DRAM"] = { event = 0xB7, umask = 0x01, offcore_rsp = 0x104000477 },
    ["OCR.READS_TO_CORE.DRAM"] = { event = 0xB7, umask = 0x01, offcore_rsp = 0x73C000477 },
  },
}

return {
  name = "Intel Ice Lake and Rocket Lake",
  cpus = { "GenuineIntel-6-7[DE]", "GenuineIntel-6-A7" },
  likwid = { ICL = "GenuineIntel-6-7[DE]", RKL = "GenuineIntel-6-A7" },
  libpfm = { "icl" },
  include = { "common/sunny_cove", "common/intel_client_memory" },
}

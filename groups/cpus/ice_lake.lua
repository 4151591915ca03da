return {
  name = "Intel Ice Lake and Rocket Lake",
  cpus = { "GenuineIntel-6-7[DE]", "GenuineIntel-6-A7" },
  likwid = { "ICL", "RKL" },
  include = { "common/sunny_cove", "common/intel_client_memory" },
}

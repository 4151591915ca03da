return {
  name = "Intel Broadwell",
  cpus = { "GenuineIntel-6-3D", "GenuineIntel-6-47" },
  likwid = "broadwell",
  libpfm = { "bdw" },
  include = { "common/broadwell", "common/intel_client_memory" },
}

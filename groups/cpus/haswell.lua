return {
  name = "Intel Haswell",
  cpus = { "GenuineIntel-6-3C", "GenuineIntel-6-4[56]" },
  likwid = "haswell",
  libpfm = { "hsw" },
  include = { "common/haswell", "common/intel_client_memory" },
}

return {
  name = "Intel Broadwell",
  cpus = { "GenuineIntel-6-3D", "GenuineIntel-6-47" },
  likwid = { "broadwell" },
  include = { "common/broadwell", "common/intel_client_memory" },
}

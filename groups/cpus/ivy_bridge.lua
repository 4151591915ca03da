return {
  name = "Intel Ivy Bridge",
  cpus = { "GenuineIntel-6-3A" },
  likwid = "ivybridge",
  libpfm = { "ivb", "ivb_unc_" },
  include = { "common/ivy_bridge", "common/intel_client_memory" },
}

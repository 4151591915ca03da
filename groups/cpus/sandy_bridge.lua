return {
  name = "Intel Sandy Bridge",
  cpus = { "GenuineIntel-6-2A" },
  likwid = "sandybridge",
  libpfm = { "snb", "snb_unc_" },
  include = { "common/sandy_bridge", "common/intel_client_memory" },
}

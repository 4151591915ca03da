return {
  name = "Intel Sandy Bridge",
  cpus = { "GenuineIntel-6-2A" },
  likwid = { "sandybridge" },
  include = { "common/sandy_bridge", "common/intel_client_memory" },
}

return {
  name = "Intel Ivy Bridge-EP",
  cpus = { "GenuineIntel-6-3E" },
  likwid = { "ivybridgeEP" },
  include = { "common/ivy_bridge", "common/intel_server_memory" },
}

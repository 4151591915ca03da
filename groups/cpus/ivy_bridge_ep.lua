return {
  name = "Intel Ivy Bridge-EP",
  cpus = { "GenuineIntel-6-3E" },
  likwid = "ivybridgeEP",
  libpfm = { "ivb_ep", "ivbep_unc_" },
  include = { "common/ivy_bridge", "common/bridge_server" },
}

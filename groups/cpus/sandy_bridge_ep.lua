return {
  name = "Intel Sandy Bridge-EP",
  cpus = { "GenuineIntel-6-2D" },
  likwid = "sandybridgeEP",
  libpfm = { "snb_ep", "snbep_unc_" },
  include = { "common/sandy_bridge", "common/bridge_server" },
}

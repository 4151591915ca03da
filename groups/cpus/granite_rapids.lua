return {
  name = "Intel Granite Rapids",
  cpus = { "GenuineIntel-6-A[DE]" },
  likwid = "GNR",
  libpfm = { "gnr", "gnr_unc_" },
  include = { "common/rapids", "common/intel_subchannel_memory" },
}

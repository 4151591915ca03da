return {
  name = "Intel Tiger Lake",
  cpus = { "GenuineIntel-6-8[CD]" },
  likwid = "TGL",
  libpfm = { "icl" },
  include = { "common/sunny_cove", "common/intel_free_running_memory" },
}

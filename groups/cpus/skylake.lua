return {
  name = "Intel Skylake to Comet Lake",
  cpus = { "GenuineIntel-6-[4589]E", "GenuineIntel-6-A[56]" },
  likwid = "skylake",
  libpfm = { "skl" },
  include = { "common/skylake", "common/intel_client_memory" },
}

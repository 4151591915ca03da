return {
  name = "Intel Haswell-EP",
  cpus = { "GenuineIntel-6-3F" },
  likwid = "haswellEP",
  libpfm = { "hsw_ep", "hswep_unc_" },
  include = { "common/haswell", "common/well_server" },
}

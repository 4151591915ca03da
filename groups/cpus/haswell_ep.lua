return {
  name = "Intel Haswell-EP",
  cpus = { "GenuineIntel-6-3F" },
  likwid = { "haswellEP" },
  include = { "common/haswell", "common/well_server" },
}

return {
  name = "Intel Alder Lake and Raptor Lake",
  cpus = { "GenuineIntel-6-9[7A]", "GenuineIntel-6-B[7AF]" },
  kinds = { cpu_core = "common/alder_lake_core", cpu_atom = "gracemont" },
}

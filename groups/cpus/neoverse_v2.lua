return {
  name = "Arm Neoverse V2 and NVIDIA Grace",
  cpus = { "0x41%xfd4f%x" },
  likwid = "nvidia_grace",
  libpfm = { "arm_v2" },
  include = { "common/neoverse_slots" },
  events = {
    -- Only Grace has this PMU, in its coherency fabric.
    cmem_rd_data = { pmu = "nvidia_scf_pmu", event = 0x1A5, alias = "cmem_rd_data" },
    cmem_wr_total_bytes = { pmu = "nvidia_scf_pmu", event = 0x1DB, alias = "cmem_wr_total_bytes" },
  },
  quantities = {
    slots = { cycles = 8 },
    mem_read_bytes = { cmem_rd_data = 32 },
    mem_write_bytes = "cmem_wr_total_bytes",
    mem_bytes = { mem_read_bytes = 1, mem_write_bytes = 1 },
  },
}

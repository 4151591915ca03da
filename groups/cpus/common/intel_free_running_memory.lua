-- The memory controllers of desktop and laptop models, from Tiger Lake on.
return {
  events = {
    data_read = { pmu = "uncore_imc_free_running", event = 0xFF, umask = 0x20, alias = "data_read" },
    data_write = { pmu = "uncore_imc_free_running", event = 0xFF, umask = 0x30, alias = "data_write" },
  },
  quantities = { mem_read_bytes = { data_read = 64 }, mem_write_bytes = { data_write = 64 } },
}

-- The memory controller of desktop and laptop models, from Sandy Bridge to Ice Lake.
return {
  events = {
    data_reads = { pmu = "uncore_imc", event = 0x01, alias = "data_reads" },
    data_writes = { pmu = "uncore_imc", event = 0x02, alias = "data_writes" },
  },
  quantities = { mem_read_bytes = { data_reads = 64 }, mem_write_bytes = { data_writes = 64 } },
}

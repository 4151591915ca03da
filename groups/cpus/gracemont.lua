local NO_FLOPS = "the efficiency cores have no events for floating-point operations"

return {
  name = "Intel Gracemont (efficiency cores)",
  cpus = { "GenuineIntel-6-BE" },
  counters = 6,
  include = { "common/intel_atom", "common/intel_free_running_memory" },
  events = { ["MEM_LOAD_UOPS_RETIRED.HITM"] = { event = 0xD1, umask = 0x20 } },
  quantities = { slots = { cycles = 5 }, hitm_local = "MEM_LOAD_UOPS_RETIRED.HITM" },
  lacks = { flops_dp = NO_FLOPS, flops_sp = NO_FLOPS },
}

local function demand(event)
  return { { [event] = 64 }, substitute = "demand loads, without stores and prefetches" }
end

return {
  name = "Intel Sierra Forest",
  cpus = { "GenuineIntel-6-AF" },
  likwid = "SRF",
  counters = 8,
  include = { "common/intel_atom", "common/intel_subchannel_memory" },
  events = {
    ["FP_FLOPS_RETIRED.FP64"] = { event = 0xC8, umask = 0x01 },
    ["FP_FLOPS_RETIRED.FP32"] = { event = 0xC8, umask = 0x02 },
    ["MEM_LOAD_UOPS_RETIRED.L1_MISS"] = { event = 0xD1, umask = 0x40 },
    ["MEM_LOAD_UOPS_MISC_RETIRED.L3_HIT_SNOOP_HITM"] = { event = 0xD4, umask = 0x08 },
    ["MEM_LOAD_UOPS_L3_MISS_RETIRED.REMOTE_FWD_HITM"] = { event = 0xD3, umask = 0x08 },
    ["DL1.DIRTY_EVICTION"] = { event = 0x51, umask = 0x01 },
    ["L2_LINES_IN.ALL"] = { event = 0x25, umask = 0x1E },
    ["L2_LINES_OUT.NON_SILENT"] = { event = 0x26, umask = 0x02 },
    ["OCR.DEMAND_DATA_RD.LOCAL_DRAM"] = { event = 0xB7, umask = 0x01, offcore_rsp = 0x184000001 },
    ["OCR.DEMAND_DATA_RD.REMOTE_DRAM"] = { event = 0xB7, umask = 0x01, offcore_rsp = 0x730000001 },
    ["TOPDOWN_RETIRING.ALL"] = { event = 0x72 },
  },
  quantities = {
    flops_dp = "FP_FLOPS_RETIRED.FP64",
    flops_sp = "FP_FLOPS_RETIRED.FP32",
    l2_evict_bytes = { ["DL1.DIRTY_EVICTION"] = 64 },
    l3_load_bytes = { ["L2_LINES_IN.ALL"] = 64 },
    l3_evict_bytes = { ["L2_LINES_OUT.NON_SILENT"] = 64 },
    hitm_local = "MEM_LOAD_UOPS_MISC_RETIRED.L3_HIT_SNOOP_HITM",
    hitm_remote = "MEM_LOAD_UOPS_L3_MISS_RETIRED.REMOTE_FWD_HITM",
    local_dram_bytes = demand "OCR.DEMAND_DATA_RD.LOCAL_DRAM",
    remote_dram_bytes = demand "OCR.DEMAND_DATA_RD.REMOTE_DRAM",
    slots = { cycles = 6 },
  },
}

-- Traffic between sockets, from Ice Lake-SP on. The codes are those of Sapphire Rapids.
return {
  events = {
    ["MEM_LOAD_L3_MISS_RETIRED.REMOTE_HITM"] = { event = 0xD3, umask = 0x04 },
    ["OCR.READS_TO_CORE.LOCAL_DRAM"] = { event = 0x2A, umask = 0x01, offcore_rsp = 0x104004477 },
    ["OCR.READS_TO_CORE.DRAM"] = { event = 0x2A, umask = 0x01, offcore_rsp = 0x73C004477 },
  },
  quantities = {
    hitm_remote = "MEM_LOAD_L3_MISS_RETIRED.REMOTE_HITM",
    local_dram_bytes = { ["OCR.READS_TO_CORE.LOCAL_DRAM"] = 64 },
    -- REMOTE_DRAM would miss the other NUMA nodes of the same socket.
    remote_dram_bytes = { ["OCR.READS_TO_CORE.DRAM"] = 64, ["OCR.READS_TO_CORE.LOCAL_DRAM"] = -64 },
  },
}

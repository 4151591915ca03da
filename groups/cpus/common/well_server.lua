-- Haswell-EP and Broadwell-EP. The responses are Haswell's.
local function offcore(response) return { event = 0xB7, umask = 0x01, offcore_rsp = response } end

return {
  include = { "common/intel_server_memory" },
  events = {
    ["MEM_LOAD_UOPS_L3_MISS_RETIRED.REMOTE_HITM"] = { event = 0xD3, umask = 0x10 },
    ["OFFCORE_RESPONSE.ALL_READS.LLC_MISS.LOCAL_DRAM"] = offcore(0x6004007F7),
    ["OFFCORE_RESPONSE.ALL_READS.LLC_MISS.REMOTE_DRAM"] = offcore(0x63F8007F7),
  },
  quantities = {
    hitm_remote = "MEM_LOAD_UOPS_L3_MISS_RETIRED.REMOTE_HITM",
    local_dram_bytes = { ["OFFCORE_RESPONSE.ALL_READS.LLC_MISS.LOCAL_DRAM"] = 64 },
    remote_dram_bytes = { ["OFFCORE_RESPONSE.ALL_READS.LLC_MISS.REMOTE_DRAM"] = 64 },
  },
}

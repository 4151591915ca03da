-- One response register serves data reads (0x491) and reads for ownership (0x122) together.
local function offcore(response) return { event = 0xB7, umask = 0x01, offcore_rsp = response + 0x5B3 } end

return {
  name = "Intel Skylake-SP and Cascade Lake",
  cpus = { "GenuineIntel-6-55" },
  likwid = { skylakeX = "GenuineIntel-6-55-[0-4]", CLX = "GenuineIntel-6-55-[5-9A-F]" },
  libpfm = { "skx", "skx_unc_" },
  include = { "common/skylake", "common/intel_avx512", "common/intel_server_memory" },
  events = {
    ["MEM_LOAD_L3_MISS_RETIRED.REMOTE_HITM"] = { event = 0xD3, umask = 0x04 },
    ["OFFCORE_RESPONSE.DATA_RD_OR_RFO.LOCAL_DRAM"] = offcore(0x604000000),
    ["OFFCORE_RESPONSE.DATA_RD_OR_RFO.REMOTE_DRAM"] = offcore(0x63B800000),
  },
  quantities = {
    hitm_remote = "MEM_LOAD_L3_MISS_RETIRED.REMOTE_HITM",
    local_dram_bytes = { ["OFFCORE_RESPONSE.DATA_RD_OR_RFO.LOCAL_DRAM"] = 64 },
    remote_dram_bytes = { ["OFFCORE_RESPONSE.DATA_RD_OR_RFO.REMOTE_DRAM"] = 64 },
  },
}

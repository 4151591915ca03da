-- Sandy Bridge-EP and Ivy Bridge-EP.
local function offcore(response) return { event = 0xB7, umask = 0x01, offcore_rsp = response } end
local function demand(event)
  return { { [event] = 64 }, substitute = "demand loads, without stores and prefetches" }
end

return {
  include = { "common/intel_server_memory" },
  events = {
    ["OFFCORE_RESPONSE.DEMAND_DATA_RD.LLC_MISS.LOCAL_DRAM"] = offcore(0x600400001),
    ["OFFCORE_RESPONSE.DEMAND_DATA_RD.LLC_MISS.REMOTE_DRAM"] = offcore(0x67F800001),
    ["OFFCORE_RESPONSE.DEMAND_DATA_RD.LLC_MISS.REMOTE_HITM"] = offcore(0x107FC00001),
  },
  quantities = {
    hitm_remote = "OFFCORE_RESPONSE.DEMAND_DATA_RD.LLC_MISS.REMOTE_HITM",
    local_dram_bytes = demand "OFFCORE_RESPONSE.DEMAND_DATA_RD.LLC_MISS.LOCAL_DRAM",
    remote_dram_bytes = demand "OFFCORE_RESPONSE.DEMAND_DATA_RD.LLC_MISS.REMOTE_DRAM",
  },
}

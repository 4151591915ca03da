local function offcore(response) return { event = 0xB7, umask = 0x01, offcore_rsp = response } end

return {
  name = "Intel Broadwell-EP and -DE",
  cpus = { "GenuineIntel-6-4F", "GenuineIntel-6-56" },
  likwid = { broadwellEP = "GenuineIntel-6-4F", broadwellD = "GenuineIntel-6-56" },
  libpfm = { "bdw_ep", "bdx_unc_" },
  include = { "common/broadwell", "common/well_server" },
  events = {
    ["OFFCORE_RESPONSE.ALL_READS.LLC_MISS.LOCAL_DRAM"] = offcore(0x6040007F7),
    ["OFFCORE_RESPONSE.ALL_READS.LLC_MISS.REMOTE_DRAM"] = offcore(0x63BC007F7),
  },
}

local FILLS = "first-level fills from memory, without second-level prefetches"

local events = {
  ["fp_ret_sse_avx_ops.all"] = { event = 0x03, umask = 0x1F, width = 2 },
  ["l2_pf_hit_l2.all"] = { event = 0x70, umask = 0xFF },
  ["l2_pf_miss_l2_hit_l3.all"] = { event = 0x71, umask = 0xFF },
  ["l2_pf_miss_l2_l3.all"] = { event = 0x72, umask = 0xFF },
  ["ls_any_fills_from_sys.dram_io_near"] = { event = 0x44, umask = 0x08 },
  ["ls_any_fills_from_sys.dram_io_far"] = { event = 0x44, umask = 0x40 },
  ["de_no_dispatch_per_slot.no_ops_from_frontend:c6"] = { event = 0x1A0, umask = 0x01, cmask = 6 },
  resyncs_or_nc_redirects = { event = 0x96 },
}

-- A kernel without the memory controllers' PMU may still have the data fabric, with twelve channels.
local reads, writes, both = {}, {}, {}
for channel = 0, 11 do
  for side, umask in pairs { ["local"] = 0x7FE, remote = 0xBFE } do
    for direction, weights in pairs { read = reads, write = writes } do
      local name = ("%s_processor_%s_data_beats_cs%d"):format(side, direction, channel)
      events[name] =
        { pmu = "amd_df", event = 0x1F + 0x40 * channel, umask = umask + (weights == writes and 1 or 0) }
      weights[name], both[name] = 64, 64
    end
  end
end

return {
  name = "AMD Zen 4",
  cpus = { "AuthenticAMD-25-[167A]%x" },
  likwid = { zen4 = "AuthenticAMD-25-[167]%x", zen4c = "AuthenticAMD-25-A%x" },
  libpfm = { "amd64_fam19h_zen4" },
  include = { "common/zen_since_4", "common/zen_any_precision" },
  events = events,
  quantities = {
    l2_requests = {
      ["l2_request_g1.all_no_prefetch"] = 1,
      ["l2_pf_hit_l2.all"] = 1,
      ["l2_pf_miss_l2_hit_l3.all"] = 1,
      ["l2_pf_miss_l2_l3.all"] = 1,
    },
    l2_misses = {
      ["l2_cache_req_stat.ic_dc_miss_in_l2"] = 1,
      ["l2_pf_miss_l2_hit_l3.all"] = 1,
      ["l2_pf_miss_l2_l3.all"] = 1,
    },
    mem_read_bytes = { { ["umc_cas_cmd.rd"] = 64 }, reads },
    mem_write_bytes = { { ["umc_cas_cmd.wr"] = 64 }, writes },
    mem_bytes = { { ["umc_cas_cmd.rd"] = 64, ["umc_cas_cmd.wr"] = 64 }, both },
    local_dram_bytes = { { ["ls_any_fills_from_sys.dram_io_near"] = 64 }, substitute = FILLS },
    remote_dram_bytes = { { ["ls_any_fills_from_sys.dram_io_far"] = 64 }, substitute = FILLS },
    slots = { cycles = 6 },
    slots_fetch_latency = { ["de_no_dispatch_per_slot.no_ops_from_frontend:c6"] = 6 },
    slots_mispredicts = function(e)
      return e.slots_bad_speculation * e.branch_misses / (e.branch_misses + e.resyncs_or_nc_redirects)
    end,
  },
}

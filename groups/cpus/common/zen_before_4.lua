-- Zen 1 to 3. The data fabric has an event for each of eight memory channels, and four counters.
local NO_DIRECTION = "the data fabric does not tell reads from writes"

local family = {
  include = { "common/zen", "common/stalls_as_slots" },
  -- No event counts reference cycles. These registers count in the kernel too, so a clock needs both of them.
  aliases = {
    ACTUAL_CPU_CLOCK = "msr/aperf/",
    APERF = "msr/aperf/",
    MAX_CPU_CLOCK = "msr/mperf/",
    MPERF = "msr/mperf/",
  },
  events = {
    ic_fw32 = { event = 0x80 },
    ["ic_fetch_stall.ic_stall_back_pressure"] = { event = 0x87, umask = 0x01 },
    l2_pf_hit_l2 = { event = 0x70, umask = 0xFF },
    l2_pf_miss_l2_hit_l3 = { event = 0x71, umask = 0xFF },
    l2_pf_miss_l2_l3 = { event = 0x72, umask = 0xFF },
    ["l3_lookup_state.all_l3_req_typs"] = { pmu = "amd_l3", event = 0x04, umask = 0xFF },
  },
  quantities = {
    l1i_requests = "ic_fw32",
    l2_requests = {
      ["l2_request_g1.all_no_prefetch"] = 1,
      l2_pf_hit_l2 = 1,
      l2_pf_miss_l2_hit_l3 = 1,
      l2_pf_miss_l2_l3 = 1,
    },
    l2_misses = { ["l2_cache_req_stat.ic_dc_miss_in_l2"] = 1, l2_pf_miss_l2_hit_l3 = 1, l2_pf_miss_l2_l3 = 1 },
    l3_requests = "l3_lookup_state.all_l3_req_typs",
    backend_stall_cycles = "ic_fetch_stall.ic_stall_back_pressure",
    mem_bytes = {},
  },
  lacks = { mem_read_bytes = NO_DIRECTION, mem_write_bytes = NO_DIRECTION },
}

for channel = 0, 7 do
  local name = "dram_channel_data_controller_" .. channel
  family.events[name] = { pmu = "amd_df", event = 0x07 + 0x40 * channel, umask = 0x38 }
  family.quantities.mem_bytes[name] = 64
end

return family

-- Zen 1 and 2.
return {
  include = { "common/zen_before_4" },
  events = {
    ex_ret_cops = { event = 0xC1 },
    uops_dispatched = { event = 0xAA, umask = 0x03 },
    ["l2_request_g1.rd_blk_l"] = { event = 0x60, umask = 0x80 },
    ["l2_request_g1.rd_blk_x"] = { event = 0x60, umask = 0x40 },
    ["l3_comb_clstr_state.request_miss"] = { pmu = "amd_l3", event = 0x06, umask = 0x01 },
  },
  aliases = {
    DATA_CACHE_REFILLS_ALL = "cpu/event=0x43,umask=0x5B/",
    DATA_CACHE_REFILLS_LOCAL_ALL = "cpu/event=0x43,umask=0x0B/",
    HWPREF_DATA_CACHE_FILLS_LOCAL_ALL = "cpu/event=0x5A,umask=0x0B/",
  },
  quantities = {
    uops_issued = "uops_dispatched",
    uops_retired = "ex_ret_cops",
    l1d_misses = { ["l2_request_g1.rd_blk_l"] = 1, ["l2_request_g1.rd_blk_x"] = 1 },
    l3_misses = "l3_comb_clstr_state.request_miss",
  },
}

local FILLS = "first-level fills from memory, without second-level prefetches"
local OTHER_COMPLEX = "lines from the cache of another core complex, modified or not"

return {
  name = "AMD Zen 3",
  cpus = { "AuthenticAMD-25-[2-5]?%x" },
  likwid = "zen3",
  libpfm = { "amd64_fam19h_zen3", "amd64_fam19h_zen3_l3" },
  include = { "common/zen_before_4", "common/zen_any_precision" },
  events = {
    ex_ret_ops = { event = 0xC1 },
    bp_l1_tlb_miss_l2_tlb_miss = { event = 0x85, umask = 0xFF },
    de_dis_uop_queue_empty_di0 = { event = 0xA9 },
    l1_data_cache_fills_all = { event = 0x44, umask = 0xFF },
    ["ls_any_fills_from_sys.mem_io_local"] = { event = 0x44, umask = 0x08 },
    ["ls_any_fills_from_sys.mem_io_remote"] = { event = 0x44, umask = 0x40 },
    ["ls_dmnd_fills_from_sys.ext_cache_local"] = { event = 0x43, umask = 0x04 },
    ["ls_dmnd_fills_from_sys.ext_cache_remote"] = { event = 0x43, umask = 0x10 },
    ["l3_lookup_state.l3_miss"] = { pmu = "amd_l3", event = 0x04, umask = 0x01 },
  },
  quantities = {
    uops_retired = "ex_ret_ops",
    itlb_misses = "bp_l1_tlb_miss_l2_tlb_miss",
    frontend_stall_cycles = "de_dis_uop_queue_empty_di0",
    l1d_misses = "l1_data_cache_fills_all",
    l3_misses = "l3_lookup_state.l3_miss",
    local_dram_bytes = { { ["ls_any_fills_from_sys.mem_io_local"] = 64 }, substitute = FILLS },
    remote_dram_bytes = { { ["ls_any_fills_from_sys.mem_io_remote"] = 64 }, substitute = FILLS },
    hitm_local = { "ls_dmnd_fills_from_sys.ext_cache_local", substitute = OTHER_COMPLEX },
    hitm_remote = { "ls_dmnd_fills_from_sys.ext_cache_remote", substitute = OTHER_COMPLEX },
  },
}

local function fills(demand, prefetch)
  return {
    { [demand] = 64, [prefetch] = 64 },
    substitute = "first-level fills from memory, without second-level prefetches",
  }
end

return {
  name = "AMD Zen 2",
  cpus = { "AuthenticAMD-23-[3-9A-F]%x" },
  likwid = "zen2",
  libpfm = { "amd64_fam17h_zen2" },
  include = { "common/zen_family_17h", "common/zen_any_precision" },
  events = {
    bp_l1_tlb_miss_l2_tlb_miss = { event = 0x85, umask = 0xFF },
    de_dis_uop_queue_empty_di0 = { event = 0xA9 },
    ["ls_refills_from_sys.ls_mabresp_lcl_dram"] = { event = 0x43, umask = 0x08 },
    ["ls_refills_from_sys.ls_mabresp_rmt_dram"] = { event = 0x43, umask = 0x40 },
    ["ls_hw_pf_dc_fill.ls_mabresp_lcl_dram"] = { event = 0x5A, umask = 0x08 },
    ["ls_hw_pf_dc_fill.ls_mabresp_rmt_dram"] = { event = 0x5A, umask = 0x40 },
  },
  quantities = {
    itlb_misses = "bp_l1_tlb_miss_l2_tlb_miss",
    frontend_stall_cycles = "de_dis_uop_queue_empty_di0",
    local_dram_bytes = fills(
      "ls_refills_from_sys.ls_mabresp_lcl_dram",
      "ls_hw_pf_dc_fill.ls_mabresp_lcl_dram"
    ),
    remote_dram_bytes = fills(
      "ls_refills_from_sys.ls_mabresp_rmt_dram",
      "ls_hw_pf_dc_fill.ls_mabresp_rmt_dram"
    ),
  },
}

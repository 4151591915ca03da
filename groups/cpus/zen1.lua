return {
  name = "AMD Zen 1",
  cpus = { "AuthenticAMD-23-[12]?%x" },
  likwid = "zen",
  libpfm = { "amd64_fam17h_zen1" },
  include = { "common/zen_family_17h" },
  events = {
    ["fp_ret_sse_avx_ops.sp_flops"] = { event = 0x03, umask = 0x0F, width = 2 },
    ["fp_ret_sse_avx_ops.dp_flops"] = { event = 0x03, umask = 0xF0, width = 2 },
    bp_l1_tlb_miss_l2_miss = { event = 0x85 },
    ["ic_fetch_stall.ic_stall_dq_empty"] = { event = 0x87, umask = 0x02 },
  },
  quantities = {
    flops_sp = "fp_ret_sse_avx_ops.sp_flops",
    flops_dp = "fp_ret_sse_avx_ops.dp_flops",
    itlb_misses = "bp_l1_tlb_miss_l2_miss",
    frontend_stall_cycles = "ic_fetch_stall.ic_stall_dq_empty",
  },
}

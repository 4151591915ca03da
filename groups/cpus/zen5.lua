-- Bits 5 to 7 of a FLOP event's mask choose one type, and the low four bits take every kind of operation.
local function flops(kind) return { event = 0x03, umask = kind + 0x0F, width = 2 } end

return {
  name = "AMD Zen 5",
  cpus = { "AuthenticAMD-26-[1-467]?%x" },
  likwid = "zen5",
  libpfm = { "amd64_fam1ah_zen5", "amd64_fam1ah_zen5_l3" },
  include = { "common/zen_since_4" },
  events = {
    ["fp_ret_sse_avx_ops.bfloat16_flops"] = flops(0x20),
    ["fp_ret_sse_avx_ops.scalar_single_flops"] = flops(0x40),
    ["fp_ret_sse_avx_ops.packed_single_flops"] = flops(0x60),
    ["fp_ret_sse_avx_ops.scalar_double_flops"] = flops(0x80),
    ["fp_ret_sse_avx_ops.packed_double_flops"] = flops(0xA0),
    ["l2_request_g1.all_no_prefetch"] = { event = 0x60, umask = 0xF1 },
    ["l2_pf_hit_l2.l2_hwpf"] = { event = 0x70, umask = 0x1F },
    ["l2_pf_miss_l2_hit_l3.l2_hwpf"] = { event = 0x71, umask = 0x1F },
    ["l2_pf_miss_l2_l3.l2_hwpf"] = { event = 0x72, umask = 0x1F },
    ["l2_fill_rsp_src.all"] = { event = 0x165, umask = 0xDE },
    ["l2_fill_rsp_src.dram_io_near"] = { event = 0x165, umask = 0x08 },
    ["l2_fill_rsp_src.dram_io_far"] = { event = 0x165, umask = 0x40 },
    ["de_no_dispatch_per_slot.no_ops_from_frontend:c8"] = { event = 0x1A0, umask = 0x01, cmask = 8 },
    ["bp_redirects.resync"] = { event = 0x9F, umask = 0x01 },
  },
  aliases = {
    RETIRED_SSE_AVX_FLOPS_ALL = "cpu/event=0x03,umask=0x0F/",
    RETIRED_SSE_AVX_FLOPS_ALL_BF16 = "fp_ret_sse_avx_ops.bfloat16_flops",
    RETIRED_SSE_AVX_FLOPS_ALL_SP_SCALAR = "fp_ret_sse_avx_ops.scalar_single_flops",
    RETIRED_SSE_AVX_FLOPS_ALL_SP_PACKED = "fp_ret_sse_avx_ops.packed_single_flops",
    RETIRED_SSE_AVX_FLOPS_ALL_DP_SCALAR = "fp_ret_sse_avx_ops.scalar_double_flops",
    RETIRED_SSE_AVX_FLOPS_ALL_DP_PACKED = "fp_ret_sse_avx_ops.packed_double_flops",
  },
  quantities = {
    flops_bf16 = "fp_ret_sse_avx_ops.bfloat16_flops",
    flops_sp = { fp_sp_scalar = 1, ["fp_ret_sse_avx_ops.packed_single_flops"] = 1 },
    flops_dp = { fp_dp_scalar = 1, ["fp_ret_sse_avx_ops.packed_double_flops"] = 1 },
    fp_sp_scalar = "fp_ret_sse_avx_ops.scalar_single_flops",
    fp_dp_scalar = "fp_ret_sse_avx_ops.scalar_double_flops",
    l2_requests = {
      ["l2_request_g1.all_no_prefetch"] = 1,
      ["l2_pf_hit_l2.l2_hwpf"] = 1,
      ["l2_pf_miss_l2_hit_l3.l2_hwpf"] = 1,
      ["l2_pf_miss_l2_l3.l2_hwpf"] = 1,
    },
    l2_misses = {
      ["l2_cache_req_stat.ic_dc_miss_in_l2"] = 1,
      ["l2_pf_miss_l2_hit_l3.l2_hwpf"] = 1,
      ["l2_pf_miss_l2_l3.l2_hwpf"] = 1,
    },
    l3_load_bytes = { ["l2_fill_rsp_src.all"] = 64 },
    local_dram_bytes = { ["l2_fill_rsp_src.dram_io_near"] = 64 },
    remote_dram_bytes = { ["l2_fill_rsp_src.dram_io_far"] = 64 },
    slots = { cycles = 8 },
    slots_fetch_latency = { ["de_no_dispatch_per_slot.no_ops_from_frontend:c8"] = 8 },
    slots_mispredicts = function(e)
      return e.slots_bad_speculation * e.branch_misses / (e.branch_misses + e["bp_redirects.resync"])
    end,
  },
}

-- LIKWID's names for Zen's events. One whose meaning a CPU lacks is left alone.
local aliases = {
  RETIRED_UOPS = "cpu/event=0xC1/",
  RETIRED_SSE_AVX_FLOPS_ALL = "fp_ret_sse_avx_ops.all",
  DIV_OP_COUNT = "ex_div_count",
  DIV_BUSY_CYCLES = "ex_div_busy",
  LS_DISPATCH_LOADS = "ls_dispatch.ld_dispatch",
  LS_DISPATCH_STORES = "ls_dispatch.store_dispatch",
  LS_DISPATCH_LOAD_OP_STORES = "ls_dispatch.ld_st_dispatch",
  DATA_CACHE_ACCESSES = "cpu/event=0x40/",
  DATA_CACHE_REFILLS_ALL = "cpu/event=0x43,umask=0x5F/",
  DATA_CACHE_REFILLS_LOCAL_ALL = "cpu/event=0x43,umask=0x0F/",
  DATA_CACHE_REFILLS_REMOTE_ALL = "cpu/event=0x43,umask=0x50/",
  HWPREF_DATA_CACHE_FILLS_LOCAL_ALL = "cpu/event=0x5A,umask=0x0F/",
  HWPREF_DATA_CACHE_FILLS_REMOTE_ALL = "cpu/event=0x5A,umask=0x50/",
  HWPREF_DATA_CACHE_FILLS_REMOTE_DRAM = "cpu/event=0x5A,umask=0x40/",
  ANY_DATA_CACHE_FILLS_ALL = "ls_any_fills_from_sys.all",
  ANY_DATA_CACHE_FILLS_LOCAL_ALL = "ls_any_fills_from_sys.all:u0x0F",
  ANY_DATA_CACHE_FILLS_REMOTE_ALL = "ls_any_fills_from_sys.all:u0xD0",
  ICACHE_FETCHES = "ic_fw32",
  IC_TAG_ANY = "ic_tag_hit_miss.all_instruction_cache_accesses",
  ICACHE_L2_REFILLS = "ic_cache_fill_l2",
  ICACHE_SYSTEM_REFILLS = "ic_cache_fill_sys",
  REQUESTS_TO_L2_GRP1_ALL_NO_PF = "l2_request_g1.all_no_prefetch",
  REQUESTS_TO_L2_GRP1_RD_ANY = "l2_request_g1.all_no_prefetch:u0xF1",
  CORE_TO_L2_CACHE_REQUESTS_HITS = "l2_cache_req_stat.ic_dc_miss_in_l2:u0xF6",
  L2_CACHE_MISS_AFTER_L1_MISS = "l2_cache_req_stat.ic_dc_miss_in_l2",
  L1_DTLB_MISS_ANY_L2_HIT = "ls_l1_d_tlb_miss.all_l2_miss:u0x0F",
  L1_DTLB_MISS_ANY_L2_MISS = "ls_l1_d_tlb_miss.all_l2_miss",
  L1_ITLB_MISS_L2_ITLB_HIT = "cpu/event=0x84/",
  L1_ITLB_MISS_L2_ITLB_MISS_ANY = "cpu/event=0x85,umask=0x0F/",
  L3_ACCESS = "l3_lookup_state.all_l3_req_typs:event=0x01:u0x80",
  L3_MISS = "l3_comb_clstr_state.request_miss",
  L3_ACCESS_ALL_TYPES = "l3_lookup_state.all_l3_req_typs",
  L3_ACCESS_MISS = "l3_lookup_state.l3_miss",
  L3_LOOKUP_STATE_ALL_TYPES = "l3_lookup_state.all_coherent_accesses_to_l3",
  L3_LOOKUP_STATE_MISS = "l3_lookup_state.l3_miss",
  CAS_CMD_RD = "umc_cas_cmd.rd",
  CAS_CMD_WR = "umc_cas_cmd.wr",
  UOPS_DISP_FROM_ANY = "de_src_op_disp.all",
  DISPATCH_STALLS_PER_SLOT_FRONTEND = "de_no_dispatch_per_slot.no_ops_from_frontend",
  DISPATCH_STALLS_PER_SLOT_BACKEND = "de_no_dispatch_per_slot.backend_stalls",
  DISPATCH_STALLS_PER_SLOT_OTHER_SMT_THREAD = "de_no_dispatch_per_slot.smt_contention",
}
for channel = 0, 7 do
  aliases["DRAM_CHANNEL_" .. channel] = "dram_channel_data_controller_" .. channel
end
for name, event in pairs { L2_PF_HIT_IN_L2 = 0x70, L2_PF_HIT_IN_L3 = 0x71, L2_PF_MISS_IN_L3 = 0x72 } do
  aliases[name] = ("cpu/event=%d,umask=0xFF/"):format(event)
  aliases[name .. "_ALL"] = aliases[name]
end

return { aliases = aliases }

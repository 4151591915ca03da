-- What every Zen shares. The names are those of Linux's event lists.
local DISPATCHED = "operations as dispatched, with those of wrong paths"
local NO_WRITE_BACKS = "Zen has no event for the write-backs of its caches"

return {
  include = { "common/likwid_zen" },
  counters = 6,
  events = {
    ex_ret_instr = { event = 0xC0 },
    ls_not_halted_cyc = { event = 0x76 },
    ex_ret_brn = { event = 0xC2 },
    ex_ret_brn_misp = { event = 0xC3 },
    ex_ret_cond = { event = 0xD1 },
    ex_div_busy = { event = 0xD3 },
    ex_div_count = { event = 0xD4 },
    ic_cache_fill_l2 = { event = 0x82 },
    ic_cache_fill_sys = { event = 0x83 },
    ["ls_dispatch.ld_dispatch"] = { event = 0x29, umask = 0x01 },
    ["ls_dispatch.store_dispatch"] = { event = 0x29, umask = 0x02 },
    ["ls_dispatch.ld_st_dispatch"] = { event = 0x29, umask = 0x04 },
    ["ls_dispatch.all"] = { event = 0x29, umask = 0x07 },
    ["ls_l1_d_tlb_miss.all_l2_miss"] = { event = 0x45, umask = 0xF0 },
    ["l2_request_g1.all_no_prefetch"] = { event = 0x60, umask = 0xF9 },
    ["l2_cache_req_stat.ic_dc_miss_in_l2"] = { event = 0x64, umask = 0x09 },
  },
  quantities = {
    instructions = "ex_ret_instr",
    cycles = "ls_not_halted_cyc",
    branches = "ex_ret_brn",
    branch_misses = "ex_ret_brn_misp",
    conditional_branches = "ex_ret_cond",
    divides = { "ex_div_count", substitute = "integer divisions as executed" },
    divider_cycles = { "ex_div_busy", substitute = "cycles of the integer divider" },
    loads = {
      { ["ls_dispatch.ld_dispatch"] = 1, ["ls_dispatch.ld_st_dispatch"] = 1 },
      substitute = DISPATCHED,
    },
    stores = {
      { ["ls_dispatch.store_dispatch"] = 1, ["ls_dispatch.ld_st_dispatch"] = 1 },
      substitute = DISPATCHED,
    },
    l1d_accesses = "ls_dispatch.all",
    l1i_misses = { ic_cache_fill_l2 = 1, ic_cache_fill_sys = 1 },
    l2_load_bytes = { l1d_misses = 64 },
    l2_bytes = {
      { l2_load_bytes = 1, l1i_misses = 64 },
      substitute = "the lines loaded, without write-backs",
    },
    l3_load_bytes = { l2_misses = 64 },
    l3_bytes = { "l3_load_bytes", substitute = "the lines loaded, without write-backs" },
    dtlb_misses = "ls_l1_d_tlb_miss.all_l2_miss",
  },
  lacks = {
    l2_evict_bytes = NO_WRITE_BACKS,
    l3_evict_bytes = NO_WRITE_BACKS,
    dtlb_load_misses = "Zen counts the TLB misses of loads and stores together",
    dtlb_store_misses = "Zen counts the TLB misses of loads and stores together",
  },
}

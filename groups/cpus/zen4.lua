return {
  name = "AMD Zen 4",
  cpus = { "AuthenticAMD-25-[167A]%x" },
  counters = 6,
  events = {
    ex_ret_instr = { event = 0xC0 },
    ls_not_halted_cyc = { event = 0x76 },
    ex_ret_brn = { event = 0xC2 },
    ex_ret_brn_misp = { event = 0xC3 },
    ["fp_ret_sse_avx_ops.all"] = { event = 0x03, umask = 0x1F, width = 2 },
    ["umc_cas_cmd.rd"] = { pmu = "amd_umc", event = 0x0A, rdwrmask = 1 },
    ["umc_cas_cmd.wr"] = { pmu = "amd_umc", event = 0x0A, rdwrmask = 2 },
  },
  quantities = {
    instructions = "ex_ret_instr",
    cycles = "ls_not_halted_cyc",
    branches = "ex_ret_brn",
    branch_misses = "ex_ret_brn_misp",
    flops_dp = { "fp_ret_sse_avx_ops.all", substitute = "operations of every precision together" },
    flops_sp = { "fp_ret_sse_avx_ops.all", substitute = "operations of every precision together" },
    mem_read_bytes = { ["umc_cas_cmd.rd"] = 64 },
    mem_write_bytes = { ["umc_cas_cmd.wr"] = 64 },
  },
}

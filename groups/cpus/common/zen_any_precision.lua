-- Zen 2 to 4 have one FLOP event for every precision. It takes a pair of counters, which the kernel merges.
local ANY = { "fp_ret_sse_avx_ops.all", substitute = "the operations of every precision together" }

return {
  events = { ["fp_ret_sse_avx_ops.all"] = { event = 0x03, umask = 0x0F, width = 2 } },
  quantities = { flops_dp = ANY, flops_sp = ANY },
}

return {
  summary = "Cycles in which nothing executes, by what they wait for",
  description = [[A cause is a share of the stalls, and a rate is a share of all cycles. The causes nest: a
    load that misses the second level has missed the first.]],
  include = { "CLOCK" },
  counts = { "stall_cycles", "frontend_stall_cycles" },
  metrics = {
    { "Total execution stalls", function(c) return c.stall_cycles end },
    {
      "Stalls caused by L1D misses [%]",
      function(c) return 100 * c.stall_cycles_l1d_miss / c.stall_cycles end,
    },
    {
      "Stalls caused by L2 misses [%]",
      function(c) return 100 * c.stall_cycles_l2_miss / c.stall_cycles end,
    },
    {
      "Stalls caused by memory loads [%]",
      function(c) return 100 * c.stall_cycles_memory / c.stall_cycles end,
    },
    { "Execution stall rate [%]", function(c) return 100 * c.stall_cycles / c.cycles end },
    {
      "Stalls caused by L1D misses rate [%]",
      function(c) return 100 * c.stall_cycles_l1d_miss / c.cycles end,
    },
    { "Stalls caused by L2 misses rate [%]", function(c) return 100 * c.stall_cycles_l2_miss / c.cycles end },
    {
      "Stalls caused by memory loads rate [%]",
      function(c) return 100 * c.stall_cycles_memory / c.cycles end,
    },
    { "Stalled front-end cycles [%]", function(c) return 100 * c.frontend_stall_cycles / c.cycles end },
    { "Stalled back-end cycles [%]", function(c) return 100 * c.backend_stall_cycles / c.cycles end },
  },
}

return {
  summary = "Requests, misses and stalls of the instruction cache",
  description = [[A rate is per instruction, and the ratio is per request.]],
  include = { "CLOCK" },
  counts = { "l1i_misses" },
  metrics = {
    { "L1I request rate", function(c) return c.l1i_requests / c.instructions end },
    { "L1I miss rate", function(c) return c.l1i_misses / c.instructions end },
    { "L1I miss ratio", function(c) return c.l1i_misses / c.l1i_requests end },
    { "L1I stalls", function(c) return c.l1i_stall_cycles end },
    { "L1I stall rate", function(c) return c.l1i_stall_cycles / c.instructions end },
  },
}

return {
  summary = "Requests and misses of the second cache level",
  description = [[A rate is per instruction, and the ratio is per request.]],
  include = { "CLOCK" },
  counts = { "l2_requests", "l2_misses" },
  metrics = {
    { "L2 request rate", function(c) return c.l2_requests / c.instructions end },
    { "L2 miss rate", function(c) return c.l2_misses / c.instructions end },
    { "L2 miss ratio", function(c) return c.l2_misses / c.l2_requests end },
  },
}

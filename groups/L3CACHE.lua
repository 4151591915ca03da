return {
  summary = "Requests and misses of the last cache level",
  description = [[A rate is per instruction, and the ratio is per request. On AMD the cache counts for all
    the cores that share it.]],
  include = { "CLOCK" },
  counts = { "l3_requests", "l3_misses" },
  metrics = {
    { "L3 request rate", function(c) return c.l3_requests / c.instructions end },
    { "L3 miss rate", function(c) return c.l3_misses / c.instructions end },
    { "L3 miss ratio", function(c) return c.l3_misses / c.l3_requests end },
  },
}

return {
  summary = "Requests and misses of the first-level data cache",
  description = [[A rate is per instruction, and the ratio is per request. A miss is a line brought in,
    whether a load, a store or a prefetch asked for it.]],
  include = { "CLOCK" },
  counts = { "l1d_misses" },
  metrics = {
    { "data cache requests", function(c) return c.l1d_accesses end },
    { "data cache request rate", function(c) return c.l1d_accesses / c.instructions end },
    { "data cache misses", function(c) return c.l1d_misses end },
    { "data cache miss rate", function(c) return c.l1d_misses / c.instructions end },
    { "data cache miss ratio", function(c) return c.l1d_misses / c.l1d_accesses end },
  },
}

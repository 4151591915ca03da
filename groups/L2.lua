return {
  summary = "Traffic between the first and second cache level",
  description = [[A load is a line that enters the first-level data cache, also for a store or a prefetch.
    An evict is a modified line that leaves it. With the hardware source the total also holds instruction
    fetches.]],
  include = { "CLOCK" },
  counts = { "l2_load_bytes" },
  metrics = {
    { "L2D load bandwidth [MBytes/s]", function(c) return c.l2_load_bytes / c.time / 1e6 end },
    { "L2D load data volume [GBytes]", function(c) return c.l2_load_bytes / 1e9 end },
    { "L2D evict bandwidth [MBytes/s]", function(c) return c.l2_evict_bytes / c.time / 1e6 end },
    { "L2D evict data volume [GBytes]", function(c) return c.l2_evict_bytes / 1e9 end },
    { "L2 bandwidth [MBytes/s]", function(c) return c.l2_bytes / c.time / 1e6 end },
    { "L2 data volume [GBytes]", function(c) return c.l2_bytes / 1e9 end },
  },
}

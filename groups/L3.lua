return {
  summary = "Traffic between the second and third cache level",
  description = [[A load is a line that enters the second level, from the third or past it. An evict is a
    line that the second level writes back.]],
  include = { "CLOCK" },
  counts = { "l3_load_bytes" },
  metrics = {
    { "L3 load bandwidth [MBytes/s]", function(c) return c.l3_load_bytes / c.time / 1e6 end },
    { "L3 load data volume [GBytes]", function(c) return c.l3_load_bytes / 1e9 end },
    { "L3 evict bandwidth [MBytes/s]", function(c) return c.l3_evict_bytes / c.time / 1e6 end },
    { "L3 evict data volume [GBytes]", function(c) return c.l3_evict_bytes / 1e9 end },
    { "L3 bandwidth [MBytes/s]", function(c) return c.l3_bytes / c.time / 1e6 end },
    { "L3 data volume [GBytes]", function(c) return c.l3_bytes / 1e9 end },
  },
}

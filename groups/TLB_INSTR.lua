return {
  summary = "Misses of the instruction TLB",
  description = [[A miss is a page walk: no level of the TLB had the page. The labels that say L1 are
    LIKWID's, which counts the same. A rate is per instruction.]],
  include = { "CLOCK" },
  counts = { "itlb_misses" },
  metrics = {
    { "L1 ITLB misses", function(c) return c.itlb_misses end },
    { "L1 ITLB miss rate", function(c) return c.itlb_misses / c.instructions end },
    { "L1 ITLB miss duration [Cyc]", function(c) return c.itlb_walk_cycles / c.itlb_misses end },
  },
}

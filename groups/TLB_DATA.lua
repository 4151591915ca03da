return {
  summary = "Misses of the data TLB",
  description = [[A miss is a page walk: no level of the TLB had the page. The labels that say L1 are
    LIKWID's, which counts the same. A rate is per instruction.]],
  include = { "CLOCK" },
  counts = { "dtlb_misses" },
  metrics = {
    { "DTLB misses", function(c) return c.dtlb_misses end },
    { "DTLB miss rate", function(c) return c.dtlb_misses / c.instructions end },
    { "L1 DTLB load misses", function(c) return c.dtlb_load_misses end },
    { "L1 DTLB load miss rate", function(c) return c.dtlb_load_misses / c.instructions end },
    {
      "L1 DTLB load miss duration [Cyc]",
      function(c) return c.dtlb_load_walk_cycles / c.dtlb_load_misses end,
    },
    { "L1 DTLB store misses", function(c) return c.dtlb_store_misses end },
    { "L1 DTLB store miss rate", function(c) return c.dtlb_store_misses / c.instructions end },
    {
      "L1 DTLB store miss duration [Cyc]",
      function(c) return c.dtlb_store_walk_cycles / c.dtlb_store_misses end,
    },
  },
}

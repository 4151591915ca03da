return {
  summary = "Run time, core clock and cycles per instruction",
  counts = { "clock", "cycles" },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "Runtime unhalted [s]", function(c) return c.cycles / c.clock end },
    { "Clock [MHz]", function(c) return c.clock / 1e6 end },
    { "CPI", function(c) return c.cycles / c.instructions end },
  },
}

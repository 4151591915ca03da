return {
  summary = "Divisions and square roots",
  description = [[Each instruction counts once, whatever its width.]],
  include = { "CLOCK" },
  counts = { "divides" },
  metrics = {
    { "Number of divide ops", function(c) return c.divides end },
    { "Divide ops [M/s]", function(c) return c.divides / c.time / 1e6 end },
    { "Avg. divide unit usage duration", function(c) return c.divider_cycles / c.divides end },
    { "Integer share [%]", function(c) return 100 * c.int_divides / c.divides end },
    { "Divides per FP instruction", function(c) return c.fp_divides / c.fp_instructions end },
  },
}

return {
  summary = "Divisions and square roots",
  description = [[Each instruction counts once, whatever its width.]],
  include = { "CLOCK" },
  counts = { "fp_divides", "int_divides" },
  metrics = {
    { "Number of divide ops", function(c) return c.fp_divides + c.int_divides end },
    { "Divide ops [M/s]", function(c) return (c.fp_divides + c.int_divides) / c.time / 1e6 end },
    { "Divides per FP instruction", function(c) return c.fp_divides / c.fp_instructions end },
  },
}

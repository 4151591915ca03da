return {
  summary = "Branches and their mispredictions",
  description = [[A rate is per instruction, and the ratio is per branch. Calls and returns are branches too.]],
  include = { "CLOCK" },
  counts = { "branches", "branch_misses", "instructions" },
  metrics = {
    { "Branch rate", function(c) return c.branches / c.instructions end },
    { "Branch misprediction rate", function(c) return c.branch_misses / c.instructions end },
    { "Branch misprediction ratio", function(c) return c.branch_misses / c.branches end },
    { "Instructions per branch", function(c) return c.instructions / c.branches end },
  },
}

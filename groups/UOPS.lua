return {
  summary = "Micro-operations issued, executed and retired",
  description = [[Those that are issued and never retire belong to wrong paths. A fused pair is issued and
    retired as one, and executed as two.]],
  include = { "CLOCK" },
  counts = { "uops_issued", "uops_executed", "uops_retired" },
  metrics = {
    { "Issued UOPs", function(c) return c.uops_issued end },
    { "Executed UOPs", function(c) return c.uops_executed end },
    { "Retired UOPs", function(c) return c.uops_retired end },
    { "UOPs per instruction", function(c) return c.uops_retired / c.instructions end },
  },
}

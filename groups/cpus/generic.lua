return {
  name = "an unknown CPU",
  events = {
    ["cpu-cycles"] = { pmu = "hardware", config = 0 },
    ["instructions"] = { pmu = "hardware", config = 1 },
    ["branch-instructions"] = { pmu = "hardware", config = 4 },
    ["branch-misses"] = { pmu = "hardware", config = 5 },
    ["ref-cycles"] = { pmu = "hardware", config = 9 },
  },
  quantities = {
    cycles = "cpu-cycles",
    instructions = "instructions",
    branches = "branch-instructions",
    branch_misses = "branch-misses",
    ref_cycles = "ref-cycles",
  },
}

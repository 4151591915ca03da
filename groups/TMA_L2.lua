return {
  summary = "Top-down analysis with each category split in two",
  description = [[Every value is a share of all slots, so each pair adds up to its category.]],
  include = { "TMA" },
  counts = { "slots_fetch_latency", "slots_mispredicts", "slots_heavy", "slots_memory" },
  metrics = {
    { "Fetch latency [%]", function(c) return 100 * c.slots_fetch_latency / c.slots end },
    {
      "Fetch bandwidth [%]",
      function(c) return 100 * math.max(0, c.slots_frontend - c.slots_fetch_latency) / c.slots end,
    },
    { "Branch mispredicts [%]", function(c) return 100 * c.slots_mispredicts / c.slots end },
    {
      "Machine clears [%]",
      function(c) return 100 * math.max(0, c.slots_bad_speculation - c.slots_mispredicts) / c.slots end,
    },
    { "Heavy operations [%]", function(c) return 100 * c.slots_heavy / c.slots end },
    {
      "Light operations [%]",
      function(c) return 100 * math.max(0, c.slots_retiring - c.slots_heavy) / c.slots end,
    },
    { "Memory bound [%]", function(c) return 100 * c.slots_memory / c.slots end },
    {
      "Core bound [%]",
      function(c) return 100 * math.max(0, c.slots_backend - c.slots_memory) / c.slots end,
    },
  },
}

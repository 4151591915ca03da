return {
  summary = "Cache lines that move between cores which write to them",
  description = [[Counters see a load that finds its line modified in another core's cache, and cannot tell
    false sharing from true. A model of the caches can, and gives the share. A rate is per load.]],
  include = { "CLOCK" },
  counts = { "hitm_local" },
  metrics = {
    { "Local LLC hit with false sharing [MByte]", function(c) return 64 * c.hitm_local / 1e6 end },
    { "Local LLC hit with false sharing rate", function(c) return c.hitm_local / c.loads end },
    { "Remote LLC false sharing [MByte]", function(c) return 64 * c.hitm_remote / 1e6 end },
    { "Remote LLC false sharing rate", function(c) return c.hitm_remote / c.loads end },
    {
      "False share of sharing misses [%]",
      function(c) return 100 * c.false_sharing_misses / (c.false_sharing_misses + c.true_sharing_misses) end,
    },
  },
}

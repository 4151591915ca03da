return {
  summary = "Reads from local and from remote memory",
  description = [[The cores count these reads, so they are the program's own and need no privilege. Write-
    backs are not among them.]],
  include = { "CLOCK" },
  counts = { "local_dram_bytes", "remote_dram_bytes" },
  metrics = {
    { "Local DRAM data volume [GByte]", function(c) return c.local_dram_bytes / 1e9 end },
    { "Local DRAM bandwidth [MByte/s]", function(c) return c.local_dram_bytes / c.time / 1e6 end },
    { "Remote DRAM data volume [GByte]", function(c) return c.remote_dram_bytes / 1e9 end },
    { "Remote DRAM bandwidth [MByte/s]", function(c) return c.remote_dram_bytes / c.time / 1e6 end },
    { "Memory data volume [GByte]", function(c) return (c.local_dram_bytes + c.remote_dram_bytes) / 1e9 end },
    {
      "Memory bandwidth [MByte/s]",
      function(c) return (c.local_dram_bytes + c.remote_dram_bytes) / c.time / 1e6 end,
    },
    {
      "Remote share [%]",
      function(c) return 100 * c.remote_dram_bytes / (c.local_dram_bytes + c.remote_dram_bytes) end,
    },
  },
}

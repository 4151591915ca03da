return {
  summary = "Main memory bandwidth and data volume",
  description = [[Memory controllers count for a whole socket, so the hardware source includes what other
    programs move.]],
  include = { "CLOCK" },
  counts = { "mem_bytes" },
  metrics = {
    { "Memory read bandwidth [MBytes/s]", function(c) return c.mem_read_bytes / c.time / 1e6 end },
    { "Memory read data volume [GBytes]", function(c) return c.mem_read_bytes / 1e9 end },
    { "Memory write bandwidth [MBytes/s]", function(c) return c.mem_write_bytes / c.time / 1e6 end },
    { "Memory write data volume [GBytes]", function(c) return c.mem_write_bytes / 1e9 end },
    { "Memory bandwidth [MBytes/s]", function(c) return c.mem_bytes / c.time / 1e6 end },
    { "Memory data volume [GBytes]", function(c) return c.mem_bytes / 1e9 end },
  },
}

return {
  summary = "Traffic over the NVLinks of GPUs",
  counts = { "gpu_nvlink_sent_bytes", "gpu_nvlink_received_bytes" },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "NVLink send bandwidth [MBytes/s]", function(c) return c.gpu_nvlink_sent_bytes / c.time / 1e6 end },
    {
      "NVLink receive bandwidth [MBytes/s]",
      function(c) return c.gpu_nvlink_received_bytes / c.time / 1e6 end,
    },
  },
}

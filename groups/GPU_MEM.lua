return {
  summary = "Memory traffic and memory use of GPUs",
  counts = { "gpu_memory_bytes", "gpu_memory_activity", "gpu_memory_utilization", "gpu_memory_used" },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "GPU memory bandwidth [MBytes/s]", function(c) return c.gpu_memory_bytes / c.time / 1e6 end },
    { "GPU memory data volume [GBytes]", function(c) return c.gpu_memory_bytes / 1e9 end },
    { "GPU memory bandwidth of peak [%]", function(c) return c.gpu_memory_activity end },
    { "GPU memory busy [%]", function(c) return c.gpu_memory_utilization end },
    { "GPU memory in use [GBytes]", function(c) return c.gpu_memory_used / 1e9 end },
  },
}

return {
  summary = "How busy GPUs and their multiprocessors are",
  description = [[Utilization is the share of time in which any kernel runs, however small. Activity and occupancy
    say how much of the GPU it fills.]],
  counts = { "gpu_utilization", "gpu_sm_activity", "gpu_occupancy" },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "GPU utilization [%]", function(c) return c.gpu_utilization end },
    { "SM activity [%]", function(c) return c.gpu_sm_activity end },
    { "SM occupancy [%]", function(c) return c.gpu_occupancy end },
  },
}

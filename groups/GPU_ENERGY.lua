return {
  summary = "Energy, power, clocks and temperature of GPUs",
  counts = { "gpu_energy", "gpu_clock", "gpu_memory_clock", "gpu_temperature" },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "GPU energy [J]", function(c) return c.gpu_energy end },
    { "GPU power [W]", function(c) return c.gpu_energy / c.time end },
    { "GPU clock [MHz]", function(c) return c.gpu_clock / 1e6 end },
    { "GPU memory clock [MHz]", function(c) return c.gpu_memory_clock / 1e6 end },
    { "GPU temperature [C]", function(c) return c.gpu_temperature end },
  },
}

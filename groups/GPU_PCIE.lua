return {
  summary = "Traffic between GPUs and the host",
  description = "The directions are as the GPU sees them.",
  counts = { "gpu_pcie_sent_bytes", "gpu_pcie_received_bytes" },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "PCIe send bandwidth [MBytes/s]", function(c) return c.gpu_pcie_sent_bytes / c.time / 1e6 end },
    { "PCIe receive bandwidth [MBytes/s]", function(c) return c.gpu_pcie_received_bytes / c.time / 1e6 end },
    {
      "PCIe data volume [GBytes]",
      function(c) return (c.gpu_pcie_sent_bytes + c.gpu_pcie_received_bytes) / 1e9 end,
    },
  },
}

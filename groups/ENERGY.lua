return {
  summary = "Energy, power and temperature of the sockets and their memory",
  description = [[The counters cover whole sockets, with all else that runs on them. A pinned command is given the
    sockets of its CPUs, and any other all of them.]],
  include = { "CLOCK" },
  counts = { "energy_pkg", "energy_cores", "energy_dram" },
  metrics = {
    { "Temperature [C]", function(c) return c.temperature end },
    { "Energy [J]", function(c) return c.energy_pkg end },
    { "Power [W]", function(c) return c.energy_pkg / c.time end },
    { "Energy PP0 [J]", function(c) return c.energy_cores end },
    { "Power PP0 [W]", function(c) return c.energy_cores / c.time end },
    { "Energy DRAM [J]", function(c) return c.energy_dram end },
    { "Power DRAM [W]", function(c) return c.energy_dram / c.time end },
  },
}

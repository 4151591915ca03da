return {
  summary = "CPU time, page faults, context switches and migrations",
  description = [[What the operating system did for the program. All but the migrations need no rights at all.]],
  counts = {
    "cpu_time",
    "user_time",
    "system_time",
    "page_faults",
    "major_faults",
    "context_switches",
    "involuntary_switches",
    "cpu_migrations",
  },
  metrics = {
    { "Runtime (RDTSC) [s]", function(c) return c.time end },
    { "CPU utilization [%]", function(c) return 100 * c.cpu_time / c.time end },
    { "System time share [%]", function(c) return 100 * c.system_time / (c.user_time + c.system_time) end },
    { "Page faults [1/s]", function(c) return c.page_faults / c.time end },
    { "Context switches [1/s]", function(c) return c.context_switches / c.time end },
    { "Migrations [1/s]", function(c) return c.cpu_migrations / c.time end },
  },
}

-- Top-down from Sandy Bridge to Cascade Lake: four slots a cycle.

-- A thread has all slots while its sibling sleeps, and half of them otherwise. Unlike the events that count both
-- threads of a core, these need no privilege and describe the measured thread alone.
local function share(e, cpu)
  if not cpu.smt then return 1 end
  return (1 + math.min(1, e["CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE"] / e["CPU_CLK_UNHALTED.REF_XCLK"])) / 2
end

return {
  counters = 4,
  events = {
    ["CPU_CLK_UNHALTED.REF_XCLK"] = { event = 0x3C, umask = 0x01 },
    ["CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE"] = { event = 0x3C, umask = 0x02 },
    ["IDQ_UOPS_NOT_DELIVERED.CORE"] = { event = 0x9C, umask = 0x01 },
    ["IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE"] = { event = 0x9C, umask = 0x01, cmask = 4 },
    ["INT_MISC.RECOVERY_CYCLES"] = { event = 0x0D, umask = 0x03, cmask = 1 },
    ["MACHINE_CLEARS.COUNT"] = { event = 0xC3, umask = 0x01, cmask = 1, edge = 1 },
    ["UOPS_RETIRED.RETIRE_SLOTS"] = { event = 0xC2, umask = 0x02 },
  },
  quantities = {
    uops_retired = "UOPS_RETIRED.RETIRE_SLOTS",
    frontend_stall_cycles = "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE",
    slots = function(e, cpu) return 4 * e.cycles * share(e, cpu) end,
    slots_frontend = "IDQ_UOPS_NOT_DELIVERED.CORE",
    slots_retiring = "UOPS_RETIRED.RETIRE_SLOTS",
    slots_bad_speculation = function(e, cpu)
      return e.uops_issued - e.uops_retired + 4 * e["INT_MISC.RECOVERY_CYCLES"] * share(e, cpu)
    end,
    slots_backend = { slots = 1, slots_frontend = -1, slots_retiring = -1, slots_bad_speculation = -1 },
    slots_fetch_latency = function(e) return 4 * math.min(e.cycles, e.frontend_stall_cycles) end,
    slots_mispredicts = function(e)
      return e.slots_bad_speculation * e.branch_misses / (e.branch_misses + e["MACHINE_CLEARS.COUNT"])
    end,
  },
}

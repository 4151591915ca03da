---Quantities: portable names for what can be counted. The table maps each name to a lupe.Quantity.
---@type table<string, lupe.Quantity>
local quantities = {}

---@class lupe.Quantity
---@field [1] string What it is.
---@field parts? table<string, number> It is this weighted sum, for a source that gives only the parts.
---@field domain? string It is the energy of this domain of lupe.power.
---@field gpu? boolean A GPU gives it.
---@field formula? fun(counts: table<string, number>): number? It is this of its parts, and not their sum.
---@field pmu? boolean The PMU of some CPU counts it.
---@field mean? boolean Its total is the mean of the columns, not their sum.
---@field under_translation? "true"|"timed" It stays true in a translated run, or is inflated as time is.
---Any other quantity would describe the translator, unless the translator gives it.

for precision, about in pairs { dp = { "double", 64 }, sp = { "single", 32 }, hp = { "half", 16 } } do
  local name, bits = about[1] .. "-precision", about[2]
  local parts = { ["fp_" .. precision .. "_scalar"] = 1 }
  quantities["fp_" .. precision .. "_scalar"] =
    { "scalar " .. name .. " instructions; a multiply-add counts twice", pmu = true }
  for _, width in ipairs { 128, 256, 512 } do
    local quantity = "fp_" .. precision .. "_" .. width
    quantities[quantity] =
      { width .. "-bit " .. name .. " instructions; a multiply-add counts twice", pmu = true }
    parts[quantity] = width / bits
  end
  local flops = "flops_" .. precision
  quantities[flops] = { name .. " operations, with every lane of a vector", parts = parts, pmu = true }
  quantities[flops .. "_masked_off"] = { name .. " operations in lanes that an AVX-512 mask switched off" }
  local active = { [flops .. "_masked_off"] = -1 }
  for part, lanes in pairs(parts) do
    active[part] = lanes
  end
  quantities[flops .. "_active"] = { name .. " operations in active lanes", parts = active }
end

quantities.flops_bf16 = { "bfloat16 operations", pmu = true }
quantities.flops_x87 = { "x87 operations", pmu = true }
quantities.fp_instructions = { "floating-point arithmetic instructions" }
quantities.fp_compares = { "floating-point comparisons" }
quantities.fp_conversions = { "floating-point conversions" }
quantities.fp_divides = { "floating-point divide and square-root instructions" }

quantities.instructions = { "instructions executed in user mode", pmu = true }
quantities.int_ops = { "arithmetic, logic, shift and compare instructions on general registers" }
quantities.int_divides = { "integer divide instructions" }
quantities.divides =
  { "divide and square-root instructions", parts = { fp_divides = 1, int_divides = 1 }, pmu = true }
quantities.vector_int_ops = { "integer instructions on vector registers" }
quantities.tile_instructions = { "matrix tile instructions" }
quantities.atomics = { "atomic instructions" }
quantities.system_calls = { "system calls" }
quantities.spin_instructions = { "instructions of wait loops that hold `pause`" }

quantities.branches = { "jumps, calls and returns", pmu = true }
quantities.conditional_branches = { "conditional jumps", pmu = true }
quantities.calls = { "calls", pmu = true }
quantities.branch_misses = { "mispredicted branches", pmu = true }

quantities.loads = { "loads from memory", pmu = true }
quantities.stores = { "stores to memory", pmu = true }
quantities.load_bytes = { "bytes that instructions load" }
quantities.store_bytes = { "bytes that instructions store" }

quantities.false_sharing_misses = { "misses on a line in which another thread wrote other bytes" }
quantities.split_accesses = { "loads and stores that cross the end of a cache line" }
quantities.true_sharing_misses = { "misses on a line in which another thread wrote the same bytes" }

-- What goes on inside the processor, which only its counters or a model of it can tell.
for name, meaning in pairs {
  l1d_accesses = "accesses to the first-level data cache",
  l1d_misses = "lines brought into the first-level data cache",
  l1i_requests = "fetches from the instruction cache",
  l1i_misses = "fetches that missed the instruction cache",
  l1i_stall_cycles = "cycles in which a fetch waited for a miss of the instruction cache",
  l2_requests = "requests to the second cache level",
  l2_misses = "requests that missed the second cache level",
  l2_load_bytes = "bytes loaded from the second cache level into the first-level data cache",
  l2_evict_bytes = "bytes written back from the first cache level",
  l2_bytes = "bytes moved between the first and second cache level",
  l3_requests = "requests to the last cache level",
  l3_misses = "requests that missed the last cache level",
  l3_load_bytes = "bytes loaded into the second cache level",
  l3_evict_bytes = "bytes written back from the second cache level",
  l3_bytes = "bytes moved between the second and third cache level",
  mem_read_bytes = "bytes read from main memory",
  mem_write_bytes = "bytes written to main memory",
  mem_bytes = "bytes read from and written to main memory",
  local_dram_bytes = "bytes that cores read from the memory of their own NUMA node",
  remote_dram_bytes = "bytes that cores read from the memory of other NUMA nodes",
  hitm_local = "loads of a line that another core of the socket held modified",
  hitm_remote = "loads of a line that a core of another socket held modified",
  dtlb_load_misses = "loads that missed every level of the TLB",
  dtlb_store_misses = "stores that missed every level of the TLB",
  dtlb_misses = "data accesses that missed every level of the TLB",
  dtlb_load_walk_cycles = "cycles of page walks for loads",
  dtlb_store_walk_cycles = "cycles of page walks for stores",
  itlb_misses = "instruction fetches that missed every level of the TLB",
  itlb_walk_cycles = "cycles of page walks for instruction fetches",
  divider_cycles = "cycles in which the divider was busy",
  uops_issued = "micro-operations sent to the back end",
  uops_executed = "micro-operations executed",
  uops_retired = "micro-operations retired",
  stall_cycles = "cycles in which nothing executed",
  stall_cycles_memory = "stalled cycles with a load outstanding",
  stall_cycles_l1d_miss = "stalled cycles with a first-level miss outstanding",
  stall_cycles_l2_miss = "stalled cycles with a second-level miss outstanding",
  frontend_stall_cycles = "cycles in which the front end delivered nothing",
  backend_stall_cycles = "cycles in which the back end took nothing",
  slots = "issue slots: cycles times the width of the core",
  slots_frontend = "slots that the front end left empty",
  slots_fetch_latency = "front-end slots of cycles in which it delivered nothing",
  slots_bad_speculation = "slots spent on wrong paths, and on recovering from them",
  slots_mispredicts = "slots lost to mispredicted branches",
  slots_retiring = "slots whose operation retired",
  slots_heavy = "retiring slots of instructions with several micro-operations",
  slots_backend = "slots in which the back end took nothing",
  slots_memory = "back-end slots that waited for memory",
  slots_smt = "slots that the core's other thread took",
} do
  quantities[name] = { meaning, pmu = true }
end
quantities.l1d_accesses.parts = { loads = 1, stores = 1 }
quantities.l2_bytes.parts = { l2_load_bytes = 1, l2_evict_bytes = 1 }
quantities.l3_bytes.parts = { l3_load_bytes = 1, l3_evict_bytes = 1 }
quantities.mem_bytes.parts = { mem_read_bytes = 1, mem_write_bytes = 1 }
quantities.dtlb_misses.parts = { dtlb_load_misses = 1, dtlb_store_misses = 1 }

quantities.cycles = { "core cycles in user mode", pmu = true }
quantities.ref_cycles = { "cycles of the constant reference clock in user mode", pmu = true }
quantities.clock = {
  "the core clock in Hz",
  mean = true,
  under_translation = "true",
  parts = { cycles = 1, ref_cycles = 1 },
  formula = function(counts)
    local nominal = counts.ref_cycles > 0 and require("lupe.machine").nominal_clock()
    return nominal and math.floor(nominal * counts.cycles / counts.ref_cycles + 0.5) or nil
  end,
}

quantities.cpu_time = { "seconds on a CPU", under_translation = "timed" }
quantities.user_time = { "seconds on a CPU in user mode", under_translation = "timed" }
quantities.system_time = { "seconds on a CPU in the kernel", under_translation = "timed" }
quantities.page_faults = { "page faults" }
quantities.user_faults = { "page faults of the program's own instructions, outside system calls" }
quantities.major_faults = { "page faults that waited for a disk" }
quantities.context_switches = { "times that a thread left its CPU" }
quantities.involuntary_switches = { "times that a thread was preempted" }
quantities.cpu_migrations = { "times that a thread moved to another CPU" }

quantities.energy_pkg = { "joules that whole sockets take", domain = "PKG" }
quantities.energy_cores = { "joules that the sockets' cores take", domain = "PP0" }
quantities.energy_graphics = { "joules that the sockets' graphics take", domain = "PP1" }
quantities.energy_dram = { "joules that main memory takes", domain = "DRAM" }
quantities.energy_platform = { "joules that the whole board takes", domain = "PLATFORM" }
quantities.temperature = { "degrees Celsius of a socket when the work ends", mean = true }

for name, meaning in pairs {
  gpu_energy = "joules that GPUs take",
  gpu_memory_bytes = "bytes that GPUs move to and from their memory",
  gpu_pcie_sent_bytes = "bytes that GPUs send over PCIe",
  gpu_pcie_received_bytes = "bytes that GPUs receive over PCIe",
  gpu_nvlink_sent_bytes = "bytes that GPUs send over NVLink",
  gpu_nvlink_received_bytes = "bytes that GPUs receive over NVLink",
} do
  quantities[name] = { meaning, gpu = true }
end
for name, meaning in pairs {
  gpu_utilization = "percent of the time in which a GPU runs any kernel",
  gpu_sm_activity = "percent of a GPU's multiprocessors that are busy",
  gpu_occupancy = "percent of a GPU's warp slots that are filled",
  gpu_fp64_activity = "percent of the time in which a GPU's FP64 units are busy",
  gpu_fp32_activity = "percent of the time in which a GPU's FP32 units are busy",
  gpu_fp16_activity = "percent of the time in which a GPU's FP16 units are busy",
  gpu_tensor_activity = "percent of the time in which a GPU's tensor cores are busy",
  gpu_int_activity = "percent of the time in which a GPU's integer units are busy",
  gpu_memory_activity = "percent of a GPU's peak memory bandwidth that is used",
  gpu_memory_utilization = "percent of the time in which a GPU's memory is read or written",
  gpu_memory_used = "mean bytes in use in a GPU's memory",
  gpu_clock = "the mean clock of a GPU's multiprocessors in Hz",
  gpu_memory_clock = "the mean clock of a GPU's memory in Hz",
  gpu_temperature = "mean degrees Celsius of a GPU",
} do
  quantities[name] = { meaning, gpu = true, mean = true }
end

return quantities

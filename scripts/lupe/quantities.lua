---Quantities: portable names for what can be counted. The table maps each name to a lupe.Quantity.
---@type table<string, lupe.Quantity>
local quantities = {}

---@class lupe.Quantity
---@field [1] string What it is.
---@field parts? table<string, number> It is this weighted sum, for a source that gives only the parts.
---@field domain? string It is the energy of this domain of lupe.power.
---@field gpu? boolean A GPU gives it.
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

quantities.flops_bf16 = { "bfloat16 operations" }
quantities.flops_x87 = { "x87 operations" }
quantities.fp_instructions = { "floating-point arithmetic instructions" }
quantities.fp_compares = { "floating-point comparisons" }
quantities.fp_conversions = { "floating-point conversions" }
quantities.fp_divides = { "floating-point divide and square-root instructions" }

quantities.instructions = { "instructions executed in user mode" }
quantities.int_ops = { "arithmetic, logic, shift and compare instructions on general registers" }
quantities.int_divides = { "integer divide instructions" }
quantities.vector_int_ops = { "integer instructions on vector registers" }
quantities.tile_instructions = { "matrix tile instructions" }
quantities.atomics = { "atomic instructions" }
quantities.system_calls = { "system calls" }
quantities.spin_instructions = { "instructions of wait loops that hold `pause`" }

quantities.branches = { "jumps, calls and returns" }
quantities.conditional_branches = { "conditional jumps" }
quantities.calls = { "calls" }
quantities.branch_misses = { "mispredicted branches" }

quantities.loads = { "loads from memory" }
quantities.stores = { "stores to memory" }
quantities.load_bytes = { "bytes that instructions load" }
quantities.store_bytes = { "bytes that instructions store" }
quantities.l2_bytes = { "bytes moved between the first and second cache level" }
quantities.l3_bytes = { "bytes moved between the second and third cache level" }
quantities.mem_read_bytes = { "bytes read from main memory" }
quantities.mem_write_bytes = { "bytes written to main memory" }

quantities.cycles = { "core cycles in user mode" }
quantities.ref_cycles = { "cycles of the constant reference clock in user mode" }
quantities.clock = { "the core clock in Hz", mean = true, under_translation = "true" }

quantities.cpu_time = { "seconds on a CPU", under_translation = "timed" }
quantities.user_time = { "seconds on a CPU in user mode", under_translation = "timed" }
quantities.system_time = { "seconds on a CPU in the kernel", under_translation = "timed" }
quantities.page_faults = { "page faults" }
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

for name in
  ([[instructions cycles ref_cycles branches conditional_branches calls branch_misses loads stores
  fp_divides int_divides flops_bf16 flops_x87 l2_bytes l3_bytes mem_read_bytes mem_write_bytes]]):gmatch "%S+"
do
  quantities[name].pmu = true
end

return quantities

local spelling = require "lupe.events.spelling"

---Names of events that mean the same as portable quantities. Any source of those answers them, on any CPU.
local synonyms = {}

---A quantity, or a weighted sum of them, by normal name.
---@type table<string, table<string, number>>
synonyms.all = {}

---@param parts string|table<string, number>
---@param names string
local function add(parts, names)
  for name in names:gmatch "%S+" do
    synonyms.all[name] = type(parts) == "string" and { [parts] = 1 } or parts --[[@as table]]
  end
end

-- Intel's and AMD's names, then LIKWID's, libpfm's and Arm's where they differ, then perf's.
add(
  "instructions",
  "INST_RETIRED.ANY INST_RETIRED.ANY_P ex_ret_instr INSTR_RETIRED_ANY RETIRED_INSTRUCTIONS INST_RETIRED instructions"
)
add(
  "cycles",
  [[CPU_CLK_UNHALTED.THREAD CPU_CLK_UNHALTED.CORE ls_not_halted_cyc CPU_CLOCKS_UNHALTED ACTUAL_CPU_CLOCK APERF
  cpu-cycles cycles]]
)
add("ref_cycles", "CPU_CLK_UNHALTED.REF_TSC CPU_CLK_UNHALTED_REF MAX_CPU_CLOCK MPERF ref-cycles")
add(
  "branches",
  [[BR_INST_RETIRED.ALL_BRANCHES ex_ret_brn RETIRED_BRANCH_INSTR RETIRED_BRANCH_INSTRUCTIONS BR_RETIRED
  branch-instructions branches]]
)
add(
  "branch_misses",
  "BR_MISP_RETIRED.ALL_BRANCHES ex_ret_brn_misp RETIRED_MISP_BRANCH_INSTR BR_MIS_PRED_RETIRED branch-misses"
)
add("conditional_branches", "BR_INST_RETIRED.COND BR_INST_RETIRED.CONDITIONAL ex_ret_cond")
add("calls", "BR_INST_RETIRED.NEAR_CALL")
add(
  "loads",
  "MEM_INST_RETIRED.ALL_LOADS MEM_UOPS_RETIRED.ALL_LOADS MEM_UOPS_RETIRED_LOADS MEM_UOPS_RETIRED_LOADS_ALL"
)
add(
  "stores",
  "MEM_INST_RETIRED.ALL_STORES MEM_UOPS_RETIRED.ALL_STORES MEM_UOPS_RETIRED_STORES MEM_UOPS_RETIRED_STORES_ALL"
)

for word, precision in pairs { DOUBLE = "dp", SINGLE = "sp", HALF = "hp" } do
  local event = word == "HALF" and "FP_ARITH_INST_RETIRED2." or "FP_ARITH_INST_RETIRED."
  add(("fp_%s_scalar"):format(precision), event .. "SCALAR_" .. word)
  for _, width in ipairs { 128, 256, 512 } do
    add(("fp_%s_%d"):format(precision, width), ("%s%dB_PACKED_%s"):format(event, width, word))
  end
end
add({ fp_dp_scalar = 1, fp_sp_scalar = 1 }, "FP_ARITH_INST_RETIRED.SCALAR")
add(
  { fp_dp_128 = 1, fp_dp_256 = 1, fp_dp_512 = 1, fp_sp_128 = 1, fp_sp_256 = 1, fp_sp_512 = 1 },
  "FP_ARITH_INST_RETIRED.VECTOR"
)
add({ fp_sp_128 = 1, fp_dp_256 = 1 }, "FP_ARITH_INST_RETIRED.4_FLOPS")
add({ fp_sp_256 = 1, fp_dp_512 = 1 }, "FP_ARITH_INST_RETIRED.8_FLOPS")
add({ fp_hp_128 = 1, fp_hp_256 = 1, fp_hp_512 = 1 }, "FP_ARITH_INST_RETIRED2.VECTOR")
add("flops_dp", "FP_FLOPS_RETIRED.FP64 RETIRED_SSE_AVX_FLOPS_DOUBLE_ALL")
add("flops_sp", "FP_FLOPS_RETIRED.FP32 RETIRED_SSE_AVX_FLOPS_SINGLE_ALL")
add({ flops_dp = 1, flops_sp = 1 }, "FP_FLOPS_RETIRED.ALL fp_ret_sse_avx_ops.all RETIRED_SSE_AVX_FLOPS_ALL")

add({ cpu_time = 1000 }, "task-clock cpu-clock")
add("page_faults", "page-faults faults")
add("major_faults", "major-faults")
add({ page_faults = 1, major_faults = -1 }, "minor-faults")
add("context_switches", "context-switches cs")
add("cpu_migrations", "cpu-migrations migrations")

add("energy_pkg", "PWR_PKG_ENERGY RAPL_PKG_ENERGY")
add("energy_cores", "PWR_PP0_ENERGY RAPL_CORE_ENERGY")
add("energy_graphics", "PWR_PP1_ENERGY")
add("energy_dram", "PWR_DRAM_ENERGY")
add("energy_platform", "PWR_PLATFORM_ENERGY")

local by_normal = {}
for name, parts in pairs(synonyms.all) do
  by_normal[spelling.normal(name)] = parts
end

---The quantities whose weighted sum an event is, unless a modifier changes what it counts.
---@param name string In any spelling.
---@return table<string, number>?
function synonyms.parts(name)
  local spelled = spelling.parse(name)
  if not spelled or not spelled.base or spelled.pmu or next(spelled.terms) then return nil end
  local parts = by_normal[spelling.normal(spelled.base)]
  -- The processor's quantities are those of user mode, and the others those of every mode.
  local quantity = parts and require("lupe.quantities")[next(parts)]
  return (not spelled.modes or spelled.modes == "user" and quantity and quantity.pmu) and parts or nil
end

return synonyms

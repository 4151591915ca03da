-- Sandy Bridge and Ivy Bridge.
local function issued(event)
  return { event, substitute = "operations as issued, which a replay after a cache miss counts again" }
end

return {
  include = { "common/intel_before_skylake" },
  events = {
    ["FP_COMP_OPS_EXE.SSE_PACKED_DOUBLE"] = { event = 0x10, umask = 0x10 },
    ["FP_COMP_OPS_EXE.SSE_SCALAR_SINGLE"] = { event = 0x10, umask = 0x20 },
    ["FP_COMP_OPS_EXE.SSE_PACKED_SINGLE"] = { event = 0x10, umask = 0x40 },
    ["FP_COMP_OPS_EXE.SSE_SCALAR_DOUBLE"] = { event = 0x10, umask = 0x80 },
    ["SIMD_FP_256.PACKED_SINGLE"] = { event = 0x11, umask = 0x01 },
    ["SIMD_FP_256.PACKED_DOUBLE"] = { event = 0x11, umask = 0x02 },
    ["ARITH.FPU_DIV_ACTIVE"] = { event = 0x14, umask = 0x01 },
    ["ARITH.FPU_DIV"] = { event = 0x14, umask = 0x01, cmask = 1, edge = 1 },
    ["L2_TRANS.ALL_REQUESTS"] = { event = 0xF0, umask = 0x80 },
    ["MEM_LOAD_UOPS_LLC_HIT_RETIRED.XSNP_HITM"] = { event = 0xD2, umask = 0x04 },
    ["DTLB_LOAD_MISSES.WALK_DURATION"] = { event = 0x08, umask = 0x04 },
    ["DTLB_STORE_MISSES.WALK_DURATION"] = { event = 0x49, umask = 0x04 },
    ["ITLB_MISSES.WALK_DURATION"] = { event = 0x85, umask = 0x04 },
  },
  aliases = { L2_RQSTS_MISS = "cpu/event=0x24,umask=0xAA/" },
  quantities = {
    fp_dp_scalar = issued "FP_COMP_OPS_EXE.SSE_SCALAR_DOUBLE",
    fp_sp_scalar = issued "FP_COMP_OPS_EXE.SSE_SCALAR_SINGLE",
    fp_dp_128 = issued "FP_COMP_OPS_EXE.SSE_PACKED_DOUBLE",
    fp_sp_128 = issued "FP_COMP_OPS_EXE.SSE_PACKED_SINGLE",
    fp_dp_256 = issued "SIMD_FP_256.PACKED_DOUBLE",
    fp_sp_256 = issued "SIMD_FP_256.PACKED_SINGLE",
    fp_dp_512 = { instructions = 0 },
    fp_sp_512 = { instructions = 0 },
    divides = { "ARITH.FPU_DIV", substitute = "the times that the divider became busy" },
    divider_cycles = "ARITH.FPU_DIV_ACTIVE",
    l2_requests = "L2_TRANS.ALL_REQUESTS",
    l2_misses = "L2_LINES_IN.ALL",
    hitm_local = "MEM_LOAD_UOPS_LLC_HIT_RETIRED.XSNP_HITM",
  },
}

-- A stream misses on every line too, but uses all of it and is prefetched.
local LEAST_UNUSED = 1 / 3

---@type lupe.DiagnosisRule
return {
  title = "Cache misses",
  advice = [[Visit memory in the order in which it lies: interchange or block the loops, keep the fields that are used together,
    and pad rows whose length is a power of two.]],
  blame = "l1d_misses",
  branch = "backend",
  place = function(place, study)
    local c, misses = place.counts, require("lupe.diagnose.study").misses(place, study.line_size)
    if misses.unused < LEAST_UNUSED then return end
    local evidence = "%d of %d accesses missed the first cache level, %d the second, and %d went to memory. "
      .. "At least %.0f%% of the bytes fetched were not used."
    return misses.stalls,
      evidence:format(
        c.l1d_misses,
        c.loads + c.stores,
        c.l2_misses,
        c.mem_read_bytes / study.line_size,
        100 * misses.unused
      )
  end,
}

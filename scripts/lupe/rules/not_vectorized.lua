local LEAST_TRIPS, LEAST_FLOPS_PER_INSTRUCTION, LANES = 16, 0.1, 4

---@type lupe.DiagnosisRule
return {
  title = "A loop that is not vectorized",
  advice = [[Compile with -O3 -march=native, and let the inner loop run along rows. `restrict` and `#pragma omp simd` remove the
    compiler's doubts, and -fopt-info-vec-missed names them.]],
  place = function(place, study)
    local c, loop = place.counts, place.loop
    -- A loop that touches no array is a recurrence, which vectors do not help.
    if not loop or loop.vectorized or loop.with_inner or (loop.trips or 0) < LEAST_TRIPS then return end
    if
      c.calls > 0
      or c.loads + c.stores < loop.iterations
      or c.flops < LEAST_FLOPS_PER_INSTRUCTION * c.instructions
    then
      return
    end
    return c.instructions * study.prices.instruction * (1 - 1 / LANES),
      ("It does %d FLOPs in scalar instructions, with %.0f trips each time."):format(
        c.flops * (1 - loop.vector_share),
        loop.trips
      )
  end,
}

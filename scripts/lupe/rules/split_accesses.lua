local misses = require("lupe.diagnose.study").misses

-- A stencil cannot avoid some.
local LEAST_RATIO = 0.3

---@type lupe.DiagnosisRule
return {
  title = "Accesses that cross a cache line",
  advice = [[Align the arrays with aligned_alloc(64, ...), pad rows to a multiple of 64 bytes, and do not pack structures.]],
  blame = "split_accesses",
  place = function(place, study)
    local c = place.counts
    if c.split_accesses <= LEAST_RATIO * (c.loads + c.stores) then return end
    -- They cost nothing while the loop waits for its streams.
    return math.max(
      c.split_accesses * study.prices.split_accesses - misses(place, study.line_size).streaming,
      0
    ),
      ("%d of %d accesses needed two cache lines."):format(c.split_accesses, c.loads + c.stores)
  end,
}

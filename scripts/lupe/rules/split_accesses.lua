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
    return c.split_accesses * study.prices.split_accesses,
      ("%d of %d accesses needed two cache lines."):format(c.split_accesses, c.loads + c.stores)
  end,
}

local LEAST_RATIO = 0.05

---@type lupe.DiagnosisRule
return {
  title = "Mispredicted branches",
  advice = [[Compute both sides and select one without a branch, or sort or partition the data first.]],
  blame = "branch_misses",
  branch = "bad_speculation",
  place = function(place, study)
    local c = place.counts
    if c.branch_misses <= LEAST_RATIO * c.branches then return end
    return c.branch_misses * study.prices.branch_misses,
      ("%d of %d branches were mispredicted (%.0f%%)."):format(
        c.branch_misses,
        c.branches,
        100 * c.branch_misses / c.branches
      )
  end,
}

---@type lupe.DiagnosisRule
return {
  title = "False sharing",
  advice = [[Give each thread's data a cache line of its own with alignas(64), or work in a local variable and store it once.]],
  blame = "false_sharing_misses",
  branch = "backend",
  place = function(place, study)
    local misses = place.counts.false_sharing_misses
    if misses == 0 or misses < place.counts.true_sharing_misses then return end
    return misses * study.prices.false_sharing_misses,
      ("%d accesses missed because another thread had written other bytes of the same cache line."):format(
        misses
      )
  end,
}

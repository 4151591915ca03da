---@type lupe.DiagnosisRule
return {
  title = "Contended data",
  advice = [[Let each thread keep its own copy and combine them at the end, as a reduction does, or take the lock less often.]],
  blame = "true_sharing_misses",
  branch = "backend",
  is_one_fault = true, -- a lock is taken, used and released in three functions
  place = function(place, study)
    local c = place.counts
    if c.true_sharing_misses <= c.false_sharing_misses then return end
    local evidence =
      "%d accesses missed because another thread had written the same bytes; %d instructions here were atomic."
    return c.true_sharing_misses * study.prices.true_sharing_misses,
      evidence:format(c.true_sharing_misses, c.atomics)
  end,
}

---@type lupe.DiagnosisRule
return {
  title = "Contended data",
  advice = [[Let each thread keep its own copy and combine them at the end, as a reduction does, or take the lock less often.]],
  blame = "true_sharing_misses",
  branch = "backend",
  -- It is one finding, since a lock is taken, used and released in three functions.
  run = function(study)
    local transfers, misses, atomics, most, worst = 0, 0, 0, 0, nil
    for _, place in ipairs(study.places) do
      local c = place.counts
      if c.true_sharing_misses > c.false_sharing_misses then
        transfers, misses, atomics =
          transfers + place.transfers, misses + c.true_sharing_misses, atomics + c.atomics
        local weight = c.true_sharing_misses / (place.is_lock and 100 or 1) -- what a lock guards says more
        if weight > most then
          most, worst = weight, place
        end
      end
    end
    local evidence =
      "%d accesses missed because another thread had written the same bytes, in code that ran %d atomic instructions."
    return transfers * study.prices.transfer / study.cycles, evidence:format(misses, atomics), worst
  end,
}

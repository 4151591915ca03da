-- A program that neither starts threads nor is given several CPUs is not meant to be parallel.
local LEAST_SHARE = 0.4

---@type lupe.DiagnosisRule
return {
  title = "Serial work",
  advice = [[Share this part out among the threads too. While it runs, the other CPUs wait.]],
  run = function(study)
    local cpus = study.pinned and study.cpus or math.min(#study.threads, study.cpus)
    local serial, place = require("lupe.diagnose.study").split(study)
    local all, longest, whole = 0, 0, study.counts.instructions - study.counts.spin_instructions
    for _, thread in ipairs(study.threads) do
      all, longest = all + thread.work, math.max(longest, thread.work - (thread.is_first and serial or 0))
    end
    local share = serial / (serial + longest)
    -- With several processes at work, one thread each is no fault.
    if cpus < 2 or share < LEAST_SHARE or all < 0.9 * whole then return end
    local evidence = "One thread ran %d of the %d instructions alone, although there were %d CPUs."
    return share * (1 - 1 / cpus), evidence:format(serial, all, cpus), place
  end,
}

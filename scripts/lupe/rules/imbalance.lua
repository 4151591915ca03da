-- Threads that only start others or wait are not part of the team.
local IDLE_SHARE, LEAST_LOSS = 0.005, 0.2

---@type lupe.DiagnosisRule
return {
  title = "Load imbalance",
  advice = [[Hand out the work in smaller pieces, as schedule(dynamic) does, or divide it by its cost.]],
  run = function(study)
    local serial, _, place = require("lupe.diagnose.study").split(study)
    local works, most = {}, 0
    for i, thread in ipairs(study.threads) do
      works[i] = thread.work - (thread.is_first and serial or 0)
      most = math.max(most, works[i])
    end
    local team, sum, least = 0, 0, most
    for _, work in ipairs(works) do
      if work > IDLE_SHARE * most then
        team, sum, least = team + 1, sum + work, math.min(least, work)
      end
    end
    local fair = sum / math.min(team, study.cpus)
    if team < 2 or study.concurrency <= 1 or most - fair < LEAST_LOSS * most then return end
    local evidence =
      "In the parallel part the busiest of %d threads ran %d instructions and the idlest %d, without waiting."
    return (most - fair) / (serial + most), evidence:format(team, most, least), place
  end,
}

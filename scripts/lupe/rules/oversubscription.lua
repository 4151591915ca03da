-- Threads that sleep for lack of work are alive too, but are not preempted.
local LEAST_THREADS_PER_CPU, LEAST_PREEMPTIONS_PER_SECOND = 1.5, 20
local LEAST_COST = 0.1 -- for the switches and the caches that they cool

---@type lupe.DiagnosisRule
return {
  title = "More threads than CPUs",
  advice = [[Start at most one thread for each CPU, for instance with OMP_NUM_THREADS,
    and see that libraries do not start their own.]],
  run = function(study)
    if
      study.concurrency < LEAST_THREADS_PER_CPU * study.cpus
      or study.preemption_rate < LEAST_PREEMPTIONS_PER_SECOND
    then
      return
    end
    local _, serial, parallel = require("lupe.diagnose.study").split(study)
    local spinning = study.counts.spin_instructions / study.counts.instructions
    local evidence = "On average %.1f working threads shared %s. Each CPU preempted one %.0f times a second, "
      .. "and %.0f%% of the instructions were waiting."
    return math.max(spinning, LEAST_COST),
      evidence:format(
        study.concurrency,
        require("lupe.text").counted(study.cpus, "CPU"),
        study.preemption_rate,
        100 * spinning
      ),
      parallel or serial
  end,
}

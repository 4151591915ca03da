-- Folding and reporting must stay linear in the number of threads. The rows come from the mock source.
local bench = require "support.bench"

for _, flags in ipairs { {}, { "--json" }, { "-O" } } do
  local cases = {}
  for i, threads in ipairs { 10000, 100000 } do
    local run = { bench.lupe, "perfctr", "-g", "FLOPS_DP", unpack(flags) }
    run[#run + 1] = "true"
    cases[i] =
      { threads .. " threads", run = run, env = { LUPE_PATH = "tests/mocks", MOCK_THREADS = threads } }
  end
  local times = bench.compare("Report " .. (flags[1] or "as text"), cases, 3)
  bench.target("growth for ten times the threads", times[2].median / times[1].median, 13)
end

-- The node tools beside their peers.
local bench = require "support.bench"
local lupe = require "lupe"

local function compare(title, cases, runs)
  local present = {}
  for _, case in ipairs(cases) do
    present[#present + 1] = bench.has(case.run[1]) and case or nil
  end
  return bench.compare(title, present, runs)
end

local function target(results, own, peer, limit)
  if results[peer] then
    bench.target(own .. " over " .. peer, results[own].median / results[peer].median, limit)
  end
end

local cpu, all = lupe.pin.allowed()[1], lupe.cpus.format(lupe.pin.allowed())
local pinned = compare("Starting `true` on one CPU", {
  { "taskset", run = { "taskset", "-c", cpu, "true" } },
  { "lupe pin", run = { bench.lupe, "pin", "-c", cpu, "true" } },
}, 500)
target(pinned, "lupe pin", "taskset", 2.5)

local spread = compare("Starting `true` on every CPU", {
  { "likwid-pin", run = { "likwid-pin", "-c", "N:0-" .. #lupe.pin.allowed() - 1, "true" } },
  { "lupe pin", run = { bench.lupe, "pin", "-c", all, "true" } },
  { "lupe pin -c N", run = { bench.lupe, "pin", "-c", "N", "true" } },
  { "lupe pin --report", run = { bench.lupe, "pin", "-c", all, "--report", "true" } },
}, 15)
target(spread, "lupe pin -c N", "likwid-pin", 0.5)

local shown = compare("This machine's topology", {
  { "lupe topology", run = { bench.lupe, "topology" } },
  { "likwid-topology", run = { "likwid-topology" } },
  { "lstopo", run = { "lstopo-no-graphics" } },
}, 40)
target(shown, "lupe topology", "likwid-topology", 0.25)
target(shown, "lupe topology", "lstopo", 0.25)

local env = { HWLOC_SYNTHETIC = "pack:16 [numa] l3:8 l2:16 l1d:1 core:1 pu:2" }
local cases = { { "lstopo", run = { "lstopo-no-graphics" }, env = env } }
for _, words in ipairs { "topology", "topology --json", "topology -g -c", "pin -p -c C:scatter" } do
  local run = { bench.lupe }
  for word in words:gmatch "%S+" do
    run[#run + 1] = word
  end
  cases[#cases + 1] = { "lupe " .. words, run = run, env = env }
end
local large = compare("4,096 synthetic CPUs", cases, 5)
for i = 2, #cases do
  bench.target("seconds of " .. cases[i][1], large[cases[i][1]].median, 1)
end

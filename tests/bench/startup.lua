-- What Lupe adds to the shortest of runs.
local bench = require "support.bench"

local empty = bench.compare("An empty script", {
  { "luajit -e ''", run = { "luajit", "-e", "" } },
  { "lupe -e ''", run = { bench.lupe, "-e", "" } },
}, 300)
bench.target("lupe over luajit", empty[2].median / empty[1].median, 2)

if not bench.has "perf" then return end

local os_events = "task-clock,page-faults,major-faults,context-switches,cpu-migrations"
local os_group = bench.compare("Kernel counts of `true`", {
  { "perf stat", run = { "perf", "stat", "-e", os_events, "true" } },
  { "lupe perfctr -g OS", run = { bench.lupe, "perfctr", "-g", "OS", "true" } },
  { "true alone", run = { "true" } },
}, 100)
bench.target("lupe over perf stat", os_group[2].median / os_group[1].median, 0.5)

local support = require("lupe").views.support "FLOPS_DP"
if not support.source then return print(("(FLOPS_DP is skipped: %s)"):format(support.problem)) end
local flops = bench.compare("FLOPs of `true`", {
  { "perf stat", run = { "perf", "stat", "true" } },
  { "lupe perfctr -g FLOPS_DP", run = { bench.lupe, "perfctr", "-g", "FLOPS_DP", "true" } },
}, 100)
bench.target("lupe over perf stat", flops[2].median / flops[1].median, 1)

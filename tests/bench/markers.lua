-- What a START and a STOP cost, beside LIKWID's and PAPI's, and the time and memory of the largest reports.
local bench = require "support.bench"
local lupe = require "lupe"

local PROGRAM, CASES = "build/tests/bench/marker_pair", "build/tests/markers/cases"
local PEERS_PAIR = 5e-6 -- stands for the peers where neither knows the CPU
local scratch = os.tmpname()
local cpus = table.concat(lupe.pin.allowed(), ",", 1, math.min(2, #lupe.pin.allowed()))

local function output_of(words, env)
  local launch = lupe.command.resolve(words, env)
  local file = assert(io.open(scratch, "w"))
  launch.stdout, launch.stderr = file, file
  local outcome = lupe.command.run(launch)
  file:close()
  return lupe.files.read(scratch), outcome
end

local function pair_of(words, env)
  return function() return tonumber(output_of(words, env):match "pair (%S+)") end
end

local function under_lupe(group, ...)
  return pair_of { bench.lupe, "perfctr", "-m", "-C", cpus, "-g", group, PROGRAM, 50000, ... }
end

local cases = {
  { "Lupe, exact", fn = under_lupe("FLOPS_DP", 1, 1, 0) },
  { "Lupe, exact, 1,000 regions", fn = under_lupe("FLOPS_DP", 1000, 1, 0) },
  { "Lupe, exact, two threads", fn = under_lupe("FLOPS_DP", 1, 2, 0) },
  { "Lupe, kernel", fn = under_lupe("OS", 1, 1, 0) },
  { "Lupe, kernel, 1,000 regions", fn = under_lupe("OS", 1000, 1, 0) },
  { "Lupe, kernel, between pieces of work", fn = under_lupe("OS", 1, 1, 500) },
  { "Lupe, inactive", fn = pair_of { PROGRAM, 2e6, 1, 1, 0 } },
}

local function add_if_it_runs(label, fn, why_not)
  if fn and fn() then
    cases[#cases + 1] = { label, fn = fn }
  else
    print(("(%s is skipped: %s)"):format(label, why_not))
  end
end

if lupe.views.support("BRANCH", { source = "hardware" }).source then
  cases[#cases + 1] = { "Lupe, hardware", fn = under_lupe("BRANCH", 1, 1, 0) }
end
local likwid_knows = bench.has "likwid-perfctr"
  and not output_of({ "likwid-perfctr", "-i" }):find "CPU short:%s*nil"
add_if_it_runs(
  "LIKWID",
  likwid_knows
    and pair_of { "likwid-perfctr", "-m", "-C", cpus, "-g", "BRANCH", PROGRAM .. "_likwid", 2000, 1, 1, 0 },
  "it cannot count on this CPU"
)
local papi =
  { PAPI_EVENTS = "perf::TASK-CLOCK,perf::PAGE-FAULTS", PAPI_OUTPUT_DIRECTORY = "build/tests/bench" }
add_if_it_runs("PAPI", pair_of({ PROGRAM .. "_papi", 2000, 1, 1, 0 }, papi), "it cannot count on this CPU")
add_if_it_runs(
  "Two bare reads of a perf event",
  pair_of { PROGRAM .. "_read", 20000, 1, 1, 0 },
  "perf events are denied"
)

local times = bench.compare("START and STOP", cases, 5)
local peers =
  math.min(times.LIKWID and times.LIKWID.min or math.huge, times.PAPI and times.PAPI.min or math.huge)
if peers == math.huge then
  print "(neither peer ran, so the limits take their pair to cost 5 us)"
  peers = PEERS_PAIR
end
for i = 1, 6 do
  bench.target(cases[i][1] .. ", nanoseconds", 1e9 * times[i].min, 1e9 * peers / (i <= 3 and 40 or 10))
end
bench.target("nanoseconds for one inactive marker", 1e9 * times[7].min / 2, 3)

print()
for _, load in ipairs {
  { "10,000 regions", "many", 10000 },
  { "512 threads with 100 regions", "team", 512, 100 },
} do
  local script = [[
    tostring(lupe.measure { "FLOPS_DP", markers = true, run = { ... } })
    print("peak", lupe.files.read("/proc/self/status"):match "VmHWM:%s*(%d+)")]]
  local out, outcome = output_of { bench.lupe, "-e", script, CASES, unpack(load, 2) }
  print(("%s: measured and laid out in %s"):format(load[1], bench.duration(outcome.time)))
  bench.target("Lupe's peak memory [MB]", tonumber(out:match "peak%s+(%d+)") * 1024 / 1e6, 500)
end
os.remove(scratch)

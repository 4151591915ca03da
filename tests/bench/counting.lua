-- The engine beside perf stat: the cost of a measurement, and of a timeline.
local bench = require "support.bench"
local lupe = require "lupe"

local EVENTS = "task-clock,page-faults,major-faults,context-switches,cpu-migrations"
local has_perf = bench.has "perf"
local scratch = os.tmpname()
local csv = scratch .. ".csv"
local null = assert(io.open("/dev/null", "w"))

local cases = { { "lupe perfctr -g OS true", run = { bench.lupe, "perfctr", "-g", "OS", "true" } } }
cases[2] = has_perf and { "perf stat, the same events", run = { "perf", "stat", "-e", EVENTS, "true" } }
  or nil
bench.compare("A measurement", cases, 101)

-- The share of a CPU that a tool itself takes between its first and its last second.
local function steady_load(words)
  local launch, marks = lupe.command.resolve(words), {}
  launch.stdout, launch.stderr = null, null
  local pid
  local function note()
    marks[#marks + 1] =
      { tonumber(lupe.files.read(("/proc/%d/schedstat"):format(pid)):match "%d+") / 1e9, bench.now() }
  end
  lupe.command.run(launch, { attach = function(child) pid = child end, every = 1, poll = note })
  return 100 * (marks[#marks][1] - marks[1][1]) / (marks[#marks][2] - marks[1][2])
end

-- The span must hold whole batches of samples: two of 6.4 s.
local BUSY = { "sh", "-c", "timeout 14.5 sh -c 'while :; do :; done'; :" }
print "\nA timeline at 100 ms of a busy program, in percent of a CPU"
for _, group in ipairs { "OS", "cpu_time,page_faults" } do
  local load = steady_load { bench.lupe, "perfctr", "-g", group, "-t", "100ms", "-o", csv, unpack(BUSY) }
  bench.target("percent of a CPU for a 100 ms timeline of " .. group, load, 0.1)
end
local printing = steady_load { bench.lupe, "perfctr", "-g", "OS", "-t", "100ms", unpack(BUSY) }
bench.target("the same of OS, printed at once", printing, 0.1)
for _, way in ipairs { "quiet", "print" } do
  local load = steady_load { lupe.paths.prefix .. "/tests/bench/bare_timeline", way, unpack(BUSY) }
  print(("        a bare loop in C, %s: %.3g"):format(way, load))
end
if has_perf then
  print(
    ("        perf stat -I: %.3g"):format(
      steady_load { "perf", "stat", "-e", EVENTS, "-I", 100, unpack(BUSY) }
    )
  )
end

local function count_lines(path)
  local count = 0
  for _ in io.lines(path) do
    count = count + 1
  end
  return count
end

print "\nA timeline at 1 ms for 2 s"
lupe.command.run(
  lupe.command.resolve { bench.lupe, "perfctr", "-g", "OS", "-t", "1ms", "-o", csv, "sleep", 2 }
)
bench.target("samples of a 1 ms timeline missed, in percent", math.max(2001 - count_lines(csv), 0) / 20, 1)

local function resident_kilobytes()
  return tonumber(lupe.files.read("/proc/self/status"):match "VmRSS:%s*(%d+)")
end

print "\nA million samples, which take about a minute"
local samples, early, late = 0, nil, nil
local function each()
  samples = samples + 1
  if samples == 1e5 then early = resident_kilobytes() end
  if samples == 1e6 then late = resident_kilobytes() end
  return samples < 1e6
end
lupe.watch { "cpu_time,page_faults", every = 1e-5, run = { "sleep", 1000 }, each = each }
bench.target("growth of memory after the first 100,000, in MiB", (late - early) / 1024, 1)
os.remove(csv)
os.remove(scratch)

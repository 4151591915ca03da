-- What `lupe tree` adds to a workload, how it scales, and what `lupe compare` adds to a run beside hyperfine.
local bench = require "support.bench"
local lupe = require "lupe"

local family = lupe.paths.prefix .. "/tests/programs/family"
local scratch = os.tmpname()
local json = scratch .. ".json"

local function under_tree(words) return { bench.lupe, "tree", unpack(words) } end

lupe.files.write(
  scratch,
  "all: $(addsuffix .job,$(wildcard runtime/*.c))\n%.job:\n\t@cc -O2 -D_GNU_SOURCE -c $* -o /dev/null\n"
)
local build = { "make", "-f", scratch, "-j" .. #lupe.pin.current() }
local env = { MAKEFLAGS = false }
local built = bench.compare(
  "A parallel build",
  { { "alone", run = build, env = env }, { "lupe tree", run = under_tree(build), env = env } },
  9
)
bench.target("time added, in percent", 100 * (built[2].median / built[1].median - 1), 3)

local loop = { "sh", "-c", "i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i+1)); done" }
local cases = { { "alone", run = loop }, { "lupe tree", run = under_tree(loop) } }
cases[3] = bench.has "strace"
    and {
      "strace -f --seccomp-bpf",
      run = { "strace", "-f", "--seccomp-bpf", "-e", "%process", unpack(loop) },
    }
  or nil
bench.compare("1,000 times true", cases, 5)

-- In a process of its own, so that the peak is of this size alone.
local SCALE = [[
local now, count = lupe.core.system.now, %d
local start = now()
local tree = lupe.tree { run = { %q, "many", count } }
local _ = tostring(tree)
tree:save %q
local peak = lupe.files.read("/proc/self/status"):match "VmHWM:%%s*(%%d+)"
print(count + 5 - #tree.processes, now() - start - tree.time, peak / 1024)]]

local function at_scale(count)
  lupe.measure { "user_time", run = { bench.lupe, "-e", SCALE:format(count, family, json) }, stdout = scratch }
  local missed, seconds, mebibytes = lupe.files.read(scratch):match "(%S+)%s+(%S+)%s+(%S+)"
  print(("\n%d processes: text and JSON in %.2f s, with %.0f MiB"):format(count, seconds, mebibytes))
  bench.target("processes missed", tonumber(missed), 0)
  return seconds, mebibytes
end

local seconds, memory = at_scale(20000)
local more_seconds, more_memory = at_scale(200000)
bench.target("report time, over that of 20,000", more_seconds / seconds, 10)
bench.target("memory, over that of 20,000", more_memory / memory, 10)

if bench.has "hyperfine" then
  local lupe_compare = { bench.lupe, "compare", "-w", 0, "-r", 500, "-o", json, "true", "true" }
  local hyperfine =
    { "hyperfine", "-N", "-r", 500, "--style", "none", "--export-json", scratch, "true", "true" }
  local whole = bench.compare(
    "1,000 runs of true",
    { { "hyperfine -N", run = hyperfine }, { "lupe compare", run = lupe_compare } },
    7
  )
  bench.target("time over hyperfine's", whole[2].median / whole[1].median, 1)
  local theirs = lupe.json.decode(lupe.files.read(scratch)).results[1].median
  bench.target(
    "reported time of one run, over hyperfine's",
    lupe.load(json).commands[1].metrics.time.median / theirs,
    1
  )
end
os.remove(json)
os.remove(scratch)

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
local jobs, env = "-j" .. #lupe.pin.current(), { MAKEFLAGS = false }
local function time_build(title, build, runs)
  local cases = { { "alone", run = build, env = env }, { "lupe tree", run = under_tree(build), env = env } }
  local built = bench.compare(title, cases, runs)
  bench.target("time added, in percent", 100 * (built[2].median / built[1].median - 1), 3)
end

-- One run differs from the next by more than the target, so it takes many.
time_build("A parallel build", { "make", "-f", scratch, jobs }, 61)

local copy = scratch .. ".tree"
local function run(words) assert(lupe.command.run(lupe.command.resolve(words)).status == 0) end
run { "mkdir", copy }
run { "cp", "-R", "Makefile", "apps", "bindings", "docs", "groups", "runtime", "scripts", "tests", copy }
time_build("A parallel build of Lupe", { "make", "-B", "-C", copy, jobs }, 7)
run { "rm", "-r", copy }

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
  os.remove(json) -- replacing a large file takes time too
  lupe.measure { "user_time", run = { bench.lupe, "-e", SCALE:format(count, family, json) }, stdout = scratch }
  local missed, seconds, mebibytes = lupe.files.read(scratch):match "(%S+)%s+(%S+)%s+(%S+)"
  print(("\n%d processes: text and JSON in %.3f s, with %.0f MiB"):format(count, seconds, mebibytes))
  return tonumber(missed), seconds, mebibytes
end

-- Sums of three turns each, since one report of a tenth of a second varies by a third.
local missed, seconds, memory = { 0, 0 }, { 0, 0 }, { 0, 0 }
for _ = 1, 3 do
  for i, count in ipairs { 20000, 200000 } do
    local lost, time, mebibytes = at_scale(count)
    missed[i], seconds[i], memory[i] = missed[i] + lost, seconds[i] + time, memory[i] + mebibytes
  end
end
bench.target("processes missed of 20,000", missed[1], 0)
bench.target("processes missed of 200,000", missed[2], 0)
bench.target("report time, over that of 20,000", seconds[2] / seconds[1], 10)
bench.target("memory, over that of 20,000", memory[2] / memory[1], 10)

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

-- What a profile costs, from the start to the printed report, beside Callgrind and perf.
local bench = require "support.bench"
local lupe = require "lupe"

local matrix = lupe.paths.prefix .. "/share/lupe/examples/matrix/matrix"
local calls = "local function f(n) return n < 2 and n or f(n - 1) + f(n - 2) end f(35)"
local scratch = os.tmpname()

local function compare(title, command, runs, with_peers)
  local function under(...) return table.move(command, 1, #command, select("#", ...) + 1, { ... }) end
  local cases = {
    { "native", run = command },
    {
      "lupe perfctr -g INSTRUCTIONS",
      run = under(bench.lupe, "perfctr", "--source", "exact", "-g", "INSTRUCTIONS"),
    },
    { "lupe profile", run = under(bench.lupe, "profile") },
    { "lupe profile --json", run = under(bench.lupe, "profile", "--json") },
  }
  if with_peers and bench.has "valgrind" then
    cases[5] = {
      "callgrind",
      run = under("valgrind", "--tool=callgrind", "--trace-children=yes", "--callgrind-out-file=" .. scratch),
    }
  end
  if with_peers and bench.has "perf" then
    local both = 'perf record -q -N -e cpu-clock -o "$0" "$@" && perf report -i "$0" --stdio'
    cases[#cases + 1] = { "perf record and report (time only)", run = under("sh", "-c", both, scratch) }
  end
  local results = bench.compare(title, cases, runs)
  if results.callgrind then
    bench.target("lupe over callgrind", results[3].median / results.callgrind.median, 0.5)
  end
  return results
end

compare("Nothing", { "true" }, 7, true)
compare("A matrix product", { matrix, "-k", "1", "-n", "500" }, 3, true)
compare("An interpreter", { "luajit", "-joff", "-e", calls }, 1, true)
compare("A compiler", { "gcc", "-O2", "-S", "-o", "/dev/null", "tests/profile/kernels.c" }, 1, true)
for _, count in ipairs { 50, 500 } do
  compare(count .. " processes", { "sh", "-c", ("for i in $(seq %d); do /bin/true; done"):format(count) }, 1)
end
os.remove(scratch)
os.remove(scratch .. ".old")

-- The translator's slowdown: wall time over native, start-up included, on runs of about a second.
local bench = require "support.bench"
local lupe = require "lupe"

local RUNS = tonumber(os.getenv "RUNS" or 3)
local built, scratch = "build/tests/bench/programs/", "build/tests/bench/exact-"
local one_thread = { OPENBLAS_NUM_THREADS = "1" }

local function prepare(...) assert(lupe.command.run(lupe.command.resolve { ... }).status == 0) end

local function file(name, text)
  lupe.files.write(scratch .. name, text)
  return scratch .. name
end

local function source_text()
  local pieces = {}
  for _, path in ipairs { "/usr/bin/perl", "/usr/bin/bash", "docs/api.md" } do
    pieces[#pieces + 1] = assert(lupe.files.read(path))
  end
  return table.concat(pieces)
end

local PYTHON = [[
def word(i, seen):
    seen[i & 511] = str(i)
    return len(seen[i & 511]) + i % 5
seen = {}
print(sum(word(i, seen) for i in range(8000000)))]]
local PERL =
  [[my (%seen, $sum); sub word { $seen{$_[0] & 511} = "k$_[0]"; length($seen{$_[0] & 511}) + $_[0] % 5 }
$sum += word($_) for 1 .. 7000000; print $sum]]
local SQL =
  [[create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
select i, printf('%x', i * 40503 % 1000003) as name from n; create index by_name on t(name);
select count(*) from t where name like '%f%'; select count(*) from (select 1 from t group by i % 997);]]
local LUA = [[local function depth(n) return n < 2 and 1 or depth(n - 1) + depth(n - 2) end
local words = {} for i = 1, 2e6 do words[i % 999 + 1] = ("%d:%s"):format(i, depth(i % 9)):upper() end]]
local AWK =
  [[BEGIN { for (i = 0; i < 6000000; i++) { key = "k" i % 4999; sum[key] += length(key) * sqrt(i) } }]]
local TCL =
  [[proc run {} { for {set i 0} {$i < 6000000} {incr i} { dict incr seen [string range "k$i" end-2 end] } }
run]]
local CXX =
  "#include <regex>\nbool matches(const char *a, const char *b) { return std::regex_match(a, std::regex(b)); }\n"
local data = file("data", source_text())

-- Those marked `unseen` were added after the translator had been tuned.
local NUMERIC = {
  { "sparse product", built .. "numeric", "sparse" },
  { "stencil", built .. "numeric", "stencil" },
  { "FFT", built .. "numeric", "fft" },
  { "LU", built .. "numeric", "lu" },
  { "pair forces", built .. "particles", "forces", unseen = true },
  { "5 x 5 products", built .. "particles", "small" },
  { "FFTW", built .. "particles", "fftw", unseen = true },
  { "Fortran CG", built .. "gradients", unseen = true },
}
local CALL_HEAVY = {
  { "CPython", "/usr/bin/python3", "-c", PYTHON },
  { "Perl", "perl", "-e", PERL },
  { "SQLite", "sqlite3", ":memory:", SQL },
  { "g++", "g++", "-O2", "-S", "-o", "/dev/null", file("regex.cpp", CXX) },
  { "xz", "xz", "-c", data },
  { "C++ with libm", built .. "shapes" },
  { "LuaJIT's interpreter", "luajit", "-joff", "-e", LUA, unseen = true },
  { "mawk", "mawk", AWK, unseen = true },
  { "Tcl", "tclsh", file("run.tcl", TCL), unseen = true },
  { "bzip2", "bzip2", "-c", data, data, data, data, data, unseen = true },
  {
    "sort",
    "sort",
    "--parallel=1",
    "-f",
    data,
    data,
    data,
    data,
    data,
    data,
    "/usr/bin/python3",
    unseen = true,
  },
}

local function translated(group, program)
  return {
    group,
    run = { bench.lupe, "perfctr", "--source", "exact", "-g", group, "--", unpack(program, 2) },
    env = one_thread,
  }
end

-- Returns the slowdowns with FLOPS_DP and with INSTRUCTIONS, and the spread of the runs.
local function slowdown(program)
  local times = bench.compare(program[1] .. (program.unseen and " (unseen)" or ""), {
    { "native", run = { unpack(program, 2) }, env = one_thread },
    translated("FLOPS_DP", program),
    translated("INSTRUCTIONS", program),
  }, RUNS)
  return times[2].median / times[1].median,
    times[3].median / times[1].median,
    times[1].spread + times[3].spread
end

local function judge(name, programs, limits)
  local logs, worst = { 0, 0 }, { 0, 0 }
  for _, program in ipairs(programs) do
    local ratios = { slowdown(program) }
    for i = 1, 2 do
      logs[i], worst[i] = logs[i] + math.log(ratios[i]), math.max(worst[i], ratios[i])
    end
  end
  for i, group in ipairs { "FLOPS_DP", "INSTRUCTIONS" } do
    bench.target(
      ("%s, %s, geometric mean"):format(name, group),
      math.exp(logs[i] / #programs),
      limits[i].mean
    )
    bench.target(("%s, %s, worst"):format(name, group), worst[i], limits[i].worst)
  end
end

-- Programs that are kept beside the checkout, each with the slowdown of a simpler translator on it.
local function judge_reference_workloads(folder)
  if not lupe.files.exists(folder) then return print(("(%s is absent, so it is skipped)"):format(folder)) end
  local function compiled(name, ...)
    prepare("gcc", "-o", scratch .. name, folder .. name .. ".c", ...)
    return scratch .. name
  end
  for _, program in ipairs {
    { "matmul", compiled("matmul", "-O2"), "300", limit = 1.00 },
    { "triad", compiled("triad", "-O3", "-mavx2", "-mfma"), "12000000", limit = 1.44 },
    { "dgemm", compiled("dgemm", "-O2", "-lopenblas"), "32", limit = 1.08 },
    { "omp", compiled("omp", "-O3", "-mavx2", "-mfma", "-fopenmp"), "3000", limit = 1.08 },
    { "gzip", "gzip", "-c", data, data, data, data, limit = 1.17 },
    { "sqlite", "sqlite3", ":memory:", ".read " .. folder .. "q.sql", limit = 2.20 },
    { "python", "/usr/bin/python3", folder .. "loop.py", limit = 2.21 },
  } do
    local _, ratio, spread = slowdown(program)
    bench.target(program[1] .. ", allowing for the spread", ratio, program.limit * (1 + spread))
  end
end

judge("numeric", NUMERIC, { { mean = 1.10, worst = 1.30 }, { mean = 1.10, worst = 1.30 } })
judge("call-heavy", CALL_HEAVY, { { mean = 1.5, worst = 1.5 }, { mean = 1.8, worst = 1.8 } })
judge_reference_workloads "../shared/workloads/"

-- The model's slowdown, beside Cachegrind's with the same caches simulated: wall time, start-up included.
local bench = require "support.bench"
local lupe = require "lupe"

local RUNS = tonumber(os.getenv "RUNS" or 1)
local built = "build/tests/bench/programs/"
local matrix = lupe.paths.prefix .. "/share/lupe/examples/matrix/matrix"

local NUMERIC = {
  { "sparse product", built .. "numeric", "sparse" },
  { "stencil", built .. "numeric", "stencil" },
  { "FFT", built .. "numeric", "fft" },
  { "LU", built .. "numeric", "lu" },
  { "pair forces", built .. "particles", "forces" },
  { "Fortran CG", built .. "gradients" },
  { "triad from memory", "build/tests/model/scenes", "triad", 1e7, 20 },
  { "naive matrix product", matrix, "-k", 0, "-n", 600 },
}
local OTHERS = {
  { "bzip2", "bzip2", "-c", "/usr/bin/perl" },
  { "CPython", "/usr/bin/python3", "-c", "print(sum(len(str(i)) for i in range(3000000)))" },
}

local function under(command, ...) return table.move(command, 2, #command, select("#", ...) + 1, { ... }) end

local function modelled(command, group)
  return under(command, bench.lupe, "perfctr", "--source", "model", "-g", group)
end

local has_peer = bench.has "valgrind" and not os.getenv "NO_PEERS"

local function slowdown(command)
  local cases = { { "native", run = under(command) }, { "lupe -g MEM", run = modelled(command, "MEM") } }
  local peer =
    under(command, "valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null")
  cases[3] = has_peer and { "cachegrind", run = peer } or nil
  local results = bench.compare(command[1], cases, RUNS)
  if has_peer then bench.target("lupe over cachegrind", results[2].min / results[3].min, 0.25) end
  return results[2].min / results[1].min
end

local product = 1
for _, command in ipairs(NUMERIC) do
  product = product * slowdown(command)
end
bench.target("geometric mean over native, numeric code", product ^ (1 / #NUMERIC), 10)
for _, command in ipairs(OTHERS) do
  slowdown(command)
end

local function product_on(threads) return { "", matrix, "-k", 3, "-n", 1200, "-t", threads } end
local threads = bench.compare("Threads", {
  { "one", run = modelled(product_on(1), "MEM") },
  { "two", run = modelled(product_on(2), "MEM") },
}, RUNS)
bench.target("two threads over one", threads.two.min / threads.one.min, 0.75)

local function peak_kilobytes(passes)
  local launch =
    lupe.command.resolve(modelled({ "", "build/tests/model/scenes", "triad", 1e6, passes }, "MEM"))
  launch.stdout = assert(io.open("/dev/null", "w"))
  launch.stderr = launch.stdout
  return lupe.command.run(launch).usage.max_rss
end
bench.target("memory of a run ten times as long", peak_kilobytes(100) / peak_kilobytes(10), 1.05)

-- The model's slowdown, beside Cachegrind's with the same caches simulated: wall time, start-up included.
local bench = require "support.bench"
local lupe = require "lupe"

local RUNS = tonumber(os.getenv "RUNS" or 1)
local built = "build/tests/model/"
local matrix = lupe.paths.prefix .. "/share/lupe/examples/matrix/matrix"

local NUMERIC = {
  { "sparse product", built .. "numeric", "sparse" },
  { "stencil", built .. "numeric", "stencil" },
  { "FFT", built .. "numeric", "fft" },
  { "LU", built .. "numeric", "lu" },
  { "triad from memory", built .. "scenes", "triad", 1e7, 4 },
  { "naive matrix product", matrix, "-k", 0, "-n", 400 },
}
local OTHERS = {
  { "bzip2", "bzip2", "-c", "/usr/bin/bash" },
  { "CPython", "/usr/bin/python3", "-c", "print(sum(len(str(i)) for i in range(500000)))" },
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

local function product_on(threads) return { "", matrix, "-k", 3, "-n", 600, "-t", threads } end
local threads = bench.compare("Threads", {
  { "one", run = modelled(product_on(1), "MEM") },
  { "two", run = modelled(product_on(2), "MEM") },
}, RUNS)
bench.target("two threads over one", threads.two.min / threads.one.min, 0.75)

local function peak_kilobytes(passes)
  local file = os.tmpname()
  local script = ("local a = {} for i = 1, %d do a[i %% 1e5] = i end io.write(io.open('/proc/self/status'):read 'a')"):format(
    passes
  )
  lupe.measure { "MEM", source = "model", run = { "luajit", "-e", script }, stdout = file, quiet = true }
  local peak = tonumber(assert(lupe.files.read(file)):match "VmHWM:%s*(%d+)")
  os.remove(file)
  return peak
end
bench.target("memory of a run ten times as long", peak_kilobytes(2e7) / peak_kilobytes(2e6), 1.05)

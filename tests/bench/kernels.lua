-- lupe bench beside likwid-bench, and the time that the ceilings take.
-- One run of likwid-bench takes a second, so the default is a sample of the kernels; KERNELS=all compares each.
local bench = require "support.bench"
local lupe = require "lupe"
local timing = require "lupe.bench.timing"
local workgroups = require "lupe.bench.workgroups"

local PEER, RUNS, SECONDS = "/usr/bin/likwid-bench", 3, 0.05
local SAMPLE = "load_avx copy_sse copy_mem_avx daxpy_avx_fma stream triad_avx_fma peakflops_avx_fma"

local function output(words)
  local pipe = assert(io.popen(words .. " 2>/dev/null"))
  local text = pipe:read "*a"
  pipe:close()
  return text
end

-- Both programs are called alike, and both figures are means over the run.
local function rate(program, name, size, iterations)
  local report = output(("%s -t %s -w N:%dB:1 -i %d"):format(program, name, size, iterations))
  return tonumber(report:match((name:find "^peak" and "MFlops" or "MByte") .. "/s:%s*(%S+)"))
end

local function compare_kernels()
  local own, wanted = lupe.paths.prefix .. "/lib/lupe/likwid/bin/likwid-bench", os.getenv "KERNELS" or SAMPLE
  local rows, slower = { header = { "Kernel", "Level", "likwid-bench", "Lupe", "Ratio", "Spread [%]" } }, 0
  for name in (wanted == "all" and output(PEER .. " -a | sed -n 's/ - .*//p'") or wanted):gmatch "%S+" do
    for _, level in
      ipairs(lupe.bench.describe(name).unavailable and {} or workgroups.levels { lupe.cpus("N")[1] })
    do
      local size = 6144 * math.floor(level.size / 6144) -- whole passes for both
      local iterations =
        math.max(5, math.floor(lupe.bench({ name, size = size, seconds = SECONDS }).iterations))
      local theirs, ours = {}, {}
      for run = 1, RUNS do
        theirs[#theirs + 1], ours[run] = rate(PEER, name, size, iterations), rate(own, name, size, iterations)
      end
      local peer, lupes = timing.median(theirs), timing.median(ours)
      local spread = peer and math.max((theirs[#theirs] - theirs[1]) / peer, (ours[RUNS] - ours[1]) / lupes)
      rows[#rows + 1] = {
        name,
        level.name,
        peer and math.floor(peer) or false,
        math.floor(lupes),
        peer and lupes / peer or false,
        spread and 100 * spread or false,
      }
      slower = slower + (peer and lupes < peer * (1 - spread) and 1 or 0)
    end
  end
  io.stdout:write("\n", lupe.tables.text(rows))
  bench.target("kernels and levels slower than likwid-bench's by more than the spread", slower, 0)
end

local function compare_wall_time()
  local arguments = { "-t", "triad", "-w", "N:16kB:1" }
  local times = bench.compare("One figure in L1", {
    { "likwid-bench", run = { PEER, unpack(arguments) } },
    { "lupe bench", run = { bench.lupe, "bench", unpack(arguments) } },
  }, 2)
  bench.target("share of likwid-bench's time", times[2].median / times[1].median, 0.1)
end

if bench.has(PEER) then
  compare_kernels()
  compare_wall_time()
end

local figures = {}
for run = 1, 7 do
  figures[run] = lupe.bench({ "triad", size = "16kB" }).bandwidth
end
local middle = timing.median(figures)
bench.target(
  "farthest of seven figures from their median [%]",
  100 * math.max(middle - figures[1], figures[7] - middle) / middle,
  2
)

local start = bench.now()
local ceilings = lupe.roofline({ refresh = true }).ceilings
bench.target("seconds for all ceilings", bench.now() - start, 10)
for _, peak in ipairs(ceilings.peaks) do
  -- A core starts a whole number of multiply-adds in a cycle.
  local lanes = (tonumber(peak.width) or 0) / (peak.precision == "dp" and 64 or 32)
  local units = peak.one.per_cycle / 2 / math.max(lanes, 1)
  local what = ("%s, %.2f FLOPs a cycle, below its limit [%%]"):format(peak.one.kernel, peak.one.per_cycle)
  bench.target(what, 100 * (1 - units / math.ceil(units - 0.1)), 3)
end

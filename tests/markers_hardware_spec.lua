-- Regions with the CPU's counters on the stand-in kernel, whose workload runs once before each read.
local kernel = require "support.kernel"
local null = require("cjson").null
local support = require "support"
local sysfs = require "support.sysfs"

local CASES = support.root .. "/build/tests/markers/cases"
local RATES = { [0xC0] = 2000, [0x3C] = 1000, [0xC4] = 300, [0xC5] = 30, [0x81D0] = 500, [0x82D0] = 200 }
RATES[0x01C7], RATES[0x04C7], RATES[0x10C7], RATES[0x40C7] = 1, 10, 100, 1000
local FLOPS = 100 * (1 + 2 * 10 + 4 * 100 + 8 * 1000)

local function skylake(options)
  options.rates = { cpu = RATES, uncore_imc = { [0x0304] = 10, [0x0C04] = 5 } }
  return kernel.machine("skylake", options)
end

-- Each region's entries, the whole run's first entry, and the run.
local function regions_of(machine, arguments)
  local whole, document, run = machine:perfctr { "-m", unpack(arguments) }
  local regions = {}
  for _, entry in ipairs(document.results) do
    regions[entry.region] = regions[entry.region] or {}
    table.insert(regions[entry.region], entry)
  end
  return regions, whole, run
end

describe("regions with hardware counters", function()
  it("read one group once in each marker, and leave the counters to the regions", function()
    local machine = skylake {}
    local regions, whole = regions_of(machine, { "-g", "flops_dp,instructions", CASES, "shapes" })
    assert.same({ flops_dp = 3 * FLOPS, instructions = 3 * 2e5 }, regions.inner[1].total.counts)
    assert.equal("hardware", regions.inner[1].sources.flops_dp)
    assert.equal(3 * 5 * FLOPS, regions.middle[1].total.counts.flops_dp) -- five gaps, and no first use
    assert.equal("the regions have the CPU's counters", whole.missing.flops_dp)
    assert.same({}, machine:opened "^cpu")
  end)

  it("give live values by the CPU's recipe", function()
    local _, _, run = regions_of(skylake {}, { "-g", "flops_dp,instructions", CASES, "values" })
    assert.matches(("^2 1 %d 200000 1\n1 2 %d "):format(FLOPS, 2 * FLOPS), run.out)
  end)

  it("scale and mark what was multiplexed", function()
    local regions = regions_of(skylake {}, { "-g", "flops_dp,branches,loads", CASES, "idle", 1 })
    local total = regions.long[1].total
    assert.same({ flops_dp = FLOPS, branches = 3e4, loads = 5e4 }, total.counts)
    assert.equal(0.5, total.quality.loads.running_share)
  end)

  it("count groups that fit together at once", function()
    local regions = regions_of(skylake {}, { "-g", "branches,", "-g", "loads,", CASES, "idle", 1 })
    assert.same({ 3e4, 5e4 }, { regions.long[1].total.counts.branches, regions.long[2].total.counts.loads })
  end)

  it("give the others the counters in turn, unscaled", function()
    local groups = { "-g", "flops_dp,", "-g", "branches,loads", CASES }
    local step = regions_of(skylake {}, { groups[1], groups[2], groups[3], groups[4], CASES, "turns" }).step
    assert.same(
      { { flops_dp = 2 * FLOPS }, { branches = 3e4, loads = 5e4 } },
      { step[1].total.counts, step[2].total.counts }
    )
    assert.is_nil(step[1].total.quality or step[2].total.quality)
    table.move({ "idle", 1 }, 1, 2, #groups + 1, groups)
    local long = regions_of(skylake {}, groups).long
    assert.same({ FLOPS, null }, { long[1].total.counts.flops_dp, long[2].total.counts.loads })
    support.contains(long[2].missing.loads, "never switched")
  end)

  it("count a socket's events once, however many threads read them", function()
    local regions = regions_of(skylake {}, { "-g", "mem_read_bytes,", CASES, "sleepers" })
    local one_span = (1 + 2) * 2 * 10000 * 64 -- one socket and a busier one, controllers, lines, bytes
    assert.equal(3 * one_span, regions["in turn"][1].total.counts.mem_read_bytes)
    local together = regions.together[1]
    assert.is_true(together.total.counts.mem_read_bytes >= one_span)
    for _, column in ipairs(together.columns) do
      assert.equal(null, column.counts.mem_read_bytes)
    end
  end)
end)

describe("regions with energy", function()
  it(
    "have what the sensor gained in them, with its error, unless they are too short",
    support.undisturbed(function()
      local zone = "/sys/class/powercap/intel-rapl:0/"
      local tree =
        sysfs.machine():put(zone, { name = "package-0", energy_uj = 1e6, max_energy_range_uj = 2 ^ 38 })
      local script = [[
      local function gain(microjoules)
        lupe.files.write(lupe.machine.path(arg[1]), tostring(microjoules))
        assert(os.execute(arg[2]:gsub("$PPID", lupe.files.read("/proc/self/status"):match "PPid:%s*(%d+)"), nil) == 0)
      end
      gain(2e6)
      lupe.region("long", gain, 9e6)
      lupe.region("short", os.clock)]]
      local document = tree:json {
        "perfctr",
        "--json",
        "-m",
        "-g",
        "energy_pkg,",
        support.lupe_path,
        "-e",
        script,
        zone .. "energy_uj",
        support.await_wakeups("main", 10),
      }
      local whole, long, short = unpack(document.results)
      assert.same({ 8, 7 }, { whole.total.counts.energy_pkg, long.total.counts.energy_pkg })
      assert.near(0.005 / long.total.time, long.total.quality.energy_pkg.error, 1e-9)
      support.contains(short.missing.energy_pkg, "too short")
    end)
  )
end)

local cjson = require "cjson"
local support = require "support"

local a, b = support.two_cpus()
local both = a .. (b and "," .. b or "")
local paranoid = tonumber(support.read "/proc/sys/kernel/perf_event_paranoid")

local function between(low, value, high)
  assert(
    type(value) == "number" and low <= value and value <= high,
    ("%s is not in %g..%g"):format(value, low, high)
  )
end

describe("the kernel source", function()
  -- The load is two tasks with 4000 faults, 100 sleeps and 30 ms of work each.
  local function measure_load(through, tree, ...)
    local arguments = { "-g", "OS", ... }
    table.move(
      { (tree or "build") .. "/tests/programs/os_load", "2000", "100", "30" },
      1,
      4,
      #arguments + 1,
      arguments
    )
    local entry = support.perfctr(arguments, { through = through, tree = tree }).results[1]
    local counts = entry.total.counts
    between(8000, counts.page_faults, 8600)
    between(200, counts.context_switches - counts.involuntary_switches + 10, 260)
    between(0.06, counts.cpu_time, 0.5)
    assert.near(counts.cpu_time, counts.user_time + counts.system_time, 1e-5)
    assert.near(100 * counts.cpu_time / entry.total.time, entry.total.metrics["CPU utilization [%]"], 1e-9)
    return entry
  end

  it("counts threads and children", function()
    assert.equal("kernel", measure_load().sources.page_faults)
    measure_load(nil, nil, "-C", both)
  end)

  it("gives a single pinned CPU all that the total has", function()
    local entry = measure_load(nil, nil, "-C", a)
    assert.equal(a, entry.columns[1].cpu)
    assert.same(entry.total.counts, entry.columns[1].counts)
  end)

  it("gives an ordinary user true totals, and no false zero", function()
    if paranoid ~= 2 or not b then pending "this needs two CPUs and kernel.perf_event_paranoid = 2" end
    local user, tree = support.ordinary_user()
    local entry = measure_load(user, tree, "-C", both)
    assert.equal(cjson.null, entry.total.counts.cpu_migrations)
    support.contains(entry.missing.cpu_migrations, "perf_event_paranoid is 2")
    support.contains(entry.remedies["Migrations [1/s]"], "kernel.perf_event_paranoid=1")
    support.contains(entry.missing_in_columns.context_switches, "perf_event_paranoid is 2")
    assert.equal(cjson.null, entry.columns[2].counts.context_switches)
    assert.equal(cjson.null, entry.columns[2].counts.page_faults)
    between(0.03, entry.columns[2].counts.cpu_time, 0.5)
  end)

  it("works where perf_event_open is denied", function()
    local user, tree = support.ordinary_user()
    table.insert(user, tree .. "/tests/programs/deny_perf")
    local entry = measure_load(user, tree, "-C", both)
    support.contains(entry.missing.cpu_migrations, "perf_event_open is denied")
    if b then assert.equal(cjson.null, entry.columns[1].counts.cpu_time) end
  end)

  it("splits counts by CPU where it may", function()
    local entry = measure_load(nil, nil, "-C", both)
    if entry.missing.cpu_migrations or not b then
      pending "this needs two CPUs and the right to count in the kernel"
    end
    local first, second = entry.columns[1].counts, entry.columns[2].counts
    between(4000, second.page_faults, 8600)
    assert.equal(entry.total.counts.page_faults, first.page_faults + second.page_faults)
  end)

  it("opens no perf event that the run does not need", function()
    local fatal = { through = { support.program "deny_perf", "-k" } }
    assert.equal(0, support.lupe({ "perfctr", "-g", "cpu_time,page_faults", "true" }, fatal).status)
    fatal.env = { LUPE_PATH = "tests/mocks" }
    assert.equal(0, support.lupe({ "perfctr", "-C", both, "-g", "DIVIDE", "true" }, fatal).status)
  end)
end)

describe("the exact source", function()
  it("gives an ordinary user each CPU's FLOPs where perf_event_open is denied", function()
    if jit.arch ~= "x64" or not b then pending "this needs x86-64 and two CPUs" end
    local user, tree = support.ordinary_user()
    table.insert(user, tree .. "/tests/programs/deny_perf")
    local matrix = tree .. "/share/lupe/examples/matrix/matrix"
    local arguments =
      { "-C", both, "-g", "FLOPS_DP", "-g", "OS", "--native-time", matrix, "-k", 1, "-n", 128, "-t", 2 }
    local results = support.perfctr(arguments, { through = user, tree = tree }).results
    for _, column in ipairs(results[1].columns) do
      between(128 ^ 3, column.counts.flops_dp, 1.1 * 128 ^ 3)
    end
    between(1, results[2].total.counts.page_faults, 2000)
  end)
end)

describe("the probe source", function()
  it("gives a plausible clock for each CPU, and their mean", function()
    local entry = support.perfctr({ "-g", "clock", "-C", both, "true" }).results[1]
    local sum = 0
    for _, column in ipairs(entry.columns) do
      between(2e8, column.counts.clock, 7e9)
      sum = sum + column.counts.clock
    end
    assert.near(sum / #entry.columns, entry.total.counts.clock, 1)
  end)
end)

describe("the hardware source", function()
  local function machine(pmus, flags)
    local root = support.folder()
    support.write(
      root .. "/proc/cpuinfo",
      "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 254\nmodel name\t: Test\nstepping\t: 10\nflags\t\t: fpu "
        .. (flags or "")
        .. "\n"
    )
    for name, files in pairs(pmus) do
      for file, text in pairs(files) do
        support.write(("%s/sys/bus/event_source/devices/%s/%s"):format(root, name, file), text .. "\n")
      end
    end
    return root
  end

  -- The stand-in counts 1 cycle, 2 instructions, 5 branches and 6 misses in a nanosecond.
  local function measure(pmus, env)
    if not paranoid or paranoid > 2 then pending "the stand-in needs software events" end
    env.LUPE_SYSROOT, env.LD_PRELOAD = machine(pmus), support.program "libfake_pmu.so"
    env.FAKE_PMU_LOG = env.LUPE_SYSROOT .. "/log"
    local result = support.perfctr(
      { "-g", "BRANCH", "-g", "cpu_time", support.program "os_load", "0", "0", "20" },
      { env = env }
    )
    return result.results[1], result, support.read(env.FAKE_PMU_LOG)
  end
  local plain = { cpu = { type = 4 } }

  it("counts generic events in user mode, over threads and children", function()
    local entry, result, log = measure(plain, {})
    assert.equal("GenuineIntel-6-FE-A", result.machine.cpu)
    assert.equal("hardware", entry.sources.branches)
    assert.equal("native", entry.time_source)
    between(2 * 0.04e9, entry.total.counts.instructions, 2 * 0.5e9)
    assert.near(0.5, entry.total.metrics.CPI, 0.01)
    assert.near(6 / 5, entry.total.metrics["Branch misprediction ratio"], 0.02)
    assert.is_nil(entry.total.quality)
    assert.is_nil(log:find "user_only=0")
  end)

  it("scales a count that shared its counter, and marks it and its metrics", function()
    local entry = measure(plain, { FAKE_PMU_SHARE = 0.25 })
    between(2 * 0.04e9, entry.total.counts.instructions, 2 * 0.5e9)
    assert.near(0.25, entry.total.quality.instructions.running_share, 0.001)
    assert.near(0.25, entry.total.quality.CPI.running_share, 0.001)
  end)

  it("reports an event that never ran as missing, not as zero", function()
    local entry = measure(plain, { FAKE_PMU_SHARE = 0 })
    assert.equal(cjson.null, entry.total.counts.instructions)
    assert.equal("the event never got a counter", entry.missing.CPI)
  end)

  it("says that a virtual machine has no PMU, and starts nothing", function()
    local run = support.lupe(
      { "perfctr", "-g", "cycles", "echo", "ran" },
      { env = { LUPE_SYSROOT = machine({}, "hypervisor") } }
    )
    assert.same({ 125, "" }, { run.status, run.out })
    support.contains(run.err, "this virtual machine exposes no PMU")
  end)

  it("counts with this machine's PMU", function()
    local run =
      support.lupe { "perfctr", "--source", "hardware", "-g", "instructions,cycles", "--json", "true" }
    if run.status ~= 0 then pending(run.err:match ".*: ([^\n]*)") end
    between(1e4, cjson.decode(run.out).results[1].total.counts.instructions, 1e7)
  end)
end)

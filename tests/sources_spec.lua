local cjson = require "cjson"
local support = require "support"

local a, b = support.two_cpus()
local both = a .. (b and "," .. b or "")
local paranoid = tonumber(support.read "/proc/sys/kernel/perf_event_paranoid")

local between = support.between

describe("the kernel source", function()
  -- The load is two tasks with 4000 faults, 100 sleeps and 30 ms of work each.
  local function measure_load(through, tree, ...)
    local arguments = { "-g", "OS", ... }
    table.move(
      { (tree or "build") .. "/tests/programs/os_load", "2000", "100", "30", "report" },
      1,
      5,
      #arguments + 1,
      arguments
    )
    local before = support.usage "children"
    local document, run = support.perfctr(arguments, { through = through, tree = tree })
    local after, entry = support.usage "children", document.results[1]
    local counts = entry.total.counts
    local sleeps, cpu_time = run.out:match "^(%d+) (%S+)"
    between(8000, counts.page_faults, 8600)
    -- At least what the load saw of itself, and at most what it took together with Lupe.
    local voluntary = counts.context_switches - counts.involuntary_switches
    if #entry.columns > 1 then -- events may count the switches, and they miss those of an exec and an exit
      assert.is_true(counts.context_switches >= sleeps - 10 and voluntary <= after.sleeps - before.sleeps)
    else
      between(tonumber(sleeps), voluntary, after.sleeps - before.sleeps)
    end
    between(tonumber(cpu_time) - 1e-5, counts.cpu_time, after.cpu_time - before.cpu_time)
    assert.is_true(tonumber(sleeps) > 0 and counts.cpu_time >= 0.06)
    assert.near(counts.cpu_time, counts.user_time + counts.system_time, 1e-5)
    assert.near(100 * counts.cpu_time / entry.total.time, entry.total.metrics["CPU utilization [%]"], 1e-9)
    return entry
  end

  it("counts threads and children", function()
    assert.equal("kernel", measure_load().sources.page_faults)
    measure_load(nil, nil, "-C", both)
  end)

  for _, who in ipairs { "this", "an ordinary" } do
    it(("marks the totals where children were reaped with no account, for %s user"):format(who), function()
      local perf, user, tree = require "lupe.perf", nil, "build"
      if not perf.can_count(perf.software("faults", 5)) or who ~= "this" and paranoid > 2 then
        pending "perf_event_open is denied"
      end
      if who ~= "this" then
        user, tree = support.ordinary_user()
      end
      local function quality(action)
        local script = ('$SIG{CHLD} = "%s"; fork or exec @ARGV; wait'):format(action)
        local words = { "-g", "OS", "perl", "-e", script, tree .. "/tests/programs/os_load", "500", "0", "0" }
        local document = support.perfctr(words, { through = user, tree = user and tree })
        return (document.results[1].total.quality or {}).cpu_time
      end
      support.contains(quality("IGNORE").incomplete, "SIGCHLD")
      assert.is_nil(quality "DEFAULT")
    end)
  end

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
    between(0.029, entry.columns[2].counts.cpu_time, entry.total.time)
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
    local entry = support.perfctr({ "-g", "CLOCK", "-C", both, "true" }).results[1]
    local sum = 0
    for _, column in ipairs(entry.columns) do
      between(2e8, column.counts.clock, 7e9)
      sum = sum + column.counts.clock
    end
    assert.near(sum / #entry.columns, entry.total.counts.clock, 1)
  end)
end)

describe("the hardware source", function()
  local function machine(flags)
    local root = support.folder()
    support.write(
      root .. "/proc/cpuinfo",
      "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 254\nmodel name\t: Test\nstepping\t: 10\nflags\t\t: fpu "
        .. (flags or "")
        .. "\n"
    )
    return root
  end

  it("leaves this machine's PMUs alone under LUPE_IGNORE_PMU", function()
    local function sees_any(value)
      return support.lua("print(#lupe.pmu.names() > 0)", { env = { LUPE_IGNORE_PMU = value } })
    end
    local listed = require("lupe.files").list "/sys/bus/event_source/devices"
    assert.same({ "false\n", tostring(#listed > 0) .. "\n" }, { (sees_any "1"), (sees_any "") })
    support.contains(support.lupe({ "perfctr", "-g", "cycles", "true" }).err, "LUPE_IGNORE_PMU hides")
  end)

  it("says that a virtual machine has no PMU, and starts nothing", function()
    local run = support.lupe(
      { "perfctr", "-g", "cycles", "echo", "ran" },
      { env = { LUPE_SYSROOT = machine "hypervisor" } }
    )
    assert.same({ 125, "" }, { run.status, run.out })
    support.contains(run.err, "this virtual machine exposes no PMU")
  end)
end)

local support = require "support"
local sysfs = require "support.sysfs"

local ZONES, HWMON, PMU = "/sys/class/powercap/", "/sys/class/hwmon/", "/sys/bus/event_source/devices/power/"
local RANGE = 262143328850
-- The zones' numbers do not follow the sockets.
local NAMES = {
  ["0"] = "package-1",
  ["0:0"] = "dram",
  ["1"] = "package-0",
  ["1:0"] = "core",
  ["1:1"] = "dram",
  ["2"] = "psys",
}

local function machine(processor, names)
  local tree = sysfs.machine(processor)
  for zone, name in pairs(names or NAMES) do
    tree:put(
      ZONES .. "intel-rapl:" .. zone .. "/",
      { name = name, energy_uj = 1e6, max_energy_range_uj = RANGE }
    )
  end
  return tree:put(ZONES .. "intel-rapl-mmio:0/", { name = "package-0", energy_uj = 1e6 })
end

-- Shell code that moves counters to these microjoules, each in one step.
local function counters(values)
  local steps = {}
  for zone, value in pairs(values) do
    local path = "$LUPE_SYSROOT" .. (zone:find "/" and zone or ZONES .. "intel-rapl:" .. zone .. "/energy_uj")
    steps[#steps + 1] = ("echo %.0f > %s.new; mv %s.new %s;"):format(value, path, path, path)
  end
  return table.concat(steps, " ")
end

local WORK =
  counters { ["0"] = 21e6, ["0:0"] = 3e6, ["1"] = 11e6, ["1:0"] = 8e6, ["1:1"] = 2e6, ["2"] = 51e6 }

local METERS_LOOK = support.await_wakeups("others", 1)

local function measure(tree, script, ...)
  local words = { "powermeter", "--json", ... }
  local report = tree:json(table.move({ "sh", "-c", script }, 1, 3, #words + 1, words))
  local parts = {}
  for _, part in ipairs(report.domains) do
    parts[part.domain .. (part.socket and " " .. part.socket or "")] = part.energy or part.missing
  end
  return parts, report
end

local function add_thermometers(tree)
  for socket = 0, 1 do
    tree:put(("%shwmon%d/"):format(HWMON, 1 - socket), {
      name = "coretemp",
      temp1_label = "Package id " .. socket,
      temp1_input = 50000 + 15000 * socket,
      temp2_label = "Core 0",
      temp2_input = 40000 + 1000 * socket,
    })
  end
  return tree:put(HWMON .. "hwmon2/", { name = "nvme", temp1_input = 33000 })
end

describe("lupe powermeter", function()
  it("gives each socket's domains from powercap, by their names", function()
    local parts, report = measure(machine(), WORK)
    assert.same(
      { ["PKG 0"] = 10, ["PP0 0"] = 7, ["DRAM 0"] = 1, ["PKG 1"] = 20, ["DRAM 1"] = 2, PLATFORM = 50 },
      parts
    )
    assert.same({ PKG = 30, PP0 = 7, DRAM = 3, PLATFORM = 50 }, report.energy)
    assert.near(30, report.power.PKG * report.time, 1e-9)
    assert.same({ ["PKG 1"] = 20, ["DRAM 1"] = 2, PLATFORM = 50 }, (measure(machine(), WORK, "-c", "1")))
    assert.matches(
      "\nSocket 1 +PKG +20%.000 .*\nAll +PKG +30%.000 ",
      (machine():ok { "powermeter", "sh", "-c", WORK })
    )
  end)

  it("follows a counter across several wraps", function()
    local steps = {}
    for i, value in ipairs { 200e9, 100e9, 50e9, 2e6 } do
      steps[i] = counters { ["1"] = value }
    end
    assert.near((3 * RANGE + 1e6) / 1e6, measure(machine(), table.concat(steps, METERS_LOOK))["PKG 0"], 1e-6)
  end)

  it("adds a socket's dies on Intel; on AMD it counts a package once, and one core as one core", function()
    local names = { ["0"] = "package-0-die-0", ["0:0"] = "core", ["1"] = "package-0-die-1" }
    local work = counters { ["0"] = 11e6, ["0:0"] = 2e6, ["1"] = 11e6 }
    assert.same({ ["PKG 0"] = 20, ["PP0 0"] = 1 }, (measure(machine(nil, names), work)))
    assert.same({ ["PKG 0"] = 10, ["CORE 0"] = 1 }, (measure(machine("AuthenticAMD 25 17", names), work)))
  end)

  it("shows no zero for a counter that stands still, nor a sum that lacks a socket", function()
    local parts, report = measure(machine(), counters { ["0"] = 21e6, ["1"] = 11e6, ["1:1"] = 2e6 })
    support.contains(parts["DRAM 1"], "did not move")
    assert.same({ 1, { PKG = 30 } }, { parts["DRAM 0"], report.energy })
    assert.matches("^[^\n]*\n$", machine():refuses("powermeter -s 10ms", "did not move").err)
  end)

  it("says why a counter that was reset or has gone gives nothing", function()
    local tree = machine()
    os.remove(tree.root .. ZONES .. "intel-rapl:1/max_energy_range_uj")
    local parts =
      measure(tree, counters { ["1"] = 5, ["0"] = 2e6 } .. "rm $LUPE_SYSROOT" .. ZONES .. "*:2/energy_uj")
    support.contains(parts["PKG 0"], "was reset")
    support.contains(parts.PLATFORM, "No such file")
  end)

  it("prefers the power PMU, on the CPUs that it names, and fills in from powercap", function()
    -- The kernel's CPU clock stands for the counter: at 50 nJ a count it runs at 50 W.
    local counter = require("lupe.core").counter.open { type = 1, config = 0, pid = -1, cpu = 0 }
    if not counter then pending "this user may not count on whole CPUs" end
    counter:close()
    local tree = machine():put(
      PMU,
      { type = 1, cpumask = 0, ["events/energy-pkg"] = "event=0x00", ["events/energy-pkg.scale"] = "5e-8" }
    )
    local seconds, _, report = support.timed(measure, tree, WORK .. "sleep 0.3", "-c", "0")
    assert.same({ "perf", "powercap" }, { report.domains[1].via, report.domains[2].via })
    support.between(49.9 * 0.3, report.energy.PKG, 50.1 * seconds)
    tree:put(PMU, { type = 4095 })
    assert.equal(20, measure(tree, counters { ["1"] = 31e6 })["PKG 0"])
  end)

  it("reads hwmon where there is no RAPL: counters, and gauges over time", function()
    local tree = sysfs.machine()
    tree:put(HWMON .. "hwmon0/", {
      name = "power_meter",
      ["device/power1_average"] = 80e6,
      ["device/power1_oem_info"] = "Grace Power Socket 1",
    })
    tree:put(
      HWMON .. "hwmon1/",
      { name = "ina", energy1_input = 5e6, energy1_label = "board", power1_input = 1e6 }
    )
    local seconds, parts, report =
      support.timed(measure, tree, counters { [HWMON .. "hwmon1/energy1_input"] = 9e6 } .. "sleep 0.3")
    assert.equal(4, parts["ina/board"])
    support.between(80 * 0.3, parts["PKG 1"], 80 * seconds)
    support.contains(report.domains[1].substitute, "power readings")
    local fall = counters { [HWMON .. "hwmon0/device/power1_average"] = 20e6 }
    seconds, parts = support.timed(measure, tree, "sleep 0.1; " .. fall .. METERS_LOOK .. "sleep 0.3")
    support.between(80 * 0.1 + 20 * 0.3, parts["PKG 1"], 80 * (seconds - 0.3) + 20 * 0.3)
  end)

  it("passes on its command's status, and reports when Ctrl-C cuts a span short", function()
    local tree = machine()
    assert.equal(9, tree:lupe({ "powermeter", "sh", "-c", WORK .. "exit 9" }).status)
    assert.equal(127, tree:lupe("powermeter no-such-program").status)
    tree:put(HWMON .. "hwmon0/", { name = "ina", power1_input = 10e6 })
    support.run { "rm", "-r", tree.root .. ZONES }
    local interrupt = [[set -m; "$@" & set +m
      until (( 0x$(sed -n 's/^SigCgt:.//p' /proc/$!/status) & 0x4000 )); do sleep 0.01; done # it waits, and catches SIGTERM
      sleep 0.2; kill -INT $!; wait $!]]
    local run = tree:lupe("powermeter -s 1h", { through = { "bash", "-c", interrupt, "bash" } })
    assert.equal(130, run.status)
    assert.matches("\nMachine +ina/power1 +[%d.]+ +%d+%.%d+ +hwmon", run.out)
  end)

  it("says in one line that the hardware is absent, and does not start the command", function()
    for _, words in ipairs {
      "powermeter",
      "powermeter echo ran",
      "powermeter -i",
      "powermeter -t",
      "powermeter -p",
      "perfctr -g ENERGY echo ran",
    } do
      assert.matches("^[^\n]*\n$", sysfs.machine():refuses(words, " shows n").err)
    end
  end)

  it("refuses bad options", function()
    local tree = machine()
    for words, message in pairs {
      ["-s 2"] = "a time with its unit",
      ["-s 0s"] = "a time with its unit",
      ["-s 1s true"] = "exclude each other",
      ["-c 2"] = "there is no socket 2: this machine has 0-1",
      ["-c x"] = "socket numbers",
      ["-o x.csv true"] = "End it in one of .json, .txt",
    } do
      tree:refuses("powermeter " .. words, message)
    end
  end)

  it("tells an ordinary user what would allow it", function()
    local tree = machine(nil, { ["0"] = "package-0" })
    support.run { "chmod", "0", tree.root .. ZONES .. "intel-rapl:0/energy_uj" }
    for _, words in ipairs { "powermeter -s 1ms", "perfctr -g ENERGY true" } do
      local run = tree:as_user(words)
      assert.same({ 125, "" }, { run.status, run.out })
      support.contains(run.err, "`sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj`")
    end
  end)

  it("shows limits, clock ranges and turbo steps", function()
    local tree = machine("GenuineIntel 6 158"):cpufreq "intel_pstate"
    tree:register(0, 0x1AD, "000000001c1d1d1e")
    tree:put(ZONES .. "intel-rapl:1/", {
      enabled = 1,
      constraint_0_name = "long_term",
      constraint_0_power_limit_uw = 200e6,
      constraint_0_time_window_us = 999424,
      constraint_0_max_power_uw = 205e6,
      constraint_1_name = "short_term",
      constraint_1_power_limit_uw = 246e6,
      constraint_1_max_power_uw = 0,
    })
    local info = tree:json "powermeter -i --json"
    assert.same({
      domain = "PKG",
      socket = 0,
      name = "long_term",
      limit = 200,
      window = 0.999424,
      max = 205,
      enabled = true,
    }, info.limits[1])
    assert.same({ 246 }, { info.limits[2].limit, info.limits[2].max })
    assert.same({ 1, 2, 3 }, { info.clocks[1].lowest, info.clocks[1].base, info.clocks[1].highest })
    assert.same({ 4, { cores = 4, frequency = 2.8 } }, { #info.turbo_steps, info.turbo_steps[4] })
    assert.matches("\nup to 1 +3%.0\n.*long_term +200 ", (tree:ok "powermeter -i"))
    local out = tree:likwid("powermeter", "-i").out
    support.contains(
      out,
      "Base clock:\t2000.00 MHz\nMinimal clock:\t1000.00 MHz\nTurbo Boost Steps:\nC0 3000.00 MHz\nC1 2900"
    )
    support.contains(out, "Info for RAPL domain PKG:\nThermal Spec Power: 205 Watt\n")
  end)

  it("reads the core counts of a server's turbo steps from their own register", function()
    -- In a plain file the two registers would overlap.
    local code = [[
      local bytes = { [0x1AD] = { 38, 35, 30, 30, 0, 0, 0, 0 }, [0x1AE] = { 2, 16, 56, 56, 0, 0, 0, 0 } }
      lupe.core.setting.read_register = function(_, number) return bytes[number] end
      for _, step in ipairs(lupe.power.limits().turbo_steps) do print(step.cores, step.frequency) end]]
    assert.equal("2\t3.8\n16\t3.5\n56\t3\n", machine():ok { "-e", code })
  end)

  it("shows the processors' temperatures", function()
    local tree = add_thermometers(machine())
    assert.matches("Socket 1 +Package id 1 +149%.0\n", (tree:ok "powermeter -f"))
    assert.same({
      { label = "Package id 0", socket = 0, celsius = 50 },
      { label = "Core 0", socket = 0, core = 0, celsius = 40 },
    }, tree:json("powermeter -t -c 0 --json").temperatures)
    support.contains(
      tree:likwid("powermeter", "-t").out,
      "Socket 1 HWThread 2: 41 C\nSocket 1 HWThread 3: 65 C\n"
    )
    local arm =
      sysfs.machine():put("/sys/class/thermal/thermal_zone0/", { type = "cpu-thermal", temp = -5500 })
    assert.matches("Machine +cpu%-thermal +%-5%.5\n", (arm:ok "powermeter -t"))
  end)

  it("has LIKWID's layout under LIKWID's name", function()
    local out = machine():likwid("powermeter", { "-c", "1", "-M", "1", "sh", "-c", WORK }).out
    assert.matches(
      "\nRuntime: [%d.]+ s\nMeasure for socket 1 on CPU 2\nDomain PKG:\nEnergy consumed: 20 Joules\n"
        .. "Power consumed: [%d.e+]+ Watt\n",
      out
    )
  end)
end)

describe("lupe.power", function()
  it("follows wraps between two readings, and during a function that never yields", function()
    local code = [[
      local function move(microjoules)
        lupe.files.write(lupe.machine.path "/sys/class/powercap/intel-rapl:1/energy_uj", ("%.0f"):format(microjoules))
        assert(os.execute(arg[1]) == 0)
      end
      local first = lupe.power.read()
      local span = lupe.power.measure { fn = function() move(200e9) move(1e6) end }
      print(("%.5f %.5f"):format(lupe.power.read().PKG - first.PKG, span.domains[1].energy))]]
    assert.equal("262143.32885 262143.32885\n", machine():ok { "-e", code, METERS_LOOK })
  end)
end)

describe("the group ENERGY", function()
  local function entry(tree, ...)
    local words = { "perfctr", "--json", "-g", "ENERGY", ... }
    return tree:json(table.move({ "sh", "-c", WORK }, 1, 3, #words + 1, words)).results[1]
  end

  it("sums all sockets for a command that is not pinned", function()
    local found = entry(add_thermometers(machine()), "--source", "hardware")
    local metrics = found.total.metrics
    assert.same(
      { 30, 3, 57.5 },
      { metrics["Energy [J]"], metrics["Energy DRAM [J]"], metrics["Temperature [C]"] }
    )
    assert.near(30, metrics["Power [W]"] * found.total.time, 1e-9)
    assert.equal("hardware", found.sources.energy_pkg)
  end)

  it("counts the socket of pinned CPUs once", function()
    if select(2, support.two_cpus()) ~= 1 then pending "it pins to CPUs 0 and 1" end
    local found = entry(machine(), "-C", "1,0")
    assert.same({ 10, 10 }, {
      found.total.counts.energy_pkg,
      found.columns[1].counts.energy_pkg,
      found.columns[2].counts.energy_pkg,
    })
    support.contains(found.missing_in_columns["Energy [J]"], "whole socket")
  end)

  it("gives each interval of a timeline its own energy", function()
    local script = counters { ["1"] = 4e6 } .. support.await_wakeups("main", 2) .. counters { ["1"] = 9e6 }
    local tree = machine(nil, { ["1"] = "package-0" })
    local document = tree:json { "perfctr", "--json", "-g", "ENERGY", "-t", "100ms", "sh", "-c", script }
    local joules = {}
    for _, sample in ipairs(document.timeline) do
      joules[#joules + 1] = sample.total.counts.energy_pkg -- none where the counter stood still
    end
    assert.same({ { 3, 5 }, 8 }, { joules, document.results[1].total.counts.energy_pkg })
  end)

  it(
    "covers a given time, or a group's turns, and no more",
    support.undisturbed(function()
      local script = counters { ["1"] = 4e6 } .. "sleep 0.9;" .. counters { ["1"] = 9e6 }
      for _, mode in ipairs { { "-S", "600ms" }, { "-g", "OS", "-T", "600ms" } } do
        local words = { "perfctr", "--json", "-g", "ENERGY", unpack(mode) }
        table.move({ "sh", "-c", script }, 1, 3, #words + 1, words)
        local total = machine(nil, { ["1"] = "package-0" }):json(words).results[1].total
        assert.equal(3, total.counts.energy_pkg)
        assert.near(3, total.metrics["Power [W]"] * total.time, 1e-9)
      end
    end)
  )

  it(
    "is what `lupe powermeter -p` measures",
    function()
      assert.matches(
        "Group ENERGY.*\nEnergy %[J%] +30\n",
        (machine():ok { "powermeter", "-p", "sh", "-c", WORK })
      )
    end
  )

  it("says which domain the machine lacks, and measures a function", function()
    local code = [[
      local r = lupe.measure { "ENERGY", fn = function() os.execute(arg[1]) end }
      print(r.counts.energy_pkg, r.metrics["Power DRAM [W]"], r.missing.energy_dram)]]
    local out = machine(nil, { ["0"] = "package-0" }):ok { "-e", code, counters { ["0"] = 6e6 } }
    assert.equal("5\tnil\tthis machine has no energy domain DRAM\n", out)
  end)
end)

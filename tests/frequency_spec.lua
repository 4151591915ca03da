local support = require "support"
local sysfs = require "support.sysfs"

local CPU, policy = sysfs.CPU, sysfs.policy
local UNCORE = CPU .. "intel_uncore_frequency/"

local function machine(driver) return sysfs.machine():cpufreq(driver or "intel_pstate") end

local function limits(tree, cpu)
  return tree:get(policy(cpu) .. "scaling_min_freq") .. " " .. tree:get(policy(cpu) .. "scaling_max_freq")
end

local function add_uncore(tree, name, package)
  return tree:put(UNCORE .. name .. "/", {
    package_id = package,
    min_freq_khz = 800000,
    max_freq_khz = 2400000,
    initial_min_freq_khz = 800000,
    initial_max_freq_khz = 2500000,
  })
end

-- Runs Lua on files that behave as the kernel's do.
local function on_kernel(tree, code)
  return (tree:ok { "-e", 'local kernel = dofile "tests/mocks/cpufreq.lua"\n' .. code })
end

describe("lupe setfrequencies", function()
  for _, driver in ipairs { "acpi-cpufreq", "intel_pstate", "amd-pstate-epp", "cppc_cpufreq" } do
    it("sets, holds and restores on " .. driver, function()
      local tree = machine(driver)
      local before = tree:snapshot()
      local shown = tree:json "setfrequencies -g performance -f 2.0 -t 0 --json"
      assert.equal(8, #shown.cpus)
      for i, cpu in ipairs(shown.cpus) do
        assert.same(
          { i - 1, "performance", 2, 2, false },
          { cpu.id, cpu.governor, cpu.min, cpu.max, cpu.turbo }
        )
        assert.equal("2000000 2000000", limits(tree, cpu.id))
      end
      assert.equal(driver == "intel_pstate" and "1" or "", tree:get(CPU .. "intel_pstate/no_turbo"))
      tree:ok "setfrequencies -x 1 -y 1500MHz"
      assert.equal("1000000 1500000", limits(tree, 7))
      support.contains(tree:ok "setfrequencies --restore", "Restored")
      assert.same(before, tree:snapshot())
      assert.equal(
        "1500000\n",
        tree:ok("setfrequencies -f 1.5 -- cat " .. tree.root .. policy(3) .. "scaling_max_freq")
      )
      assert.same(before, tree:snapshot())
      assert.equal("Nothing had to be restored.\n", tree:ok "setfrequencies --restore")
    end)
  end

  it("changes only the listed CPUs, and says when others share their policy", function()
    local tree = machine "acpi-cpufreq"
    tree:put(policy(2), { affected_cpus = "2 6" }):put(policy(6), { affected_cpus = "" })
    local _, run = tree:ok "setfrequencies -c S1:0-1 -f 2.4"
    assert.same(
      { "1000000 3000000", "2399000 2399000", "2399000 2399000" },
      { limits(tree, 0), limits(tree, 2), limits(tree, 3) }
    )
    assert.equal("1000000 3000000", limits(tree, 7))
    support.contains(run.err, "CPUs 6 share")
  end)

  it("switches turbo for some CPUs where each policy has a switch", function()
    local tree = machine "amd-pstate-epp"
    tree:ok "setfrequencies -c 1 -t 0"
    assert.same(
      { "1", "1", "0" },
      { tree:get(CPU .. "cpufreq/boost"), tree:get(policy(0) .. "boost"), tree:get(policy(1) .. "boost") }
    )
    support.contains(select(2, machine():ok "setfrequencies -c 1 -t 0").err, "for all CPUs at once")
  end)

  it("sets the energy preference by name or number", function()
    local tree, arm = machine(), machine "cppc_cpufreq"
    tree:ok "setfrequencies --epp Balance-Power"
    arm:ok "setfrequencies --epp power"
    assert.equal("balance_power", tree:get(policy(5) .. "energy_performance_preference"))
    assert.equal("255", arm:get(policy(5) .. "energy_performance_preference_val"))
    tree:refuses("setfrequencies --epp 256", "unknown energy preference")
    machine("acpi-cpufreq"):refuses("setfrequencies --epp power", "has no energy preference")
  end)

  it("sets the uncore range of the listed CPUs' sockets", function()
    local tree = add_uncore(add_uncore(machine(), "package_00_die_00"), "package_01_die_00")
    local function range(name)
      return tree:get(UNCORE .. name .. "/min_freq_khz") .. " " .. tree:get(UNCORE .. name .. "/max_freq_khz")
    end
    tree:ok "setfrequencies -c 2 --umin 1.2 --umax 2.3"
    assert.same(
      { "800000 2400000", "1200000 2300000" },
      { range "package_00_die_00", range "package_01_die_00" }
    )
    tree:refuses("setfrequencies --umax 2.25", "steps of 0.1 GHz")
    tree:refuses("setfrequencies --umax 2.6", "outside the range of the uncore of socket 0 (0.8 to 2.5 GHz)")
    tree:refuses("setfrequencies --umax 1.0", "would lie above its maximum")
    tree:ok "setfrequencies -ureset"
    assert.equal("800000 2500000", range "package_01_die_00")
    add_uncore(tree, "uncore00", 0):ok "setfrequencies --umin 2"
    assert.same({ "800000 2500000", "2000000 2400000" }, { range "package_00_die_00", range "uncore00" })
  end)

  it("refuses what the kernel would bend, before any change", function()
    local tree = machine "acpi-cpufreq"
    for words, message in pairs {
      ["-g performance -f 3.5"] = "3.5 GHz is outside the range of CPU 0 (1 to 3 GHz)",
      ["-f 2000000"] = "Frequencies are in GHz",
      ["-f 0"] = "outside the range",
      ["-f 2,0"] = "takes a frequency",
      ["-f nan"] = "takes a frequency",
      ["-f 1.7"] = "Choose from 1, 1.5, 2, 2.399, 3.",
      ["-f 2 -x 1"] = "excludes a minimum",
      ["-x 2 -y 1.5"] = "would lie above its maximum",
      ["-g perfromance"] = "Did you mean performance?",
      ["-t 2"] = "-t takes 0|1",
      ["-c 9 -f 2"] = "CPU 9",
      ["-f 2 --umin 1"] = "intel_uncore_frequency driver is absent",
      ["-f 2 no-such-program"] = "command not found",
      ["true"] = "no setting to hold",
      ["--restore -f 2"] = "--restore takes no setting",
    } do
      tree:refuses("setfrequencies " .. words, message)
    end
  end)

  it("says in one line that there is no driver", function()
    for _, words in ipairs { "-p", "-l", "-m", "-f 2", "-t 0", "--json" } do
      assert.matches(
        "^[^\n]*\n$",
        sysfs.machine():refuses("setfrequencies " .. words, "no cpufreq driver").err
      )
    end
  end)

  it("has LIKWID's layout and -reset under LIKWID's name", function()
    local tree = machine "acpi-cpufreq"
    assert.equal("Available frequencies:\n1.0 1.5 2.0 2.399 3.0\n", tree:likwid("setFrequencies", "-l").out)
    assert.equal(
      "Available governors:\nuserspace performance schedutil\n",
      tree:likwid("setFrequencies", "-m").out
    )
    assert.same({ status = 0, out = "", err = "" }, tree:likwid("setFrequencies", "-f 2.0"))
    tree:likwid("setFrequencies", "-reset")
    support.contains(
      tree:likwid("setFrequencies", "-c 1 -p").out,
      "\nHWThread 1: governor  performance min/cur/max 1.0/1.5/3.0 GHz Turbo 0\n"
    )
    assert.equal(1, tree:likwid("setFrequencies", "-f 9").status)
  end)
end)

describe("on a kernel that clamps, delays and refuses", function()
  it("moves both limits past each other, up and down", function()
    local out = on_kernel(
      machine(),
      [[
      for _, clock in ipairs { 1.2, 2.8, 1.1 } do
        lupe.frequency.with({ frequency = clock }, function()
          lupe.frequency.with({ frequency = 4 - clock }, function() end)
          print(kernel.value(0, "scaling_min_freq"), kernel.value(7, "scaling_max_freq"))
        end)
      end
      print(kernel.value(0, "scaling_min_freq"), kernel.value(7, "scaling_max_freq"))]]
    )
    assert.equal("1200000\t1200000\n2800000\t2800000\n1100000\t1100000\n1000000\t3000000\n", out)
  end)

  it("undoes everything when a limit does not read back, or a write fails half-way", function()
    local tree = machine()
    local before = tree:snapshot()
    local out = on_kernel(
      tree,
      [[
      print(pcall(lupe.frequency.set, { turbo = false, governor = "performance", max = 2.5 }))
      kernel.refuse = "policy5/scaling_governor"
      print(pcall(lupe.frequency.set, { governor = "performance", frequency = 1.5 }))
      kernel.refuse = nil
      print(pcall(lupe.frequency.set, { governor = "performance", preference = "power" }))
      print(#lupe.frequency.restore(), kernel.value(0, "scaling_max_freq"))]]
    )
    support.contains(out, "policy0/scaling_max_freq to 2500000: it reads 2000000 afterwards")
    support.contains(
      out,
      "policy5/scaling_governor to performance: Invalid argument\n  All settings are as they were."
    )
    support.contains(out, "allows no other preference")
    support.contains(out, "\n0\t3000000\n")
    assert.same(before, tree:snapshot())
  end)

  it("puts back the preference that a governor has moved, and accepts `default`", function()
    local out = on_kernel(
      machine "amd-pstate-epp",
      [[
      local function show() print(kernel.value(2, "energy_performance_preference")) end
      lupe.frequency.with({ governor = "performance" }, show)
      lupe.frequency.with({ preference = "default" }, show)
      show()]]
    )
    assert.equal("performance\nbalance_performance\nbalance_power\n", out)
  end)

  it("keeps a maximum across the boost switch", function()
    local out = on_kernel(
      machine "acpi-cpufreq",
      [[
      lupe.frequency.set { max = 1.5, cpus = 1 }
      local function show() print(kernel.value(0, "scaling_max_freq"), kernel.value(1, "scaling_max_freq")) end
      lupe.frequency.with({ turbo = false }, show)
      show()]]
    )
    assert.equal("2000000\t1500000\n3000000\t1500000\n", out)
  end)

  it("does not leave the base clock as a limit after a hold without turbo", function()
    local out = on_kernel(
      machine():put(CPU, { ["intel_pstate/no_turbo"] = 1 }),
      [[
      local function show() print(kernel.value(0, "scaling_max_freq")) end
      lupe.frequency.with({ frequency = 1.5 }, show)
      lupe.frequency.with({ frequency = 2.8, turbo = true }, show)
      show()
      lupe.frequency.set { turbo = true }
      show()]]
    )
    assert.equal("1500000\n2800000\n2000000\n3000000\n", out)
  end)

  it("keeps on record what it cannot put back", function()
    local out = on_kernel(
      machine(),
      [[
      print(pcall(lupe.frequency.with, { max = 2.5 }, function() kernel.refuse = "policy3/scaling_max" end))
      print(kernel.value(3, "scaling_max_freq"), kernel.value(4, "scaling_max_freq"))
      kernel.refuse = nil
      print(#lupe.frequency.restore(), kernel.value(3, "scaling_max_freq"))]]
    )
    support.contains(out, "`lupe setfrequencies --restore` tries again.\n2500000\t3000000\n1\t3000000\n")
  end)
end)

describe("a recorded machine", function()
  -- CPUs, driver, and a frequency that CPU 1 offers.
  local expected = {
    ["20em64t-hybrid-1p6c2t+2ca4co1t"] = { 20, "intel_pstate", 1.7 },
    ["32amd64-4s2n4c-cgroup2"] = { 32, "powernow-k8", 1.4 },
    ["32em64t-2n8c+dax+nvme+mic+dimms"] = { 16, "acpi-cpufreq", 2.2 },
    ["nvidia-dgx-gb10"] = { 20, "cppc_cpufreq", 2 },
  }
  local names = sysfs.recorded_names()
  if not names[1] then it("is read", function() pending "the recorded machines are absent" end) end
  for _, name in ipairs(names) do
    it(name .. " is read, held and put back", function()
      local tree, known = sysfs.recorded(name), expected[name]
      assert.matches("^[^\n]*no energy counters[^\n]*\n$", tree:lupe("powermeter -s 1ms").err)
      assert.equal(125, tree:lupe("features -d HW_PREFETCHER").status)
      if not known then return support.contains(tree:lupe("setfrequencies -p").err, "no cpufreq driver") end
      local before = tree:snapshot()
      local held = tree:json(("setfrequencies -g performance -f %g --json true"):format(known[3]))
      assert.same(known, { #held.cpus, held.cpus[2].driver, held.cpus[2].min })
      assert.equal(known[3], held.cpus[#held.cpus].max)
      assert.same(before, tree:snapshot())
    end)
  end
end)

local support = require "support"
local sysfs = require "support.sysfs"

local INTEL, AMD = 0x1A4, 0xC0000108
local HUGE, SMT = "/sys/kernel/mm/transparent_hugepage/enabled", sysfs.CPU .. "smt/control"
local BALANCING = "/proc/sys/kernel/numa_balancing"

local function machine(processor, register, digits)
  local tree = sysfs.machine(processor)
  for cpu = 0, 7 do
    tree:register(cpu, register or INTEL, digits or "f00000000000ff20")
  end
  return tree:put("", { [HUGE] = "always [madvise] never", [SMT] = "on", [BALANCING] = 1 })
end

local function states(tree, words)
  local by_name = {}
  for _, feature in ipairs(tree:json("features --json " .. (words or "")).features) do
    by_name[feature.name] = feature.state
  end
  return by_name
end

describe("lupe features", function()
  it("changes only a prefetcher's own bit, on the listed CPUs", function()
    local tree = machine()
    for name, digits in pairs { HW = "21", CL = "22", DCU = "24", IP = "28" } do
      tree:ok(("features -c 1,2 -d %s_PREFETCHER"):format(name))
      assert.same(
        { "f00000000000ff20", "f00000000000ff" .. digits },
        { tree:register(0, INTEL), tree:register(2, INTEL) }
      )
      assert.same(
        { "mixed", "off" },
        { states(tree)[name .. "_PREFETCHER"], states(tree, "-c 1")[name .. "_PREFETCHER"] }
      )
      support.contains(tree:ok "features -l", "off (CPUs 1-2), on (CPUs 0,3-7)")
      tree:ok(("features -e %s_prefetcher"):format(name:lower()))
      assert.equal("f00000000000ff20", tree:register(2, INTEL))
    end
  end)

  it("restores its own bit, and not one that another program has changed meanwhile", function()
    local tree = machine()
    tree:ok "features -d HW_PREFETCHER"
    tree:register(3, INTEL, "f00000000000ff61")
    tree:ok "features --restore"
    assert.same(
      { "f00000000000ff20", "f00000000000ff60" },
      { tree:register(2, INTEL), tree:register(3, INTEL) }
    )
  end)

  it("knows AMD's register from Zen 3 on", function()
    local tree = machine("AuthenticAMD 25 17", AMD, "00000000000003c0")
    tree:ok "features -d HW_PREFETCHER,UP_DOWN_PREFETCHER -d DCU_PREFETCHER"
    assert.equal("00000000000003e9", tree:register(7, AMD))
    assert.same({ "on", "on" }, { states(tree).IP_PREFETCHER, states(tree).REGION_PREFETCHER })
    tree:refuses("features -d CL_PREFETCHER", "no switch for it")
  end)

  it("follows the layouts of Xeon Phi, Core 2 and hybrid CPUs", function()
    local phi, old, hybrid =
      machine "GenuineIntel 6 87", machine("GenuineIntel 6 23", 0x1A0), machine "GenuineIntel 6 151"
    phi:ok "features -d HW_PREFETCHER"
    old:ok "features -d IP_PREFETCHER"
    assert.same(
      { "f00000000000ff22", "f00000800000ff20" },
      { phi:register(0, INTEL), old:register(0, 0x1A0) }
    )
    hybrid:put("/sys/bus/event_source/devices/cpu_core/", { cpus = "0-1,4-5" })
    hybrid:refuses("features -c 1,2 -d CL_PREFETCHER", "no switch for it")
    hybrid:ok "features -d CL_PREFETCHER"
    assert.same(
      { "f00000000000ff22", "f00000000000ff20" },
      { hybrid:register(1, INTEL), hybrid:register(2, INTEL) }
    )
  end)

  it("touches no register of a model that it does not know", function()
    for _, processor in ipairs { "GenuineIntel 6 254", "GenuineIntel 19 1", "AuthenticAMD 23 49" } do
      local tree = machine(processor)
      assert.matches("^[^\n]*\n$", tree:refuses("features -d SMT,HW_PREFETCHER", "is not known").err)
      assert.is_nil(states(tree).HW_PREFETCHER)
    end
  end)

  it("holds SMT, turbo, NUMA balancing and huge pages for a command", function()
    local tree = machine():cpufreq "intel_pstate"
    local before, files = tree:snapshot(), {}
    for i, path in ipairs { SMT, sysfs.CPU .. "intel_pstate/no_turbo", BALANCING, HUGE } do
      files[i] = tree.root .. path
    end
    local out =
      tree:ok("features -d smt,turbo,numa-balancing,HW_PREFETCHER -e thp -- cat " .. table.concat(files, " "))
    assert.equal("off\n1\n0\nalways\n", out)
    assert.same(before, tree:snapshot())
    assert.same(
      { "off", "madvise" },
      { states(tree, "-d HUGE_PAGES").HUGE_PAGES, states(tree, "-e HUGE_PAGES=madvise").HUGE_PAGES }
    )
  end)

  it("restores the registers of CPUs that went offline with SMT", function()
    local tree = machine()
    local before = tree:snapshot()
    local code = [[
      local open = io.open
      local function folder(cpu, gone) return lupe.machine.path("/dev/cpu/" .. cpu .. (gone and ".gone" or "")) end
      function io.open(path, mode)
        local switching = path:find "smt/control" and mode:find "w"
        for cpu = 4, switching and 7 or 0 do
          local gone = not lupe.files.exists(folder(cpu))
          assert(os.rename(folder(cpu, gone), folder(cpu, not gone)))
        end
        return open(path, mode)
      end
      lupe.features.with({ SMT = false, HW_PREFETCHER = false }, function()
        local states = lupe.features.read().HW_PREFETCHER.states
        print(states[3], states[4])
      end)]]
    assert.equal("off\tnil\n", tree:ok { "-e", code })
    assert.same(before, tree:snapshot())
  end)

  it("does the same from Lua", function()
    local tree = machine()
    local code = [[
      local function show() local all = lupe.features.read "0" print(all.IP_PREFETCHER.state, all.SMT.state) end
      lupe.features.with({ IP_PREFETCHER = false, smt = "off" }, show)
      show()]]
    assert.equal("off\toff\non\ton\n", tree:ok { "-e", code })
  end)

  it("refuses bad requests before any change", function()
    local tree = machine():put("", { [SMT] = "forceoff" })
    for words, message in pairs {
      ["-d HW_PREFETCHR"] = "Did you mean HW_PREFETCHER?",
      ["-d NUMA_BALANCING -e numa_balancing"] = "two states",
      ["-e HUGE_PAGES=often"] = "unknown mode of HUGE_PAGES",
      ["-e HW_PREFETCHER=2"] = "either on or off",
      ["-d HUGE_PAGES=never"] = "a mode is given with -e",
      ["-d HW_PREFETCHER -e SMT"] = "forced off",
      ["-d NUMA_BALANCING,TURBO"] = "no cpufreq driver",
      ["-d ,"] = "is empty",
      ["-d cpus"] = "unknown feature",
      ["true"] = "no feature to hold",
    } do
      tree:refuses("features " .. words, message)
    end
    sysfs.machine():refuses("features -d HW_PREFETCHER", "sudo modprobe msr")
    sysfs.machine():refuses("features -l", "no feature can be read here")
  end)

  it("shows an ordinary user what needs no root", function()
    local tree = machine()
    support.run { "chmod", "-R", "a-rw,a+X,u+w", tree.root .. "/dev/cpu/0/msr" }
    local run = tree:as_user "features -c 0"
    assert.matches("\nHW_PREFETCHER +%- .*\nHUGE_PAGES +madvise .*only root may read", run.out)
  end)

  it("has LIKWID's layout under LIKWID's name", function()
    local tree = machine()
    assert.equal(
      "Disabled CL_PREFETCHER for HWThread 1\n",
      tree:likwid("features", "-c 1 -d CL_PREFETCHER").out
    )
    local start =
      "Feature               HWThread 0\tHWThread 1\t\nHW_PREFETCHER         on\ton\t\nCL_PREFETCHER         on\toff\t\n"
    assert.equal(start, tree:likwid("features", "-c 0,1 -l").out:sub(1, #start))
    support.contains(tree:likwid("features", "-a").out, "\tHW_PREFETCHER*\n")
  end)
end)

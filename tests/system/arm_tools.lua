-- The whole tree builds for AArch64, and its tools work there. tests/system/qemu.lua checks the counts.
local aarch64 = require "support.aarch64"
local support = require "support"

describe("on AArch64", function()
  local obstacle, cases, warnings = aarch64.obstacle(), nil, nil
  if obstacle then
    return it("the tools work", function() pending(obstacle) end)
  end
  lazy_setup(function()
    cases, warnings = aarch64.run "tools.lua"
  end)

  it("the build has no warning", function() assert.is_nil(warnings) end)

  for name, source in pairs {
    exact = "exact",
    prompt_under_exact = "exact",
    profile = "exact",
    model = "model",
    diagnose = "model",
  } do
    it(name .. " says that it is not available", function()
      assert.same({ name == "prompt_under_exact" and 1 or 125, "" }, { cases[name].status, cases[name].out })
      support.contains(cases[name].err, ("the %s source is available on x86-64 only"):format(source))
    end)
  end

  it("topology names the CPU, and gives no size to a cache that the firmware leaves without", function()
    local machine = require("lupe.json").decode(cases.topology.out)
    assert.same({ "Arm Neoverse N1", 2 }, { machine.name, #machine.cpus })
    assert.same({ 1 }, { machine.caches[1].level, machine.caches[1].size })
  end)

  for name, pattern in pairs {
    drawings = "\nSize:\t+%-\n",
    doctor = "yes +Hardware counters",
    report = "<html.*Arm Neoverse N1.*loop",
    pin = "^Cpus_allowed_list:\t1\n$",
    tree = "\n└─ loop +%d",
    compare = "\nB +/loop 2 +3 +0\n",
    bench = "NEON, FMA.*\n16 KiB +1 +%d",
    snippet = "\nthroughput +%d",
    roofline = "DP 128%-bit %d",
    memsweeper = "MiB",
    events = "INST_RETIRED",
    prompt = "^42\n$",
    luajit = "^2 CPUs\n$",
    likwid = "CPU type:\tArm Neoverse N1.*Group 1: BRANCH",
    manuals = "%.TH ",
    matrix = "the result is right",
  } do
    it(name .. " works", function()
      assert.equal(0, cases[name].status, cases[name].err)
      assert.matches(pattern, cases[name].out)
    end)
  end
end)

local cjson = require "cjson"
local machines = require "support.machines"
local support = require "support"

local contains = support.contains
local PARANOID = "/proc/sys/kernel/perf_event_paranoid"

-- The findings of a check on a built machine, by subject.
local function examine(check, changes)
  local run = support.lupe(
    { "doctor", "--json", check },
    { env = { LUPE_SYSROOT = machines.two_sockets(changes) } }
  )
  local by_subject = {}
  for _, finding in ipairs(cjson.decode(run.out).findings) do
    by_subject[finding.subject] = finding
  end
  return by_subject
end

local function is_mended_by(finding, command)
  assert.is_false(finding.ok)
  contains(finding.remedy, "`" .. command .. "`")
end

describe("lupe doctor", function()
  it("runs every check, as root and as an ordinary user", function()
    local through, tree = support.ordinary_user()
    for _, options in ipairs { {}, { through = through, tree = tree } } do
      local run = support.lupe({ "doctor" }, options)
      assert.same({ 0, "" }, { run.status, run.err })
      assert.matches("^What can be measured\n.*\nWhat can be set\n.*\nWhat disturbs timings\n", run.out)
      assert.is_nil(run.out:find "the check failed", run.out)
    end
  end)

  it("tells a hypervisor from a missing driver", function()
    local guest = examine("counters", { ["/proc/cpuinfo"] = "flags : fpu hypervisor" })
    contains(guest["Hardware counters"].detail, "virtual machine")
    contains(guest["Memory controllers"].detail, "hypervisor")
    is_mended_by(examine("counters")["Memory controllers"], "sudo modprobe intel-uncore")
    assert.is_true(
      examine("counters", { ["/sys/bus/event_source/devices/uncore_imc_0/type"] = 14 })["Memory controllers"].ok
    )
  end)

  it("gives an ordinary user the command that allows whole CPUs", function()
    if (tonumber(support.read(PARANOID)) or 0) <= 0 then pending "this kernel allows it already" end
    local through, tree = support.ordinary_user()
    local run = support.lupe({ "doctor", "--json", "counters" }, { through = through, tree = tree })
    local finding = cjson.decode(run.out).findings[2]
    if finding.detail:find "perf_event_open is denied" then pending "a sandbox denies perf_event_open" end
    is_mended_by(finding, "sudo sysctl kernel.perf_event_paranoid=0")
  end)

  it("finds a sandbox", function()
    local run = support.lupe({ "doctor", "counters" }, { through = { support.program "deny_perf" } })
    assert.matches("no +Whole CPUs", run.out)
  end)

  it("finds shared and unequal cores", function()
    local changes = {}
    for id = 0, 7 do
      changes[("/sys/devices/system/cpu/cpu%d/cpufreq/cpuinfo_max_freq"):format(id)] = ({
        5000000,
        4900000,
        3000000,
        3000000,
      })[id % 4 + 1]
    end
    local found = examine("cores", changes)
    is_mended_by(found["Shared cores"], "lupe pin -c N:0-3 COMMAND")
    is_mended_by(found["Kinds of core"], "lupe pin -c 0-1,4-5 COMMAND")
    assert.is_nil(examine("cores")["Kinds of core"])
  end)

  it("finds load, stolen time and a quota", function()
    local found = examine("load", {
      ["/proc/loadavg"] = "3.50 1.00 1.00 2/100 7",
      ["/proc/stat"] = "cpu  50 0 10 35 0 0 0 5 20 0",
      ["/proc/self/cgroup"] = "0::/job",
      ["/proc/self/mountinfo"] = "30 1 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw",
      ["/sys/fs/cgroup/job/cpu.max"] = "250000 100000",
    })
    assert.is_false(found["Other programs"].ok)
    contains(found["Virtual machine"].detail, "5.0% of the time")
    is_mended_by(found["CPU quota"], "lupe pin -c N:0-1 COMMAND")
    local quiet = examine("load", { ["/proc/loadavg"] = "0.05 1.00 1.00 2/100 7" })
    assert.same({ true }, { quiet["Other programs"].ok, quiet["Virtual machine"], quiet["CPU quota"] })
  end)

  it("finds the kernel's own noise", function()
    local clocks = "/sys/devices/system/clocksource/clocksource0/"
    local found = examine("kernel", {
      ["/proc/sys/kernel/randomize_va_space"] = 2,
      ["/proc/meminfo"] = "SwapTotal: 4096 kB\nSwapFree: 1024 kB",
      [clocks .. "current_clocksource"] = "hpet",
      [clocks .. "available_clocksource"] = "tsc hpet",
    })
    is_mended_by(found["Random addresses"], "setarch -R COMMAND")
    contains(found.Swap.detail, "3 MiB is in use")
    is_mended_by(found.Timer, "echo tsc | sudo tee " .. clocks .. "current_clocksource")
  end)

  it("takes a user's checks, and survives a broken one", function()
    local folder = support.folder()
    support.write(folder .. "/checks/a.lua", 'return function() return { { area = "nose" } } end')
    support.write(
      folder .. "/checks/b.lua",
      'return function() return { { area = "noise", subject = "Backup", ok = false, detail = "it runs" } } end'
    )
    local run = support.lupe({ "doctor", "a", "b" }, { env = { LUPE_PATH = folder } })
    assert.matches("the check failed:%s+%S+/a.lua: a finding needs", run.out)
    contains(run.out, "  noisy  Backup  it runs\n")
    contains(support.lupe({ "doctor", "kernal" }).err, "Did you mean kernel?")
  end)
end)

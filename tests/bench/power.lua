-- What the energy meter adds to a command, and how holding a setting grows with the machine. The sensors and
-- settings are plain files, so the kernel's own time for them is left out.
local bench = require "support.bench"
local sysfs = require "support.sysfs"

local metered = sysfs.machine()
for zone, name in pairs { ["0"] = "package-0", ["0:0"] = "dram", ["1"] = "package-1", ["1:0"] = "dram" } do
  metered:put("/sys/class/powercap/intel-rapl:" .. zone .. "/", { name = name, energy_uj = 1 })
end
local env = { LUPE_SYSROOT = metered.root }
bench.compare("Energy of a command", {
  { "true", run = { "true" } },
  { "lupe.power.measure", run = { bench.lupe, "-e", "lupe.power.measure { run = { 'true' } }" }, env = env },
  { "lupe perfctr -g ENERGY", run = { bench.lupe, "perfctr", "-g", "ENERGY", "true" }, env = env },
}, 51)

local cases = {}
for i, count in ipairs { 8, 384, 3840 } do
  local tree = sysfs.machine():cpufreq("intel_pstate", count)
  cases[i] = {
    count .. " CPUs",
    run = { bench.lupe, "setfrequencies", "-f", "2", "-t", "0", "true" },
    env = { LUPE_SYSROOT = tree.root },
  }
end
local held = bench.compare("Holding a frequency", cases, 3)
bench.target("Ten times the CPUs, in times the time", held[3].median / held[2].median, 15)

-- What tests/system/qemu.lua runs inside the emulated machine.
local lupe = require "lupe"

local case = dofile "/case.lua"

local function perfctr(name, words, as_user)
  case(name, { "perfctr", "--json", unpack(words) }, as_user and { "/loop", "-u", "/lupe/bin/lupe" })
end

local function set_paranoid(level) lupe.files.write("/proc/sys/kernel/perf_event_paranoid", level) end

-- Twelve events that differ only in bits which the driver ignores, so that each needs a counter of its own.
local many = {}
for i = 1, 12 do
  many[i] = ("e%d = 'cpu/event=0x08,config2=%d/'"):format(i, i)
end
lupe.files.write("/MANY.lua", ("return { events = { %s } }"):format(table.concat(many, ", ")))

perfctr("short", { "-g", "instructions,cycles", "/loop", 1e6 })
perfctr("long", { "-g", "instructions,cycles", "/loop", 11e6 })
perfctr("threads", { "-g", "instructions", "--per-thread", "/loop", 1e6, 2e6, 3e6 })
perfctr("pinned", { "-g", "instructions", "-C", "0,1", "/loop", 1e6, 2e6 })
perfctr("marked", { "-g", "instructions", "-C", "0,1", "-m", "/marked" })
perfctr("multiplexed", { "-g", "/MANY.lua", "/loop", 2e8 })
perfctr("whole CPUs", { "-g", "instructions", "-C", "1", "--system-wide", "/loop", 1e7 })
-- The emulator runs one CPU at a time, and for long, so a sample of the other would come late.
local both = lupe.pin "0"
perfctr("timeline", { "-g", "instructions", "-t", "10ms", "/loop", 5e7 })
perfctr("rotation", { "-g", "instructions", "-g", "cycles", "-T", "10ms", "/loop", 5e7 })
lupe.pin(both)
case("validation", { "doctor", "--validate", "--json" })
set_paranoid "3"
perfctr("level 3", { "-g", "instructions", "/loop", 1e6 }, true)
set_paranoid "2"
perfctr("level 2", { "-g", "instructions", "--per-thread", "/loop", 1e6, 2e6 }, true)
perfctr("level 2, whole CPUs", { "-g", "instructions", "-S", "10ms" }, true)
set_paranoid "0"
perfctr("level 0, whole CPUs", { "-g", "instructions", "-S", "10ms" }, true)
print "FINISHED"

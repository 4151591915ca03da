-- The processor's counters: for one's own programs, and for whole CPUs and sockets.
local machine = require "lupe.machine"
local sources = require "lupe.sources"

local SYS_ADMIN, PERFMON = 21, 38
local MEMORY_PMUS = { "^uncore_imc", "^amd_umc", "^amd_df", "^nvidia_scf", "^hisi_.*ddrc", "^arm_dmc" }
local DRIVERS = { GenuineIntel = "intel-uncore", AuthenticAMD = "amd-uncore" }

---@param capability integer
---@return boolean
local function is_capable(capability)
  local mask = (machine.read "/proc/self/status" or ""):match "CapEff:%s*%x-(%x%x%x%x%x%x%x%x%x%x%x%x)%f[%X]"
  -- Capabilities within a user namespace do not count.
  local outermost = (machine.read "/proc/self/uid_map" or "0 0 4294967295"):find "4294967295"
  return outermost ~= nil and math.floor(tonumber(mask or "0", 16) / 2 ^ capability) % 2 == 1
end

---@return lupe.Finding
local function own_programs()
  local ok, refusal = sources.find("hardware").offers("cycles", {})
  return {
    area = "measure",
    subject = "Hardware counters",
    ok = ok,
    detail = refusal and refusal.reason or "cycles and the other events of your own programs",
    remedy = refusal and refusal.remedy,
  }
end

---@return lupe.Finding
local function whole_cpus()
  local level = machine.number "/proc/sys/kernel/perf_event_paranoid"
  local finding =
    { area = "measure", subject = "Whole CPUs", ok = false, detail = "the kernel has no perf_event" }
  if not level then return finding end
  local perf = require "lupe.perf"
  finding.ok = level <= 0 or is_capable(SYS_ADMIN) or level <= 2 and is_capable(PERFMON)
  finding.detail = ("kernel.perf_event_paranoid is %d, %s"):format(
    level,
    finding.ok and "and this process may count all work"
      or "which forbids counting others' work, uncore events and energy"
  )
  finding.remedy = not finding.ok and "`sudo sysctl kernel.perf_event_paranoid=0` allows it." or nil
  local _, refusal = perf.can_count(perf.task_clock)
  if finding.ok and refusal then -- a sandbox, whatever the level
    finding.ok, finding.detail, finding.remedy = false, refusal.reason, refusal.remedy
  end
  return finding
end

---@return lupe.Finding
local function memory_controllers()
  local found = 0
  for _, name in ipairs(machine.list "/sys/bus/event_source/devices") do
    for _, pattern in ipairs(MEMORY_PMUS) do
      found = found + (name:find(pattern) and 1 or 0)
    end
  end
  local finding = { area = "measure", subject = "Memory controllers", ok = found > 0 }
  local processor = machine.processor()
  local driver = DRIVERS[processor.key:match "^%a*"]
  if found > 0 then
    finding.detail = ("the kernel offers %s for memory traffic"):format(
      require("lupe.text").counted(found, "PMU")
    )
  elseif processor.virtual then
    finding.detail = "a hypervisor hides their counters"
  else
    finding.detail = "no driver for their counters is loaded"
    finding.remedy = driver and ("`sudo modprobe %s` loads it."):format(driver)
  end
  return finding
end

---@type lupe.Check
return function()
  local findings = { own_programs(), whole_cpus(), memory_controllers() }
  if findings[1].ok and machine.number "/proc/sys/kernel/nmi_watchdog" == 1 then
    findings[4] = {
      area = "measure",
      subject = "All counters",
      ok = false,
      detail = "the NMI watchdog holds one on each CPU, so large groups take turns",
      remedy = "`sudo sysctl kernel.nmi_watchdog=0` frees it.",
    }
  end
  return findings
end

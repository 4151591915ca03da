-- The processor's counters: for one's own programs, and for whole CPUs and sockets.
local machine = require "lupe.machine"
local sources = require "lupe.sources"

local MEMORY_PMUS = { "^uncore_imc", "^amd_umc", "^amd_df", "^nvidia_scf", "^hisi_.*ddrc", "^arm_dmc" }
local DRIVERS = { GenuineIntel = "intel-uncore", AuthenticAMD = "amd-uncore" }

---@param subject string
---@param detail string What it gives, if nothing refuses it.
---@param ok boolean
---@param refusal? lupe.Refusal
---@return lupe.Finding
local function finding_of(subject, detail, ok, refusal)
  refusal = refusal or { reason = detail }
  return { area = "measure", subject = subject, ok = ok, detail = refusal.reason, remedy = refusal.remedy }
end

---@return lupe.Finding
local function own_programs()
  local detail = "cycles and the other events of your own programs"
  return finding_of("Hardware counters", detail, sources.find("hardware").offers("cycles", {}))
end

---@return lupe.Finding
local function whole_cpus()
  local perf, mode = require "lupe.perf", { scope = "cpus", cpus = require("lupe.pin").allowed() }
  local detail = "perf_event may count all work on a CPU"
  return finding_of("Whole CPUs", detail, perf.can_count(perf.software("cpu_clock", 0), mode))
end

---@return lupe.Finding
local function memory_controllers()
  local found = 0
  for _, name in ipairs(require("lupe.pmu").names()) do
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
  if machine.processor().virtual and #require("lupe.pmu").find "cpu" == 0 then
    findings[1].remedy =
      "On the host, give QEMU `-cpu host,pmu=on`. In a cloud, choose an instance type with a PMU."
  end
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

-- Settings of the kernel that make one run differ from the next.
local machine = require "lupe.machine"

local CLOCKS = "/sys/devices/system/clocksource/clocksource0/"
local SLOW_CLOCKS = { hpet = true, acpi_pm = true, jiffies = true, ["refined-jiffies"] = true }

---@return lupe.Finding?
local function randomization()
  local level = machine.number "/proc/sys/kernel/randomize_va_space"
  return level
    and {
      area = "noise",
      subject = "Random addresses",
      ok = level == 0,
      detail = level == 0 and "every run has the same layout"
        or "each run's code and data meet in the caches differently",
      remedy = level ~= 0 and "`setarch -R COMMAND` keeps one layout." or nil,
    }
end

---@return lupe.Finding?
local function swapping()
  local info = machine.read "/proc/meminfo" or ""
  local total, free = info:match "SwapTotal:%s*(%d+)", info:match "SwapFree:%s*(%d+)"
  if not total or not free then return nil end
  local used = (total - free) * 1024
  return {
    area = "noise",
    subject = "Swap",
    ok = used == 0,
    detail = used == 0 and "none is in use"
      or require("lupe.text").bytes(used) .. " is in use, so memory has run short",
    remedy = used > 0 and "`sudo swapoff -a` brings it back, if there is room now." or nil,
  }
end

---@return lupe.Finding?
local function timer()
  local source = machine.read(CLOCKS .. "current_clocksource")
  local slow = SLOW_CLOCKS[source]
  local better = slow and (" " .. (machine.read(CLOCKS .. "available_clocksource") or "") .. " "):find " tsc "
  return source
    and {
      area = "noise",
      subject = "Timer",
      ok = not slow,
      detail = ("the clock source is %s%s"):format(source, slow and ", which is slow to read" or ""),
      remedy = better and ("`echo tsc | sudo tee %scurrent_clocksource` takes a fast one."):format(CLOCKS)
        or nil,
    }
end

---@type lupe.Check
return function()
  local findings = {}
  for _, examine in ipairs { randomization, swapping, timer } do
    findings[#findings + 1] = examine()
  end
  return findings
end

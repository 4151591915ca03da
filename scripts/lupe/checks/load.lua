-- Who else wants the CPUs: other programs, other guests of the host, and the cgroup's quota.
local machine = require "lupe.machine"

local BUSY_SHARE, STOLEN_SHARE = 0.1, 0.001

---@return lupe.Finding?
local function programs()
  local load = tonumber((machine.read "/proc/loadavg" or ""):match "^%S+")
  local count = #(require("lupe.cpus").read "/sys/devices/system/cpu/online" or {})
  if not load or count == 0 then return nil end
  local quiet = load < math.max(0.5, math.min(1, BUSY_SHARE * count))
  return {
    area = "noise",
    subject = "Other programs",
    ok = quiet,
    detail = ("the last minute's load is %.2f on %s"):format(
      load,
      require("lupe.text").counted(count, "CPU")
    ),
    remedy = not quiet and "`ps -eo pcpu,pid,user,comm --sort=-pcpu | head` names them." or nil,
  }
end

---@return lupe.Finding?
local function hypervisor()
  local ticks, total = {}, 0
  for word in ((machine.read "/proc/stat" or ""):match "^cpu ([^\n]*)" or ""):gmatch "%d+" do
    ticks[#ticks + 1] = tonumber(word)
    total = total + (#ticks <= 8 and ticks[#ticks] or 0) -- the later ones are parts of these
  end
  local stolen = ticks[8] and ticks[8] > 0 and ticks[8] / total or 0
  if not machine.processor().virtual and stolen == 0 then return nil end
  local detail = "other guests may share the host's cores, caches and memory"
  return {
    area = "noise",
    subject = "Virtual machine",
    ok = false,
    detail = stolen < STOLEN_SHARE and detail
      or ("%s; %.1f%% of the time since boot was stolen"):format(detail, 100 * stolen),
    remedy = "Compare counts, which repeat: `lupe perfctr -g INSTRUCTIONS COMMAND`.",
  }
end

---@return lupe.Finding?
local function quota()
  local share, allowed = require("lupe.cgroup").cpu_quota(), #require("lupe.cpus").resolve "N"
  if not share or share >= allowed then return nil end
  return {
    area = "noise",
    subject = "CPU quota",
    ok = false,
    detail = ("the cgroup stops all threads once they use the time of %g of their %d CPUs"):format(
      share,
      allowed
    ),
    remedy = share >= 1 and ("`lupe pin -c N:0-%d COMMAND` stays within it."):format(math.floor(share) - 1)
      or nil,
  }
end

---@type lupe.Check
return function()
  local findings = {}
  for _, examine in ipairs { programs, hypervisor, quota } do
    findings[#findings + 1] = examine()
  end
  return findings
end

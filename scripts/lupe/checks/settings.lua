-- Clocks and features: whether they can be set, and whether their present state disturbs timings.
local core = require "lupe.core"
local machine = require "lupe.machine"
local state = require "lupe.frequency.state"

---@param subject string
---@param path? string A file that a change writes.
---@param detail string What it offers; without a path, why not.
---@param remedy? string
---@return lupe.Finding
local function settable(subject, path, detail, remedy)
  local problem = path and select(2, core.system.may(machine.path(path), "write"))
  return {
    area = "set",
    subject = subject,
    ok = path ~= nil and not problem,
    detail = problem and ("%s cannot be written (%s)"):format(path, problem) or detail,
    remedy = problem and "Run Lupe with `sudo`, outside any container." or remedy,
  }
end

---@param policies lupe.Policy[]
---@return lupe.Finding?
local function drift(policies)
  local moving
  for _, policy in ipairs(policies) do
    local steady = policy.min == policy.max
      or policy.governor == "performance"
      or policy.governor == "userspace"
    local boosts = policy.turbo and policy.max > (policy.base or 0)
    moving = moving
      or not steady and ("the %s governor moves the clock with the load"):format(policy.governor)
      or boosts and "turbo moves the clock with the temperature and the number of busy cores"
  end
  local remedy = moving
    and ("`sudo lupe setfrequencies -g performance%s -- COMMAND` holds it steady."):format(
      policies[1].turbo and " -t 0" or ""
    )
  return policies[1]
    and {
      area = "noise",
      subject = "Core clock",
      ok = not moving,
      detail = moving or "it is steady",
      remedy = remedy or nil,
    }
end

---@param balancing lupe.Feature
---@return lupe.Finding?
local function page_moves(balancing)
  local moves = balancing.state ~= "off"
    and #(require("lupe.cpus").read "/sys/devices/system/node/online" or {}) > 1
  return balancing.state
    and {
      area = "noise",
      subject = "NUMA balancing",
      ok = not moves,
      detail = moves and "the kernel moves pages between nodes during a run" or "no pages are moved",
      remedy = moves and "`sudo lupe features -d NUMA_BALANCING -- COMMAND` stops it for one run." or nil,
    }
end

---@return lupe.Finding?
local function leftovers()
  local journal = require "lupe.settings.journal"
  for _, entry in ipairs(journal.read()) do
    if not journal.is_held(entry) then
      return {
        area = "noise",
        subject = "Changed settings",
        ok = false,
        detail = ("`lupe %s` has left settings changed%s"):format(
          entry.tool,
          entry.holder and ", since it was killed" or ""
        ),
        remedy = ("`lupe %s --restore` puts them back."):format(entry.tool),
      }
    end
  end
end

---@type lupe.Check
return function()
  local policies, features = state.policies(), require("lupe.features").read()
  local first, prefetcher = policies[1], features.HW_PREFETCHER
  local refusal = not prefetcher.state and prefetcher.missing or {}
  local findings = {
    settable(
      "Core clock",
      first and first.folder .. "scaling_max_freq",
      first and "through " .. (first.driver or "cpufreq") or state.absence()
    ),
    settable(
      "Prefetchers",
      prefetcher.state and require("lupe.registers").device(features.cpus[1]),
      refusal.reason or "through the CPU's registers",
      refusal.remedy
    ),
  }
  findings[#findings + 1] = drift(policies)
  findings[#findings + 1] = page_moves(features.NUMA_BALANCING)
  findings[#findings + 1] = leftovers()
  return findings
end

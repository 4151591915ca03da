-- Where threads and memory can be put.
local core = require "lupe.core"
local cpus = require "lupe.cpus"
local machine = require "lupe.machine"
local memory = require "lupe.memory"

---@param topology lupe.Topology
---@return lupe.Finding
local function threads(topology)
  local allowed = cpus.resolve("N", { topology = topology })
  local detail = ("%d of %d CPUs are allowed: %s"):format(#allowed, #topology.cpus, cpus.format_set(allowed))
  return { area = "set", subject = "Thread placement", ok = true, detail = detail }
end

---@param topology lupe.Topology
---@return lupe.Finding
local function pages(topology)
  local nodes = {}
  for _, node in ipairs(topology.numa) do
    nodes[#nodes + 1] = memory.is_usable(node) and node.id or nil
  end
  local finding = { area = "set", subject = "Memory placement", ok = true }
  finding.detail = #topology.numa == 1 and "there is one NUMA node" or "on NUMA nodes " .. cpus.format(nodes)
  local mode, problem = core.memory.get_policy()
  if not mode and #topology.numa > 1 then
    finding.ok, finding.detail = false, ("memory policies are denied (%s)"):format(problem)
    finding.remedy = "In Docker, add `--cap-add SYS_NICE`."
  end
  return finding
end

---@return lupe.Finding
local function page_cache()
  local limit = require("lupe.cgroup").memory()
  local finding = { area = "set", subject = "Sweeping", ok = true }
  if core.system.may(machine.path "/proc/sys/vm/drop_caches", "write") then
    finding.detail = "the kernel drops the page cache on request"
  elseif limit then
    finding.ok = false
    finding.detail = ("within the cgroup's limit of %s, other groups' page cache may remain"):format(
      require("lupe.text").bytes(limit.limit)
    )
    finding.remedy = "`sudo sysctl vm.drop_caches=1` on the host drops it all."
  else
    finding.detail = "Lupe displaces the page cache"
  end
  return finding
end

---@type lupe.Check
return function()
  local topology = require "lupe.topology" { devices = false }
  return { threads(topology), pages(topology), page_cache() }
end

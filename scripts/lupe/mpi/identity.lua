local quantities = require "lupe.quantities"

---What the result of one rank must say for a later merge: which rank it is, and which counts its neighbours see too.
local identity = {}

---@class lupe.RankIdentity
---@field rank integer
---@field size? integer The ranks of the job.
---@field shared? table<string, integer[]> The socket or cache that counted for each of `cpus`. Empty for a whole node.
---@field cpus? integer[]

---@param name string
---@param cpus? integer[]
---@return (fun(cpu: integer): integer?)|boolean|nil unit_of True if there is one counter a node.
local function hardware_scope(name, cpus)
  local quantity = quantities[name] or {}
  if quantity.gpu or quantity.domain == "PLATFORM" then return true end
  if quantity.domain or name == "temperature" then
    local _, by_cpu = require("lupe.sockets").find()
    return function(cpu) return by_cpu[cpu] and by_cpu[cpu].index end
  end
  local recipe = require("lupe.families").recipe(name, { cpus = cpus })
  for _, event in ipairs(recipe and recipe.events or {}) do
    local spec = require("lupe.perf.access").specs(event)[1]
    if spec and spec.pmu.cpumask then
      local online = require("lupe.machine").online_cpus()
      return function(cpu) return require("lupe.perf.places").first_served(spec.pmu, cpu, online) end
    end
  end
end

---@param plan lupe.Plan
---@param key string
---@param cpus? integer[]
---@param whole_cpus boolean
---@return integer[]?
local function units_of(plan, key, cpus, whole_cpus)
  local source, part = plan.source_of[key], next(plan.sums[key] or {}) or key
  local scope = source.name == "hardware" and hardware_scope(part, cpus)
  if not scope then return whole_cpus and cpus or nil end
  local units = {}
  for i, cpu in ipairs(scope ~= true and cpus or {}) do
    units[i] = (scope --[[@as function]])(cpu) or 0
  end
  return units
end

---@param plan lupe.Plan
---@param cpus? integer[] Those of the columns.
---@param mode? lupe.Mode
---@return lupe.RankIdentity?
function identity.of(plan, cpus, mode)
  local rank, size
  for _, names in ipairs {
    { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
    { "PMI_RANK", "PMI_SIZE" },
    { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
  } do
    if not rank then
      rank, size = tonumber(os.getenv(names[1])), tonumber(os.getenv(names[2]))
    end
  end
  if not rank then return nil end
  local shared = {}
  for _, planned in ipairs(plan.groups) do
    local keys = {}
    for key in pairs(plan.source_of) do
      keys[key] = key
    end
    for name, key in pairs(planned.events) do
      keys[name] = plan.source_of[key] and key
    end
    for name, key in pairs(keys) do
      shared[name] = shared[name] or units_of(plan, key, cpus, mode ~= nil and mode.scope == "cpus")
    end
  end
  return { rank = rank, size = size, cpus = cpus, shared = next(shared) and shared }
end

return identity

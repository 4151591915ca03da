-- The processor's own counters, through the kernel's generic events.
local machine = require "lupe.machine"

local hardware = { summary = "the processor's counters", cost = 1 }

local DEVICES = "/sys/bus/event_source/devices/"

---perf_hw_id by quantity, and by perf's name for those that are no portable quantity.
local GENERIC = {
  cycles = 0,
  instructions = 1,
  branches = 4,
  branch_misses = 5,
  ref_cycles = 9,
  ["cache-references"] = 2,
  ["cache-misses"] = 3,
  ["stalled-cycles-frontend"] = 7,
  ["stalled-cycles-backend"] = 8,
}

---@type { type: integer, cpus?: string }[]?
local core_pmus

---One PMU, or one for each kind of core.
local function find_core_pmus()
  if core_pmus then return core_pmus end
  core_pmus = {}
  for _, name in ipairs(machine.list(DEVICES)) do
    if name == "cpu" or name:find "^cpu_" or name:find "^armv%d" or name:find "^apple_" then
      local kind = tonumber((machine.read(DEVICES .. name .. "/type")))
      core_pmus[#core_pmus + 1] = kind and { type = kind, cpus = machine.read(DEVICES .. name .. "/cpus") }
    end
  end
  return core_pmus
end

---@type table<string, lupe.PerfEvent>
local events = {}

---@param name string
---@return lupe.PerfEvent
local function event_of(name)
  if events[name] then return events[name] end
  local codes, pmus = {}, find_core_pmus()
  for _, pmu in ipairs(pmus) do
    local code = { type = 0, config = GENERIC[name] }
    if #pmus > 1 then -- a generic event names its PMU in the upper half of config
      local cpus = require "lupe.cpus"
      code.config_high, code.cpus =
        pmu.type, cpus.set((pmu.cpus or "") ~= "" and cpus.numbers(pmu.cpus) or {})
    end
    codes[#codes + 1] = code
  end
  events[name] = { name = name, codes = codes, user_only = true }
  return events[name]
end

---@return lupe.Refusal
local function no_pmu()
  if not machine.processor().virtual then
    return { reason = "the kernel has no driver for this CPU's PMU" }
  end
  return { reason = "this virtual machine exposes no PMU", remedy = "Turn on the hypervisor's virtual PMU." }
end

function hardware.offers(name, context)
  if not GENERIC[name] then return false end
  if #find_core_pmus() == 0 then return false, no_pmu() end
  if context.explaining then return true end
  return require("lupe.perf").can_count(event_of(name))
end

---@param request lupe.Request
---@return lupe.PerfEvent[]
local function events_for(request)
  local list = {}
  for i, name in ipairs(request.names) do
    list[i] = event_of(name)
  end
  return list
end

function hardware.prepare(request) return require("lupe.perf").session(events_for(request), request.cpus) end

function hardware.open(request) return require("lupe.perf").handle(events_for(request)) end

return hardware --[[@as lupe.Source]]

local core = require "lupe.core"
local files = require "lupe.files"
local machine = require "lupe.machine"

---Model-specific registers, and their layouts on the models where those are documented.
local registers = {}

---@class lupe.Prefetcher
---@field name string
---@field summary string
---@field register integer
---@field bit integer Setting it disables the prefetcher.

local SUMMARIES = {
  HW_PREFETCHER = "the L2 streamer",
  CL_PREFETCHER = "the L2 adjacent-line prefetcher",
  DCU_PREFETCHER = "the L1 streamer",
  IP_PREFETCHER = "the L1 stride prefetcher, by instruction address",
  REGION_PREFETCHER = "the L1 prefetcher of patterns within a region",
  UP_DOWN_PREFETCHER = "the L2 prefetcher of the next or previous line",
}

local CORE_2 = { 0x1A0, HW_PREFETCHER = 9, CL_PREFETCHER = 19, DCU_PREFETCHER = 37, IP_PREFETCHER = 39 }
local NEHALEM = { 0x1A4, HW_PREFETCHER = 0, CL_PREFETCHER = 1, DCU_PREFETCHER = 2, IP_PREFETCHER = 3 }
local ATOM = { 0x1A4, HW_PREFETCHER = 0, DCU_PREFETCHER = 2 }
local GRACEMONT = { 0x1A4, HW_PREFETCHER = 0, DCU_PREFETCHER = 2, IP_PREFETCHER = 3 }
local XEON_PHI = { 0x1A4, DCU_PREFETCHER = 0, HW_PREFETCHER = 1 }
local ZEN_3 = {
  0xC0000108,
  DCU_PREFETCHER = 0,
  IP_PREFETCHER = 1,
  REGION_PREFETCHER = 2,
  HW_PREFETCHER = 3,
  UP_DOWN_PREFETCHER = 5,
}

-- `turbo` says what each byte of the turbo ratio register stands for: one more active core, or a count that a
-- second register holds. `efficient` is the layout on the small cores of a hybrid CPU.
local MODELS = {
  ["GenuineIntel-6"] = {
    { "F 17", prefetchers = CORE_2 },
    { "1A 1E 1F 2E 25 2C 2F", prefetchers = NEHALEM }, -- and Westmere
    { "2A 2D 3A 3E 3C 3F 45 46 3D 47 4F 56", prefetchers = NEHALEM, turbo = "each" }, -- Sandy Bridge to Broadwell
    { "4E 5E 8E 9E A5 A6 66 7D 7E 8C 8D A7", prefetchers = NEHALEM, turbo = "each" }, -- Skylake to Rocket Lake
    { "55 6A 6C 8F CF AD AE", prefetchers = NEHALEM, turbo = "counted" }, -- Skylake-SP to Granite Rapids
    { "97 9A B7 BA BF", prefetchers = NEHALEM, efficient = GRACEMONT }, -- Alder and Raptor Lake
    { "BE", prefetchers = GRACEMONT },
    { "37 4A 4D 5A 5D 4C 5C 5F 7A", prefetchers = ATOM }, -- Silvermont to Goldmont Plus
    { "57 85", prefetchers = XEON_PHI },
  },
  ["AuthenticAMD-25"] = { { "1 8 21 30 50 11 18 61 74 75 90 A0", prefetchers = ZEN_3 } }, -- and Zen 4
  ["AuthenticAMD-26"] = { { "2 11 44", prefetchers = ZEN_3 } }, -- Zen 5
}

---@return { prefetchers?: table, efficient?: table, turbo?: string }
local function model()
  local family, number = machine.processor().key:match "^(%a+%-%d+)%-(%x+)"
  for _, entry in ipairs(MODELS[family] or {}) do
    if (" " .. entry[1] .. " "):find(" " .. number .. " ", 1, true) then return entry end
  end
  return {}
end

---The device that holds a CPU's registers.
---@param cpu integer
---@return string
function registers.device(cpu) return ("/dev/cpu/%d/msr"):format(cpu) end

local EPERM, EACCES = 1, 13

---Why a CPU's register cannot be read.
---@param cpu integer
---@param problem? string
---@param errno? integer
---@return lupe.Refusal
function registers.refusal(cpu, problem, errno)
  local device = registers.device(cpu)
  if errno == EPERM or errno == EACCES then
    return { reason = ("only root may read %s"):format(device), remedy = "Run Lupe with sudo.", denied = true }
  elseif files.exists(machine.path(device)) then
    return { reason = ("the CPU or hypervisor refuses the register (%s)"):format(problem) }
  elseif machine.processor().virtual then
    return { reason = "this virtual machine gives no access to the CPU's registers" }
  end
  return { reason = ("there is no %s"):format(device), remedy = "`sudo modprobe msr` makes it." }
end

---@param layout? table
---@return table<string, lupe.Prefetcher>
local function prefetchers_of(layout)
  local found = {}
  for name, summary in pairs(layout and SUMMARIES or {}) do
    ---@cast layout -?
    found[name] = layout[name]
      and { name = name, summary = summary, register = layout[1], bit = layout[name] }
  end
  return found
end

---Gives the function that tells a CPU's prefetchers by name. A model whose layout is not known has none.
---@return fun(cpu: integer): table<string, lupe.Prefetcher>
function registers.prefetchers()
  local known = model()
  local usual, efficient = prefetchers_of(known.prefetchers), prefetchers_of(known.efficient)
  if not known.efficient then
    return function() return usual end
  end
  -- Where the kernel does not tell the kinds apart, only the bits that both have are safe.
  local big = require("lupe.cpus").read "/sys/bus/event_source/devices/cpu_core/cpus" or {}
  local is_big = require("lupe.cpus").set(big)
  return function(cpu) return is_big[cpu] and usual or efficient end
end

---The names of all prefetchers on any model, with what each is.
registers.prefetcher_summaries = SUMMARIES

local TURBO_RATIOS, TURBO_CORES, BUS_MEGAHERTZ = 0x1AD, 0x1AE, 100

---The highest clock in GHz for up to so many active cores.
---@param cpu integer
---@return { cores: integer, frequency: number }[]? steps
---@return lupe.Refusal?
function registers.turbo_steps(cpu)
  local kind, device = model().turbo, machine.path(registers.device(cpu))
  if not kind then return nil, { reason = "this CPU model publishes no turbo steps that Lupe knows" } end
  local ratios, problem, errno = core.setting.read_register(device, TURBO_RATIOS)
  local counts = { 1, 2, 3, 4, 5, 6, 7, 8 } ---@type integer[]?
  if ratios and kind == "counted" then
    counts, problem, errno = core.setting.read_register(device, TURBO_CORES)
  end
  if not ratios or not counts then return nil, registers.refusal(cpu, problem, errno) end
  local steps = {}
  for i, ratio in ipairs(ratios) do
    if ratio > 0 and counts[i] > (steps[1] and steps[#steps].cores or 0) then
      steps[#steps + 1] = { cores = counts[i], frequency = ratio * BUS_MEGAHERTZ / 1e3 }
    end
  end
  if not steps[1] then return nil, { reason = "the CPU reports no turbo steps" } end
  return steps
end

return registers

local machine = require "lupe.machine"

---The kernel's performance monitoring units (PMUs) as sysfs describes them, and the way from an event's terms
---to the bits of perf_event_attr.
local pmu = {}

---One folder of /sys/bus/event_source/devices.
---@class lupe.Pmu
---@field name string Such as "cpu_atom" or "uncore_imc_3".
---@field type integer For perf_event_attr.
---@field core boolean It counts in the cores, and can follow a task.
---@field cpus? integer[] The CPUs of a core PMU, if it names them.
---@field cpumask? integer[] A shared PMU is opened on just these CPUs, with no task and no exclude bit.

---An event on one PMU. Each 64-bit word comes as two halves, since a Lua number holds 53 bits.
---@class lupe.EventCode
---@field pmu lupe.Pmu
---@field type integer
---@field config integer
---@field config_high integer
---@field config1 integer
---@field config1_high integer
---@field config2 integer
---@field config2_high integer

local DEVICES = "/sys/bus/event_source/devices/"
local GENERIC_TYPES = { hardware = 0, hw_cache = 3 }
local SOFTWARE = { name = "software", type = 1, core = false }
local WORDS = {
  config = "config:0-63",
  config1 = "config1:0-63",
  config2 = "config2:0-63",
  config_high = "config:32-63",
  config1_high = "config1:32-63",
  config2_high = "config2:32-63",
}

---@type string[]?
local names
---@type table<string, lupe.Pmu|false>
local by_name = {}
---@type table<string, lupe.Pmu[]>
local by_class = { software = { SOFTWARE } }
---@type table<string, string|false>
local formats = {}

---@param name string
---@return boolean
local function is_core(name)
  return name == "cpu" or (name:find "^cpu_" or name:find "^armv%d" or name:find "^apple_") ~= nil
end

---@param path string
---@return integer[]?
local function cpu_list(path)
  local text = machine.read(path)
  return text and (text == "" and {} or require("lupe.cpus").numbers(text))
end

---@param name string
---@return lupe.Pmu?
local function describe(name)
  if by_name[name] == nil then
    local folder, core = DEVICES .. name, is_core(name)
    local kind = tonumber((machine.read(folder .. "/type")))
    by_name[name] = kind ~= nil
      and {
        name = name,
        type = kind,
        core = core,
        cpus = core and cpu_list(folder .. "/cpus") or nil,
        cpumask = not core and cpu_list(folder .. "/cpumask") or nil,
      }
  end
  return by_name[name] or nil
end

---Whether $LUPE_IGNORE_PMU hides the running machine's PMUs. A recorded machine keeps its own.
---@return boolean
local function is_ignored() return (os.getenv "LUPE_IGNORE_PMU" or "") ~= "" and not machine.root() end

---The names of all PMUs, sorted.
---@return string[]
function pmu.names()
  names = names or is_ignored() and {} or machine.list(DEVICES)
  return names
end

---A PMU's name without its instance number. Every core PMU but Intel's two hybrid ones is "cpu".
---@param name string
---@return string
function pmu.class(name)
  if is_core(name) and not name:find "^cpu_" then return "cpu" end
  return (name:gsub("_%d+$", ""))
end

---The PMUs of a class, as "uncore_imc", or the one of that very name. "cpu" gives every core PMU, and so do the
---kernel's generic classes "hardware" and "hw_cache".
---@param class string
---@return lupe.Pmu[]
function pmu.find(class)
  if GENERIC_TYPES[class] then class = "cpu" end
  if not by_class[class] then
    local found = {}
    for _, name in ipairs(pmu.names()) do
      if name == class or pmu.class(name) == class or class == "cpu" and is_core(name) then
        found[#found + 1] = describe(name)
      end
    end
    by_class[class] = found
  end
  return by_class[class]
end

---The events that the kernel names for a PMU.
---@param unit lupe.Pmu
---@return string[]
function pmu.aliases(unit)
  local list = {}
  for _, name in ipairs(machine.list(DEVICES .. unit.name .. "/events")) do
    if not name:find "%." then list[#list + 1] = name end
  end
  return list
end

---One of the events that the kernel names.
---@param unit lupe.Pmu
---@param name string
---@return string? terms As "event=0x04,umask=0x03".
---@return number? scale What a count is multiplied by.
---@return string? unit Of the scaled count.
function pmu.alias(unit, name)
  local path = ("%s%s/events/%s"):format(DEVICES, unit.name, name)
  local terms = not name:find "[/.%z]" and machine.read(path) or nil
  if not terms then return nil end
  return terms, tonumber((machine.read(path .. ".scale"))), (machine.read(path .. ".unit"))
end

---Deals a value's bits into the ranges of a format such as "config:0-7,32-35", the lowest first.
---@param code lupe.EventCode
---@param format string
---@param value number
---@return boolean fits
local function deal(code, format, value)
  local word, ranges = format:match "^(config[12]?):(.*)"
  for first, last in (ranges or ""):gmatch "(%d+)%-?(%d*)" do
    for position = tonumber(first), tonumber(last) or tonumber(first) do
      if value == 0 then return true end
      local half, weight = position < 32 and word or word .. "_high", 2 ^ (position % 32)
      if value % 2 == 1 and code[half] % (2 * weight) < weight then code[half] = code[half] + weight end
      value = math.floor(value / 2)
    end
  end
  return value == 0
end

---@param unit lupe.Pmu
---@param event lupe.Event
---@return lupe.EventCode?
---@return string? problem
local function encode(unit, event)
  local code = { pmu = unit, type = GENERIC_TYPES[event.pmu] or unit.type }
  for word in pairs(WORDS) do
    code[word] = 0
  end
  for term, value in pairs(event.terms) do
    local path = ("%s%s/format/%s"):format(DEVICES, unit.name, term)
    if formats[path] == nil then formats[path] = WORDS[term] or machine.read(path) or false end
    local format = formats[path]
    if not format and value ~= 0 then return nil, ("the PMU %s has no term '%s'"):format(unit.name, term) end
    if format and not deal(code, format, value) then
      return nil, ("%s=0x%x does not fit the PMU %s (%s)"):format(term, value, unit.name, format)
    end
  end
  -- With several kinds of core, a generic event names its PMU in the upper half of config.
  if GENERIC_TYPES[event.pmu] and #pmu.find "cpu" > 1 then code.config_high = unit.type end
  return code
end

---Why there is no PMU of a class.
---@param class string
---@return lupe.Refusal
function pmu.absence(class)
  if is_ignored() then return { reason = "LUPE_IGNORE_PMU hides this machine's PMU" } end
  local virtual = machine.processor().virtual
  if #pmu.find "cpu" == 0 then
    if not virtual then return { reason = "the kernel has no driver for this CPU's PMU" } end
    return { reason = "this virtual machine exposes no PMU", remedy = "Turn on the hypervisor's virtual PMU." }
  end
  if virtual then return { reason = ("this virtual machine exposes no %s PMU"):format(class) } end
  local module = class:find "^amd_" and "amd_uncore" or class:find "^uncore_" and "intel_uncore"
  return {
    reason = ("the kernel offers no %s PMU"):format(class),
    remedy = module and ("`sudo modprobe %s` or a newer kernel may add it."):format(module) or nil,
  }
end

---An event's bits on each PMU of its class. The counts of all of them add up to the event's.
---@param event lupe.Event
---@return lupe.EventCode[]?
---@return lupe.Refusal?
function pmu.encode(event)
  local codes = {}
  for i, unit in ipairs(pmu.find(event.pmu)) do
    local code, problem = encode(unit, event)
    if not code then return nil, { reason = ("%s cannot be encoded: %s"):format(event.name, problem) } end
    codes[i] = code
  end
  if #codes == 0 then return nil, pmu.absence(event.pmu) end
  return codes
end

return pmu

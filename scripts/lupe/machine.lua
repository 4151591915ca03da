local core = require "lupe.core"
local files = require "lupe.files"

---The machine as /sys, /proc and /dev/cpu describe it. With $LUPE_SYSROOT they lie under that folder, so every
---path into them goes through this module.
local machine = {}

---The folder of the recorded machine, if there is one.
---@return string?
function machine.root()
  local root = os.getenv "LUPE_SYSROOT"
  return root ~= "" and root or nil
end

---The first of hwloc's variables that puts another machine in this one's place, if any does.
---@return string?
function machine.substitute()
  for _, variable in ipairs { "HWLOC_FSROOT", "HWLOC_CPUID_PATH", "HWLOC_SYNTHETIC", "HWLOC_XMLFILE" } do
    if (os.getenv(variable) or "") ~= "" then return variable end
  end
end

---Where a system file really is.
---@param path string Such as "/sys/devices/system/cpu/online".
---@return string
function machine.path(path) return (machine.root() or "") .. path end

---A short system file, without its final newline.
---@param path string
---@return string? text
---@return string? problem
function machine.read(path)
  local content, problem = files.read(machine.path(path))
  return content and (content:gsub("\n$", "")), problem
end

---The number in a system file.
---@param path string
---@return number?
function machine.number(path) return tonumber((machine.read(path))) end

---The names in a system folder, sorted.
---@param path string
---@return string[]
function machine.list(path) return files.list(machine.path(path)) end

---The CPUs that are online, whether or not this process may use them.
---@return integer[]
function machine.online_cpus()
  local folder = "/sys/devices/system/cpu/"
  local list = require("lupe.cpus").read(folder .. "online") or {}
  for _, name in ipairs(list[1] and {} or machine.list(folder)) do -- a recorded machine may lack the list
    if machine.read(folder .. name .. "/online") ~= "0" then
      list[#list + 1] = tonumber(name:match "^cpu(%d+)$")
    end
  end
  table.sort(list)
  return list[1] and list or require("lupe.pin").allowed()
end

---@class lupe.Processor
---@field key string Vendor, family, model and stepping, as in GenuineIntel-6-8F-8. On Arm, the MIDR.
---@field name string
---@field virtual boolean Whether it runs under a hypervisor.

---@type lupe.Processor?
local processor

---What the first CPU says of itself.
---@return lupe.Processor
function machine.processor()
  if processor then return processor end
  local info = "\n" .. (files.read(machine.path "/proc/cpuinfo", 2048) or "")
  local function field(name) return info:match("\n" .. name .. "%s*: ([^\n]*)") end
  local vendor, family, model = field "vendor_id", tonumber(field "cpu family"), tonumber(field "model")
  local key = vendor
      and family
      and model
      and ("%s-%d-%X-%X"):format(vendor, family, model, tonumber(field "stepping") or 0)
    or machine.read "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"
    or "unknown"
  local name = field "model name"
  if key:find "^0x%x+$" then -- Arm's kernel has no names
    local families = require "lupe.families"
    name = families.find(key) ~= families.find "generic" and families.find(key).name or name
  end
  processor = { key = key, name = name or key, virtual = info:find(" hypervisor", 1, true) ~= nil }
  return processor
end

---@type string|false|nil
local loops

---The constant clock that reference cycles follow, in Hz. On x86 the kernel's delay loop is set to twice that.
---@return number?
function machine.nominal_clock()
  if loops == nil then
    loops = (files.read(machine.path "/proc/cpuinfo", 8192) or ""):match "\nbogomips%s*: (%d+%.?%d*)" or false
  end
  return loops and tonumber(loops) * 1e6 / 2 or nil
end

---The `machine` entry of a result.
---@return { cpu: string, cpu_name: string, host: string, kernel: string, lupe: string }
function machine.describe()
  local identity, cpu = core.system.identity(), machine.processor()
  return {
    cpu = cpu.key,
    cpu_name = cpu.name,
    host = identity.host,
    kernel = identity.kernel,
    lupe = core.version,
  }
end

return machine

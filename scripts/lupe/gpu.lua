local core = require "lupe.core"
local errors = require "lupe.errors"

---NVIDIA GPUs, through the driver's management library (NVML). They are numbered as by nvidia-smi.
local gpu = {}

---@alias lupe.GpuList string|integer|integer[] Numbers and ranges, such as "0,2-3", or "all".

---What a GPU does not tell is nil.
---@class lupe.GpuDevice
---@field index? integer Its number for -G.
---@field name? string
---@field uuid? string
---@field address? string On the PCI bus, as the kernel writes it.
---@field capability? string The compute capability, such as "9.0".
---@field cpus integer[] The nearest CPUs.
---@field memory? integer Bytes.
---@field bus_width? integer Bits, of the memory.
---@field max_clock? number Hertz.
---@field max_memory_clock? number
---@field power_limit? number Watts.
---@field has_activity? boolean Whether it counts the activity of its units, as GPUs do from Hopper on.
---@field problem? string Why it cannot be opened.

local NO_DRIVER, NO_LIBRARY = 9, 12
local PROPERTIES = { "memory", "bus_width", "max_clock", "max_memory_clock", "power_limit" }
local READINGS = {
  "clock",
  "memory_clock",
  "power",
  "energy",
  "temperature",
  "utilization",
  "memory_utilization",
  "memory_used",
}

---@param handle lupe.core.Gpu
---@param names string[]
---@param into table
---@return table into
local function read_all(handle, names, into)
  for _, name in ipairs(names) do
    into[name] = handle:read(name)
  end
  return into
end

---@type lupe.GpuDevice[]?, lupe.Refusal?
local devices, absence

---The GPUs. If there are none, it says why.
---
---```lua
---for _, device in ipairs(lupe.gpu.find()) do print(device.index, device.name, device.memory) end
---```
---@return lupe.GpuDevice[]
---@return lupe.Refusal?
function gpu.find()
  if devices then return devices, absence end
  local count, problem, code = core.gpu.count()
  devices = {}
  for index = 0, (count or 0) - 1 do
    local handle, failure = core.gpu.open(index)
    local device = handle and read_all(handle, PROPERTIES, handle:identify())
      or { cpus = {}, has_activity = false, problem = failure }
    device.index, devices[index + 1] = index, device
  end
  if not devices[1] then
    absence = {
      reason = count and "the NVIDIA driver finds no GPU"
        or code == NO_LIBRARY and ("no NVIDIA driver is installed (%s)"):format(problem)
        or code == NO_DRIVER and "the NVIDIA driver is not loaded"
        or ("the NVIDIA driver does not start (%s)"):format(problem),
    }
  end
  return devices, absence
end

---The GPUs of a list, in its order. One that is not there is an error.
---@param list? lupe.GpuList The default is all.
---@return lupe.GpuDevice[]
function gpu.choose(list)
  local all, refusal = gpu.find()
  if refusal then errors.raise(refusal.reason) end
  local words = (type(list) == "table" and table.concat(list, ",") or tostring(list or "all")):gsub("%s", "")
  if words:lower() == "all" then return all end
  local ok, numbers = pcall(require("lupe.cpus").numbers, words)
  local chosen, seen, problem = {}, {}, not ok and (numbers --[[@as lupe.Error]]).cause
  for i, index in ipairs(ok and numbers or {}) do
    problem = problem
      or not all[index + 1] and ("this machine has only GPU 0%s"):format(all[2] and " to " .. #all - 1 or "")
      or seen[index] and ("it names GPU %d twice"):format(index)
    chosen[i], seen[index] = all[index + 1], true
  end
  if problem then errors.raise(("bad GPU list '%s': %s"):format(words:sub(1, 80), problem)) end
  return chosen
end

---A GPU's present state: `clock` and `memory_clock` in hertz, `power`, `energy` since the driver started,
---`temperature`, `utilization` and `memory_utilization` in percent, and `memory_used`. What it does not tell is nil.
---@param index integer
---@return table<string, number>
function gpu.read(index)
  local handle = core.gpu.open(gpu.choose(index)[1].index)
  return handle and read_all(handle, READINGS, {}) or {}
end

---Whether all of a group's counts are those of GPUs, so that its columns are GPUs too.
---@param group lupe.Group
---@return boolean
function gpu.owns(group)
  local quantities = require "lupe.quantities"
  for _, name in ipairs(group.counts) do
    if not (quantities[name] and quantities[name].gpu) then return false end
  end
  return group.counts[1] ~= nil
end

local LIKWID_GROUPS = { FLOPS_DP = "FLOPS", FLOPS_SP = "FLOPS", FLOPS_HP = "FLOPS", DATA = "MEM" }

---The group that `lupe perfctr -W` means: ENERGY is GPU_ENERGY. A file, or quantities, stand for themselves.
---@param name string
---@return lupe.Group
function gpu.group(name)
  local group = require "lupe.group"
  local own = "GPU_" .. (LIKWID_GROUPS[name:upper()] or name:upper())
  local ok, found = pcall(group.find, require("lupe.paths").find("groups", own) and own or name)
  if ok and gpu.owns(found) then return found end
  if not ok and (name:find "[/,.]" or require("lupe.paths").find("groups", own)) then error(found, 0) end
  local names = {}
  for _, known in ipairs(group.names()) do
    names[#names + 1] = known:match "^GPU_(.*)"
  end
  return errors.unknown("GPU group", name, names)
end

---Joins a command line's GPU groups to its other groups.
---@param options { group?: (string|lupe.Group)[], cudagroup?: string[], gpus?: string }
---@return (string|lupe.Group)[]
function gpu.add_groups(options)
  local groups, any = options.group or {}, false
  for _, name in ipairs(options.cudagroup or {}) do
    groups[#groups + 1] = gpu.group(name)
  end
  for _, name in ipairs(groups) do
    for _, count in ipairs(require("lupe.group").find(name).counts) do
      any = any or (require "lupe.quantities"[count] or {}).gpu == true
    end
  end
  if not any then
    errors.raise("-G names GPUs, but no GPU group is given", "Name one with -W, such as -W ENERGY.")
  end
  return groups
end

return gpu

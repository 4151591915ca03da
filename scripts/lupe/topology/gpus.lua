local cpus = require "lupe.cpus"
local machine = require "lupe.machine"

---Finds the GPUs among the PCI devices.
local gpus = {}

local DEVICES = "/sys/bus/pci/devices/"
local VENDORS = { [0x10de] = "NVIDIA", [0x1002] = "AMD", [0x8086] = "Intel" } -- a board's own VGA chip is no GPU
local CLASSES = { [0x0300] = true, [0x0302] = true, [0x0380] = true }
local ACCELERATOR = 0x1200 -- AMD's MI300; under other vendors it is no GPU

---@param address string
---@param vendor? integer
---@param class integer
---@return boolean
local function is_gpu(address, vendor, class)
  if VENDORS[vendor] == "Intel" and address:find "^0000:00:" then return false end -- integrated graphics
  return VENDORS[vendor] ~= nil and (CLASSES[class] or class == ACCELERATOR and VENDORS[vendor] == "AMD")
end

---hwloc reads each device's configuration space, which is slow and wakes a sleeping GPU. These files do neither.
---@return lupe.core.Object[]
local function devices_in_sysfs()
  local devices = {}
  for _, address in ipairs(machine.list(DEVICES)) do
    local folder = DEVICES .. address
    local class = math.floor((machine.number(folder .. "/class") or 0) / 256)
    if CLASSES[class] or class == ACCELERATOR then
      local information = machine.read("/proc/driver/nvidia/gpus/" .. address .. "/information") or ""
      devices[#devices + 1] = {
        address = address,
        class = class,
        vendor = machine.number(folder .. "/vendor"),
        cpus = cpus.read(folder .. "/local_cpulist") or {},
        info = {
          PCIDevice = information:match "Model:%s*([^\n]+)" or machine.read(folder .. "/product_name"),
        },
      }
    end
  end
  return devices
end

local DETAILS = { "index", "name", "capability", "memory", "max_clock", "max_memory_clock" }

---Adds the GPUs that only NVIDIA's driver shows, as in some sandboxes.
---@param devices lupe.core.Object[]
---@return table<string, lupe.GpuDevice> details By address.
local function ask_driver(devices)
  local details, known = {}, {}
  for _, device in ipairs(devices) do
    known[device.address] = true
  end
  for _, device in ipairs((require("lupe.gpu").find())) do
    if device.address then details[device.address] = device end
    if device.address and not known[device.address] then
      devices[#devices + 1] =
        { address = device.address, vendor = 0x10de, class = 0x0302, cpus = device.cpus, info = {} }
    end
  end
  return details
end

---The GPUs by ascending address, which is the order of nvidia-smi.
---@param devices? lupe.core.Object[] hwloc's. Without them the system files are read.
---@param all lupe.Cpu[]
---@param drivers? boolean
---@return lupe.Gpu[]
function gpus.find(devices, all, drivers)
  devices = devices or devices_in_sysfs()
  local list, details = {}, drivers and ask_driver(devices) or {}
  for _, device in ipairs(devices) do
    if is_gpu(device.address, device.vendor, device.class) then
      local gpu = { address = device.address, vendor = VENDORS[device.vendor], cpus = {} }
      gpu.name = device.info.PCIDevice ~= "" and device.info.PCIDevice or nil
      for _, key in ipairs(details[device.address] and DETAILS or {}) do
        gpu[key] = details[device.address][key] or gpu[key]
      end
      local near, nodes = cpus.set(device.cpus), {}
      for _, cpu in ipairs(all) do
        if near[cpu.id] or not device.cpus[1] then
          gpu.cpus[#gpu.cpus + 1], nodes[cpu.numa or false] = cpu.id, true
        end
      end
      local node = next(nodes)
      gpu.numa = node and next(nodes, node) == nil and node or nil
      list[#list + 1] = gpu
    end
  end
  table.sort(list, function(a, b) return a.address < b.address end)
  for index, gpu in ipairs(list) do
    gpu.id = index - 1
  end
  return list
end

return gpus

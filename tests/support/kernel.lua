-- Machines for the stand-in kernel in tests/kernel.
local lfs = require "lfs"
local support = require "support"

local kernel = {}

local INTEL = {
  event = "config:0-7",
  umask = "config:8-15",
  edge = "config:18",
  any = "config:21",
  inv = "config:23",
  cmask = "config:24-31",
  offcore_rsp = "config1:0-63",
  frontend = "config1:0-23",
}
local AMD = { event = "config:0-7,32-35", umask = "config:8-15", edge = "config:18", inv = "config:23" }
AMD.cmask = "config:24-31"
local IMC = { event = "config:0-7", umask = "config:8-15" }
local UMC = { event = "config:0-7", rdwrmask = "config:8-9" }
local DF = { event = "config:0-7,32-35,59-60", umask = "config:8-15" }
local TOPDOWN = { slots = "event=0x00,umask=0x4" }
for i, name in ipairs { "retiring", "bad-spec", "fe-bound", "be-bound" } do
  TOPDOWN["topdown-" .. name] = ("event=0x00,umask=0x%x"):format(0x7F + i)
end

-- In a machine with two sockets, the second half of the CPUs is the second socket. "*" is the first CPU of each.
local MODELS = {
  skylake = {
    cpu = { "GenuineIntel", 6, 0x55, 4 },
    pmus = {
      cpu = { 4, INTEL, counters = 4 },
      uncore_imc_0 = { 20, IMC, cpumask = "*" },
      uncore_imc_1 = { 21, IMC, cpumask = "*" },
      uncore_imc_free_running_0 = { 22, IMC, cpumask = "*" },
    },
  },
  icelake = {
    cpu = { "GenuineIntel", 6, 0x6A, 6 },
    pmus = { cpu = { 4, INTEL, counters = 8, events = TOPDOWN } },
  },
  guest = { -- a Sapphire Rapids whose hypervisor hides the slots
    cpu = { "GenuineIntel", 6, 0x8F, 8 },
    pmus = { cpu = { 4, INTEL, counters = 8, events = { instructions = "event=0xc0" } } },
  },
  alderlake = {
    cpu = { "GenuineIntel", 6, 0x97, 2 },
    sockets = 1,
    pmus = {
      cpu_core = { 4, INTEL, counters = 8, cpus = "0-3", events = TOPDOWN },
      cpu_atom = { 10, INTEL, counters = 6, cpus = "4-7" },
    },
  },
  zen2 = {
    cpu = { "AuthenticAMD", 23, 0x31, 0 },
    pmus = {
      cpu = { 4, AMD, counters = 6 },
      amd_df = { 11, DF, cpumask = "*" },
      msr = { 12, { event = "config:0-63" }, events = { aperf = "event=0x01", mperf = "event=0x02" } },
    },
  },
  zen4 = {
    cpu = { "AuthenticAMD", 25, 0x11, 1 },
    pmus = {
      cpu = { 4, AMD, counters = 6 },
      amd_umc_0 = { 20, UMC, cpumask = 1 },
      amd_umc_1 = { 21, UMC, cpumask = 2 },
    },
  },
  unknown = { cpu = { "GenuineIntel", 6, 0xFE, 10 }, pmus = { cpu = { 4, INTEL, counters = 4 } } },
}

local function write(root, path, text)
  for after in path:gmatch "[^/]+()/" do
    lfs.mkdir(root .. path:sub(1, after - 1))
  end
  local file = assert(io.open(root .. path, "w"))
  file:write(text, "\n")
  file:close()
end

local function write_cpus(root, count, sockets)
  local size, times = count / sockets, { "cpu  0 0 0 0 0 0 0 0 0 0" }
  write(root, "/sys/devices/system/cpu/online", "0-" .. count - 1)
  for cpu = 0, count - 1 do
    local socket, folder = math.floor(cpu / size), "/sys/devices/system/cpu/cpu" .. cpu .. "/topology/"
    write(root, folder .. "core_siblings_list", ("%d-%d"):format(socket * size, socket * size + size - 1))
    write(root, folder .. "physical_package_id", socket)
    times[#times + 1] = ("cpu%d 0 0 0 0 0 0 0 0 0 0"):format(cpu)
  end
  write(root, "/proc/stat", table.concat(times, "\n"))
end

local function write_pmu(root, name, pmu, half)
  local folder = "/sys/bus/event_source/devices/" .. name .. "/"
  write(root, folder .. "type", pmu[1])
  for subfolder, files in pairs { format = pmu[2], events = pmu.events } do
    for file, text in pairs(files) do
      write(root, folder .. subfolder .. "/" .. file, text)
    end
  end
  if pmu.cpus then write(root, folder .. "cpus", pmu.cpus) end
  if pmu.cpumask then
    write(root, folder .. "cpumask", pmu.cpumask == "*" and "0," .. half or (pmu.cpumask - 1) * half)
  end
end

local Machine = {}
Machine.__index = Machine

-- Options: cpus (8), paranoid (0), watchdog, mute (no records of threads), counters (of each core PMU),
-- rates ({ PMU = { [config] = counts in a millisecond } }) and
-- tasks ({ { thread, cpu, milliseconds }, ... }; by default the main thread, 100 ms on CPU 0).
function kernel.machine(name, options)
  local model, root, lines = MODELS[name], support.folder(), {}
  local count, sockets = options.cpus or 8, model.sockets or 2
  local info = "vendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nmodel name\t: Stand-in\nstepping\t: %d"
  write(root, "/proc/cpuinfo", info:format(unpack(model.cpu)))
  write(root, "/proc/sys/kernel/perf_event_paranoid", options.paranoid or 0)
  write(root, "/proc/sys/kernel/nmi_watchdog", options.watchdog and 1 or 0)
  if options.mute then write(root, "/mute", "") end
  write_cpus(root, count, sockets)
  for pmu_name, pmu in pairs(model.pmus) do
    write_pmu(root, pmu_name, pmu, count / 2)
    lines[#lines + 1] = pmu.counters and ("counters %s %d"):format(pmu_name, options.counters or pmu.counters)
  end
  for pmu, rates in pairs(options.rates or {}) do
    for config, rate in pairs(rates) do
      lines[#lines + 1] = ("rate %s %.0f %.17g"):format(pmu, config, rate)
    end
  end
  for _, task in ipairs(options.tasks or { { 0, 0, 100 } }) do
    lines[#lines + 1] = ("task %d %d %g"):format(unpack(task))
  end
  write(root, "/workload", table.concat(lines, "\n"))
  local env = {
    LUPE_SYSROOT = root,
    LD_PRELOAD = support.root .. "/build/tests/kernel/libkernel.so",
    HWLOC_SYNTHETIC = ("package:%d core:%d pu:1"):format(sockets, count / sockets),
  }
  return setmetatable({ root = root, env = env }, Machine)
end

function Machine:lupe(arguments, through)
  return support.lupe(arguments, { env = self.env, through = through })
end

-- Returns the first entry of the result, the whole document, and the run.
function Machine:perfctr(arguments, through)
  local document, run = support.perfctr(arguments, { env = self.env, through = through })
  return document.results[1], document, run
end

-- The events that were opened for good, which leaves out trials and refusals. Each is a table of strings.
function Machine:opened(pmu)
  local list = {}
  for line in (support.read(self.root .. "/opened") or ""):gmatch "[^\n]+" do
    local event = {}
    for key, value in line:gmatch "(%S+)=(%S+)" do
      event[key] = value
    end
    list[#list + 1] = event.errno == "0" and event.pid ~= "0" and event.pmu:find(pmu or "") and event or nil
  end
  return list
end

return kernel

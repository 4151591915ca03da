local machine = require "lupe.machine"
local read_cpus = require("lupe.cpus").read
local sockets = require "lupe.sockets"

---What cpufreq and Intel's uncore driver show. Frequencies are in GHz.
local state = {}

local CPU = "/sys/devices/system/cpu/"
local UNCORE = CPU .. "intel_uncore_frequency/"

---The switches of turbo for the whole machine. The first is inverted.
state.no_turbo, state.boost = CPU .. "intel_pstate/no_turbo", CPU .. "cpufreq/boost"

---The settings that one or more CPUs share.
---@class lupe.Policy
---@field folder string
---@field cpus integer[]
---@field driver? string
---@field governor string
---@field min number
---@field max number
---@field current? number
---@field lowest? number The hardware's limits.
---@field highest? number
---@field base? number
---@field turbo? boolean
---@field preference? string The balance of energy and performance.
---@field governors string[] This and the next two are what the driver offers.
---@field frequencies number[] Ascending. It is empty if any in the range will do.
---@field preferences string[]

---@class lupe.Uncore
---@field folder string
---@field name string
---@field socket integer
---@field min number
---@field max number
---@field current? number
---@field lowest? number
---@field highest? number

---@param path string
---@return number?
local function gigahertz(path)
  local kilohertz = machine.number(path)
  return kilohertz and kilohertz > 0 and kilohertz / 1e6 or nil
end

---@param path string
---@return string[]
local function words_in(path)
  local words = {}
  for word in (machine.read(path) or ""):gmatch "%S+" do
    words[#words + 1] = word
  end
  return words
end

---Whether turbo is on, if anything says so.
---@param folder? string A policy's, which may have a switch of its own.
---@return boolean?
function state.turbo(folder)
  local inverted = machine.number(state.no_turbo)
  if inverted then return inverted == 0 end
  local boost = folder and machine.number(folder .. "boost") or machine.number(state.boost)
  return boost and boost ~= 0
end

---@param folder string
---@param cpus integer[]
---@return lupe.Policy?
local function read_policy(folder, cpus)
  local governor = words_in(folder .. "scaling_governor")[1]
  local min, max = gigahertz(folder .. "scaling_min_freq"), gigahertz(folder .. "scaling_max_freq")
  if not (governor and min and max) then return nil end
  local frequencies = {}
  for _, word in ipairs(words_in(folder .. "scaling_available_frequencies")) do
    frequencies[#frequencies + 1] = tonumber(word) and tonumber(word) / 1e6
  end
  table.sort(frequencies)
  local nominal = machine.number(("%scpu%d/acpi_cppc/nominal_freq"):format(CPU, cpus[1])) or 0
  return {
    folder = folder,
    cpus = cpus,
    driver = words_in(folder .. "scaling_driver")[1],
    governor = governor,
    min = min,
    max = max,
    lowest = gigahertz(folder .. "cpuinfo_min_freq"),
    highest = gigahertz(folder .. "cpuinfo_max_freq"),
    base = gigahertz(folder .. "base_frequency") or nominal > 0 and nominal / 1e3 or nil,
    turbo = state.turbo(folder),
    preference = words_in(folder .. "energy_performance_preference")[1]
      or words_in(folder .. "energy_performance_preference_val")[1],
    governors = words_in(folder .. "scaling_available_governors"),
    frequencies = frequencies,
    preferences = words_in(folder .. "energy_performance_available_preferences"),
  }
end

---Each policy's folder and online CPUs. Before Linux 4.4 the folders lay with the CPUs.
---@return { folder: string, cpus: integer[] }[]
local function policy_folders()
  local list, taken = {}, {}
  local function add(folder, number)
    local cpus = read_cpus(folder .. "affected_cpus") or read_cpus(folder .. "related_cpus") or { number }
    if not cpus[1] or taken[cpus[1]] then return end
    list[#list + 1], taken[cpus[1]] = { folder = folder, cpus = cpus }, true
  end
  for _, name in ipairs(machine.list(CPU .. "cpufreq")) do
    if name:find "^policy%d+$" then add(("%scpufreq/%s/"):format(CPU, name), tonumber(name:sub(7))) end
  end
  for _, cpu in ipairs(list[1] and {} or machine.online_cpus()) do
    add(("%scpu%d/cpufreq/"):format(CPU, cpu), cpu)
  end
  table.sort(list, function(a, b) return a.cpus[1] < b.cpus[1] end)
  return list
end

---@param members integer[]
---@param wanted? table<integer, true>
---@return boolean
local function has_any(members, wanted)
  for _, cpu in ipairs(members) do
    if not wanted or wanted[cpu] then return true end
  end
  return false
end

---@param wanted? table<integer, true> Only those of these CPUs.
---@return lupe.Policy[]
function state.policies(wanted)
  local policies = {}
  for _, found in ipairs(policy_folders()) do
    if has_any(found.cpus, wanted) then policies[#policies + 1] = read_policy(found.folder, found.cpus) end
  end
  return policies
end

---Adds each policy's present clock, which some kernels take 10 ms to measure.
---@param policies lupe.Policy[]
---@return lupe.Policy[] policies
function state.with_clocks(policies)
  for _, policy in ipairs(policies) do
    policy.current = gigahertz(policy.folder .. "scaling_cur_freq")
  end
  return policies
end

---Where a socket has several domains, its package folder only sums them up, and could not put each one back.
---@param wanted? table<integer, true> Only those of these CPUs' sockets.
---@return lupe.Uncore[]
function state.uncores(wanted)
  local names, list = machine.list(UNCORE), {}
  if not names[1] then return list end
  local by_id, has_domains = select(3, sockets.find()), names[#names]:find "^uncore"
  for _, name in ipairs(names) do
    local folder = UNCORE .. name .. "/"
    local id = machine.number(folder .. "package_id")
      or not has_domains and tonumber(name:match "^package_(%d+)")
    local socket = id and (by_id[id] or { index = id, cpus = {} })
    local min, max = gigahertz(folder .. "min_freq_khz"), gigahertz(folder .. "max_freq_khz")
    if socket and min and max and (not wanted or has_any(socket.cpus, wanted)) then
      list[#list + 1] = {
        folder = folder,
        name = name,
        socket = socket.index,
        min = min,
        max = max,
        current = gigahertz(folder .. "current_freq_khz"),
        lowest = gigahertz(folder .. "initial_min_freq_khz"),
        highest = gigahertz(folder .. "initial_max_freq_khz"),
      }
    end
  end
  return list
end

---Why there are no policies.
---@return string
function state.absence()
  return machine.processor().virtual
      and "this virtual machine does not control its clock: it has no cpufreq driver"
    or "the kernel has no cpufreq driver for these CPUs, so the firmware controls the clock"
end

return state

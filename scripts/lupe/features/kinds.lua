-- The features: how each is read, and which changes turn it on or off.
local errors = require "lupe.errors"
local knob = require "lupe.settings.knob"
local machine = require "lupe.machine"
local registers = require "lupe.registers"
local state = require "lupe.frequency.state"

---@class lupe.FeatureKind
---@field name string
---@field summary string
---@field by_cpu? boolean Else one setting serves the machine.
---@field read fun(cpu: integer): string?, lupe.FeatureRefusal? "on", "off" or another mode.
---@field changes fun(value: boolean|string, cpus: integer[], some: boolean): lupe.Change[] `some` if not all CPUs.

---@class lupe.FeatureRefusal : lupe.Refusal
---@field lacking? boolean The core lacks it, though another kind of core may have it.

local CPU = "/sys/devices/system/cpu/"

---@param cpu integer
---@return integer[]
local function siblings(cpu)
  return require("lupe.cpus").read(("%scpu%d/topology/thread_siblings_list"):format(CPU, cpu)) or {}
end

---@param name string
---@param prefetchers_of fun(cpu: integer): table<string, lupe.Prefetcher>
---@return lupe.FeatureKind
local function prefetcher(name, prefetchers_of)
  local function place(cpu)
    local found = prefetchers_of(cpu)[name]
    return found and { path = registers.device(cpu), register = found.register, bit = found.bit }
  end
  local function read(cpu)
    if not place(cpu) then
      if next(prefetchers_of(cpu)) then
        return nil, { reason = "this kind of core has no switch for it", lacking = true }
      end
      return nil,
        {
          reason = ("the register layout of this CPU model (%s) is not known"):format(
            machine.processor().key
          ),
        }
    end
    local disabled, problem, errno = knob.read(place(cpu))
    if not disabled then return nil, registers.refusal(cpu, problem, errno) end
    return disabled == "1" and "off" or "on"
  end
  local function changes(on, cpus)
    local list, listed = {}, require("lupe.cpus").set(cpus)
    for i, cpu in ipairs(cpus) do
      list[i] = place(cpu)
      list[i].value = on and "0" or "1"
      list[i].hint =
        "A kernel in lockdown, or with msr.allow_writes=off, refuses writes, and a hypervisor may drop them."
    end
    for _, cpu in ipairs(cpus) do -- the threads of a core share the register
      for _, sibling in ipairs(siblings(cpu)) do
        if not listed[sibling] and read(sibling) then
          list[#list + 1], listed[sibling] = place(sibling), true
        end
      end
    end
    return list
  end
  return {
    name = name,
    summary = registers.prefetcher_summaries[name],
    by_cpu = true,
    read = read,
    changes = changes,
  }
end

---A feature that is one file.
---@param name string
---@param summary string
---@param path string
---@param words { on: string, off: string, modes?: string[], absent?: table<string, string> }
---@return lupe.FeatureKind
local function switch(name, summary, path, words)
  local function read()
    local word = knob.read { path = path }
    local reason = not word and "the kernel has no " .. path or words.absent and words.absent[word]
    if reason then return nil, { reason = reason } end
    return word == words.on and "on" or word == words.off and "off" or word
  end
  local function changes(value)
    if type(value) == "string" and not require("lupe.cpus").set(words.modes or {})[value] then
      errors.unknown("mode of " .. name, value, { "on", "off", unpack(words.modes or {}) })
    end
    return { { path = path, value = value == true and words.on or value or words.off } }
  end
  return { name = name, summary = summary, read = read, changes = changes }
end

---@return lupe.FeatureKind
local function turbo()
  local folders
  local function read(cpu)
    if not folders then
      folders = {}
      for _, policy in ipairs(state.policies()) do
        for _, member in ipairs(policy.cpus) do
          folders[member] = policy.folder
        end
      end
    end
    local on = state.turbo(folders[cpu])
    if on ~= nil then return on and "on" or "off" end
    return nil, { reason = next(folders) and "the cpufreq driver has no switch for turbo" or state.absence() }
  end
  local function changes(on, cpus, some)
    return require("lupe.frequency").changes { turbo = on, cpus = some and cpus or nil }
  end
  return {
    name = "TURBO",
    summary = "clocks above the base frequency",
    by_cpu = true,
    read = read,
    changes = changes,
  }
end

local PREFETCHERS = {
  "HW_PREFETCHER",
  "CL_PREFETCHER",
  "DCU_PREFETCHER",
  "IP_PREFETCHER",
  "REGION_PREFETCHER",
  "UP_DOWN_PREFETCHER",
}
local NO_SMT = {
  notsupported = "the CPUs have one thread a core, or the firmware or hypervisor hides the others",
  notimplemented = "the kernel cannot switch SMT on this architecture",
  forceoff = "SMT is forced off until the next boot",
}

---Every feature, in the order in which they are changed.
---@return lupe.FeatureKind[]
return function()
  local kinds, prefetchers_of = {}, registers.prefetchers()
  for i, name in ipairs(PREFETCHERS) do
    kinds[i] = prefetcher(name, prefetchers_of)
  end
  kinds[#kinds + 1] = turbo()
  kinds[#kinds + 1] = switch(
    "SMT",
    "several hardware threads a core",
    CPU .. "smt/control",
    { on = "on", off = "off", absent = NO_SMT }
  )
  kinds[#kinds + 1] = switch(
    "NUMA_BALANCING",
    "moving pages to the node that uses them",
    "/proc/sys/kernel/numa_balancing",
    { on = "1", off = "0", modes = { "2", "3" } }
  )
  kinds[#kinds + 1] = switch(
    "HUGE_PAGES",
    "transparent huge pages",
    "/sys/kernel/mm/transparent_hugepage/enabled",
    { on = "always", off = "never", modes = { "always", "madvise", "never" } }
  )
  return kinds
end

-- Cores that share their units, or differ from each other.
local cpus = require "lupe.cpus"

local NOTABLE = 1.1 -- the favoured cores of one design differ by less

---@param topology lupe.Topology
---@return lupe.Finding
local function siblings(topology)
  local shared = #topology.cpus > topology.cores
  local remedy = "`lupe pin -c N:0-%d COMMAND` takes one thread of each core; "
    .. "`echo off | sudo tee /sys/devices/system/cpu/smt/control` idles the others."
  local cores = {}
  for _, cpu in ipairs(topology.cpus) do
    cores[#cores + 1] = cpu.allowed and cpu.core or nil
  end
  return {
    area = "noise",
    subject = "Shared cores",
    ok = not shared,
    detail = shared and ("%d hardware threads share %d cores"):format(#topology.cpus, topology.cores)
      or "each core shows one hardware thread",
    remedy = shared and remedy:format(#require("lupe.text").keys(cpus.set(cores)) - 1) or nil,
  }
end

---@param kinds lupe.KindOfCore[]
---@return lupe.Finding?
local function unequal(kinds)
  local first, best = kinds[1], kinds[#kinds]
  if first == best then return nil end
  local function alike(kind)
    return kind.name == best.name
      and kind.max_frequency
      and best.max_frequency
      and best.max_frequency < NOTABLE * kind.max_frequency
  end
  if alike(first) then return nil end
  local fast = {}
  for _, kind in ipairs(kinds) do
    if kind == best or alike(kind) then table.move(kind.cpus, 1, #kind.cpus, #fast + 1, fast) end
  end
  return {
    area = "noise",
    subject = "Kinds of core",
    ok = false,
    detail = "the cores differ in speed, and a thread may move between them",
    remedy = ("`lupe pin -c %s COMMAND` keeps to the fastest."):format(cpus.format_set(fast)),
  }
end

---@type lupe.Check
return function()
  local topology = require "lupe.topology" { devices = false }
  return { siblings(topology), unequal(topology.kinds) }
end

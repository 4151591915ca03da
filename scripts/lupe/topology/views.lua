local cpus = require "lupe.cpus"
local tables = require "lupe.tables"
local text = require "lupe.text"

---A topology in each format, by suffix.
local views = {}

---@alias lupe.TopologyView { caches?: boolean, draw?: boolean, gpus?: boolean }

---@param bytes? number
---@return string|false
local function size(bytes) return bytes ~= nil and text.bytes(bytes) end

---@param hertz? number
---@return number|false
local function megahertz(hertz) return hertz ~= nil and hertz / 1e6 end

---@param value? boolean
---@return string|false
local function yes_or_no(value) return value ~= nil and (value and "yes" or "no") end

---@param machine lupe.Topology
---@return lupe.Cache[]
local function all_caches(machine)
  local all = table.move(machine.caches, 1, #machine.caches, 1, {})
  return table.move(machine.instruction_caches, 1, #machine.instruction_caches, #all + 1, all)
end

---@param machine lupe.Topology
---@return string[]
local function limits(machine)
  if not machine.live then return {} end
  local cgroup, lines = require "lupe.cgroup", {}
  local quota, memory = cgroup.cpu_quota(), cgroup.memory()
  lines[#lines + 1] = quota and ("CPU quota: the time of %g CPUs"):format(quota)
  lines[#lines + 1] = memory and "Memory limit: " .. text.bytes(memory.limit)
  return lines
end

---@param machine lupe.Topology
---@return string
local function summary(machine)
  local counts, allowed = { text.counted(machine.sockets, "socket") }, {}
  counts[2] = machine.dies > machine.sockets and text.counted(machine.dies, "die") or nil
  counts[#counts + 1] = text.counted(machine.cores, "core")
  counts[#counts + 1] = text.counted(#machine.cpus, "hardware thread")
  counts[#counts + 1] = text.counted(#machine.numa, "NUMA node")
  counts[#counts + 1] = machine.gpus[1] and text.counted(#machine.gpus, "GPU")
  for _, cpu in ipairs(machine.cpus) do
    allowed[#allowed + 1] = cpu.allowed and cpu.id or nil
  end
  local kind = machine.type and machine.type ~= machine.name and (" (%s)"):format(machine.type) or ""
  local lines = { text.printable(machine.name .. kind), table.concat(counts, ", ") }
  lines[#lines + 1] = machine.clock and ("Core clock, as measured: %.3f GHz"):format(machine.clock / 1e9)
  lines[#lines + 1] = machine.offline[1] and "Offline CPUs: " .. cpus.format(machine.offline)
  lines[#lines + 1] = #allowed < #machine.cpus and "Allowed CPUs: " .. cpus.format_set(allowed) or nil
  for _, line in ipairs(limits(machine)) do
    lines[#lines + 1] = line
  end
  return table.concat(lines, "\n") .. "\n"
end

---One row a core.
---@param machine lupe.Topology
---@return lupe.Table
local function cores(machine)
  local rows =
    { header = { "Core", "CPUs", "Socket", "Die", "Last cache", "NUMA", machine.kinds[2] and "Kind" } }
  for _, cpu in ipairs(machine.cpus) do
    if cpu.thread == 0 then
      local row = { cpu.core, tostring(cpu.id), cpu.socket, cpu.die, cpu.cache or false, cpu.numa or false }
      row[7] = machine.kinds[2] and (cpu.kind or false)
      rows[#rows + 1] = row
    else
      rows[#rows][2] = rows[#rows][2] .. "," .. cpu.id
    end
  end
  return rows
end

---@param machine lupe.Topology
---@return lupe.Table
local function kinds(machine)
  local rows = { header = { "Kind", "Name", "Top clock [MHz]", "CPUs" }, align = "rlrl" }
  for i, kind in ipairs(machine.kinds[2] and machine.kinds or {}) do
    rows[i] = {
      kind.id,
      kind.name or false,
      megahertz(kind.max_frequency),
      cpus.format(kind.cpus),
    }
  end
  return rows
end

---One row for all caches that are alike, or for each.
---@param machine lupe.Topology
---@param each? boolean
---@return lupe.Table
local function caches(machine, each)
  local rows, by_key = { align = each and "lrrrrll" or "lrrrrlrr" }, {}
  rows.header = {
    "Cache",
    "Size",
    "Ways",
    "Sets",
    "Line",
    "Inclusive",
    each and "CPUs" or "CPUs each",
    not each and "Number" or nil,
  }
  for _, cache in ipairs(all_caches(machine)) do
    local name = ("L%d%s"):format(cache.level, cache.type == "unified" and "" or cache.type:sub(1, 1))
    local key = each and cache or table.concat({ name, cache.size or 0, cache.ways or 0, #cache.cpus }, " ")
    local row = by_key[key]
    if not row then
      row = { name, size(cache.size), cache.ways or false, cache.sets or false, cache.line_size or false }
      row[6], row[7] = yes_or_no(cache.inclusive), each and cpus.format(cache.cpus) or #cache.cpus
      rows[#rows + 1], by_key[key] = row, row
    end
    if not each then row[8] = (row[8] or 0) + 1 end
  end
  return rows
end

---@param machine lupe.Topology
---@return lupe.Table
local function nodes(machine)
  local rows = { header = { "NUMA", "Memory", "Free", "Distances", "CPUs" }, align = "rrrll" }
  for i, node in ipairs(machine.numa) do
    local notes = { node.cpus[1] and cpus.format_set(node.cpus) or "none" }
    notes[2] = not node.cpus[1] and node.near[1] and "nearest " .. cpus.format(node.near) or nil
    notes[#notes + 1] = node.kind
    notes[#notes + 1] = node.side_cache and size(node.side_cache) .. " of memory-side cache"
    notes[#notes + 1] = not node.allowed and "memory not allowed" or nil
    local distances = node.distances ~= nil and table.concat(node.distances, " ")
    rows[i] = { node.id, size(node.size), size(node.free), distances, table.concat(notes, "; ") }
  end
  return rows
end

---@param machine lupe.Topology
---@param detail? boolean
---@return lupe.Table
local function gpus(machine, detail)
  local rows = { header = { "GPU", "Name", "Address", "NUMA", "Nearest CPUs" }, align = "rllrlrrrr" }
  local function extend(row, more) return table.move(more, 1, detail and #more or 0, #row + 1, row) end
  extend(rows.header, { "Capability", "Memory", "Top clock [MHz]", "Memory clock [MHz]" })
  for i, gpu in ipairs(machine.gpus) do
    rows[i] = { gpu.id, gpu.name or gpu.vendor, gpu.address, gpu.numa or false, cpus.format_set(gpu.cpus) }
    extend(
      rows[i],
      { gpu.capability or false, size(gpu.memory), megahertz(gpu.max_clock), megahertz(gpu.max_memory_clock) }
    )
  end
  return rows
end

---@param machine lupe.Topology
---@param options lupe.TopologyView
---@return string
function views.txt(machine, options)
  local parts = { summary(machine) }
  if options.draw then
    parts[2] = require("lupe.topology.drawing").text(machine, require("lupe.core").system.terminal(1) or 120)
  end
  local sections = {
    options.draw and {} or cores(machine),
    kinds(machine),
    caches(machine, options.caches),
    nodes(machine),
    gpus(machine, options.gpus),
  }
  for _, rows in ipairs(sections) do
    parts[#parts + 1] = rows[1] and tables.text(rows)
  end
  parts[#parts + 1] = options.gpus and not machine.gpus[1] and "There is no GPU.\n" or nil
  return table.concat(parts, "\n")
end

local CPU_KEYS = { "id", "thread", "core", "die", "socket", "cache", "numa", "kind", "allowed" }
local CACHE_KEYS = { "level", "type", "size", "line_size", "ways", "sets", "inclusive", "cpus" }
local GPU_KEYS = {
  "id",
  "address",
  "vendor",
  "name",
  "numa",
  "cpus",
  "index",
  "capability",
  "memory",
  "max_clock",
  "max_memory_clock",
}

---One row a CPU, a cache or a GPU, with the keys of the JSON as its columns.
---@param machine lupe.Topology
---@param options lupe.TopologyView
---@return string
function views.csv(machine, options)
  local rows = { header = options.caches and CACHE_KEYS or options.gpus and GPU_KEYS or CPU_KEYS }
  for r, part in
    ipairs(options.caches and all_caches(machine) or options.gpus and machine.gpus or machine.cpus)
  do
    rows[r] = {}
    for c, key in ipairs(rows.header) do
      local value = part[key]
      if type(value) == "boolean" then value = tostring(value) end
      rows[r][c] = type(value) == "table" and cpus.format_set(value) or value or false
    end
  end
  return tables.csv(rows)
end

local LISTS = {
  { "kinds", { "id", "name", "max_frequency", "cpus" } },
  { "cpus", CPU_KEYS },
  { "caches", CACHE_KEYS },
  { "instruction_caches", CACHE_KEYS },
  { "numa", { "id", "size", "free", "kind", "side_cache", "allowed", "cpus", "near", "distances" } },
  { "gpus", GPU_KEYS },
}

---@param machine lupe.Topology
---@return string
function views.json(machine)
  local json, cgroup = require "lupe.json", require "lupe.cgroup"
  local order = {
    "format",
    "name",
    "type",
    "stepping",
    "live",
    "clock",
    "sockets",
    "dies",
    "cores",
    "offline",
    "cpu_quota",
    "memory_limit",
  }
  ---@type table<string, any>
  local document = setmetatable({ format = 1 }, { __index = machine })
  if machine.live then
    document.cpu_quota, document.memory_limit = cgroup.cpu_quota(), (cgroup.memory() or {}).limit
  end
  for _, list in ipairs(LISTS) do
    local name, entries = list[1], {}
    for i, entry in ipairs(machine[name]) do
      entries[i] = json.object(entry, list[2], true)
    end
    order[#order + 1], document[name] = name, entries
  end
  return json.encode(json.object(document, order, true))
end

---@param machine lupe.Topology
---@return string
function views.svg(machine) return require("lupe.topology.drawing").svg(machine) end

return views

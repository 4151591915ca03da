-- Turns a topology into the machine that the model simulates.
local machine = {}

---@class lupe.ModelMachine
---@field name string
---@field levels integer
---@field line_size integer
---@field tlb_sets integer
---@field tlb_ways integer
---@field huge_pages integer 0 never, 1 on advice, 2 always.
---@field seats lupe.ModelSeat[] The hardware threads: one of each core first, and then their siblings.

---@class lupe.ModelSeat
---@field cpu integer -1 on another machine.
---@field socket integer
---@field [integer] { sets: integer, ways: integer, first_seat: integer } By level.

local MOST_WAYS, USUAL_WAYS, MOST_FIRST_SETS = 16, 8, 1024

-- The entries and ways of the last level of the data TLB, from the vendors' optimization manuals.
local USUAL_TLB = { 2048, 8 }
local TLBS = {
  { "^zen1", 1536, 12 },
  { "^zen4", 3072, 12 },
  { "^zen5", 4096, 16 },
  { "_bridge", 512, 4 },
  { "^haswell", 1024, 8 },
  { "^broadwell", 1536, 6 },
  { "^skylake", 1536, 12 },
}

---@param topology lupe.Topology
---@return integer entries
---@return integer ways
local function tlb_of(topology)
  local family = topology.live and require("lupe.families").find().name or ""
  for _, tlb in ipairs(TLBS) do
    if family:find(tlb[1]) then return tlb[2], tlb[3] end
  end
  return USUAL_TLB[1], USUAL_TLB[2]
end

---@return integer
local function huge_page_policy()
  local setting = require("lupe.machine").read "/sys/kernel/mm/transparent_hugepage/enabled" or ""
  return setting:find "%[always%]" and 2 or setting:find "%[madvise%]" and 1 or 0
end

---A cache with more ways than the model has keeps its size, in more sets.
---@param cache lupe.Cache
---@param line_size integer
---@return integer sets
---@return integer ways
local function shape_of(cache, line_size)
  local lines, ways = math.floor(cache.size / line_size), cache.ways or USUAL_WAYS
  while ways > MOST_WAYS do
    ways = ways % 2 == 0 and ways / 2 or MOST_WAYS
  end
  if cache.level > 1 then return math.floor(lines / ways), ways end
  local sets = 1
  while sets * ways < lines and sets < MOST_FIRST_SETS do
    sets = sets * 2
  end
  if lines % sets ~= 0 and math.floor(lines / sets * 2) <= MOST_WAYS then sets = math.ceil(sets / 2) end
  return sets, math.floor(lines / sets)
end

---@param topology lupe.Topology
---@return table<integer, lupe.Cache[]> by_cpu Each CPU's data caches, by level.
---@return integer levels How many every CPU has, up to 3.
local function caches_by_cpu(topology)
  local by_cpu, levels = {}, 3
  for _, cpu in ipairs(topology.cpus) do
    by_cpu[cpu.id] = {}
  end
  for _, cache in ipairs(topology.caches) do
    for _, cpu in ipairs(cache.size and cache.cpus or {}) do
      if by_cpu[cpu] then by_cpu[cpu][cache.level] = cache end
    end
  end
  for _, caches in pairs(by_cpu) do
    levels = math.min(levels, not caches[1] and 0 or not caches[2] and 1 or not caches[3] and 2 or 3)
  end
  return by_cpu, levels
end

---@param topology lupe.Topology
---@param name string
---@return lupe.ModelMachine?
---@return string? problem
local function describe(topology, name)
  local by_cpu, levels = caches_by_cpu(topology)
  if levels < 2 then return nil, ("the sizes of two cache levels of %s are not known"):format(name) end
  local cpus = table.move(topology.cpus, 1, #topology.cpus, 1, {})
  table.sort(cpus, function(a, b) return a.thread < b.thread or a.thread == b.thread and a.core < b.core end)
  local line_size, seats, first_seats = by_cpu[cpus[1].id][1].line_size or 64, {}, {}
  for i, cpu in ipairs(cpus) do
    seats[i] = { cpu = topology.live and cpu.id or -1, socket = cpu.socket }
    for level = 1, levels do
      local cache = by_cpu[cpu.id][level]
      local sets, ways = shape_of(cache, line_size)
      first_seats[cache] = first_seats[cache] or i - 1
      seats[i][level] = { sets = sets, ways = ways, first_seat = first_seats[cache] }
    end
  end
  local entries, ways = tlb_of(topology)
  return {
    name = name,
    levels = levels,
    line_size = line_size,
    tlb_sets = entries / ways,
    tlb_ways = ways,
    huge_pages = huge_page_policy(),
    seats = seats,
  }
end

---@type { file?: string, version?: string, machine?: lupe.ModelMachine, problem?: string }?
local last

---@param file? string hwloc's XML. The default is this machine.
---@return lupe.ModelMachine?
---@return string? problem
function machine.find(file)
  local version = file and require("lupe.files").read(file)
  if not last or last.file ~= file or last.version ~= version then
    local topology = require("lupe.topology").read { file = file, devices = false }
    local found, problem = describe(topology, file and "the machine in " .. file or "this machine")
    last = { file = file, version = version, machine = found, problem = problem }
  end
  return last.machine, last.problem
end

return machine

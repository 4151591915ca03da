-- The report of likwid-topology. Text and CSV have the same labelled fields, in blocks.
local likwid = require "lupe.likwid"
local text = require "lupe.text"

---A label with a value, or with groups of CPUs.
---@alias lupe.LikwidField { [1]: string, [2]: string|number|integer[][] }
---@alias lupe.LikwidBlock { name: string, [integer]: lupe.LikwidField }

local COLUMNS = { "HWThread", "Thread", "Core", "Die", "Socket", "Available" }

---@param cache lupe.Cache
---@return string
local function cache_size(cache)
  if not cache.size then return "-" end
  if cache.size < 2 ^ 20 then return ("%g kB"):format(cache.size / 2 ^ 10) end
  return ("%g MB"):format(cache.size / 2 ^ 20)
end

---@param bytes? number
---@return string
local function megabytes(bytes) return bytes and ("%.1f MB"):format(bytes / 2 ^ 20) or "-" end

---@param machine lupe.Topology
---@return lupe.LikwidBlock info
---@return lupe.LikwidBlock counts
---@return lupe.LikwidBlock sockets
---@return (string|number)[][] threads
local function processor_blocks(machine)
  local info = { name = "Info", { "CPU name:", machine.name }, { "CPU type:", machine.type or "unknown" } }
  info[3] = { "CPU stepping:", machine.stepping or "-" }
  info[4] = machine.clock and { "CPU clock:", ("%.2f GHz"):format(machine.clock / 1e9) }
  local sockets, threads, cores, most_cores, most_threads = { name = "Sockets" }, {}, {}, 0, 0
  for i, cpu in ipairs(machine.cpus) do
    local socket = cpu.socket + 1
    sockets[socket] = sockets[socket] or { ("Socket %d:"):format(cpu.socket), { {} } }
    table.insert(sockets[socket][2][1], cpu.id)
    cores[socket] = (cores[socket] or 0) + (cpu.thread == 0 and 1 or 0)
    most_cores, most_threads = math.max(most_cores, cores[socket]), math.max(most_threads, cpu.thread + 1)
    threads[i] = { cpu.id, cpu.thread, cpu.core, cpu.die, cpu.socket, cpu.allowed and "*" or "" }
  end
  table.sort(threads, function(a, b) return a[1] < b[1] end)
  local counts = {
    name = "Hardware Thread Topology",
    { "Sockets:", machine.sockets },
    { "CPU dies:", machine.dies },
    { "Cores per socket:", most_cores },
    { "Threads per core:", most_threads },
  }
  return info, counts, sockets, threads
end

---A block for each level, and within a level for each size.
---@param machine lupe.Topology
---@param detail? boolean
---@return lupe.LikwidBlock[]
local function cache_blocks(machine, detail)
  local blocks, groups, place = {}, {}, {}
  for index, cpu in ipairs(machine.cpus) do
    place[cpu.id] = index
  end
  for _, cache in ipairs(machine.caches) do
    local key = cache.level .. " " .. (cache.size or "")
    if not groups[key] then
      local block = {
        name = "Cache Topology L" .. cache.level,
        { "Level:", cache.level },
        { "Size:", cache_size(cache) },
      }
      local details = {
        { "Type:", cache.type == "data" and "Data cache" or "Unified cache" },
        { "Associativity:", cache.ways or "-" },
        { "Number of sets:", cache.sets or "-" },
        { "Cache line size:", cache.line_size or "-" },
        {
          "Cache type:",
          cache.inclusive == nil and "-" or cache.inclusive and "Inclusive" or "Non Inclusive",
        },
        { "Shared by threads:", #cache.cpus },
      }
      table.move(details, 1, detail and #details or 0, 3, block)
      groups[key] = {}
      blocks[#blocks + 1], block[#block + 1] = block, { "Cache groups:", groups[key] }
    end
    local group = table.move(cache.cpus, 1, #cache.cpus, 1, {})
    table.sort(group, function(a, b) return place[a] < place[b] end)
    table.insert(groups[key], group)
  end
  return blocks
end

---@param machine lupe.Topology
---@return lupe.LikwidBlock[]
local function node_blocks(machine)
  local blocks = {}
  for i, node in ipairs(machine.numa) do
    blocks[i] = {
      name = "NUMA Topology " .. node.id,
      { "Domain:", node.id },
      { "Processors:", { node.cpus } },
      { "Distances:", table.concat(node.distances or { "-" }, " ") },
      { "Free memory:", megabytes(node.free) },
      { "Total memory:", megabytes(node.size) },
    }
  end
  return blocks
end

---@param machine lupe.Topology
---@return lupe.LikwidBlock[]
local function gpu_blocks(machine)
  local blocks = {}
  for i, gpu in ipairs(machine.gpus) do
    blocks[i] = {
      name = "GPU Topology " .. gpu.id,
      { "ID:", gpu.id },
      { "Name:", gpu.name or gpu.vendor },
      { "Compute capability:", gpu.capability or "-" },
      { "Memory:", gpu.memory and ("%.2f GB"):format(gpu.memory / 2 ^ 30) or "-" },
      { "Clock rate:", gpu.max_clock and ("%d kHz"):format(gpu.max_clock / 1e3) or "-" },
      { "PCI bus:", gpu.address },
      { "Attached to NUMA node:", gpu.numa or "-" },
      { "Processors:", { gpu.cpus } },
    }
  end
  return blocks
end

---@param groups integer[][]
---@param form string
---@return string[]
local function group_texts(groups, form)
  local texts = {}
  for i, group in ipairs(groups) do
    texts[i] = form:format(table.concat(group, " "))
  end
  return texts
end

---@param lines string[]
---@param block lupe.LikwidField[]
---@param tabs? integer The tab stop at which the values stand.
local function print_block(lines, block, tabs)
  for _, field in ipairs(block) do
    local label, value = field[1], field[2]
    if type(value) == "table" then value = table.concat(group_texts(value, "( %s )"), " ") end
    local gap = ("\t"):rep(math.max(1, (tabs or 3) - math.floor(#label / 8)))
    lines[#lines + 1] = label .. gap .. text.printable(tostring(value))
  end
end

---@param machine lupe.Topology
---@param options lupe.TopologyView
---@return string
local function txt(machine, options)
  local info, counts, sockets, threads = processor_blocks(machine)
  local lines = { likwid.dashes }
  local function section(title, blocks)
    lines[#lines + 1] = likwid.stars .. "\n" .. title .. "\n" .. likwid.stars
    for _, block in ipairs(blocks) do
      print_block(lines, block)
      lines[#lines + 1] = likwid.dashes
    end
  end
  print_block(lines, info, 2)
  section("Hardware Thread Topology", { counts })
  table.insert(threads, 1, COLUMNS)
  for _, row in ipairs(threads) do
    lines[#lines + 1] = ("%-16s%-14s%-12s%-11s%-14s%s"):format(unpack(row))
  end
  lines[#lines + 1] = likwid.dashes
  print_block(lines, sockets)
  lines[#lines + 1] = likwid.dashes
  section("Cache Topology", cache_blocks(machine, options.caches))
  section("NUMA Topology", { { { "NUMA domains:", #machine.numa } }, unpack(node_blocks(machine)) })
  if machine.gpus[1] or options.gpus then
    section("GPU Topology", { { { "GPU count:", #machine.gpus } }, unpack(gpu_blocks(machine)) })
  end
  if not options.draw then return table.concat(lines, "\n") .. "\n" end
  lines[#lines + 1] = "\n"
  section("Graphical Topology", {})
  return table.concat(lines, "\n") .. "\n" .. require("lupe.topology.drawing").ascii(machine, cache_size)
end

---@param machine lupe.Topology
---@param options lupe.TopologyView
---@return string
local function csv(machine, options)
  local info, counts, sockets, threads = processor_blocks(machine)
  local rows = {}
  local function add(blocks)
    for _, block in ipairs(blocks) do
      rows[#rows + 1] = { "STRUCT", block.name, #block }
      for _, field in ipairs(block) do
        local label, value = field[1], field[2]
        local cells = type(value) ~= "table" and { value }
          or label == "Cache groups:" and group_texts(value, "%s")
          or value[1]
        rows[#rows + 1] = table.move(cells, 1, #cells, 2, { label })
      end
    end
  end
  add { info, counts }
  rows[#rows + 1], rows[#rows + 2] = { "TABLE", "Topology", #threads }, COLUMNS
  table.move(threads, 1, #threads, #rows + 1, rows)
  add { sockets }
  add(cache_blocks(machine, options.caches))
  rows[#rows + 1] = { "NUMA domains:", #machine.numa }
  add(node_blocks(machine))
  add(gpu_blocks(machine))
  return likwid.csv(rows)
end

return { txt = txt, csv = csv }

local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local machine = require "lupe.machine"
local options = require "lupe.options"
local text = require "lupe.text"

---Workgroups: which CPUs work on how much data, and where it lies.
local workgroups = {}

---@class lupe.bench.Workgroup
---@field cpus integer[]
---@field size number Bytes for all streams and threads.
---@field streams? lupe.bench.Placement[] By stream, from 1.

---@alias lupe.bench.Placement { domain: string, nodes: integer[], offset: integer }

---@type lupe.Topology?
local described

---@return lupe.Topology
function workgroups.topology()
  if not described then require("lupe.pin").accept_wrapper() end
  described = described or require "lupe.topology" { devices = false }
  return described
end

---A size as bytes.
---@param size string|number
---@return number
function workgroups.bytes(size)
  if type(size) == "number" and size >= 1 and size < 2 ^ 53 then return math.floor(size) end
  local bytes, expected = options.size(tostring(size))
  return bytes or errors.raise(("'%s' is not %s"):format(size, expected))
end

---@param word string|number
---@return integer
local function thread_count(word)
  local count = tonumber(word)
  if count and count % 1 == 0 and count >= 1 and count <= cpus.max_length then
    return count --[[@as integer]]
  end
  return errors.raise(("the threads must be a number from 1 to %d, not '%s'"):format(cpus.max_length, word))
end

---The first CPUs of a list, which it goes round if there are too few.
---@param list integer[]
---@param threads string|number
---@return integer[]
function workgroups.take(list, threads)
  local taken = {}
  for i = 1, thread_count(threads) do
    taken[i] = list[(i - 1) % #list + 1]
  end
  return taken
end

---The CPUs that this process may use: one of each core first.
---@return integer[]
function workgroups.all_cpus()
  return require("lupe.domains").of_kind("N", workgroups.topology())[1].cores_first
end

---@param domain string
---@param topology lupe.Topology
---@return integer[]
local function nodes_of(domain, topology)
  local memory = require "lupe.memory"
  local node = topology.numa[(tonumber(domain:match "^[Mm](%d+)$") or -1) + 1]
  if node and memory.is_usable(node) then return { node.id } end -- it may have no CPUs
  return memory.nodes_of(cpus(domain, { topology = topology }), topology)
end

---@param words string Such as "0:S0,1:S1:8".
---@param topology lupe.Topology
---@return lupe.bench.Placement[]
local function placements(words, topology)
  local list = {}
  for entry in (words .. ","):gmatch "(.-)," do
    local stream, domain, rest = entry:match "^(%d%d?):(%a%d*)(.*)$"
    local offset = rest == "" and 0 or tonumber(rest and rest:match "^:(%d+)$")
    if not stream or not offset then errors.raise(("'%s' is not STREAM:DOMAIN[:OFFSET]"):format(entry)) end
    if list[stream + 1] then errors.raise(("stream %s is placed twice"):format(stream)) end
    list[stream + 1] = { domain = domain:upper(), nodes = nodes_of(domain, topology), offset = offset }
  end
  return list
end

---@param written string
---@param topology lupe.Topology
---@return lupe.bench.Workgroup
local function parse(written, topology)
  local head, tail = written:gsub("%s", ""):match "^([^-]*)%-?(.*)$"
  local words = {}
  for word in (head .. ":"):gmatch "(.-):" do
    words[#words + 1] = word
  end
  if #words < 2 or #words == 4 or #words > 5 or not words[1]:find "^%a%d*$" then
    errors.raise(
      "the form is DOMAIN:SIZE[:THREADS[:CHUNK:STRIDE]][-STREAM:DOMAIN[:OFFSET],...]",
      "An example is S0:100MB:2."
    )
  end
  local size, list = workgroups.bytes(words[2]), cpus(words[1], { topology = topology })
  if words[5] then
    list = cpus(("E:%s:%s:%s:%s"):format(words[1], unpack(words, 3)), { topology = topology })
  elseif words[3] then
    list = workgroups.take(list, words[3])
  end
  return { cpus = list, size = size, streams = tail ~= "" and placements(tail, topology) or nil }
end

---Reads a workgroup in LIKWID's notation, or checks one that is a table.
---@param wanted string|{ cpus: lupe.CpuList, size: string|number }
---@param topology? lupe.Topology
---@return lupe.bench.Workgroup
function workgroups.resolve(wanted, topology)
  if type(wanted) ~= "string" then
    errors.check_keys("a workgroup", wanted, { cpus = "string|number|table", size = "string|number" })
    if not (wanted.cpus and wanted.size) then errors.raise "a workgroup needs cpus and a size" end
    return { cpus = cpus(wanted.cpus), size = workgroups.bytes(wanted.size) }
  end
  local ok, group = pcall(parse, wanted, topology or workgroups.topology())
  if ok then return group end
  local problem = group --[[@as lupe.Error]]
  if errors.is(problem) then
    problem.cause = ("bad workgroup '%s': %s"):format(wanted:sub(1, 80), problem.cause)
  end
  error(problem, 0)
end

---The CPUs of all groups, in order. Threads that would share one are refused unless forced.
---@param groups { cpus: integer[] }[]
---@param force? boolean
---@return integer[]
function workgroups.members(groups, force)
  local list = {}
  for _, group in ipairs(groups) do
    table.move(group.cpus, 1, #group.cpus, #list + 1, list)
  end
  local distinct = #text.keys(cpus.set(list))
  if distinct < #list and not force then
    errors.raise(
      ("%d threads would share %s (%s)"):format(#list, text.counted(distinct, "CPU"), cpus.format_set(list)),
      "Ask for fewer, or add --force."
    )
  end
  return list
end

---The bytes that a benchmark can take without swapping or being killed.
---@param nodes? integer[] Only from these.
---@return number
function workgroups.room(nodes)
  local available = tonumber((machine.read "/proc/meminfo" or ""):match "MemAvailable:%s*(%d+)")
  local group, on_nodes = require("lupe.cgroup").memory(), nodes and 0 or math.huge
  for _, node in ipairs(nodes or {}) do
    local usage = require("lupe.memory").usage(node)
    on_nodes = on_nodes
      + (usage.MemFree or math.huge)
      + (usage["Inactive(file)"] or 0)
      + (usage["Active(file)"] or 0)
  end
  return 0.97
    * math.min(available and available * 1024 or math.huge, group and group.room or math.huge, on_nodes)
end

---Refuses a size that does not fit.
---@param bytes number
---@param nodes? integer[]
function workgroups.check_room(bytes, nodes)
  local room = bytes > 2 ^ 23 and workgroups.room(nodes) or math.huge
  if bytes <= room then return end
  errors.raise(
    ("the data needs %s, but only %s is available%s"):format(
      text.bytes(bytes),
      text.bytes(room),
      nodes and " on node " .. cpus.format(nodes) or ""
    )
  )
end

---@class lupe.bench.Level
---@field name string "L1", "L2" and so on, or "Memory".
---@field capacity? number Bytes of all its caches that the CPUs reach.
---@field size number A working set that lies in this level, and not in the one above.

---The memory hierarchy as some CPUs see it together.
---@param list integer[]
---@param topology? lupe.Topology
---@return lupe.bench.Level[]
function workgroups.levels(list, topology)
  local listed, capacities, levels = cpus.set(list), {}, {}
  for _, cache in ipairs((topology or workgroups.topology()).caches) do
    for _, id in ipairs(cache.cpus) do
      if listed[id] and cache.size then
        capacities[cache.level] = (capacities[cache.level] or 0) + cache.size
        break
      end
    end
  end
  local above, numbers = 0, text.keys(capacities)
  for index, number in ipairs(numbers) do
    local capacity = capacities[number]
    -- Others may hold much of the last level. If it is hardly larger than those above, it holds their victims.
    local size = (index == 1 or numbers[index + 1]) and capacity / 2
      or math.min(4 * above, above + capacity / 2)
    levels[#levels + 1], above = { name = "L" .. number, capacity = capacity, size = size }, above + capacity
  end
  levels[#levels + 1] = { name = "Memory", size = math.max(8 * above, 2 ^ 28) }
  if not topology then
    -- Less will do where memory is short, as long as the caches cannot hold it.
    levels[#levels].size =
      math.floor(math.max(3 * above, math.min(levels[#levels].size, workgroups.room() / 2)))
  end
  return levels
end

return workgroups

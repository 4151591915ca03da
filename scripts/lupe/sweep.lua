local cgroup = require "lupe.cgroup"
local core = require "lupe.core"
local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local machine = require "lupe.machine"
local memory = require "lupe.memory"
local pin = require "lupe.pin"
local progress = require "lupe.progress"
local text = require "lupe.text"

---Clears NUMA nodes of page cache, which would push a program's memory to other nodes, and flushes their
---last-level caches. Calling the module sweeps.
---@class lupe.sweep
---@overload fun(options?: lupe.SweepOptions): lupe.SweptNode[]
local sweep = {}

---@class lupe.SweepOptions
---@field nodes? lupe.CpuList Node ids, such as "0,2-3". The default is all that this process may use.
---@field limit? number The most bytes to take at once.
---@field dry_run? boolean Only say what would be done.
---@field progress? boolean Show it on standard error.

---@class lupe.SweptNode
---@field id integer
---@field method "drop"|"displace"|"none" The kernel dropped the cache, Lupe took its place, or neither was needed.
---@field room number The bytes that could be had.
---@field limited_by "node"|"cgroup"|"option" What decided the room.
---@field taken number The bytes that were borrowed in all. The kernel takes some back meanwhile.
---@field cache_before number Bytes of page cache.
---@field cache_after? number
---@field flushed integer Last-level caches that were flushed.
---@field unflushed integer Those that were out of reach, or too large for the room.

local MIB = 2 ^ 20
local STEP = 8 * MIB -- the room is measured again after each
local LINE = 64
local ROUNDS = 128 -- how often a sweep renews its claim to what it holds
local OVERSHOOT = 3 -- the kernel takes some of it back all the same

---@param usage table<string, number>
---@return number
local function page_cache(usage)
  -- The lists of file pages would count what Lupe has borrowed.
  return (usage.FilePages or (usage.Cached or 0) + (usage.Buffers or 0)) - (usage.Shmem or 0)
end

---The page cache that is neither dirty nor part of a running program.
---@param usage table<string, number>
---@return number
local function idle_cache(usage)
  local mapped = math.max(0, (usage.Mapped or 0) - (usage.Shmem or 0))
  return math.max(0, page_cache(usage) - (usage.Dirty or 0) - (usage.Writeback or 0) - mapped)
end

---@return number
local function free_swap() return 1024 * ((machine.read "/proc/meminfo" or ""):match "SwapFree:%s*(%d+)" or 0) end

---What the kernel keeps free on each node for itself, and for devices that need low addresses.
---@return table<integer, number>
local function kernel_reserves()
  local reserves = {}
  for node, zone in (machine.read "/proc/zoneinfo" or ""):gmatch "Node (%d+), zone(.-protection: %b())" do
    local protection = 0
    for pages in zone:match("protection: (.*)"):gmatch "%d+" do
      protection = math.max(protection, tonumber(pages))
    end
    local high = tonumber(zone:match "\n%s+high%s+(%d+)") or 0
    local pages = math.min(high + protection, tonumber(zone:match "managed%s+(%d+)") or math.huge)
    reserves[tonumber(node)] = (reserves[tonumber(node)] or 0) + pages * core.memory.page_size
  end
  return reserves
end

---Gives the function that tells how much of a node could be had now: what is free or can be reclaimed at once.
---@param node lupe.Node
---@return fun(): number, "node"|"cgroup"
local function room_gauge(node)
  local reserve = (kernel_reserves()[node.id] or 0) + cgroup.protected_memory()
  local group_room = cgroup.memory_gauge()
  return function()
    local usage = memory.usage(node.id)
    local listed = (usage["Active(file)"] or 0) + (usage["Inactive(file)"] or 0)
    local busy = (usage.Dirty or 0) + (usage.Writeback or 0) + (usage.Mapped or 0)
    local room, group = (usage.MemFree or 0) + math.max(0, listed - busy) - reserve, group_room()
    local in_group = group and group.room or math.huge
    return math.max(0, math.floor(math.min(room, in_group)) - 2 * STEP),
      in_group < room and "cgroup" or "node"
  end
end

---Borrows up to `size` bytes step by step, while there is room, and then gives all back.
---@param size number
---@param room fun(): number
---@param after_step fun(taken: number, blocks: lupe.core.Block[]): boolean? Returns true to stop.
---@return number taken
local function occupy(size, room, after_step)
  local blocks, taken = {}, 0
  return errors.ensure(function()
    while taken < size do
      local step = math.min(STEP, size - taken)
      local block = room() >= step and core.memory.borrow(step)
      if not block then break end
      blocks[#blocks + 1], taken = block, taken + step
      if after_step(taken, blocks) then break end
    end
    return taken
  end, function()
    for _, block in ipairs(blocks) do
      block:release()
    end
  end)
end

---Borrows memory until the page cache is gone. The kernel reclaims what was used least lately, so Lupe keeps
---using what it holds.
---@param node lupe.Node
---@param swept lupe.SweptNode
---@param room fun(): number
---@param show lupe.Progress
local function displace(node, swept, room, show)
  local least, swap = idle_cache(memory.usage(node.id)), free_swap()
  local renewed, gained = 0, swept.room -- at first only free memory goes
  local most = swept.limited_by == "option" and swept.room or OVERSHOOT * swept.room
  swept.taken = occupy(most, room, function(taken, blocks)
    local left = idle_cache(memory.usage(node.id))
    if left < least - STEP / 2 then
      least, gained = left, math.max(gained, taken)
    end
    if left < STEP or taken - gained > swept.room / 2 or free_swap() < swap - STEP then return true end
    if taken - renewed >= swept.room / ROUNDS then
      renewed = taken
      for _, block in ipairs(blocks) do
        block:read(core.memory.page_size)
      end
    end
    show(math.min(taken / swept.room, 0.99))
  end)
end

---For each last-level cache of a node: one of its allowed CPUs, and twice all that this CPU can have cached.
---@param topology lupe.Topology
---@param node lupe.Node
---@return { cpu?: integer, size: number }[]
local function flushes_of(topology, node)
  local reach, by_cache, flushes = {}, {}, {}
  for _, cache in ipairs(topology.caches) do
    for _, id in ipairs(cache.cpus) do
      reach[id] = (reach[id] or 0) + (cache.size or 0)
    end
  end
  for _, cpu in ipairs(topology.cpus) do
    if cpu.numa == node.id and cpu.cache then
      local flush = by_cache[cpu.cache] or { size = 2 * reach[cpu.id] }
      if not by_cache[cpu.cache] then
        flushes[#flushes + 1], by_cache[cpu.cache] = flush, flush
      end
      flush.cpu = flush.cpu or cpu.allowed and cpu.id or nil
    end
  end
  return flushes
end

---@param flush { cpu: integer, size: number }
---@param room fun(): number
---@return boolean done
local function flush_cache(flush, room)
  local before = pin.thread(flush.cpu)
  local function read_all(taken, blocks) -- reading leaves clean lines, which the next program evicts for free
    for _, block in ipairs(taken == flush.size and blocks or {}) do
      block:read(LINE)
    end
  end
  return errors.ensure(
    function() return occupy(flush.size, room, read_all) == flush.size end,
    function() pin.thread(before) end
  )
end

---@param topology lupe.Topology
---@param node lupe.Node
---@param swept lupe.SweptNode
---@param options lupe.SweepOptions
local function sweep_node(topology, node, swept, options)
  local room, usage = room_gauge(node), memory.usage(node.id)
  swept.room, swept.limited_by = room()
  if options.limit and options.limit < swept.room then
    swept.room, swept.limited_by = math.floor(options.limit), "option"
  end
  -- Free memory goes first. Only a cgroup gives up its own cache before that.
  local futile = idle_cache(usage) < STEP
    or swept.room < STEP
    or swept.limited_by == "option" and swept.room <= usage.MemFree
  swept.method = swept.method or futile and "none" or "displace"
  if swept.method == "displace" and not options.dry_run then
    local label = options.progress and "sweeping node " .. node.id or false
    progress.during(label, function(show) displace(node, swept, room, show) end)
  end
  for _, flush in ipairs(flushes_of(topology, node)) do
    local done = flush.cpu
      and flush.size <= swept.room
      and (
        options.dry_run or flush_cache(flush --[[@as table]], room)
      )
    local count = done and "flushed" or "unflushed"
    swept[count] = swept[count] + 1
  end
  swept.cache_after = not options.dry_run and page_cache(memory.usage(node.id)) or nil
end

---@param topology lupe.Topology
---@param wanted? lupe.CpuList
---@return lupe.Node[] chosen
---@return boolean all Whether no node with memory is left out.
local function choose(topology, wanted)
  local by_id, usable, chosen, with_memory = {}, {}, {}, 0
  for _, node in ipairs(topology.numa) do
    with_memory = with_memory + (node.size ~= 0 and 1 or 0)
    if memory.is_usable(node) then
      by_id[node.id], usable[#usable + 1] = node, node.id
    end
  end
  local hint = ("The nodes with memory for this process are %s."):format(cpus.format(usable))
  local written = type(wanted) == "table" and table.concat(wanted, ",")
    or tostring(wanted or cpus.format(usable))
  local valid, ids = pcall(cpus.numbers, (written:gsub("%s*([,%-])%s*", "%1"):match "^%s*(.-)%s*$"))
  if not valid then
    errors.raise(
      ("bad list of nodes '%s': %s"):format(written:sub(1, 80), (ids --[[@as lupe.Error]]).cause),
      hint
    )
  end
  for i, id in ipairs(text.keys(cpus.set(ids))) do
    chosen[i] = by_id[id] or errors.raise(("cannot sweep node %d"):format(id), hint)
    if not memory.usage(id).MemFree then
      errors.raise(("the kernel does not say how node %d is used"):format(id))
    end
  end
  return chosen, #chosen == with_memory
end

---@param path string
---@param value string
---@return boolean
local function write(path, value)
  local file = io.open(path, "w")
  local written = file and file:write(value)
  return file ~= nil and file:close() == true and written ~= nil
end

---Sweeps nodes. Where it may, and every node is meant, it asks the kernel to drop the page cache. Otherwise it takes
---the cache's place for a moment, within the room that the node and the cgroup have.
---
---```lua
---for _, node in ipairs(lupe.sweep { dry_run = true }) do
---  print(node.id, node.method, node.cache_before)
---end
---```
---@param options? lupe.SweepOptions
---@return lupe.SweptNode[]
function sweep.run(options)
  options = options or {}
  errors.check_keys(
    "lupe.sweep",
    options,
    { nodes = "string|number|table", limit = "number", dry_run = "boolean", progress = "boolean" }
  )
  local topology = require "lupe.topology" { devices = false }
  if not topology.live and not options.dry_run then
    errors.raise("only the running machine can be swept", "A dry run shows the plan for a recorded one.")
  end
  local nodes, all = choose(topology, options.nodes)
  local results, dropping, dirty = {}, machine.path "/proc/sys/vm/drop_caches", 0
  for i, node in ipairs(nodes) do
    local usage = memory.usage(node.id)
    results[i] = { id = node.id, cache_before = page_cache(usage), taken = 0, flushed = 0, unflushed = 0 }
    dirty = dirty + (usage.Dirty or 0)
  end
  local drop = all and not options.limit and core.system.may(dropping, "write")
  if not options.dry_run then
    if dirty >= MIB and not options.limit then core.memory.write_back() end
    drop = drop and write(dropping, "1")
  end
  for i, node in ipairs(nodes) do
    results[i].method = drop and "drop" or nil
    local function act() sweep_node(topology, node, results[i], options) end
    if options.dry_run then
      act()
    else
      memory.with_policy("bind", { node.id }, act)
    end
  end
  return results
end

return setmetatable(sweep --[[@as table]], { __call = function(_, ...) return sweep.run(...) end }) --[[@as lupe.sweep]]

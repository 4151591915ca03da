local cpus = require "lupe.cpus"
local domains = require "lupe.domains"
local errors = require "lupe.errors"
local text = require "lupe.text"

---Which CPUs each rank of one node gets. Every node works this out for itself, within its own mask.
local placement = {}

---How ranks lie on a node.
---@class lupe.RankPattern
---@field threads? integer
---@field distance integer From one rank's first CPU to the next one's.
---@field order "compact"|"cores_first"
---@field domain string The kind of domain that ranks are dealt to.
---@field per_domain? integer
---@field lists? string[] A CPU list for each rank.
---@field force? boolean
---@field logical? boolean

local ORDERS = { [""] = false, close = "compact", spread = "cores_first" }
local FORCE = "-f lets ranks share CPUs."

---@param word string|integer
---@return integer?
local function positive(word)
  local number = tonumber(tostring(word):match "^%d+$")
  return number and number >= 1 and number <= cpus.max_length and number or nil
end

---@param word? string|integer N or N:ORDER
---@param what string
---@return integer?
---@return string? order
local function with_order(word, what)
  if not word then return nil end
  local count, order = tostring(word):lower():match "^([^:]*):?(.*)$"
  if not positive(count) or ORDERS[order] == nil then
    errors.raise(("the %s must be N, N:close or N:spread, not '%s'"):format(what, word))
  end
  return positive(count), ORDERS[order] or nil
end

---@param pattern lupe.RankPattern
---@param word string
local function read_per_domain(pattern, word)
  local kind, count, rest = word:upper():match "^([NSDCMG]):(%d+)(.*)$"
  local threads = rest and positive(rest:match "^:(.*)" or "")
  if not kind or not positive(count) or rest ~= "" and not threads then
    errors.raise(
      ("the ranks per domain must be TYPE:RANKS[:THREADS], not '%s'"):format(word),
      "TYPE is N, S, D, C, M or G. S:2:4 gives each socket two ranks of four threads."
    )
  end
  if threads and pattern.threads and threads ~= pattern.threads then
    errors.raise(("%s and -t %d ask for different numbers of threads"):format(word, pattern.threads))
  end
  pattern.domain, pattern.per_domain, pattern.threads = kind, positive(count), threads or pattern.threads
end

---Reads the options that place ranks.
---@param options lupe.MpiOptions
---@return lupe.RankPattern
function placement.pattern(options)
  local threads, order = with_order(options.threads, "threads of a rank")
  local distance, distance_order = with_order(options.distance, "distance")
  if order and distance_order and order ~= distance_order then
    errors.raise "the threads and the distance ask for different orders"
  end
  if options.pin and (options.per_domain or distance) then
    errors.raise "-pin names each rank's CPUs, and so excludes -nperdomain and --dist"
  end
  local pattern = { threads = threads, order = order or distance_order or "cores_first", domain = "N" }
  pattern.force, pattern.logical = options.force, options.logical
  if options.per_domain then read_per_domain(pattern, options.per_domain) end
  for list in (options.pin and options.pin .. "_" or ""):gmatch "(.-)_" do
    if list == "" then errors.raise(("a rank has no CPUs in '%s'"):format(options.pin)) end
    pattern.lists = pattern.lists or {}
    table.insert(pattern.lists, list)
  end
  pattern.distance = math.max(distance or 1, pattern.threads or 1)
  return pattern
end

---The ranks of a node, if they do not depend on its shape.
---@param pattern lupe.RankPattern
---@return integer?
function placement.fixed_share(pattern)
  return pattern.lists and #pattern.lists or pattern.domain == "N" and pattern.per_domain or nil
end

---@param kind string
---@return lupe.Domain[]
local function usable_domains(kind)
  local usable, seen = {}, {}
  for _, domain in ipairs(domains.of_kind(kind)) do
    local first = domain.compact[1]
    if first and not seen[first] then -- several GPUs share their nearest CPUs
      usable[#usable + 1], seen[first] = domain, true
    end
  end
  if #usable == 0 then errors.raise(("there is no domain of type %s"):format(kind)) end
  return usable
end

---How many ranks this node takes.
---@param pattern lupe.RankPattern
---@return integer on_cores With a core for each thread, unless the order is `close`.
---@return integer most
function placement.room(pattern)
  local share = placement.fixed_share(pattern)
    or pattern.per_domain and pattern.per_domain * #usable_domains(pattern.domain)
  if share then return share, share end
  local all, cores = 0, {}
  for _, cpu in ipairs(require "lupe.topology"({ devices = false }).cpus) do
    if cpu.allowed then
      all, cores[cpu.core] = all + 1, true
    end
  end
  local function fitting(count)
    return math.max(math.floor((count - (pattern.threads or 1)) / pattern.distance) + 1, 0)
  end
  return fitting(pattern.order == "compact" and all or #text.keys(cores)), fitting(all)
end

---@param pattern lupe.RankPattern
---@param count integer
---@return integer[][]
local function by_lists(pattern, count)
  local lists, taken = {}, {}
  for rank = 1, count do
    local expression = pattern.lists[(rank - 1) % #pattern.lists + 1]
    local list = cpus.resolve(expression, { logical = pattern.logical })
    if #list < (pattern.threads or 0) and not pattern.force then
      errors.raise(("'%s' has too few CPUs for %d threads"):format(expression, pattern.threads), FORCE)
    end
    lists[rank] = table.move(list, 1, pattern.threads or #list, 1, {})
    for _, cpu in ipairs(lists[rank]) do
      if taken[cpu] and not pattern.force then
        errors.raise(("CPU %d is given out twice"):format(cpu), FORCE)
      end
      taken[cpu] = true
    end
  end
  return lists
end

---@param pattern lupe.RankPattern
---@param count integer
---@return integer[][]
local function by_domains(pattern, count)
  local parts, share, threads =
    usable_domains(pattern.domain), pattern.per_domain or count, pattern.threads or 1
  local lists, filled = {}, {}
  for rank = 1, count do
    local domain = parts[math.floor((rank - 1) / share) % #parts + 1]
    local order, first = domain[pattern.order], (filled[domain] or 0) * pattern.distance
    if first + threads > #order and not pattern.force then
      local ranks = math.min(share, count - rank + 1 + (filled[domain] or 0))
      errors.raise(
        ("%s of %s would need %d CPUs, but %s has %d (%s)"):format(
          text.counted(ranks, "rank"),
          text.counted(threads, "thread"),
          (ranks - 1) * pattern.distance + threads,
          domain.name == "N" and "the node" or domain.name,
          #order,
          cpus.format_set(order)
        ),
        FORCE
      )
    end
    lists[rank], filled[domain] = {}, (filled[domain] or 0) + 1
    for thread = 1, threads do
      lists[rank][thread] = order[(first + thread - 1) % #order + 1]
    end
  end
  return lists
end

---The CPUs of each of this node's ranks, in the order of its threads.
---@param pattern lupe.RankPattern
---@param count integer
---@return integer[][]
function placement.of_node(pattern, count)
  local lists = (pattern.lists and by_lists or by_domains)(pattern, count)
  for rank, list in ipairs(pattern.force and lists or {}) do
    local distinct, seen = {}, {}
    for _, cpu in ipairs(list) do
      distinct[#distinct + 1], seen[cpu] = not seen[cpu] and cpu or nil, true
    end
    lists[rank] = distinct
  end
  return lists
end

return placement

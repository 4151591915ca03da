local assembler = require "lupe.bench.assembler"
local core = require "lupe.core"
local errors = require "lupe.errors"
local text = require "lupe.text"
local timing = require "lupe.bench.timing"
local workgroups = require "lupe.bench.workgroups"

---Runs a kernel over the arrays of some workgroups.
local streaming = {}

local RESULT_BYTES = 32 * 64 -- every vector register

---@class lupe.bench.Share One thread's work.
---@field bytes integer Of each stream.
---@field streams? lupe.bench.Placement[]
---@field job? lupe.core.Job

---@param kernel lupe.bench.Kernel
---@param streams? lupe.bench.Placement[]
local function check_placements(kernel, streams)
  if not streams then return end
  if #text.keys(streams) ~= kernel.streams or table.maxn(streams) ~= kernel.streams then
    errors.raise(("a placement must name each stream of %s, 0 to %d"):format(kernel.name, kernel.streams - 1))
  end
  for _, placed in ipairs(streams) do
    if placed.offset * kernel.element % kernel.alignment ~= 0 then
      errors.raise(
        ("the offsets of %s must be multiples of %d elements"):format(
          kernel.name,
          kernel.alignment / kernel.element
        ),
        "Its instructions fault on other addresses."
      )
    end
  end
end

---Divides the groups' data among their threads, and checks that it fits.
---@param kernel lupe.bench.Kernel
---@param groups lupe.bench.Workgroup[]
---@return lupe.bench.Share[]
local function divide(kernel, groups)
  local shares, total, by_nodes = {}, 0, {}
  for _, group in ipairs(groups) do
    check_placements(kernel, group.streams)
    local least = kernel.step * kernel.streams * #group.cpus
    if group.size < least then
      errors.raise(
        ("%s on %s needs at least %d bytes"):format(kernel.name, text.counted(#group.cpus, "thread"), least)
      )
    end
    local bytes = math.floor(group.size / least) * kernel.step
    for stream = 1, kernel.streams do
      local placed = group.streams and group.streams[stream]
      local needed = #group.cpus * timing.footprint(bytes + (placed and placed.offset * kernel.element or 0))
      total = total + needed
      if placed then
        local key = table.concat(placed.nodes, ",")
        by_nodes[key] = (by_nodes[key] or 0) + needed
        workgroups.check_room(by_nodes[key], placed.nodes)
      end
    end
    for _ in ipairs(group.cpus) do
      shares[#shares + 1] = { bytes = bytes, streams = group.streams }
    end
  end
  workgroups.check_room(total)
  return shares
end

---Maps and fills the arrays. Each thread touches its own, unless they are placed. Leaves each share its job.
---@param session lupe.bench.Session
---@param kernel lupe.bench.Kernel
---@param shares lupe.bench.Share[]
local function prepare(session, kernel, shares)
  local code, fill = session:keep(assembler.load(kernel)), core.team.routines["fill_" .. kernel.type]
  for _, share in ipairs(shares) do
    share.job = { share.bytes, session:map(RESULT_BYTES), routine = code }
  end
  for stream = 1, kernel.streams do
    local function filling(member)
      return { shares[member].job[2 + stream], shares[member].bytes, routine = fill, value = kernel.fill }
    end
    for member, share in ipairs(shares) do
      local placed = share.streams and share.streams[stream]
      local offset = placed and placed.offset * kernel.element or 0
      share.job[2 + stream] = session:map(share.bytes + offset) + offset
      if placed then
        require("lupe.memory").with_policy("bind", placed.nodes, function()
          return timing.with({ session.cpus[member] }, function(bound) -- a new thread inherits the policy
            bound:assign(function() return filling(member) end)
            bound:run {}
          end)
        end)
      end
    end
    session:assign(filling)
    session:run {}
  end
  session:assign(function(member) return shares[member].job end)
end

---The figures of some neighbouring threads.
---@param kernel lupe.bench.Kernel
---@param shares lupe.bench.Share[]
---@param rounds lupe.bench.Round[]
---@param first integer
---@param last integer
---@return lupe.BenchResult
local function figures(kernel, shares, rounds, first, last)
  local timed, passes, threads = timing.summarize(rounds, first, last), 0, last - first + 1
  for member = first, last do
    passes = passes + shares[member].bytes / kernel.step
  end
  local counts, pass = {}, kernel.pass
  for name, amount in pairs(pass) do
    counts[name] = amount * passes * timed.iterations
  end
  counts.instructions = counts.instructions
    and counts.instructions + kernel.repeat_instructions * threads * timed.iterations
  local cycles = timed.clock and timed.median * timed.clock * threads / passes -- of one pass on one thread
  return timing.annotate({
    threads = threads,
    size = passes * kernel.step * kernel.streams,
    iterations = timed.iterations,
    time = timed.time,
    counts = counts,
    bandwidth = passes * pass.bytes / timed.median,
    best_bandwidth = passes * pass.bytes / timed.best,
    flop_rate = passes * pass.flops / timed.median,
    best_flop_rate = passes * pass.flops / timed.best,
    bytes_per_cycle = cycles and pass.bytes / cycles,
    flops_per_cycle = cycles and pass.flops / cycles,
    cycles_per_update = cycles and cycles / pass.updates,
  }, timed)
end

---@param kernel lupe.bench.Kernel
---@param groups lupe.bench.Workgroup[]
---@param effort lupe.bench.Effort
---@param options { force?: boolean }
---@return lupe.BenchResult
function streaming.run(kernel, groups, effort, options)
  if kernel.unavailable then errors.raise(("cannot run %s: %s"):format(kernel.name, kernel.unavailable)) end
  local members = workgroups.members(groups, options.force)
  local shares = divide(kernel, groups)
  local rounds = timing.with(members, function(session)
    session.progress = effort.progress
    prepare(session, kernel, shares)
    return session:measure(effort)
  end)
  local result, first = figures(kernel, shares, rounds, 1, #members), 1
  result.cpus, result.workgroups = members, {}
  for index, group in ipairs(groups) do
    local own = figures(kernel, shares, rounds, first, first + #group.cpus - 1)
    own.cpus, own.streams = group.cpus, group.streams
    result.workgroups[index], first = own, first + #group.cpus
  end
  return result
end

---What a kernel does for each update, and what its loop looks like.
---@param kernel lupe.bench.Kernel
---@return table<string, any>
function streaming.properties(kernel)
  local pass, accesses = kernel.pass, (kernel.loads or 0) + (kernel.stores or 0)
  local function bytes_of(count)
    return accesses > 0 and pass.bytes / pass.updates * (count or 0) / accesses or nil
  end
  return {
    name = kernel.name,
    summary = kernel.summary,
    unavailable = kernel.unavailable,
    type = kernel.type,
    element_bytes = kernel.element,
    streams = kernel.streams,
    loop_elements = kernel.step / kernel.element,
    flops = pass.flops / pass.updates,
    bytes = pass.bytes / pass.updates,
    load_bytes = bytes_of(kernel.loads),
    store_bytes = bytes_of(kernel.stores),
    loads = kernel.loads,
    stores = kernel.stores,
    loop_instructions = pass.instructions,
    loop_uops = pass.uops,
    other_instructions = kernel.repeat_instructions,
  }
end

return streaming

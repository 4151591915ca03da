-- What the rules of `lupe diagnose` look at: a profile, cut into places and threads, with a rough cost for each.
local study = {}

study.COUNTS =
  [[l1d_misses l2_misses mem_read_bytes dtlb_misses false_sharing_misses true_sharing_misses branch_misses
  split_accesses user_faults branches calls atomics spin_instructions]]

---A loop without its inner loops, or what a function does outside its loops.
---@class lupe.Place
---@field counts table<string, number>
---@field bytes number Loaded and stored.
---@field cycles number An estimate.
---@field transfers number An estimate of how often a line of truly shared data changes hands.
---@field is_lock boolean It takes or releases a lock.
---@field owner lupe.ProfileFunction
---@field loop? lupe.ProfileLoop

---@class lupe.Study
---@field places lupe.Place[] Without wait loops, and of OpenMP's runtime only the locks.
---@field lines lupe.ProfilePart[]
---@field counts table<string, number> Of the whole run.
---@field cycles number The estimate for all places.
---@field prices table<string, number> The cycles that the estimates take for each event.
---@field line_size integer
---@field cpus number How many the command could use.
---@field pinned? integer[] The CPUs that it was pinned to.
---@field threads { work: number, lifetime: number, is_first: boolean }[] Of the busiest process, in instructions and seconds.
---@field concurrency number The mean number of working threads alive, over all processes.
---@field preemption_rate number For each second and CPU.
---@field top_down? table<string, number>

-- Roughly what a current server core loses. A miss in a stream costs only its bandwidth, since it is prefetched.
local PRICES = {
  instruction = 1 / 3,
  l1_miss = 3,
  l2_miss = 12,
  memory_miss = 60,
  l1_streamed = 1,
  l2_streamed = 3,
  memory_streamed = 10,
  dtlb_misses = 20,
  false_sharing_misses = 100,
  transfer = 100,
  branch_misses = 15,
  split_accesses = 1,
  user_faults = 2000,
}
local IDLE_SHARE = 0.01

local LOCKS = {
  "pthread_mutex_",
  "pthread_rwlock_",
  "lll_lock",
  "^GOMP_critical",
  "^GOMP_atomic",
  "omp_%l*set_%l*_?lock",
  "^__kmpc_%l*_?critical",
}

---@param owner lupe.ProfileFunction
---@return boolean
local function is_lock(owner)
  for _, pattern in ipairs(LOCKS) do
    if owner.name:find(pattern) then return true end
  end
  return false
end

---@param owner lupe.ProfileFunction
---@return boolean
local function is_runtime(owner)
  local name = owner.name
  return (
    owner.library:find "^lib[gi]?omp[%d.-]"
    or name:find "^gomp_"
    or name:find "^GOMP_"
    or name:find "^__kmp"
    or name:find "pthread_barrier_wait"
  ) ~= nil
end

---The misses of a place that are not those of sharing: how many there are, how much of their lines goes unused, and
---what the unused and the streamed part cost.
---@param place lupe.Place
---@param line_size integer
---@return { count: number, unused: number, stalls: number, streaming: number }
function study.misses(place, line_size)
  local c = place.counts
  local shared = c.false_sharing_misses + c.true_sharing_misses
  local first, second = math.max(c.l1d_misses - shared, 0), math.max(c.l2_misses - shared, 0)
  local memory = c.mem_read_bytes / line_size
  local unused = first > 0 and math.max(1 - place.bytes / (first * line_size), 0) or 0
  return {
    count = first,
    unused = unused,
    stalls = unused * (first * PRICES.l1_miss + second * PRICES.l2_miss + memory * PRICES.memory_miss),
    streaming = (1 - unused)
      * (first * PRICES.l1_streamed + second * PRICES.l2_streamed + memory * PRICES.memory_streamed),
  }
end

---The model hides most of the fight for a lock: its waiters sleep while the holder's accesses are simulated. A lock
---that still changes hands every few hundred times does so natively about every other time.
---@param place lupe.Place
---@return number
local function transfers(place)
  local misses, atomics = place.counts.true_sharing_misses, place.counts.atomics
  return place.is_lock and 500 * misses > atomics and math.max(misses, atomics / 2) or misses
end

---@param self lupe.Study
---@param place table
local function add_place(self, place)
  local c = place.counts
  place.is_lock = is_lock(place.owner)
  if is_runtime(place.owner) and not place.is_lock or 2 * c.spin_instructions >= c.instructions then
    return
  end
  place.bytes = c.load_bytes + c.store_bytes
  place.transfers = transfers(place)
  local misses = study.misses(place, self.line_size)
  place.cycles = c.instructions * PRICES.instruction
    + place.transfers * PRICES.transfer
    + misses.stalls
    + misses.streaming
  for name, price in pairs(PRICES) do
    place.cycles = place.cycles + (c[name] or 0) * price
  end
  self.places[#self.places + 1], self.cycles = place, self.cycles + place.cycles
end

---@param entry lupe.ProfileEntry
---@return table<string, number>
local function counts_of(entry)
  local counts = { repeated_faults = entry.repeated_faults or 0, flops = entry.flops }
  for name, count in pairs(entry.counts) do
    counts[name] = count
  end
  return counts
end

---@param self lupe.Study
---@param profile lupe.Profile
local function add_places(self, profile)
  local rests = {}
  for id, owner in ipairs(profile.functions) do
    rests[id] = counts_of(owner)
  end
  for _, loop in ipairs(profile.loops) do
    local rest, counts = rests[loop.function_id], counts_of(loop)
    for name, count in pairs(counts) do
      rest[name] = rest[name] - count
    end
    add_place(self, { counts = counts, owner = profile.functions[loop.function_id], loop = loop })
  end
  for id, owner in ipairs(profile.functions) do
    add_place(self, { counts = rests[id], owner = owner })
  end
end

---@param self lupe.Study
---@param rows lupe.Row[]
---@param seconds number
local function add_threads(self, rows, seconds)
  local threads, by_tid, by_pid, busiest, most = {}, {}, {}, nil, 0
  for _, row in ipairs(rows) do
    if row.tid then
      local work = row.counts.instructions - row.counts.spin_instructions
      local thread = by_tid[row.tid]
        or { work = 0, lifetime = 0, pid = row.pid, is_first = row.tid == row.pid }
      threads[#threads + 1], by_tid[row.tid] = not by_tid[row.tid] and thread or nil, thread
      thread.work, thread.lifetime = thread.work + work, thread.lifetime + row.time
      by_pid[row.pid], most = (by_pid[row.pid] or 0) + work, math.max(most, thread.work)
      if not busiest or by_pid[row.pid] > by_pid[busiest] then busiest = row.pid end
    end
  end
  for _, thread in ipairs(threads) do
    self.threads[#self.threads + 1] = thread.pid == busiest and thread or nil
    if thread.work > IDLE_SHARE * most then
      self.concurrency = self.concurrency + thread.lifetime / seconds
    end
  end
end

---The instructions in functions that only first threads ran, and the costliest place that is so or is not.
---@param self lupe.Study
---@return number serial_work
---@return lupe.Place? serial
---@return lupe.Place? parallel
function study.split(self)
  local work, costliest = 0, {}
  for _, place in ipairs(self.places) do
    local side = place.owner.in_later_threads and 2 or 1
    work = work + (side == 1 and place.counts.instructions or 0)
    if not costliest[side] or place.cycles > costliest[side].cycles then costliest[side] = place end
  end
  return work, costliest[1], costliest[2]
end

---@param profile lupe.Profile
---@param run { rows: lupe.Row[], seconds: number, preemptions: number, pinned?: integer[], machine?: string, top_down?: table }
---@return lupe.Study
function study.new(profile, run)
  local cpus = #(run.pinned or require("lupe.core").affinity.get())
  local self = {
    places = {},
    threads = {},
    cycles = 0,
    concurrency = 0,
    lines = profile.lines,
    counts = profile.counts,
    prices = PRICES,
    line_size = assert(require("lupe.model.machine").find(run.machine)).line_size,
    cpus = math.min(cpus, math.ceil(require("lupe.cgroup").cpu_quota() or cpus)),
    pinned = run.pinned,
    preemption_rate = run.preemptions / run.seconds / cpus,
    top_down = run.top_down,
  }
  add_places(self, profile)
  add_threads(self, run.rows, run.seconds)
  return self
end

return study

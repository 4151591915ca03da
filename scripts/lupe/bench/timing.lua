local core = require "lupe.core"
local errors = require "lupe.errors"
local text = require "lupe.text"

---Times a routine on a team of pinned threads, in short rounds.
local timing = {}

local ROUND, MOST_ROUNDS = 1e-3, 1000 -- a round is shorter than a time slice, and far longer than a timer's read
local FIXED_ROUNDS = 20
local BRIEF = 2e-5 -- below it, starting and timing a round take a visible share of it
local POLL = 0.1
local HUGE_FROM = 2 ^ 16 -- smaller data needs no help from huge pages

---@class lupe.bench.Effort
---@field seconds? number The least time to measure for.
---@field iterations? integer Exactly so many instead.
---@field least_iterations? integer
---@field progress? lupe.Progress
---@field markers? boolean Each round is a call of the marker region "bench".

---@class lupe.bench.Timing
---@field iterations integer Of each thread.
---@field time number Seconds for all of them.
---@field median number Seconds for one iteration, over the undisturbed rounds.
---@field best number
---@field spread? number The interquartile range over the median.
---@field rounds integer
---@field disturbed integer Rounds in which a thread lost its CPU.
---@field brief? integer The rounds, if they were too short to time well.
---@field clock? number In Hz.
---@field clock_source? "hardware"|"probe"

---@alias lupe.bench.Round { repeats: integer, [integer]: lupe.core.Sample }

---@class lupe.bench.Session
---@field cpus integer[]
---@field progress? lupe.Progress Hears of preparations that take long.
---@field package team lupe.core.Team
---@field package kept lupe.core.Pages[]
local Session = {}
Session.__index = Session

---The bytes that mapping some data takes.
---@param bytes number
---@return number
function timing.footprint(bytes)
  local unit = bytes >= HUGE_FROM and core.pages.huge_size or core.memory.page_size
  return math.ceil(bytes / unit) * unit
end

---Keeps pages until the session ends.
---@param pages lupe.core.Pages
---@return integer address
function Session:keep(pages)
  table.insert(self.kept, pages)
  return pages:address()
end

---Untouched memory.
---@param bytes number
---@return integer address
function Session:map(bytes)
  local pages, problem = core.pages.map(bytes, bytes >= HUGE_FROM)
  return self:keep(pages or errors.raise(("cannot take %s: %s"):format(text.bytes(bytes), problem)))
end

---@param job_of fun(member: integer): lupe.core.Job
function Session:assign(job_of)
  for member = 1, #self.cpus do
    self.team:assign(member, job_of(member))
  end
end

---Runs the assigned jobs.
---@param plan lupe.core.TeamPlan
---@param waiting? fun(rounds_done: integer)
---@return lupe.bench.Round[]
function Session:run(plan, waiting)
  assert(self.team:begin(plan))
  repeat
    local done, detail, errno = self.team:wait(POLL)
    if done == nil then errors.raise(errno and detail or "the code crashed: " .. detail:lower()) end
    if waiting and not done then
      waiting(detail)
    elseif self.progress and not done then
      self.progress(0)
    end
  until done
  local rounds = {}
  for member = 1, #self.cpus do
    for index, sample in ipairs(self.team:samples(member)) do
      rounds[index] = rounds[index]
        or { repeats = (plan.repeats or 1) + (index <= (plan.longer_rounds or 0) and 1 or 0) }
      rounds[index][member] = sample
    end
  end
  return rounds
end

---Runs the assigned jobs once, and says why if they fail.
---@return string?
function Session:refusal()
  assert(self.team:begin {})
  while true do
    local done, detail = self.team:wait(POLL)
    if done ~= false then return not done and detail or nil end
  end
end

---The seconds that a member spent in the routine.
---@param sample lupe.core.Sample
---@return number
local function running(sample) return math.min(sample.cpu_time, sample.finish - sample.start) end

---The least CPU time that the slowest member took for one repeat. Waiting for a CPU does not inflate it.
---@param rounds lupe.bench.Round[]
---@return number
local function pace(rounds)
  local least = math.huge
  for _, round in ipairs(rounds) do
    local longest = 1e-9
    for _, sample in ipairs(round) do
      longest = math.max(longest, running(sample))
    end
    least = math.min(least, longest / round.repeats)
  end
  return least
end

---From the first start to the last finish, and whether a member was kept from its CPU in that time.
---@param round lupe.bench.Round
---@param first integer
---@param last integer
---@return number seconds
---@return boolean disturbed
local function span(round, first, last)
  local start, finish, disturbed = math.huge, -math.huge, false
  for member = first, last do
    start, finish = math.min(start, round[member].start), math.max(finish, round[member].finish)
  end
  for member = first, last do
    disturbed = disturbed or round[member].cpu_time < 0.95 * (round[member].finish - start) - 5e-6
  end
  return finish - start, disturbed
end

---Warms up, and measures.
---@param effort lupe.bench.Effort
---@return lupe.bench.Round[]
function Session:measure(effort)
  local report, rounds = effort.progress or function(_) end, self:run {}
  if effort.iterations then
    local count =
      math.min(FIXED_ROUNDS, math.ceil(effort.iterations * pace(rounds) / ROUND), effort.iterations)
    local plan = { rounds = count, repeats = math.floor(effort.iterations / count), probe = true }
    plan.longer_rounds, plan.markers = effort.iterations % count, effort.markers
    return self:run(plan, function(done) report(done / count) end)
  end
  local seconds, each =
    effort.seconds, --[[@as number]]
    pace(rounds)
  local length = math.max(math.min(ROUND, seconds / 10), seconds / MOST_ROUNDS)
  while each * rounds[1].repeats < length / 10 do
    rounds =
      self:run { rounds = 2, repeats = math.ceil(math.min(length / 5 / each, 100 * rounds[1].repeats)) }
    each = pace(rounds)
  end
  local all, spent, iterations, least = {}, 0, 0, effort.least_iterations or 10
  while spent < seconds or iterations < least do
    local repeats = math.ceil(length / each)
    local count = math.ceil(math.max((seconds - spent) / each, least - iterations) / repeats)
    -- A short first batch finds out whether other work stretches the rounds.
    count = math.min(
      count,
      #all == 0 and 10 or math.ceil(math.max(#all * (seconds - spent) / spent, least - iterations))
    )
    rounds = self:run(
      { rounds = count, repeats = repeats, probe = true, markers = effort.markers },
      function(done)
        report(math.min((spent + done * repeats * each) / seconds, (iterations + done * repeats) / least))
      end
    )
    for _, round in ipairs(rounds) do
      all[#all + 1], spent, iterations = round, spent + span(round, 1, #round), iterations + repeats
    end
    each = pace(rounds)
    report(math.min(spent / seconds, iterations / least))
  end
  return all
end

---@param sorted number[]
---@param share number
---@return number
local function quantile(sorted, share)
  local place = 1 + share * (#sorted - 1)
  local below = math.floor(place)
  return sorted[below] + (place - below) * (sorted[math.ceil(place)] - sorted[below])
end

---The middle of some numbers, which it sorts.
---@param values number[]
---@return number?
function timing.median(values)
  table.sort(values)
  return values[1] and quantile(values, 0.5)
end

---Sums up the rounds of all members, or of a range of them.
---@param rounds lupe.bench.Round[]
---@param first? integer
---@param last? integer
---@return lupe.bench.Timing
function timing.summarize(rounds, first, last)
  first, last = first or 1, last or #rounds[1]
  local summary = { iterations = 0, time = 0, rounds = #rounds }
  local all, clean, counted, probed = {}, {}, {}, {}
  for _, round in ipairs(rounds) do
    local seconds, disturbed = span(round, first, last)
    summary.iterations, summary.time = summary.iterations + round.repeats, summary.time + seconds
    all[#all + 1], clean[#clean + 1] =
      seconds / round.repeats, not disturbed and seconds / round.repeats or nil
    for member = first, last do
      local sample = round[member]
      counted[#counted + 1], probed[#probed + 1] =
        sample.cycles and sample.cycles / running(sample), sample.clock
    end
  end
  local used = #clean >= math.min(3, #all) and clean or all
  summary.disturbed, summary.median = #all - #clean, timing.median(used)
  summary.best, summary.brief = used[1], summary.time < BRIEF * #rounds and #rounds or nil
  summary.spread = used[2] and (quantile(used, 0.75) - quantile(used, 0.25)) / summary.median
  summary.clock = timing.median(#counted > #probed and counted or probed)
  summary.clock_source = summary.clock and (#counted > #probed and "hardware" or "probe")
  return summary
end

---Measures one job on every member.
---@param job lupe.core.Job
---@param effort lupe.bench.Effort
---@return lupe.bench.Timing
function Session:time(job, effort)
  self:assign(function() return job end)
  return timing.summarize(self:measure(effort))
end

---Copies what tells the quality of a timing into a row of a result.
---@generic T: table
---@param row T
---@param timed lupe.bench.Timing
---@return T row
function timing.annotate(row, timed)
  for _, key in ipairs { "spread", "rounds", "disturbed", "brief", "clock", "clock_source" } do
    row[key] = timed[key]
  end
  return row
end

---Whether the machine has a counter of core cycles that this process may use.
---@return boolean
---@return lupe.Refusal?
function timing.can_count_cycles()
  return require("lupe.sources").find("hardware").offers("cycles", { in_process = true })
end

---Calls `fn` with a thread on each CPU. They and their memory last until it returns.
---@generic T
---@param cpus integer[]
---@param fn fun(session: lupe.bench.Session): T?
---@return T
function timing.with(cpus, fn)
  local team, problem = core.team.start(cpus, (timing.can_count_cycles()))
  if not team then errors.raise(("cannot start %s: %s"):format(text.counted(#cpus, "thread"), problem)) end
  local session = setmetatable({ cpus = cpus, team = team, kept = {} }, Session)
  return errors.ensure(function() return fn(session) end, function()
    session.team:close()
    for _, pages in ipairs(session.kept) do
      pages:close()
    end
  end)
end

return timing

local core = require "lupe.core"
local errors = require "lupe.errors"
local figures = require "lupe.profile.figures"
local listing = require "lupe.profile.listing"
local measure = require "lupe.measure"

---A profile is a result with these lists. Each list has the most time first, and then the most instructions.
---@class lupe.Profile : lupe.Result
---@field summary lupe.ProfileSummary
---@field libraries lupe.ProfileLibrary[]
---@field functions lupe.ProfileFunction[]
---@field inlined lupe.ProfilePart[] Inlined functions, once for each function that holds them, with a line that calls them.
---@field loops lupe.ProfileLoop[]
---@field lines lupe.ProfilePart[] Source lines, once for each function that holds them.

---@class lupe.ProfileSummary
---@field count_names string[] The keys of every `counts`.
---@field samples integer How often the timers found a thread in the program's own code.
---@field program_time? number The CPU seconds that those samples stand for. Every `time_share` is a share of this.
---@field kernel_time? number Sampled CPU seconds in system calls.
---@field translator_time? number Sampled CPU seconds in the translator.
---@field loop_share? number The share of the time that is in loops.
---@field vectorized_share? number The share of the time that is in vectorized loops.
---@field vector_share? number The share of all FLOPs that vector instructions did.
---@field hot_scalar_loops { id: integer, name: string }[] The hot loops that are not vectorized.
---@field ranked_by? string Under the model, the count that orders the lists in place of time.
---@field missing? string Why there are no times.

---@class lupe.ProfileEntry
---@field id integer Its place in its list.
---@field name string
---@field counts table<string, number> By quantity, without the functions that it calls.
---@field flops number In every precision.
---@field bytes number Loaded and stored by its instructions.
---@field flop_per_byte? number
---@field vector_bits integer The width of the vectors that do most of its work, or 0 for scalar code.
---@field vector_share? number The share of its FLOPs that vector instructions did.
---@field time? number Sampled CPU seconds of the translated run, over all threads.
---@field repeated_faults? number Under the model: the `user_faults` beyond two for each page that the process used.
---@field in_later_threads? boolean A thread other than its process's first was seen in it.
---@field time_share? number From 0 to 1.

---@class lupe.ProfileLibrary : lupe.ProfileEntry
---@field path? string

---@class lupe.ProfileFunction : lupe.ProfileEntry
---@field library string
---@field library_id integer
---@field symbol? string As the linker knows it.
---@field address string In hexadecimal, as in the library's own symbol table.
---@field file? string
---@field line? integer
---@field calls number How often it was entered at its start.

---@class lupe.ProfilePart : lupe.ProfileEntry
---@field library string
---@field function_name string
---@field function_id integer
---@field file? string
---@field line? integer

---Its counts and times leave out its inner loops.
---@class lupe.ProfileLoop : lupe.ProfilePart
---@field address string Where each pass begins.
---@field inlined_from? string The inlined function whose loop it is.
---@field parent? integer The `id` of the loop around it.
---@field depth integer 1 for an outermost loop.
---@field entries? number How often it was entered.
---@field iterations? number Passes of the machine code, each of which may be several of the source's.
---@field trips? number Iterations for each entry.
---@field vectorized boolean
---@field with_inner? lupe.ProfileEntry The same figures with its inner loops, if it has any.

-- The kernel looks at the timers once a tick, so a shorter period gives no more samples. It weighs them better.
local SAMPLE_PERIOD = 1e-3
local NEVER = 1e9 -- under the model, samples would time the model
local POLL_PERIOD = 0.02
local OTHER_MODES = { "fn", "pid", "seconds", "system_wide", "only_on", "rotate", "every" }

---@generic T
---@param value T?
---@param problem? string
---@return T?
local function intact(value, problem)
  if not problem then return value end
  return errors.raise(
    ("the profile cannot be read: %s"):format(problem),
    "The program may have written to memory that is not its own."
  )
end

---Has the translator keep notes, and reads those of each process as it ends.
---@param reader lupe.core.ProfileReader
---@param finish fun(state: lupe.core.TallyState)
---@param prepare? fun(request: lupe.SourceRequest, launch: lupe.Launch): lupe.Session
---@return fun(request: lupe.SourceRequest, launch: lupe.Launch): lupe.Session
local function noting(reader, finish, prepare)
  return function(request, launch)
    request.sample_period = request.source.distorts == "modelled" and NEVER or SAMPLE_PERIOD
    local session = (prepare or request.source.prepare)(request, launch) --[[@as lupe.ExactSession]]
    local tally, collect, poll = session.tally, session.collect, session.poll
    session.every = math.min(session.every or math.huge, POLL_PERIOD)
    function session.poll()
      reader:gather(tally) -- a failure stays, and is raised when the command has ended
      if poll then poll(session) end
    end
    function session.collect(_, outcome)
      local report = collect(session, outcome)
      intact(reader:gather(tally, true))
      finish(intact(tally:state()) --[[@as lupe.core.TallyState]])
      return report
    end
    return session
  end
end

---@param result lupe.Result
---@param reader lupe.core.ProfileReader
---@param state lupe.core.TallyState
---@param quiet? boolean
---@param ranked_by? string
---@return lupe.Profile
local function complete(result, reader, state, quiet, ranked_by)
  local list = listing.new()
  for file in function() return intact(reader:next_file()) end do
    list:add(file)
  end
  if list.changed[1] then
    local more = list.changed[2] and (" and %d more"):format(#list.changed - 1) or ""
    local notice = ("%s%s changed or went away during the run, so that code is shown by its offset"):format(
      require("lupe.text").printable(list.changed[1]),
      more
    )
    table.insert(result.notices, notice)
    if not quiet then errors.notice(notice) end
  end
  ---@cast result lupe.Profile
  list:finish(result, {
    count_names = figures.count_names(result),
    period = SAMPLE_PERIOD,
    samples = state.program_interrupts,
    ranked_by = ranked_by,
  })
  local summary = result.summary
  if result.sources.instructions == "model" then
    summary.missing, summary.ranked_by = "the model distorts it", result.counts[ranked_by] and ranked_by
  elseif summary.program_time then
    summary.kernel_time = state.kernel_samples * SAMPLE_PERIOD
    summary.translator_time = state.translator_samples * SAMPLE_PERIOD
  end
  return result
end

---Runs a command once, and says where its work and its time are: by library, function, loop and source line.
---It takes the options of `lupe.measure` for a command. Groups in the list part add their counts to every entry.
---
---```lua
---local p = lupe.profile { run = { "./a.out" }, stdout = "/dev/null" }
---local loop = p.loops[1]
---print(loop.name, loop.counts.flops_dp, loop.flop_per_byte, loop.trips, loop.time_share)
---```
---@param options lupe.MeasureOptions
---@return lupe.Profile
local function profile(options)
  if type(options) ~= "table" or options.run == nil then
    errors.raise("lupe.profile needs a command", 'An example is lupe.profile { run = { "./a.out" } }.')
  end
  for _, key in ipairs(OTHER_MODES) do
    if options[key] then
      errors.raise(("lupe.profile follows one whole command, so it takes no '%s'"):format(key))
    end
  end
  local ranked_by = figures.first_modelled(options)
  local request = { source = (ranked_by or options.machine) and "model" or "exact" }
  for key, value in pairs(options) do
    request[key] = value
  end
  table.insert(request, 1, figures.group())
  local reader, state = core.profile.reader(), nil
  request.prepare = noting(reader, function(last) state = last end, options.prepare)
  return errors.ensure(function()
    local result = measure(request)
    if not state then errors.raise "only a source that translates the command can make a profile" end
    return complete(result, reader, state --[[@as lupe.core.TallyState]], options.quiet, ranked_by)
  end, function() reader:close() end)
end

return profile

local core = require "lupe.core"
local errors = require "lupe.errors"

---Counts executed instructions by running the program under the binary translator.
---@type lupe.Source
---@diagnostic disable-next-line: missing-fields
local exact = {
  summary = "instructions, FLOPs, loads and stores, counted by binary translation",
  cost = 10,
  distorts = "translated",
}

local ENOENT = 2
local ONLY_X86 = "the exact source is available on x86-64 only"
local OTHER_SOURCES = "The hardware source (--source hardware) can count it where the machine has a PMU, "
  .. "and the kernel source (-g OS) anywhere."

local function translator() return core.prefix .. "/lib/lupe/lupe-exact" end

function exact.offers(name, context)
  if not core.tally.kinds[name] or core.tally.modelled[name] then return false end
  local is_x86 = jit.arch == "x64"
  if context.key then is_x86 = require("lupe.families").is_x86(context.key) end
  if not is_x86 then return false, { reason = ONLY_X86 } end
  local counted = context.in_process and core.tally.translated_kinds()
  if counted and not counted[name] then
    return false,
      {
        reason = ("the measurement that this process runs under does not count %s"):format(name),
        remedy = "Give that measurement the same group.",
      }
  end
  return true
end

function exact.active(context) return context.in_process == true and core.tally.translated_kinds() ~= nil end

---Makes a launch start the translator, which then loads the program.
---@param launch lupe.Launch
---@param ledger string Empty for counts that stay in the process.
local function wrap(launch, ledger)
  launch.env[core.tally.variable] = ("%s,-1,-1,-1,%s"):format(ledger, launch.path)
  launch.path = translator()
end

---@generic T
---@param value T?
---@param problem? string
---@return T
local function intact(value, problem)
  if value then return value end
  return errors.raise(
    ("the translator's counts cannot be read: %s"):format(problem),
    "The program may have written to memory that is not its own."
  )
end

---@param state lupe.core.TallyState
---@param program string
local function check(state, program)
  if state.start_errno then
    local status = state.start_errno == ENOENT and 127 or 126
    local hint = state.start_errno == ENOENT and "The interpreter or loader that it names is missing." or nil
    errors.raise(("cannot run %s: %s"):format(program, state.start_error), hint, { status = status })
  end
  if state.refused > 0 then
    errors.raise(
      "cannot count exactly: " .. (state.why_refused[1] or "the translator stopped"),
      OTHER_SOURCES
    )
  end
end

---@param state lupe.core.TallyState
---@return string?
local function what_ran_natively(state)
  if state.untranslated == 0 then return nil end
  local more = state.untranslated > 1 and (" (and so did %d more)"):format(state.untranslated - 1) or ""
  return ("%s, so it ran natively and is not counted%s"):format(
    state.why_untranslated[1] or "a program is hidden",
    more
  )
end

---The work of an AMX instruction depends on a shape that is set at run time, so one must not go unnoticed.
---@param names string[]
---@return string[]
local function with_tiles(names) return { "tile_instructions", unpack(names) } end

---@param rows lupe.Row[]
---@return lupe.Row[]
local function mark_tiles(rows)
  local unknown = { incomplete = "the work of AMX tile instructions is not known" }
  for _, row in ipairs(rows) do
    if row.counts.tile_instructions > 0 then row.quality = { flops_bf16 = unknown } end
  end
  return rows
end

---@param names string[]
---@return table<string, number>
local function zeros(names)
  local counts = {}
  for _, name in ipairs(names) do
    counts[name] = 0
  end
  return counts
end

---@class lupe.ExactSession : lupe.Session
---@field tally lupe.core.Tally

---@param request lupe.Request
---@param launch lupe.Launch
---@return lupe.ExactSession
function exact.prepare(request, launch)
  local program = launch.path
  local tally, problem = core.tally.open(
    with_tiles(request.names),
    request.sample_period,
    request.running_totals,
    request.watch_input
  )
  local ledger = tally and tally:path()
  if not tally or not ledger then
    return errors.raise(
      ("cannot make the translator's shared memory: %s"):format(problem or "/proc is not mounted"),
      "See `ulimit -f` and `ulimit -n`."
    )
  end
  wrap(launch, ledger)
  return {
    tally = tally,
    collect = function(_, outcome)
      local state = intact(tally:state())
      check(state, program)
      local incomplete, rows = what_ran_natively(state), mark_tiles(intact(tally:rows()))
      return {
        rows = rows,
        total = outcome.running and not rows[1] and zeros(request.names) or nil, -- the program is still loading
        quality = incomplete and { ["*"] = { incomplete = incomplete } } or nil,
        notices = { incomplete },
        took_input = state.took_input,
      }
    end,
    close = function() tally:close() end,
  }
end

function exact.mark(request, orders) return require "lupe.markers.kinds"(request, orders) end

function exact.reexecute(path, argv)
  if jit.arch ~= "x64" then require("lupe.errors").raise(ONLY_X86) end
  local launch = { path = path, argv = argv, env = {} }
  wrap(launch, "")
  require("lupe.command").replace(launch)
end

function exact.open(request)
  local kinds, size = core.tally.kinds, 0
  for _ in pairs(kinds) do
    size = size + 1
  end
  return require("lupe.sources").handle(size, core.tally.read_own, function(sums, counts)
    for _, name in ipairs(request.names) do
      counts[name] = sums[kinds[name]]
    end
  end)
end

return exact

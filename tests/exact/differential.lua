-- Runs one random program natively and translated, and compares its final state and its counts.
local assert = require "luassert"
local exact = require "exact"
local sequences = require "exact.sequences"
local support = require "support"

local differential = {}

differential.LAYOUTS = {
  { "at a fixed address", { "-static" } },
  { "position-independent", { "-static-pie" } },
  { "at a high address", { "-static", "-Wl,-Ttext-segment=0x7e00000000" } },
  { "in writable memory", { "-static", "-Wl,-N,--no-warn-rwx-segments" } },
}

local function expected_counts(works, tallies, ticks, kinds)
  local counts = {}
  for _, kind in ipairs(kinds) do
    -- The call that ends the program comes after the twin has reported.
    local sum = (({ instructions = 3, system_calls = 1 })[kind] or 0) + ticks * (sequences.TICK[kind] or 0)
    for i, work in ipairs(works) do
      sum = sum + tallies[i] * (work[kind] or 0)
    end
    counts[kind] = sum
  end
  return counts
end

local function profile(argv)
  local file = argv[1] .. ".json"
  local run = support.lupe { "profile", "-o", file, unpack(argv) }
  run.counts = require("cjson").decode((assert(support.read(file), run.err))).results[1].total.counts
  return run
end

-- Options are those of sequences.generate. Returns how often the timer ticked.
function differential.check(seed, flags, options)
  options.masks = exact.cpu_has "avx512f"
  local text, works = sequences.generate(seed, options)
  local twin = support.run { exact.assemble(text, { "-static", "-DIS_TWIN" }) }
  local program = exact.assemble(text, flags)
  local state, _, tallies = sequences.read(twin.out)
  assert.equal(0, twin.status)
  assert(state == sequences.read(support.run({ program }).out), "the twin computes something else")
  local all_ticks = 0
  -- Code is translated differently when little is counted, for a profile, and for the model.
  for _, way in ipairs {
    { exact.KINDS, exact.run },
    { { "flops_dp" }, exact.run },
    { { "instructions", "flops_dp", "load_bytes" }, profile },
    { exact.KINDS, exact.run, model = true },
  } do
    local kinds, counts = way[1], {}
    local run = way[2]({ program }, { kinds = kinds, model = way.model })
    assert.equal(0, run.status)
    local translated_state, ticks = sequences.read(run.out)
    assert(state == translated_state, ("seed %d computes something else when translated"):format(seed))
    for _, kind in ipairs(kinds) do
      counts[kind] = run.counts[kind]
    end
    assert.same(expected_counts(works, tallies, ticks, kinds), counts, "seed " .. seed)
    all_ticks = all_ticks + ticks
  end
  return all_ticks
end

return differential

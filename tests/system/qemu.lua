-- Lupe, built for AArch64, counts through a real kernel's PMU driver. QEMU emulates a Neoverse N1 with six counters,
-- and counts exactly one cycle for each instruction.
local aarch64 = require "support.aarch64"
local cjson = require "cjson"
local support = require "support"

local cases = {}

local function document(name)
  local case = assert(cases[name], "the guest did not get to this case")
  assert.equal(0, case.status, case.err)
  return cjson.decode(case.out)
end

local function entry(name) return document(name).results[1] end

-- A program's start and a thread's take some instructions besides the loop.
local function about(loop, count, start)
  assert(loop <= count and count <= loop + (start or 2e5), ("%s is not just above %d"):format(count, loop))
end

describe("under QEMU", function()
  local obstacle = aarch64.obstacle()
  if obstacle then
    return it("counts", function() pending(obstacle) end)
  end
  lazy_setup(function() cases = aarch64.run("counters.lua", "-icount shift=0,sleep=off") end)

  it("counts the instructions of a loop", function()
    local short, long = entry "short", entry "long"
    assert.equal("hardware", short.sources.instructions)
    about(2e6, short.total.counts.instructions)
    assert.near(2e7, long.total.counts.instructions - short.total.counts.instructions, 2e4)
    assert.near(1, long.total.counts.cycles / long.total.counts.instructions, 0.001)
    assert.is_nil(long.total.quality)
  end)

  it("gives each thread its own count", function()
    local columns = entry("threads").columns
    about(12e6, entry("threads").total.counts.instructions)
    assert.equal(3, #columns)
    about(2e6, columns[1].counts.instructions)
    about(4e6, columns[2].counts.instructions, 2e4)
    about(6e6, columns[3].counts.instructions, 2e4)
  end)

  it("gives each pinned CPU its own count", function()
    local pinned = entry "pinned"
    about(2e6, pinned.columns[1].counts.instructions, 4e5)
    about(4e6, pinned.columns[2].counts.instructions)
    assert.is_nil(pinned.total.quality)
  end)

  it("counts each thread's part of a marker region", function()
    for _, column in ipairs(document("marked").results[2].columns) do
      assert.equal(3, column.calls)
      about(6e6, column.counts.instructions, 1e4)
    end
    assert.equal(6, document("marked").results[2].total.calls)
  end)

  it("packs twelve events into two groups, and scales them", function()
    local total = entry("multiplexed").total
    for i = 1, 12 do
      assert.near(4e8, total.counts["e" .. i], 8e6)
      assert.near(0.5, total.quality["e" .. i].running_share, 0.1)
    end
  end)

  it("counts whole CPUs", function() about(2e7, entry("whole CPUs").total.counts.instructions, 1e6) end)

  it("writes a timeline that adds up to the whole", function()
    local result, sum = document "timeline", 0
    for _, sample in ipairs(result.timeline) do
      sum = sum + sample.total.counts.instructions
    end
    assert.is_true(#result.timeline >= 5)
    assert.equal(result.results[1].total.counts.instructions, sum)
    about(1e8, sum)
  end)

  it("rotates groups, which between them see the whole run", function()
    local results = document("rotation").results
    local first, second = results[1].total.counts.instructions, results[2].total.counts.cycles
    assert.near(1e8, first + second, 5e6)
    assert.near(1, first / second, 0.4)
  end)

  it("validates the instruction count", function()
    local first = cjson.decode(cases.validation.out).comparisons[1]
    assert.same({ "instructions", true }, { first.quantity, first.ok })
    assert.near(10, first.hardware, 0.001)
  end)

  it("gives an ordinary user what each paranoid level allows", function()
    assert.equal(125, cases["level 3"].status)
    support.contains(cases["level 3"].err, "kernel.perf_event_paranoid=2")
    about(4e6, entry("level 2").columns[2].counts.instructions, 2e4)
    assert.equal(125, cases["level 2, whole CPUs"].status)
    support.contains(cases["level 2, whole CPUs"].err, "kernel.perf_event_paranoid=0")
    assert.equal(2, #entry("level 0, whole CPUs").columns)
  end)
end)

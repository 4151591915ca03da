-- The sizes that docs/exact.md promises, and many more random programs.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local differential = require "exact.differential"
local exact = require "exact"

local function scale(...)
  local run = exact.run(
    { exact.program "scale", ... },
    { timeout = 900, kinds = { "flops_dp", "instructions" } }
  )
  assert.equal(0, run.status, run.err)
  return run
end

local function expect_each(run, count)
  assert.same({ count + 1, 100 * count }, { #run.threads, run.counts.flops_dp })
  for i = 2, #run.threads do
    assert.equal(100, run.threads[i].counts.flops_dp)
  end
end

describe("the translator", function()
  it(
    "counts each of 100,000 threads in sequence",
    function() expect_each(scale("threads_in_sequence", 100000), 100000) end
  )

  it("counts each of 5,000 short processes", function() expect_each(scale("processes", 5000), 5000) end)

  it("keeps the total when there is no room for more rows", function()
    local through = { "sh", "-c", 'ulimit -v 8000000 && exec "$@"', "sh" }
    local argv = { exact.program "scale", "threads_in_sequence", 200000 }
    local run = exact.run(argv, { timeout = 900, through = through })
    assert.is_true(#run.threads > 100000 and #run.threads < 200000)
    assert.equal(2e7, run.counts.flops_dp)
  end)

  it("counts 100 MB of code", function()
    local run = scale("much_code", 100 * 2 ^ 20 / 16, 1)
    assert.equal(tonumber(run.err:match "flops (%d+)"), run.counts.flops_dp)
  end)

  for i, layout in ipairs(differential.LAYOUTS) do
    it("runs and counts 50 random programs " .. layout[1], function()
      for seed = 1000 * i, 1000 * i + 49 do
        differential.check(seed, layout[2], { instructions = 2e7, tick = seed % 2 * 200 })
      end
    end)
  end
end)

-- The fuzzers, the property tests and the random kills of `make test`, with many more rounds.
local support = require "support"

for tag, effort in pairs { fuzz = 30, kill = 20 } do
  it(("#%s with %d times the rounds"):format(tag, effort), function()
    local run = support.run(
      { "luajit", arg[0], "--tags", tag },
      { env = { LUPE_TEST_EFFORT = effort }, timeout = 1800 }
    )
    assert.equal(0, run.status, run.out .. run.err)
    assert.matches("\n[1-9]%d* passed, 0 failed", run.out)
  end)
end

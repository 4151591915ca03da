-- Runs each program in the Makefile's C_TESTS.
local support = require "support"

describe("C test", function()
  local programs = os.getenv "LUPE_C_TESTS"
  if not programs then it("programs", function() pending "only `make test` knows the list" end) end
  for program in (programs or ""):gmatch "%S+" do
    it(program, function()
      local run = support.run({ program }, { timeout = 120 })
      if run.status == 77 then pending(run.out .. run.err) end
      assert.equal(0, run.status, run.out .. run.err)
    end)
  end
end)

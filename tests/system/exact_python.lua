-- CPython's own test suites under the translator.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local exact = require "exact"
local support = require "support"

local PYTHON = "/usr/bin/python3"

-- What the last line of unittest's report and the one that counts the tests say.
local function verdict(run)
  return { run.status, run.err:match "\nRan (%d+) tests", run.err:match "([^\n]*)\n$" }
end

describe("CPython's suite", function()
  for suite in ("signal threading subprocess ctypes mmap faulthandler os posix resource math"):gmatch "%S+" do
    it("test_" .. suite .. " ends as it does natively", function()
      if support.run({ PYTHON, "-c", "import test.test_" .. suite }).status ~= 0 then
        pending "CPython's test suite is not installed"
      end
      local argv = { PYTHON, "-m", "unittest", "test.test_" .. suite }
      local run = exact.run(argv, { cwd = support.folder(), timeout = 900, kinds = { "instructions" } })
      assert.is_not_nil(verdict(run)[2], run.err)
      -- Some tests fail on some machines, with or without Lupe.
      if run.status ~= 0 then
        assert.same(
          verdict(support.run(argv, { cwd = support.folder(), timeout = 900 })),
          verdict(run),
          run.err
        )
      end
    end)
  end
end)

-- The markers and the pin library under each sanitizer, for `make test-sanitized`, which looks for their reports.
local support = require "support"

for _, sanitizer in ipairs { "address", "thread" } do
  describe("markers under the " .. sanitizer .. " sanitizer", function()
    -- ThreadSanitizer cannot work with all the address bits that newer kernels randomize.
    local program = { "setarch", "-R", support.root .. "/build/tests/abuse/cases_" .. sanitizer }
    local first, second = support.two_cpus()

    it("with the log of threads", function()
      local run = support.lupe { "pin", "--report", program[1], program[2], program[3], "team", 8, 1 }
      assert.equal(0, run.status, run.err)
      assert.matches("\n +7 ", run.out)
    end)

    for _, case in ipairs {
      { "team", 16, 50 },
      { "sleepers" },
      { "migrate", first, second or first },
      { "forks" },
      { "names", "a", "a name of more than one word" },
      { "shapes" },
      { "mistakes" },
      { "values" },
      { "turns" },
      { "accounts" },
      { "many", 300 },
    } do
      it(case[1], function()
        for _, options in ipairs { { "-g", "OS" }, { "-g", "OS", "-g", "page-faults", "-C", "N" } } do
          table.move(program, 1, #program, #options + 1, options)
          table.move(case, 1, #case, #options + 1, options)
          local document, run = support.perfctr { "-m", unpack(options) }
          assert.equal(0, run.status, run.err)
          assert.is_string(document.results[#document.results].region)
        end
      end)
    end
  end)
end

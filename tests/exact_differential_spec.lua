-- Random programs, natively and translated. `make test-system` tries many more.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local differential = require "exact.differential"

for i, layout in ipairs(differential.LAYOUTS) do
  describe("a random program " .. layout[1], function()
    it("computes the same and is counted exactly", function()
      for seed = 10 * i, 10 * i + 2 do
        differential.check(seed, layout[2], { instructions = 4e7 })
      end
    end)

    it("does so while a timer interrupts it anywhere", function()
      for seed = 10 * i + 3, 10 * i + 4 do
        assert.is_true(differential.check(seed, layout[2], { instructions = 4e7, tick = 200 }) > 10)
      end
    end)
  end)
end

-- This machine's own counters, which every other spec leaves alone.
local cjson = require "cjson"
local support = require "support"

it("lupe doctor --validate finds this machine's counters right", function()
  local run = support.lupe({ "doctor", "--validate", "--json" }, { env = { LUPE_IGNORE_PMU = "" } })
  local validation = cjson.decode(run.out)
  if validation.validated == 0 then pending(validation.comparisons[1].note) end
  for _, comparison in ipairs(validation.comparisons) do
    assert(comparison.ok ~= false, cjson.encode(comparison))
  end
  assert.equal(0, run.status)
end)

-- A plot's time must grow no faster than its points.
local bench = require "support.bench"
local lupe = require "lupe"

local function noise(count)
  local values = {}
  for index = 1, count do
    values[index] = math.random()
  end
  return values
end

for _, kind in ipairs { "line", "scatter" } do
  local few, many = { kind = kind, y = noise(1e5) }, { kind = kind, y = noise(1e6) }
  local results = bench.compare("Plot of random values: " .. kind, {
    { "100,000 points as SVG", fn = function() lupe.plot(few):svg() end },
    { "1,000,000 points as SVG", fn = function() lupe.plot(many):svg() end },
    { "1,000,000 points as text", fn = function() lupe.plot(many):text() end },
  }, 5)
  bench.target("seconds for a million points", math.max(results[2].median, results[3].median), 0.25)
end

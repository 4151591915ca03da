-- Where does a script spend its time and touch its memory? One set of counters for each phase adds up all the
-- spans of that phase.
-- Try: lupe phases.lua
local lupe = require "lupe"

local names, counters = { "generate", "sort", "format" }, {}
for _, name in ipairs(names) do
  counters[name] = lupe.counters { "cpu_time", "page_faults" }
end

local function phase(name, work)
  counters[name]:start()
  work()
  counters[name]:stop()
end

for _ = 1, 5 do
  local values = {}
  phase("generate", function()
    for i = 1, 50000 do
      values[i] = math.random()
    end
  end)
  phase("sort", function() table.sort(values) end)
  phase("format", function() return table.concat(values, ",") end)
end

local rows, times = { header = { "Phase", "CPU time [s]", "Page faults" } }, {}
for i, name in ipairs(names) do
  local counts = counters[name]:read()
  rows[i], times[i] = { name, counts.cpu_time, counts.page_faults }, counts.cpu_time
  counters[name]:close()
end
print(lupe.tables.text(rows))
print(lupe.plot { kind = "bar", x = names, y = times, y_label = "CPU time [s]" })

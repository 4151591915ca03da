-- Follows one count or metric through stored results, such as one for each commit, and finds the largest step.
-- Try: for n in 60 61 80 81; do lupe perfctr -g DATA -o $n.json matrix -n $n; done; lupe history.lua loads ??.json
local lupe = require "lupe"

local name, files = arg[1], { select(2, ...) }
assert(files[1], "usage: lupe history.lua COUNT_OR_METRIC RESULT.json...")

local values, previous, step = {}, nil, nil
for i, file in ipairs(files) do
  local r = lupe.load(file)
  local value = r.counts[name] or r.metrics[name]
  if not value then
    print(("%s lacks %s: %s"):format(file, name, r.missing[name] or "it was not measured"))
  end
  local change = value and previous and previous ~= 0 and value / previous - 1
  if change and (not step or math.abs(change) > math.abs(step.change)) then
    step = { index = i, change = change }
  end
  values[i], previous = value or false, value or previous
end

local labels = step and { [step.index] = files[step.index] }
print(lupe.plot { y = values, y_label = name, x_label = "Result", labels = labels })
if step then print(("The largest step is %+.1f%%, at %s."):format(100 * step.change, files[step.index])) end

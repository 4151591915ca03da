local errors = require "lupe.errors"
local findings = require "lupe.diagnose.findings"
local study = require "lupe.diagnose.study"

---A diagnosis is a result with these fields. `print` shows it as the tool does.
---@class lupe.Diagnosis : lupe.Result
---@field findings lupe.DiagnosisFinding[] The costliest first.
---@field top_down? table<string, number> Of a native run with a PMU: the share of the issue slots that went to
---`frontend`, `bad_speculation`, `backend` and `retiring`.

-- What only a profile needs.
local LISTS = { "summary", "libraries", "functions", "inlined", "loops", "lines" }
local TOP_DOWN = { "frontend", "bad_speculation", "backend", "retiring" }

---The top-down slots are counted only where that takes no further run.
---@return lupe.Group
local function group()
  local counts, metrics = {}, {}
  for name in study.COUNTS:gmatch "%S+" do
    counts[#counts + 1] = name
  end
  for i, branch in ipairs(TOP_DOWN) do
    metrics[i] = { branch, function(c) return c["slots_" .. branch] / c.slots end }
  end
  return require "lupe.group" { name = "DIAGNOSE", counts = counts, metrics = metrics }
end

---@param profile lupe.Profile
---@return table<string, number>?
local function top_down(profile)
  local shares = {}
  for _, branch in ipairs(TOP_DOWN) do
    shares[branch] = profile.metrics[branch]
    if not shares[branch] then return nil end
  end
  return shares
end

---Keeps what a result leaves out under the model: the threads' lifetimes, and how often they were preempted.
---@param run table
local function observing(run)
  return function(request, launch)
    local session = request.source.prepare(request, launch)
    local collect = session.collect
    function session.collect(_, outcome)
      local report = collect(session, outcome)
      run.rows, run.seconds, run.preemptions = report.rows, outcome.time, outcome.usage[6]
      return report
    end
    return session
  end
end

---Runs a command once under the [model](model.md), and says what makes it slow. It takes the options of `lupe.measure`
---for a command.
---
---```lua
---local d = lupe.diagnose { run = { "./a.out" }, stdout = "/dev/null" }
---for _, finding in ipairs(d.findings) do
---  print(finding.kind, finding["function"], finding.cost, finding.evidence)
---end
---```
---@param options lupe.MeasureOptions
---@return lupe.Diagnosis
local function diagnose(options)
  if type(options) ~= "table" or options.run == nil or options[1] or options.source then
    errors.raise(
      "lupe.diagnose takes a command, and no group or source",
      'An example is lupe.diagnose { run = { "./a.out" } }.'
    )
  end
  local rules, run =
    findings.rules(),
    { machine = options.machine, pinned = options.cpus and require("lupe.cpus").resolve(options.cpus) }
  local request = { group(), prepare = observing(run) }
  for key, value in pairs(options) do
    request[key] = value
  end
  local result = require "lupe.profile"(request)
  run.top_down = top_down(result)
  local found = findings.of(study.new(result, run), rules)
  for _, key in ipairs(LISTS) do
    result[key] = nil
  end
  ---@cast result +lupe.Diagnosis, -lupe.Profile
  result.findings, result.top_down = found, run.top_down
  return result
end

return diagnose

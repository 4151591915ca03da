-- Processes that outlive the command that started them.
local support = require "support"

local CASES = support.root .. "/build/tests/markers/cases"

-- `measure(script)` runs twice. The first script leaves a process that runs a marked program while the second one waits for it.
local function left_over(measure)
  local folder = support.folder()
  support.run { "mkfifo", folder .. "/go", folder .. "/done" }
  local code = [[
    local function measure(script) local run = { "sh", "-c", script, %q }; %s end
    measure '(read line <go; "$0" idle 1; echo $? >done) >/dev/null 2>&1 &'
    print(measure 'echo >go; read status <done; echo $status')]]
  return (support.lua(code:format(CASES, measure), { cwd = folder }))
end

describe("a process that an earlier measurement left running", function()
  it("is not in the exact counts of the next one, and runs on", function()
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
    local measure = 'return #lupe.measure { "INSTRUCTIONS", source = "exact", run = run }.columns'
    assert.equal("0\n1\n", left_over(measure))
  end)

  it("is not in its regions", function()
    local measure = 'return lupe.measure { "OS", markers = true, quiet = true, run = run }.regions.short'
    assert.equal("0\nnil\n", left_over(measure))
  end)

  it("is not in its report of places", function()
    local measure = 'run.cpus, run.report = "N:0", true; return #lupe.pin.run(run).threads'
    assert.equal("0\n1\n", left_over(measure))
  end)
end)

describe("a process that is in the middle of an exec when Lupe ends", function()
  it("runs on", function()
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
    local script =
      [[for _ in 1 2 3 4 5 6 7 8; do "$0" perfctr -g INSTRUCTIONS --source exact "$1" >/dev/null; done 2>&1 |
      grep -v "left processes running"]]
    local run =
      support.run { "sh", "-c", script, support.lupe_path, require("support.profiles").program "relay" }
    assert.equal("", run.out)
  end)
end)

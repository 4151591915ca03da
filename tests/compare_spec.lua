local cjson = require "cjson"
local statistics = require "lupe.statistics"
local support = require "support"

local contains = support.contains

local function compare(arguments, options)
  local run = support.lupe({ "compare", "--json", unpack(arguments) }, options)
  assert(run.out ~= "", run.err)
  return cjson.decode(run.out), run
end

describe("statistics", function()
  it("has the critical values of Student's t", function()
    for _, row in ipairs { { 0.05, 1, 12.706 }, { 0.05, 2, 4.303 }, { 0.01, 10, 3.169 }, { 0.05, 1e5, 1.96 } } do
      assert.near(row[3], statistics.critical_t(row[1], row[2]), 1e-3)
    end
  end)

  it("has intervals that cover the true ratio as often as they say", function()
    math.randomseed(1)
    local function normal()
      return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
    end
    local covered = 0
    for _ = 1, 2000 do
      local a, b = {}, {}
      for i = 1, 6 do
        local shared = normal()
        a[i], b[i] = 30 + shared + normal(), 20 + shared + normal()
      end
      local ratio = statistics.ratio(a, b, 0.1, true)
      covered = covered + (ratio.low <= 1.5 and 1.5 <= ratio.high and 1 or 0)
      assert.equal(ratio.low > 1, ratio.verdict == "higher")
    end
    assert.near(0.9, covered / 2000, 0.025)
  end)
end)

describe("a command's string", function()
  local split = require("lupe.compare.subjects").split

  it("is split as a shell would", function()
    assert.same(
      { { "a b", 'c"d', "", "e f", "X=1" }, { V = "1 2" } },
      { split [[ V='1 2' 'a b'	"c\"d" '' e\ f X=1]] }
    )
    for _, line in ipairs { "a | b", "a > b", 'a "$X"', "a *.c", "a ~" } do
      contains(support.failure(split, line), "--shell")
    end
    contains(support.failure(split, "a 'b"), "not closed")
  end)

  it("gives back any quoted words", function()
    math.randomseed(2)
    for _ = 1, 500 do
      local words, quoted = {}, {}
      for i = 1, math.random(4) do
        words[i] = ("."):rep(math.random(0, 6)):gsub(".", function() return string.char(math.random(255)) end)
        quoted[i] = support.quote(words[i])
      end
      assert.same(words, (split(table.concat(quoted, " "))))
    end
  end)
end)

describe("lupe compare", function()
  it("keeps false alarms at the stated level, with drift, outliers and early stops", function()
    local out = support.lua [[
      local drift, noise, alarms, early = 0, 0, 0, 0
      math.randomseed(3)
      lupe.core.system.now = function() return 1 end -- it seeds the order of the runs
      lupe.command.run = function()
        drift = 0.9 * drift + noise * (math.random() - 0.5)
        local time = 1 + drift - noise * math.log(1 - math.random()) + (math.random() < 0.02 and 10 * noise or 0)
        local user = math.random() < 0.5 and time or 0
        return { status = 0, time = time, usage = { user, time - user, math.random(70, 71), 0 } }
      end
      for trial = 1, 1500 do
        noise = ({ 0.001, 0.005, 0.02 })[trial % 3 + 1]
        local c, alarm = lupe.compare { "true", "true", max_runs = 30 }, 0
        for _, value in pairs(c.commands[2].metrics) do
          if value.verdict == "higher" or value.verdict == "lower" then alarm = 1 end
        end
        alarms, early = alarms + alarm, early + (c.stopped == "precision" and 1 or 0)
      end
      print(alarms / 1500, early / 1500)]]
    local alarms, early = out:match "(%S+)%s+(%S+)"
    assert(tonumber(alarms) <= 0.06 and tonumber(early) > 0.3, out)
  end)

  it("keeps them there with three runs, whose counts are coarse and whose place matters", function()
    local out = support.lua [[
      local alarms, clock, turn = 0, 0, 0
      math.randomseed(4)
      lupe.core.system.now = function() return clock end
      lupe.command.run = function()
        turn = turn + 1
        local time = 1 + 0.1 * (turn % 2) + 0.01 * math.random()
        return { status = 0, time = time, usage = { time, 0, math.random(70, 71), 0 } }
      end
      for trial = 1, 1000 do
        clock = math.random()
        local alarm = 0
        for _, value in pairs(lupe.compare({ "true", "true", runs = 3 }).commands[2].metrics) do
          if value.verdict == "higher" or value.verdict == "lower" then alarm = 1 end
        end
        alarms = alarms + alarm
      end
      print(alarms / 1000)]]
    assert(tonumber(out) <= 0.05, out)
    assert.equal("noise", statistics.ratio({ 71, 71, 71 }, { 70, 70, 70 }, 0.01, true, 1).verdict)
    assert.equal("higher", statistics.ratio({ 80, 80, 80 }, { 70, 70, 70 }, 0.01, true, 1).verdict)
  end)

  it("finds a difference, and runs each command once a round", function()
    local folder = support.folder()
    local document, run = compare(
      { "--shell", "-r", 10, "-w", 2, "echo a >>log", "echo b >>log; sleep 0.01; $LOAD 2000 0 0" },
      { cwd = folder, env = { LOAD = support.program "os_load" } }
    )
    local time, faults = document.commands[2].metrics.time, document.commands[2].metrics.page_faults
    assert.same({ 0, 10, "higher" }, { run.status, time.runs, faults.verdict })
    assert(time.min >= 0.01 and faults.min >= 8000)
    assert.same(
      { "", 12 },
      { support.read(folder .. "/log"):gsub("(.)\n(.)\n", function(a, b) return a ~= b and "" end) }
    )
  end)

  it("makes three runs even with no time left", function()
    local document = compare { "-t", "1us", "--precision", "0%", "true", "true" }
    assert.same({ "budget", 3 }, { document.stopped, #document.commands[1].runs })
  end)

  it("reports failed runs, and leaves them out", function()
    local sometimes = "if [ -e f ]; then rm f; exit 5; fi; touch f"
    local document, run = compare(
      { "--shell", "-r", 4, "-w", 0, sometimes, "exit 6" },
      { cwd = support.folder() }
    )
    local first, second = unpack(document.commands)
    assert.same({ { round = 2, exit = 5 }, { round = 4, exit = 5 } }, first.failures)
    assert.same({ 2, 2, 3, {} }, { run.status, first.metrics.time.runs, #second.failures, second.runs })
    assert.same({ 1, 3 }, { first.runs[1].round, first.runs[2].round })
    assert.near((first.runs[1].time + first.runs[2].time) / 2, first.metrics.time.mean, 1e-12)
    assert.equal(127, support.lupe({ "compare", "true", "no-such-program" }).status)
  end)

  it("prints what it has after Ctrl-C", function()
    local script = "echo >>n; [ $(wc -l <n) -lt 5 ] || { kill -INT $PPID; exec sleep 100; }"
    local document, run = compare({ "--shell", "-r", 50, "true", script }, { cwd = support.folder() })
    assert.same({ 130, "interrupted" }, { run.status, document.stopped })
    assert.same({ 3, {} }, { #document.commands[2].runs, document.commands[2].failures })
  end)

  it("is a gate on exact counts, which repeat", function()
    local base, small, large = support.folder() .. "/base.json", "seq 30000", "seq 33000"
    assert.equal(0, support.lupe({ "compare", "--source", "exact", "-o", base, small }).status)
    local document, run =
      compare { "--source", "exact", "--fail-above", "instructions=2%", base, small, large }
    assert.same({ 1, true, false }, { run.status, document.gates[1].passed, document.gates[2].passed })
    assert.near(1, document.commands[2].metrics.instructions.ratio, 1e-4)
    assert.equal(
      1,
      support.lupe({ "compare", "--source", "exact", "--fail-below", "instructions=2%", large, base }).status
    )
    contains(
      support.lupe({ "compare", "--fail-above", "instrucions=2%", "true", "true" }).err,
      "Did you mean instructions"
    )
    contains(support.lupe({ "compare", "--fail-above", "CPI=2%", "true", "true" }).err, "needs the -g")
  end)

  it("does not report a failure of its own as a failed gate", function()
    for _, words in ipairs {
      {},
      { "--no-such-option" },
      { "absent.json", "true" },
      { "-g", "NO_GROUP", "true" },
    } do
      assert.equal(125, support.lupe({ "compare", unpack(words) }).status)
    end
  end)

  it("turns address randomization off for exact counts only", function()
    local function personality(...)
      return support
        .lupe({ "compare", "-r", 1, "-w", 0, "--show-output", "cat /proc/self/personality", ... }).out
        :sub(1, 8)
    end
    assert.same({ "00000000", "00040000" }, { personality(), personality("--source", "exact") })
  end)

  local function stored(counts, exit)
    local results = { { group = "G", total = { time = 1, counts = counts } } }
    local document = { format = 1, exit = exit, machine = { host = "far" }, results = results }
    return support.write(support.folder() .. "/r.json", cjson.encode(document))
  end

  it("compares stored results, without their spin loops", function()
    local a = stored { instructions = 1000, spin_instructions = 0 }
    local b = stored { instructions = 1510, spin_instructions = 500 }
    local document, run = compare { "--fail-above", "instructions=1%", a, b }
    local value = document.commands[2].metrics.instructions
    assert.same(
      { 0, 1.01, "unknown", "far" },
      { run.status, value.ratio, value.verdict, document.commands[2].machine.host }
    )
    assert.equal(1, select(2, compare { "--fail-above", "instructions=0.9%", a, b }).status)
    assert.equal(1, select(2, compare { "--fail-above", "instructions=9%", a, stored { loads = 1 } }).status)
    assert.equal(2, select(2, compare { a, stored({ instructions = 1 }, 3) }).status)
  end)

  it("pairs the commands of stored comparisons by name", function()
    local folder = support.folder()
    support.lupe({ "compare", "-r", 3, "-o", "a.json", "true", "ls" }, { cwd = folder })
    support.lupe({ "compare", "-r", 3, "-o", "b.json", "ls", "true" }, { cwd = folder })
    local commands = compare({ "a.json", "b.json" }, { cwd = folder }).commands
    assert.same({ cjson.null, 2, 1 }, { commands[2].baseline, commands[3].baseline, commands[4].baseline })
    contains(support.lupe({ "report", "a.json" }, { cwd = folder }).out, "time of each run")
  end)

  it("finds each command's counterpart in a stored suite, and lets none slip past a gate", function()
    local options = { cwd = support.folder() }
    support.lupe(
      { "compare", "-r", 2, "-o", "a.json", "-n", "x", "-n", "y", "V=1 true", "V=2 true" },
      options
    )
    local function baselines(...)
      local document, run = compare({ "-r", 2, "--fail-above", "page_faults=900%", "a.json", ... }, options)
      local list = {}
      for i, subject in ipairs(document.commands) do
        list[i] = tonumber(subject.baseline) or 0
      end
      return { table.concat(list, " "), run.status, document.notices[1] }
    end
    assert.same({ "0 0 2 1", 0 }, baselines("V=2 true", "V=1 true"))
    assert.same({ "0 0 2 1", 0 }, baselines("-n", "y", "-n", "x", "true 1", "true 2"))
    assert.same({ "0 0 1 2", 0 }, baselines "a.json")
    assert.same({ "0 1 1", 0 }, baselines "true")
    assert.same(
      { "0 0 1 0", 1, "V=3 true has no baseline, since no earlier file has its name or its command line" },
      baselines("V=1 true", "V=3 true")
    )
  end)

  it(
    "says when a stored result has what the commands were not asked for",
    function()
      contains(
        compare({ "-r", 2, stored { loads = 1 }, "true" }).notices[1],
        "such as loads; give the same -g"
      )
    end
  )

  it("keeps odd names as text in every format", function()
    local folder, outputs = support.folder(), {}
    for _, suffix in ipairs { "txt", "csv", "md", "html" } do
      support.lupe { "compare", "-r", 2, "-n", "=<b>|\27*", "-o", folder .. "/c." .. suffix, "true", "true" }
      outputs[suffix] = support.read(folder .. "/c." .. suffix)
    end
    contains(outputs.txt, "=<b>|\\x1b*")
    contains(outputs.csv, "\n'=<b>|")
    contains(outputs.md, [[| =\<b\>\|\\x1b\* |]])
    assert.is_nil(outputs.html:find "<b>")
  end)
end)

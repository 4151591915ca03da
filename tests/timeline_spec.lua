-- Timelines, rotation, lupe.watch and perfscope, on this machine's kernel.
local cjson = require "cjson"
local kernel = require "support.kernel"
local modes = require "support.modes"
local support = require "support"

local cpu = support.two_cpus()
local DENIED = modes.DENIED
local between, lines, sum, shell, watched = modes.between, modes.lines, modes.sum, modes.shell, modes.watched

describe("a timeline", function()
  for how, through in pairs { ["with events"] = "", ["through /proc"] = DENIED.through[1] } do
    it("shows when things happened, and adds up to the whole, " .. how, function()
      local document = watched("-g OS -t 20ms", 'more 2; "$LOAD" 2000 0 10; more 2', through)
      local timeline, total = document.timeline, document.results[1].total
      assert.equal(total.counts.page_faults, sum(timeline, "page_faults"))
      between(8000, total.counts.page_faults, 9000)
      between(0, timeline[1].total.counts.page_faults, 1000)
      between(0, timeline[#timeline].total.counts.page_faults, 1000)
      assert.near(total.time, timeline[#timeline].at, 1e-8) -- the last partial interval
      assert.equal(cjson.null, timeline[#timeline].total.counts.involuntary_switches)
      assert.is_number(total.counts.system_time)
    end)
  end

  it("of the exact source adds up to the count of a plain run", function()
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
    local known = support.root .. "/build/lib/lupe/lupe-known"
    local document =
      support.perfctr { "--source", "exact", "-g", "FLOPS_DP", "-t", "10ms", known, "dp_128", 2e7 }
    assert.same(
      { 32e7, 32e7 },
      { document.results[1].total.counts.flops_dp, sum(document.timeline, "flops_dp") }
    )
    local code = [[
      local busy = 0
      local function each(sample)
        busy = busy + (sample.counts.flops_dp > 0 and 1 or 0)
        return busy < 3
      end
      lupe.watch { "FLOPS_DP", source = "exact", every = 0.01, run = { %q, "dp_128", 2e9 }, each = each }
      print(busy)]]
    assert.equal("3\n", (support.lua(code:format(known))))
  end)

  it("of the exact source has zeros while the program is still loading", function()
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
    local code = [[
      local run = lupe.command.run
      function lupe.command.run(launch, hooks) -- the translator starts only after the first sample
        launch.argv = { "sh", "-c", 'read line <go; exec "$0" "$@"', launch.path, unpack(launch.argv, 2) }
        launch.path = "/bin/sh"
        return run(launch, hooks)
      end
      local first
      local function each(sample)
        if first then return end
        first = sample
        local go = io.open("go", "w")
        go:write "\n"
        go:close()
      end
      lupe.watch { "FLOPS_DP", source = "exact", every = 0.001, run = { "true" }, each = each }
      print(first.counts.flops_dp)]]
    local folder = support.folder()
    support.run { "mkfifo", folder .. "/go" }
    assert.equal("0\n", (support.lua(code, { cwd = folder })))
  end)

  it("to a file, which is worked out in batches, adds up to the whole, also after Ctrl-C", function()
    local script = [["$0" perfctr -g OS $1 -t 20ms -o out --json sh -c '
      sleep 0.05; "$LOAD" 2000 0 10; sleep 0.05; kill -INT $PPID & exec sleep 100']]
    for _, pinning in ipairs { "", "-C N:0", "-C N" } do
      local run, out = shell(script, pinning)
      local document, time = cjson.decode(out), 0
      local total = document.results[1].total
      assert.same({ 130, total.counts.page_faults }, { run.status, sum(document.timeline, "page_faults") })
      assert.near(total.counts.cpu_time, sum(document.timeline, "cpu_time"), 1e-6)
      for _, sample in ipairs(document.timeline) do
        time = time + sample.total.time
        assert.near(time, sample.at, 1e-6)
      end
      assert.near(total.time, time, 1e-6)
    end
  end)

  it("counts from the same moment as the whole run, however late the command starts", function()
    local code = [[
      local run = lupe.command.run
      function lupe.command.run(launch, hooks)
        local attach = hooks.attach
        function hooks.attach(pid) attach(pid); lupe.core.system.sleep(0.1) end
        return run(launch, hooks)
      end
      local time = 0
      local function each(sample) time = time + sample.time end
      local whole = lupe.watch { "OS", every = 0.001, run = { "sleep", 0.01 }, each = each }
      local tree = lupe.tree { run = { "true" } }
      print(math.abs(time - whole.time) < 1e-6, tree.processes[1].finish <= tree.time + 1e-6)]]
    assert.equal("true\ttrue\n", (support.lua(code)))
  end)

  it("has the same samples by its short cut as without, also around intervals that need scaling", function()
    local machine = kernel.machine("skylake", { counters = 8 })
    local code = [[
      local tape, direct, rows, members, last = lupe.core.tape, require "lupe.perf.direct", 0, nil, {}
      local open, fold, folds = tape.open, lupe.fold.run, 0
      function lupe.fold.run(...) folds = folds + 1; return fold(...) end
      if %s then direct.is_plain = function() return false end end
      function tape.open(request) members = request.members; return open(request) end
      function tape.await(_, row)
        if rows == 40 then io.open(%q, "w"):close(); return false, true end
        rows, row[1] = rows + 1, (rows + 1) / 8
        local cell = 1
        for _, size in ipairs(members) do
          for i = 1, 2 + size do
            local times = i == 2 and rows %% 10 == 5 and 5e7 or 1e8
            cell = cell + 1
            last[cell] = (last[cell] or 0) + (i <= 2 and times or math.random(0, 3) * 1e6)
            row[cell] = last[cell]
          end
        end
        return true
      end
      local run = { "sh", "-c", 'until [ -e "$0" ]; do sleep 0.01; done', %q }
      lupe.timeline.record({ "FLOPS_DP", "BRANCH", every = 0.001, cpus = %s, run = run }, { csv = true })
      io.stderr:write(folds)]]
    for _, cpus in ipairs { "nil", cpu } do
      local samples, folds = {}, {}
      for i, general in ipairs { true, false } do
        local file = support.folder() .. "/played"
        local out, run = support.lua(code:format(general, file, file, cpus), { env = machine.env })
        samples[i], folds[i] = { unpack(lines(out), 1, 81) }, tonumber(run.err:match "%d+$")
      end
      assert.same(samples[1], samples[2])
      support.contains(samples[2][10], "scaled")
      assert.is_true(folds[2] < folds[1] / 2)
    end
  end)

  it("is a table, and then the report, and passes the status on", function()
    local run = support.lupe { "perfctr", "-g", "OS", "-t", "1h", "sh", "-c", "exit 3" }
    assert.equal(3, run.status)
    assert.matches("^ +Time %[s%] +CPU utilization %[%%%].-\n +%d+%.%d+ .-\n\nCPU:.*Group OS", run.out)
  end)

  it("is CSV with the same fields in every line, whatever the groups are called", function()
    local folder = support.folder()
    local group = support.write(folder .. "/=a,b.lua", 'return { counts = { "page_faults" } }')
    support.lupe { "perfctr", "-g", "cpu_time,", "-g", group, "-t", "1h", "-o", folder .. "/t.csv", "true" }
    local written = lines(support.read(folder .. "/t.csv"))
    assert.equal("at,time,group,column,cpu_time,page_faults,note", written[1])
    assert.matches("^[%d.e-]+,[%d.e-]+,Custom,Total,[%d.e-]+,,$", written[2])
    assert.matches(',"\'=a,b",Total,,%d+,$', written[3])
  end)

  it("has LIKWID's layout under LIKWID's name", function()
    local tool = support.root .. "/build/lib/lupe/likwid/bin/likwid-perfctr"
    local run = support.run { tool, "-C", "N:0", "-g", "OS", "-t", "1h", "true" }
    assert.matches("# HWThreads: %d+\n# GID|MetricsCount|CpuCount|Total runtime %[s%]|Runtime", run.out)
    assert.matches("^1 6 1 [%d.e-]+ ", run.err)
  end)

  it("leaves the old file if the measurement fails", function()
    local file = support.write(support.folder() .. "/t.csv", "old")
    assert.equal(127, support.lupe({ "perfctr", "-g", "OS", "-t", "1s", "-o", file, "./absent" }).status)
    assert.equal("old", support.read(file))
    assert.equal("t.csv\n", support.run({ "ls", "-A", file:match "(.*)/" }).out)
  end)

  it("can be loaded as a result", function()
    local file = support.folder() .. "/t.json"
    support.lupe { "perfctr", "-g", "OS", "-t", "1h", "-o", file, "true" }
    local code =
      "local r = lupe.load %q print(r.timeline[1].total.counts.page_faults == r.counts.page_faults)"
    assert.equal("true\n", support.lua(code:format(file)))
  end)
end)

describe("rotation", function()
  it("gives each group its own turns", function()
    local document, times = watched("-g cpu_time, -g page_faults, -T 20ms -t 20ms", "more 4"), { 0, 0 }
    for _, sample in ipairs(document.timeline) do
      local turn = sample.total.counts.cpu_time and 1 or 2
      times[turn] = times[turn] + sample.total.time
    end
    for turn, entry in ipairs(document.results) do
      assert.is_true(times[turn] > 0)
      assert.near(times[turn], entry.total.time, 1e-6)
    end
    assert.near(document.timeline[#document.timeline].at, times[1] + times[2], 1e-6)
  end)

  it("says so if a group had no turn", function()
    local results = support.perfctr({ "-g", "cpu_time,", "-g", "page_faults,", "-T", "1h", "true" }).results
    assert.equal(cjson.null, results[2].total.counts.page_faults)
    support.contains(results[2].missing.page_faults, "before this group's turn")
  end)
end)

describe("lupe.watch", function()
  it(
    "gives results to a loop, and then the whole",
    function()
      assert.equal(
        "true\ttrue\ttrue\n",
        support.lua [[
      local file = os.tmpname()
      local run = { "sh", "-c", 'while [ -e "$0" ]; do sleep 0.01; done', file }
      local watch, faults, time, count = lupe.watch { "OS", every = 0.02, run = run }, 0, 0, 0
      for sample in watch do
        faults, time, count = faults + sample.counts.page_faults, time + sample.time, count + 1
        assert(math.abs(sample.at - time) < 1e-6 and tostring(sample):find "Group OS")
        if count == 3 then os.remove(file) end
      end
      print(faults == watch.result.counts.page_faults, math.abs(time - watch.result.time) < 1e-6, count > 2)]]
      )
    end
  )

  it(
    "ends its command when it is closed, or when `each` returns false",
    function()
      assert.equal(
        "nil\tfalse\n",
        support.lua [[
      local options = { "OS", every = 0.01, run = { "sleep", 100 } }
      local watch = lupe.watch(options)
      for _ in watch do break end
      watch:close()
      options.each = function() return false end
      print(lupe.watch(options), lupe.tasks.threads(lupe.core.system.identity().pid)[2] ~= nil)]]
      )
    end
  )
end)

describe("lupe perfscope", function()
  it("prints the last picture where there is no terminal, and saves it", function()
    local file = support.folder() .. "/plot.svg"
    local run =
      support.lupe { "perfscope", "-g", "OS", "-m", "faults [", "-t", "10ms", "-d", "-o", file, "sleep", 0.1 }
    assert.matches("^[%d.]+,Page faults %[1/s%],%d.*\nOS: Page faults %[1/s%]\n.*Time %[s%]", run.out)
    assert.is_nil(run.out:find "\27")
    support.contains(support.read(file), "<svg")
  end)

  it("redraws in a terminal, and gives the terminal back", function()
    local line = [[stty rows 30 cols 80; "$LUPE" perfscope -g OS -t 10ms -r 5 sh -c '
      until [ $(grep -c "OS: CPU [u]tilization" out) -ge 3 ]; do sleep 0.01; done']]
    local run = shell('LUPE="$0" TERM=xterm script -qfec "$1" out', line)
    between(3, select(2, run.out:gsub("OS: CPU utilization", "")), run.time / 0.05 + 2) -- 20 frames a second
    assert.matches("\27%[1;%d+r.*\27%[r", run.out)
  end)

  it("refuses an unknown metric before the command starts", function()
    local run = support.lupe { "perfscope", "-g", "OS", "-m", "joy", "echo", "ran" }
    assert.same({ 125, "" }, { run.status, run.out })
  end)
end)

describe("a sum of intervals", function()
  it("fills those without a count at the others' rate, wherever they come", function()
    for gap = 1, 4 do
      local turns
      for i = 1, 4 do
        local counts = i ~= gap and { branches = 10, energy_pkg = 1, clock = 2e9 } or {}
        turns =
          require("lupe.intervals").add(turns, { total = { time = 0.5, counts = counts }, columns = {} })
      end
      assert.same({ branches = 40, energy_pkg = 4, clock = 2e9 }, turns.total.counts)
      assert.same({ running_share = 0.75 }, turns.total.quality.branches)
    end
  end)
end)

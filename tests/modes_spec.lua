-- Whole CPUs, attaching, timelines, rotation and perfscope, on this machine's kernel.
local cjson = require "cjson"
local support = require "support"

local cpu = support.two_cpus()
local LOAD = support.program "os_load" -- two tasks, each with twice its faults, its sleeps and its milliseconds
local DENIED = { through = { support.program "deny_perf" } }

local function between(low, value, high)
  assert(
    type(value) == "number" and low <= value and value <= high,
    ("%s is not in %g..%g"):format(value, low, high)
  )
end

local function need(...)
  local run = support.lupe { "perfctr", ... }
  if run.status ~= 0 then pending(run.err:match ": ([^\n]*)") end
end

local function lines(text)
  local list = {}
  for line in text:gmatch "[^\n]+" do
    list[#list + 1] = line
  end
  return list
end

local function sum(timeline, name)
  local total = 0
  for _, sample in ipairs(timeline) do
    total = total + sample.total.counts[name]
  end
  return total
end

local function shell(script, ...) return support.run { "sh", "-c", script, support.lupe_path, ... } end

describe("whole CPUs", function()
  it("count a program that Lupe did not start", function()
    need("-g", "page_faults,", "-S", "1ms")
    local script =
      '(sleep 0.15; exec taskset -c $1 "$2" 2000 0 0) & "$0" perfctr -g OS -c $1 -S 600ms --json; wait'
    local document = cjson.decode(shell(script, cpu, LOAD).out)
    local entry = document.results[1]
    assert.same({ "cpus", cpu }, { document.scope, entry.columns[1].cpu })
    between(8000, entry.total.counts.page_faults, 1e7)
    between(0.6, entry.total.time, 2)
    assert.equal(cjson.null, entry.total.counts.involuntary_switches)
  end)

  it("give CPU time without any right, and refuse what needs one", function()
    local arguments = { "-g", "OS", "-C", cpu, "--system-wide", LOAD, 0, 0, 100 }
    local total = support.perfctr(arguments, DENIED).results[1].total
    between(0.1, total.counts.cpu_time, total.time + 0.05)
    assert.near(0.01 / total.counts.cpu_time, total.quality.cpu_time.error, 1e-9)
    assert.equal(cjson.null, total.counts.page_faults)
    local run = support.lupe({ "perfctr", "-g", "page_faults,", "-c", cpu, "echo", "ran" }, DENIED)
    assert.same({ 125, "" }, { run.status, run.out })
  end)

  it("are never counted by the translator", function()
    local run = support.lupe { "perfctr", "--source", "exact", "-g", "FLOPS_DP", "-c", cpu, "echo", "ran" }
    assert.same({ 125, "" }, { run.status, run.out })
  end)

  it("give a timeline that ends with the time", function()
    local document = support.perfctr { "-g", "cpu_time,", "-S", "300ms", "-t", "50ms" }
    between(3, #document.timeline, 6)
    between(0.3, document.timeline[#document.timeline].at, 2)
  end)

  it("are counted for a given time of a command, which runs to its end", function()
    local run = support.lupe {
      "perfctr",
      "-g",
      "cpu_time,",
      "-S",
      "50ms",
      "-t",
      "20ms",
      "--json",
      "sh",
      "-c",
      "sleep 0.8; exit 3",
    }
    local document = cjson.decode(run.out)
    local total = document.results[1].total
    assert.same({ 3, "cpus" }, { run.status, document.scope })
    between(0.049, total.time, 0.7)
    assert.near(total.time, document.timeline[#document.timeline].at, 1e-6)
    assert.near(sum(document.timeline, "cpu_time"), total.counts.cpu_time, 1e-6)
    between(0, support.perfctr({ "-g", "cpu_time,", "-S", "1h", "true" }).results[1].total.time, 5)
  end)

  it("end at a signal, with the report", function()
    local run = shell 'timeout --preserve-status -s TERM 0.4 "$0" perfctr -g cpu_time, -S 1h --json'
    assert.equal(0, run.status)
    between(0.01, cjson.decode(run.out).results[1].total.time, 2)
  end)
end)

describe("attaching", function()
  local SCRIPT = 'sh -c "sleep 0.3; $1 2000 0 30; sleep 0.2" & $2 "$0" perfctr -g OS -p $! --json; wait'

  for how, through in pairs { ["with events"] = "", ["through /proc"] = DENIED.through[1] } do
    it("counts a process and its later children until it ends, " .. how, function()
      local document = cjson.decode(shell(SCRIPT, LOAD, through).out)
      local total = document.results[1].total
      assert.equal("process", document.scope)
      between(8000, total.counts.page_faults, 9000)
      between(0.04, total.counts.cpu_time, 0.5)
      between(0.2, total.time, 5)
    end)
  end

  it("counts the threads and children that run already, for as long as asked", function()
    need("-g", "cpu_migrations,", "true")
    local script =
      'sh -c "timeout 1 yes >/dev/null; :" & sleep 0.1; "$0" perfctr -g OS --perfpid $! $1 $2 --json; wait'
    local entry = cjson.decode(shell(script, "-S", "200ms").out).results[1]
    assert.equal(3, #entry.columns)
    assert.equal(0, entry.columns[1].counts.cpu_time)
    between(0.005, entry.columns[3].counts.cpu_time, entry.total.time + 0.02)
  end)

  it("refuses another user's process, and says whose it is", function()
    local user, tree = support.ordinary_user()
    if not user[1] or support.read "/proc/sys/kernel/perf_event_paranoid" ~= "2\n" then
      pending "this needs root and kernel.perf_event_paranoid = 2"
    end
    local script = 'sleep 0.3 & "$@" perfctr -g cpu_time, -c N:0 -p $!; wait'
    table.insert(user, tree .. "/bin/lupe")
    support.contains(shell(script, unpack(user)).err, "another user's")
  end)
end)

describe("totals for each thread", function()
  it("add up, for every one of many processes", function()
    if not require("lupe.core").counter.records_threads() then
      pending "this kernel does not report threads"
    end
    local script = "for i in $(seq 100); do /bin/true; done; exec $0 0 0 20"
    local entry = support.perfctr({ "-g", "cpu_time,", "--per-thread", "sh", "-c", script, LOAD }).results[1]
    between(104, #entry.columns, 106)
    local total, busy = 0, 0
    for _, column in ipairs(entry.columns) do
      assert.is_true(column.counts.cpu_time > 0)
      total, busy = total + column.counts.cpu_time, busy + (column.counts.cpu_time > 0.015 and 1 or 0)
    end
    between(0.6, total / entry.total.counts.cpu_time, 1.5)
    between(2, busy, 5)
  end)
end)

describe("totals for each thread by tracing, where the kernel writes no records,", function()
  local function measure(groups, script)
    need("-g", "cpu_migrations,", "true")
    local code = [[
      lupe.core.counter.records_threads = function() return false end
      local r = lupe.measure { %s, per_thread = true, quiet = true, run = { "sh", "-c", %q, %q } }
      io.write(lupe.formats.render(r, "json"))]]
    return cjson.decode((support.lua(code:format(groups, script, LOAD))))
  end

  it("serve two sources at once, for threads and children", function()
    local results =
      measure('"page_faults,", { events = { faults = "software/config=2/" } }', "exec $0 2000 0 0").results
    assert.same({ "kernel", "hardware" }, { results[1].sources.page_faults, results[2].sources.faults })
    local busy = 0
    for i, column in ipairs(results[1].columns) do
      -- Half of the faults are inside system calls, which the raw event leaves out.
      assert.near(column.counts.page_faults, 2 * results[2].columns[i].counts.faults, 200)
      busy = busy + (column.counts.page_faults >= 2000 and 1 or 0)
    end
    between(2, busy, 4)
    between(4000, results[2].total.counts.faults, 4500)
  end)

  it("leave signals, stops and the status as they are", function()
    local document = measure('"cpu_time,"', "sleep 5 & kill -STOP $!; kill -CONT $!; kill $!; wait $!")
    assert.same({ 143, 2 }, { document.exit, #document.results[1].columns })
  end)

  it("let go of what outlives the command", function()
    local file = support.folder() .. "/late"
    local document = measure('"cpu_time,"', ("(sleep 0.1; echo alive >%s) >/dev/null &"):format(file))
    assert.truthy(document.results[1].total.quality.cpu_time.incomplete)
    assert.equal(
      0,
      shell('for i in $(seq 100); do [ -s "$1" ] && exit; sleep 0.05; done; exit 1', file).status
    )
  end)
end)

describe("a timeline", function()
  local PHASES = { "sh", "-c", "sleep 0.25; $0 2000 0 10; sleep 0.25", LOAD }

  for how, options in pairs { ["with events"] = {}, ["through /proc"] = DENIED } do
    it("shows when things happened, and adds up to the whole, " .. how, function()
      local document = support.perfctr({ "-g", "OS", "-t", "100ms", unpack(PHASES) }, options)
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
    local busy = 0
    for _, sample in ipairs(document.timeline) do
      busy = busy + (sample.total.counts.flops_dp > 0 and 1 or 0)
    end
    assert.is_true(busy >= 3)
  end)

  it("is a table, and then the report, and passes the status on", function()
    local run = support.lupe { "perfctr", "-g", "OS", "-t", "1s", "sh", "-c", "exit 3" }
    assert.equal(3, run.status)
    assert.matches("^ +Time %[s%] +CPU utilization %[%%%].-\n +0%.%d+ .-\n\nCPU:.*Group OS", run.out)
  end)

  it("is CSV with the same fields in every line, whatever the groups are called", function()
    local folder = support.folder()
    local group = support.write(folder .. "/=a,b.lua", 'return { counts = { "page_faults" } }')
    support.lupe { "perfctr", "-g", "cpu_time,", "-g", group, "-t", "1s", "-o", folder .. "/t.csv", "true" }
    local written = lines(support.read(folder .. "/t.csv"))
    assert.equal("at,time,group,column,cpu_time,page_faults,note", written[1])
    assert.matches("^[%d.e-]+,[%d.e-]+,Custom,Total,[%d.e-]+,,$", written[2])
    assert.matches(',"\'=a,b",Total,,%d+,$', written[3])
  end)

  it("has LIKWID's layout under LIKWID's name", function()
    local tool = support.root .. "/build/lib/lupe/likwid/bin/likwid-perfctr"
    local run = support.run { tool, "-C", "N:0", "-g", "OS", "-t", "1s", "true" }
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
    support.lupe { "perfctr", "-g", "OS", "-t", "1s", "-o", file, "true" }
    local code =
      "local r = lupe.load %q print(r.timeline[1].total.counts.page_faults == r.counts.page_faults)"
    assert.equal("true\n", support.lua(code:format(file)))
  end)
end)

describe("rotation", function()
  it("gives each group its own turns", function()
    local results =
      support.perfctr({ "-g", "cpu_time,", "-g", "page_faults,", "-T", "50ms", "sleep", 0.4 }).results
    between(0.4, results[1].total.time + results[2].total.time, 2)
    between(0.1, results[2].total.time, 1)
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
      local watch, faults, time, count = lupe.watch { "OS", every = 0.02, run = { "sleep", 0.2 } }, 0, 0, 0
      for sample in watch do
        faults, time, count = faults + sample.counts.page_faults, time + sample.time, count + 1
        assert(math.abs(sample.at - time) < 1e-6 and tostring(sample):find "Group OS")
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

describe("a mode is refused", function()
  for message, arguments in pairs {
    ["whole CPUs cannot be split"] = { "-S", "1s", "--per-thread", "true" },
    ["either of a process or of whole CPUs"] = { "-p", "1", "--system-wide" },
    ["-c and -C exclude each other"] = { "-c", cpu, "-C", cpu, "true" },
    ["there is no process 99999999"] = { "-p", "99999999" },
    ["the number of a process"] = { "-p", "-1" },
    ["a time with its unit"] = { "-t", "100", "true" },
    ["too short"] = { "-t", "1us", "true" },
    ["no native time"] = { "-t", "1s", "--native-time", "true" },
    ["one of .csv, .json, .txt"] = { "-t", "1s", "-o", "/dev/null/t.html", "true" },
  } do
    it("with: " .. message, function()
      local run = support.lupe { "perfctr", "-g", "OS", unpack(arguments) }
      assert.equal(125, run.status)
      support.contains(run.err, message)
    end)
  end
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
    local line = 'stty rows 30 cols 80; "$LUPE" perfscope -g OS -t 20ms -r 5 sleep 0.4'
    local run = support.run(
      { "script", "-qec", line, "/dev/null" },
      { env = { LUPE = support.lupe_path, TERM = "xterm" } }
    )
    between(3, select(2, run.out:gsub("OS: CPU utilization", "")), 12)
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

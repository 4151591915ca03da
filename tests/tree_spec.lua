local cjson = require "cjson"
local kernel = require "support.kernel"
local support = require "support"

local contains, family = support.contains, support.program "family"
local matrix = support.root .. "/build/share/lupe/examples/matrix/matrix"

-- Returns the document, its processes by name, and the run.
local function tree(arguments, options)
  local file = support.folder() .. "/tree.json"
  local run = support.lupe({ "tree", "-o", file, unpack(arguments) }, options)
  local document, named = cjson.decode((assert(support.read(file), run.err))), {}
  for _, process in ipairs(document.processes) do
    named[process.name] = process
  end
  run.file = file
  return document, named, run
end

local function between(low, high, value) assert(value >= low and value <= high, value) end

describe("lupe tree", function()
  it("computes On_Core and On_CPU", function()
    local on_core, on_cpu = require("lupe.tree.totals").load(1690.77, 0.21, 215.65, 8)
    assert.same({ "7.841", "0.980" }, { ("%.3f"):format(on_core), ("%.3f"):format(on_cpu) })
  end)

  it("keeps each process's own use apart from its children's, as a user without perf_event", function()
    local through, build = support.ordinary_user()
    table.insert(through, build .. "/tests/programs/deny_perf")
    local document, named = tree(
      { build .. "/tests/programs/family", "uneven" },
      { through = through, tree = build, cwd = "/" }
    )
    local parent, heavy, light = named.family, named.heavy, named["true"]
    assert.same({ 3, parent.pid, 3, 0 }, { #document.processes, heavy.ppid, heavy.exit, parent.exit })
    between(0.1, 0.15, heavy.utime + heavy.stime)
    between(0.03, 0.07, parent.utime + parent.stime)
    between(8192, 8400, heavy.minflt)
    between(2048, 2400, parent.minflt)
    between(32, 36, heavy.peak_memory / 2 ^ 20)
    between(8, 12, parent.peak_memory / 2 ^ 20)
    between(0.1, 4, light.peak_memory / 2 ^ 20)
    assert(parent.start <= heavy.start and heavy.finish <= light.start and light.finish <= parent.finish)
    local total, whole = parent.total, document.results[1].total.counts
    assert.near(whole.user_time + whole.system_time, total.utime + total.stime, 0.01)
    assert.near((total.utime + total.stime) / total.elapsed / #document.cpus, total.on_cpu, 1e-9)
    assert.equal("native", document.results[1].time_source)
  end)

  it("misses none of many short processes, and folds them", function()
    local document, _, run = tree { family, "many", 2000 }
    assert.same({ 2005, 2005 }, { #document.processes, document.processes[1].total.tasks })
    for _, process in ipairs(document.processes) do
      assert(process.exit == 0 and not process.note)
    end
    local text = support.lupe { "report", run.file, "-o", run.file .. ".txt" }
    contains(support.read(run.file .. ".txt") or text.err, "   └─ family ×2000")
  end)

  it(
    "prints a deep chain",
    function() contains(support.lupe({ "tree", family, "chain", 100 }).out, "(100) family") end
  )

  it("lists threads, and follows an exec from one", function()
    local process = select(2, tree { family, "threads" }).family
    assert.same({ 3, 3, "worker" }, { process.threads, #process.thread_list, process.thread_list[3].name })
    between(0.03, 0.06, process.thread_list[2].utime + process.thread_list[2].stime)
    contains(support.lupe({ "tree", "--threads", family, "threads" }).out, "{worker}")
    local document, named, run = tree { family, "replace" }
    assert.same({ 1, 7, 7, "exit 7" }, { #document.processes, run.status, named.sh.exit, named.sh.argv[3] })
  end)

  it("leaves job control and fatal signals as they are", function()
    local document, _, run = tree { family, "stop" }
    assert.same({ 0, 137, 9 }, { run.status, document.processes[2].exit, document.processes[2].signal })
  end)

  it("lists a daemon as running, or waits for it", function()
    local script = "(setsid sleep 0.5 >/dev/null 2>&1 &); sleep 0.1 </dev/null; exit 4"
    local document, _, run = tree { "sh", "-c", script }
    contains(run.err, "was still running")
    assert.same({ 4, true }, { run.status, document.processes[1].total.incomplete })
    document, _, run = tree { "--wait", "sh", "-c", script }
    assert.same({ 4, "" }, { run.status, run.err })
    between(0.5, 5, document.processes[1].total.elapsed)
    for _, process in ipairs(document.processes) do
      assert.is_number(process.finish)
    end
  end)

  it("reports what it has after Ctrl-C, also while it waits for a daemon", function()
    local _, named, run = tree { "sh", "-c", "ls >/dev/null; (sleep 0.05; kill -INT $PPID) & exec sleep 9" }
    assert.same({ 130, 0 }, { run.status, named.ls.exit })
    local document = tree { "-w", "sh", "-c", "(sleep 0.1; kill -INT $PPID; exec sleep 3) >/dev/null 2>&1 &" }
    assert.equal(cjson.null, document.processes[2].finish)
  end)

  it("reports lost records", function()
    local script =
      "for p in $(cat /proc/$PPID/task/*/children); do [ $p = $$ ] || kill -KILL $p; done; sleep 0.05"
    local document, _, run = tree { "sh", "-c", script }
    contains(run.err, "records were lost")
    contains(table.concat(document.notices), "records were lost")
    assert.equal(0, run.status)
  end)

  it("lets strace and LeakSanitizer work, and says what that costs", function()
    local _, named, run =
      tree { "sh", "-c", 'strace -f -o /dev/null ls && "$0" name x', family .. "_sanitized" }
    assert.equal(0, run.status, run.err)
    contains(named.strace.note, "may trace its children")
    contains(named.family_sanitized.note, "LeakSanitizer")
    assert.equal(cjson.null, named.family_sanitized.utime)
  end)

  it(
    "follows the commands of a Lupe script",
    function()
      assert.equal(
        0,
        select(2, tree { support.lupe_path, "-e", 'lupe.measure { "OS", run = { "ls" } }' }).ls.exit
      )
    end
  )

  it("refuses to start the command under another tracer", function()
    local run = support.lupe({ "tree", "echo", "ran" }, { through = { "strace", "-f", "-o", "/dev/null" } })
    assert.same({ 125, "" }, { run.status, run.out })
    contains(run.err, "cannot follow the command")
    assert.equal(127, support.lupe({ "tree", "no-such-program" }).status)
  end)

  it("gives each subtree a group's metrics, and selects by name", function()
    local script = '"$0" -n 32; "$0" -n 64; ls'
    local document = tree { "-g", "FLOPS_DP", "sh", "-c", script, matrix }
    local flops = {}
    for i, process in ipairs(document.processes) do
      flops[i] = process.total.counts.flops_dp
    end
    assert.same({ 2 * 32 ^ 3 + 2 * 64 ^ 3, 2 * 32 ^ 3, 2 * 64 ^ 3, 0 }, flops)
    local total = document.processes[3].total
    assert.near(flops[3] / total.elapsed / 1e6, total.metrics["DP [MFLOP/s]"], 1e-6)
    assert.equal(cjson.null, document.processes[2].minflt)
    assert.equal(2, #tree({ "-s", "m?tr*", "sh", "-c", script, matrix }).processes)
  end)

  it("gives each process the counts of its threads' events", function()
    local document, named = tree { "-g", "OS", "sh", "-c", '"$0" threads; "$0" uneven', family }
    if not document.results[1].total.counts.cpu_migrations or not named.heavy.counts.cpu_migrations then
      return pending "software events cannot be counted by thread here"
    end
    local sum = 0
    for _, process in ipairs(document.processes) do
      sum = sum + process.counts.cpu_migrations
    end
    assert.equal(document.results[1].total.counts.cpu_migrations, sum)
    assert.equal(named.heavy.minflt + named.heavy.majflt, named.heavy.counts.page_faults)
    assert.equal("CPU utilization [%]", document.timeline.metrics[1].name)
  end)

  it("gives IPC and top-down by default where the hardware has them", function()
    local rates =
      { [0x3C] = 1, [0xC0] = 2, [0x400] = 10, [0x8000] = 4, [0x8100] = 1, [0x8200] = 2, [0x8300] = 3 }
    local machine = kernel.machine("icelake", { rates = { cpu = rates } })
    local document, _, run = tree({ "true" }, { env = machine.env })
    local metrics = document.processes[1].total.metrics
    assert.same({ 2, 40, 30 }, { metrics.IPC, metrics["Retiring [%]"], metrics["Back End [%]"] })
    contains(support.lupe({ "report", run.file }).out, "Top-down")
  end)

  it("samples CPUs and metrics over time", function()
    local timeline =
      tree({ "-t", "40ms", "-g", "FLOPS_DP", "sh", "-c", 'sleep 0.3; "$0" -n 64', matrix }).timeline
    local flops = 0
    for _, metric in ipairs(timeline.metrics) do
      for i, value in ipairs(metric.name == "DP [MFLOP/s]" and metric.values or {}) do
        flops = flops + value * 1e6 * (timeline.at[i] - (timeline.at[i - 1] or 0))
        assert(value < 0.01 or timeline.at[i] > 0.3) -- sleep computes a little too
      end
    end
    assert.near(2 * 64 ^ 3, flops, 500)
    assert.equal(#timeline.at, #timeline.cpus[1].busy)
    contains(support.lupe({ "tree", "-p", "sleep", "0.05" }).out, "███")
  end)

  it("keeps odd names as text in every format", function()
    local folder, name = support.folder(), '=<b>"\n\27\\\255) 1'
    local outputs = {}
    for _, suffix in ipairs { "txt", "csv", "json", "html", "trace" } do
      assert.equal(0, support.lupe({ "tree", "-o", folder .. "/t." .. suffix, family, "name", name }).status)
      outputs[suffix] = support.read(folder .. "/t." .. suffix)
    end
    local readable = name:gsub("\255", "�")
    assert.equal(readable, cjson.decode(outputs.json).processes[1].name)
    contains(outputs.txt, '=<b>"\\x0a\\x1b\\')
    contains(outputs.csv, [["'=<b>""]])
    assert.is_nil(outputs.html:find "<b>")
    local events = cjson.decode(outputs.trace).traceEvents
    assert.same({ readable, "X" }, { events[#events - 1].args.name, events[#events].ph })
  end)

  it("refuses a damaged stored tree", function()
    local _, _, run = tree { "true" }
    support.write(run.file, (support.read(run.file):gsub('"start": [%d.e-]+', '"start": "x"')))
    contains(support.lupe({ "report", run.file }).err, "processes[0].start must be a number")
  end)
end)

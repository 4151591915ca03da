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

local ROUNDING = 1e-5 -- of several times, each to the microsecond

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
    local total, whole = parent.total, document.results[1].total.counts
    local used = whole.user_time + whole.system_time + ROUNDING
    between(0.1 - ROUNDING, used - 0.03, heavy.utime + heavy.stime)
    between(0.03 - ROUNDING, used - 0.1, parent.utime + parent.stime)
    between(8192, 8400, heavy.minflt)
    between(2048, 2400, parent.minflt)
    between(32, 36, heavy.peak_memory / 2 ^ 20)
    between(8, 12, parent.peak_memory / 2 ^ 20)
    between(0.1, 4, light.peak_memory / 2 ^ 20)
    assert(parent.start <= heavy.start and heavy.finish <= light.start and light.finish <= parent.finish)
    between(0.13 - ROUNDING, used, total.utime + total.stime)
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
    local worker = process.thread_list[2]
    between(0.03 - ROUNDING, process.utime + process.stime - 0.03 + ROUNDING, worker.utime + worker.stime)
    contains(support.lupe({ "tree", "--threads", family, "threads" }).out, "{worker}")
    local document, named, run = tree { family, "replace" }
    assert.same({ 1, 7, 7, "exit 7" }, { #document.processes, run.status, named.sh.exit, named.sh.argv[3] })
  end)

  it("leaves job control and fatal signals as they are", function()
    local document, _, run = tree { family, "stop" }
    assert.same({ 0, 137, 9 }, { run.status, document.processes[2].exit, document.processes[2].signal })
  end)

  it("leaves out what Lupe itself does to a process", function()
    local denied = { through = { support.program "deny_perf" } }
    local document = tree({ "-g", "page_faults,", family, "signals", 1000 }, denied)
    local process = document.processes[1]
    assert.equal(document.results[1].total.counts.page_faults, process.minflt + process.majflt)
    between(0, 999, process.nvcsw) -- each signal stops it for the tracer
  end)

  -- The daemon goes on when the command has ended, and so closed the FIFO `life`.
  local function with_daemon(script)
    local folder = support.folder()
    local start =
      "mkfifo life end; (setsid sh -c 'read _ <life; %s' $PPID >/dev/null 2>&1 &); exec 3>life; exit 4"
    return start:format(script), { cwd = folder }, function() support.run({ "cat", folder .. "/end" }) end
  end

  it("lists a daemon as running, or waits for it", function()
    local script, options, release = with_daemon "echo >end"
    local document, named, run = tree({ "sh", "-c", script }, options)
    release()
    contains(run.err, "was still running")
    assert.same({ 4, true, 4 }, { run.status, document.processes[1].total.incomplete, document.exit })
    assert.equal(0, named.mkfifo.exit)
    script, options = with_daemon "sleep 0.05; :"
    document, named, run = tree({ "--wait", "sh", "-c", script }, options)
    assert.same({ 4, "", 0 }, { run.status, run.err, named.sleep.exit })
    between(0.05, document.processes[1].total.elapsed, named.sleep.elapsed)
    for _, process in ipairs(document.processes) do
      assert.is_number(process.finish)
    end
  end)

  it("reports what it has after Ctrl-C, also while it waits for a daemon", function()
    local _, named, run = tree { "sh", "-c", "ls >/dev/null; kill -INT $PPID & exec sleep 100" }
    assert.same({ 130, 0 }, { run.status, named.ls.exit })
    local script, options, release = with_daemon "kill -INT $0; echo >end"
    local processes = tree({ "-w", "sh", "-c", script }, options).processes
    release()
    assert.same({ 4, cjson.null }, { processes[1].exit, processes[#processes].finish })
  end)

  it("reports lost records", function()
    local script = "for p in $(cat /proc/$PPID/task/*/children); do [ $p = $$ ] || kill -KILL $p; done"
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
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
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
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
    -- The work starts once the first interval is over, and ends the run.
    local code = [[
      local usage, looks = lupe.tasks.cpu_usage, 0
      function lupe.tasks.cpu_usage()
        looks = looks + 1
        if looks == 3 then io.open("go", "w"):close() end
        return usage()
      end
      local run = { "sh", "-c", 'until [ -e go ]; do :; done; "$0" -n 64 >/dev/null', %q }
      io.write(lupe.formats.render(lupe.tree { "FLOPS_DP", every = 0.04, run = run }, "json"))]]
    local timeline, flops =
      cjson.decode((support.lua(code:format(matrix), { cwd = support.folder() }))).timeline, 0
    for _, metric in ipairs(timeline.metrics) do
      for i, value in ipairs(metric.name == "DP [MFLOP/s]" and metric.values or {}) do
        flops = flops + value * 1e6 * (timeline.at[i] - (timeline.at[i - 1] or 0))
        assert(i > 1 or value == 0)
      end
    end
    assert.near(2 * 64 ^ 3, flops, 500)
    assert.equal(#timeline.at, #timeline.cpus[1].busy)
  end)

  it("draws each process where it ran, in text and on a page with an axis", function()
    local document = { processes = {}, timeline = { at = { 8 }, cpus = {} } }
    for id, times in ipairs { { 0, 8 }, { 4, 2 } } do
      document.processes[id] = { start = times[1], elapsed = times[2], argv = { "a", "<b>" } }
    end
    local lines = {
      { label = "p", members = { document.processes[1] } },
      { label = "c", members = { document.processes[2] } },
    }
    local pictures = require "lupe.tree.pictures"
    contains(pictures.gantt_text(document, lines), "\nc  " .. (" "):rep(32) .. ("█"):rep(16))
    local page = pictures.gantt_html(document, lines)
    assert.matches("left:50%.00%%[^>]*>4</span>", page)
    assert.matches('<title>4.000 to 6.000 s: a [^<]*&lt;b&gt;[^<]*</title><rect x="400" width="200"', page)
    contains(support.lupe({ "tree", "-p", "true" }).out, "Use of the CPUs")
  end)

  it("has the whole of a long name, and selects a script by its own", function()
    local folder = support.folder()
    support.write(folder .. "/job_1.sh", "ls\n")
    local script =
      'for n in 1 2; do cp "$0" a_very_long_program_$n; ./a_very_long_program_$n chain; done; sh -e ./job_1.sh'
    local _, named = tree({ "sh", "-c", script, family }, { cwd = folder })
    assert.same({ 0, 0 }, { named.a_very_long_program_1.exit, named.a_very_long_program_2.exit })
    local processes = tree(
      { "-s", "job_*", "sh", "-c", "sh -c job_1.sh; ls job_1.sh; sh -e ./job_1.sh; :" },
      { cwd = folder }
    ).processes
    assert.same({ 2, "./job_1.sh", "ls" }, { #processes, processes[1].argv[3], processes[2].name })
  end)

  it("keeps its columns in line under wide characters, and lets no name steer the terminal", function()
    local out = support.lupe({ "tree", family, "name", "漢字e\u{301}\u{9b}" }).out
    assert.matches("\n%-%-%-%-%-%-%-%-%-  [^\n]*\n漢字e\u{301}\\x9b  ", out)
    assert.is_nil(out:find "\u{9b}")
  end)

  it("writes a long report in pieces that make up the whole, and prints it if the file fails", function()
    local code = [[
      local tree = lupe.tree { "OS", run = { %q, "many", 600 } }
      for _, suffix in ipairs { "json", "csv", "trace" } do
        tree:save("t." .. suffix)
        local whole = lupe.formats.render(tree, suffix)
        assert(#whole > 2 ^ 16 and whole == lupe.files.read("t." .. suffix), suffix)
      end
      lupe.load("t.json"):save "again.json"
      assert(#lupe.load("again.json").processes == 605)
      assert(not pcall(lupe.formats.output({ output = "/dev/full", format = "json" }, lupe.formats.own(tree)), tree))]]
    local folder = support.folder()
    assert.equal(support.lua(code:format(family), { cwd = folder }), support.read(folder .. "/t.json"))
  end)

  it("writes each number with the digits that read back as it", function()
    math.randomseed(4)
    for i = 1, 20000 do
      local value = 10 ^ math.random(-9, 16)
        * (i % 50 == 0 and 1 + math.random(-9, 9) * 2 ^ -53 or math.random())
      if i % 2 == 1 then value = tonumber(("%." .. math.random(16) .. "g"):format(value)) end
      local short = ("%.15g"):format(value)
      local digits = require("lupe.text").exact_number(value)
      assert(
        tonumber(digits) == value and (value % 1 == 0 or tonumber(short) ~= value or digits == short),
        digits
      )
    end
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

  it("recommends no second run, which it does not have", function()
    if jit.arch ~= "x64" then pending "it takes the translator" end
    local run = support.lupe { "tree", "--source", "model", "-g", "MEM", "-g", "OS", "true" }
    support.contains(run.out .. run.err, "would describe the translator")
    assert.is_nil((run.out .. run.err):find("--native-time", 1, true))
  end)

  it("does not let the trace replace the report", function()
    local run = support.lupe(
      { "tree", "-o", "t.json", "--trace", "t.json", "echo", "ran" },
      { cwd = support.folder() }
    )
    assert.same({ 125, "" }, { run.status, run.out })
  end)

  it("refuses a damaged stored tree", function()
    local _, _, run = tree { "true" }
    support.write(run.file, (support.read(run.file):gsub('"start": [%d.e-]+', '"start": "x"')))
    contains(support.lupe({ "report", run.file }).err, "processes[0].start must be a number")
  end)
end)

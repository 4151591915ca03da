-- Whole CPUs, attaching, timelines, rotation and perfscope, on this machine's kernel.
local cjson = require "cjson"
local kernel = require "support.kernel"
local now = require("lupe.core").system.now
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

-- The machine may be busy, so a script waits for events, and never for a time. It has FIFOs named go and done.
local WAITS = [[
# Until a process sleeps.
asleep() { until read -r _ _ state _ </proc/$1/stat && [ $state = S ]; do sleep 0.01; done; }
# Until a Lupe with no command has taken over its signals, has begun, and waits.
counting() { until ls -l /proc/$1/fd 2>/dev/null | grep -q eventfd; do sleep 0.01; done; asleep $1; }
# Until the file `out` has so many more lines. It starts no process, which would fault.
count_lines() { lines=0; while read -r _; do lines=$((lines + 1)); done <out; }
more() { count_lines; goal=$((lines + $1)); while [ $lines -lt $goal ]; do count_lines; done; }
]]
local waits = support.write(support.folder() .. "/waits.sh", WAITS)

-- Runs a script whose $0 is Lupe. Returns the run, with the `time` that it took, and the text of the file `out`.
local function shell(script, ...)
  local folder, start = support.folder(), now()
  local argv = { "sh", "-c", 'mkfifo go done; . "$WAITS"; ' .. script, support.lupe_path, ... }
  local run = support.run(argv, { cwd = folder, env = { WAITS = waits, LOAD = LOAD } })
  run.time = now() - start
  return run, support.read(folder .. "/out")
end

-- Runs `lupe perfctr ARGUMENTS --json` on a script, which sees the report grow in `out`.
local function watched(arguments, script, through)
  local run, out = shell(
    ('%s "$0" perfctr %s --json sh -c "$1" >out'):format(through or "", arguments),
    '. "$WAITS"; ' .. script
  )
  assert(out ~= "", run.err)
  return cjson.decode(out), run
end

-- The busy seconds between two of /proc/stat's lines for a CPU.
local function busy_between(first, last)
  local function ticks(line)
    local user, nice, system, hard, soft = line:match "(%d+) (%d+) (%d+) %d+ %d+ (%d+) (%d+) %d+ %d+ %d+$"
    return user + nice + system + hard + soft
  end
  return (ticks(last) - ticks(first)) / 100
end

describe("whole CPUs", function()
  it("count a program that Lupe did not start", function()
    need("-g", "page_faults,", "-S", "1ms")
    local script = [[(read _ <go; taskset -c $1 "$LOAD" 2000 0 0; echo >done) &
      "$0" perfctr -g OS -c $1 --json sh -c 'echo >go; read _ <done']]
    local run = shell(script, cpu)
    local document = cjson.decode(run.out)
    local entry = document.results[1]
    assert.same({ "cpus", cpu }, { document.scope, entry.columns[1].cpu })
    between(8000, entry.total.counts.page_faults, math.huge)
    between(0, entry.total.time, run.time)
    assert.equal(cjson.null, entry.total.counts.involuntary_switches)
  end)

  it("give CPU time without any right, and refuse what needs one", function()
    local script = [[look="grep -w cpu$2 /proc/stat"; $look
      "$1" "$0" perfctr -g OS -C $2 --system-wide --json -o out sh -c "$look; $LOAD 0 0 100; $look"; $look]]
    local measured, out = shell(script, DENIED.through[1], cpu)
    local total, looks = cjson.decode(out).results[1].total, lines(measured.out)
    between(
      busy_between(looks[2], looks[3]) - 1e-9,
      total.counts.cpu_time,
      busy_between(looks[1], looks[4]) + 1e-9
    )
    assert.near(0.01 / math.max(total.counts.cpu_time, 0.01), total.quality.cpu_time.error, 1e-9)
    assert.equal(cjson.null, total.counts.page_faults)
    local run = support.lupe({ "perfctr", "-g", "page_faults,", "-c", cpu, "echo", "ran" }, DENIED)
    assert.same({ 125, "" }, { run.status, run.out })
  end)

  it("are never counted by the translator", function()
    local run = support.lupe { "perfctr", "--source", "exact", "-g", "FLOPS_DP", "-c", cpu, "echo", "ran" }
    assert.same({ 125, "" }, { run.status, run.out })
  end)

  for _, counts in ipairs { "cpu_time,", "page_faults," } do
    it("give a timeline of " .. counts .. " that keeps to its grid, and ends with the time", function()
      need("-g", counts, "-S", "1ms")
      local run = shell('"$0" perfctr -g $1 -S 200ms -t 40ms --json', counts)
      local timeline = cjson.decode(run.out).timeline
      between(0.1999, timeline[#timeline].at, run.time)
      between(1, #timeline, 6)
      for i = 1, #timeline - 1 do
        between(i * 0.04 - 1e-4, timeline[i].at, timeline[i + 1].at)
      end
    end)
  end

  it("are counted for a given time of a command, which runs to its end", function()
    local script = [[until awk '/"at":/ && $2 + 0 > 0.0499 { f = 1 } END { exit !f }' out; do sleep 0.01; done
      sleep 0.05; exit 3]]
    local document, run = watched("-g cpu_time, -S 50ms -t 20ms", script)
    local total = document.results[1].total
    assert.same({ 3, "cpus" }, { run.status, document.scope })
    between(0.0499, total.time, run.time - 0.05)
    between(1, #document.timeline, 3)
    assert.near(total.time, document.timeline[#document.timeline].at, 1e-6)
    assert.near(sum(document.timeline, "cpu_time"), total.counts.cpu_time, 1e-6)
    document, run = watched("-g cpu_time, -S 1h", "true")
    between(0, document.results[1].total.time, run.time)
  end)

  it("end at a signal, with the report", function()
    local run = shell '"$0" perfctr -g cpu_time, -S 1h --json & counting $!; sleep 0.02; kill $!; wait $!'
    assert.equal(0, run.status)
    between(0.02, cjson.decode(run.out).results[1].total.time, run.time)
  end)
end)

describe("attaching", function()
  -- The process is Lupe's child, so nobody waits for it, and /proc shows it to the last.
  local SCRIPT = [[(counting $$; echo >go) & sh -c 'read _ <go; "$LOAD" 2000 0 30; :' &
    exec $1 "$0" perfctr -p $! $2 --json]]

  for how, through in pairs { ["with events"] = "", ["through /proc"] = DENIED.through[1] } do
    it("counts a process and its later children until it ends, " .. how, function()
      local run = shell(SCRIPT, through, "-g OS")
      local document = cjson.decode(run.out)
      local total = document.results[1].total
      assert.equal("process", document.scope)
      between(8000, total.counts.page_faults, 9000)
      between(0.039, total.counts.cpu_time, 2 * total.time + 0.04) -- four numbers in ticks
      between(0.03, total.time, run.time)
    end)
  end

  it("ends a timeline with the process, however long the interval", function()
    local _, out = shell(SCRIPT, "", "-g page_faults, -t 1h -o out")
    local timeline = cjson.decode(out).timeline
    assert.equal(1, #timeline)
    between(8000, timeline[1].total.counts.page_faults, 9000)
  end)

  it("counts the threads and children that run already, for as long as asked", function()
    need("-g", "cpu_migrations,", "true")
    local script = [[sh -c '(echo >done; read _ <go; "$LOAD" 0 0 20; echo >done; read _ <go); :' &
      read _ <done; asleep $!
      "$0" perfctr -g OS --perfpid $! --json -o out sh -c 'echo >go; read _ <done'
      "$0" perfctr -g OS --perfpid $! --json -S 50ms; echo >go]]
    local run, out = shell(script)
    local entry = cjson.decode(out).results[1]
    assert.equal(2, #entry.columns)
    assert.equal(0, entry.columns[1].counts.cpu_time)
    between(0.02, entry.columns[2].counts.cpu_time, 3 * run.time)
    between(0.0499, cjson.decode(run.out).results[1].total.time, run.time)
  end)

  it("counts a process whose main thread has ended", function()
    need("-g", "cpu_migrations,", "true")
    local script = [[exec 3<>go; "$1" headless <go 3>&- &
      until read -r _ _ state _ </proc/$!/stat && [ $state = Z ]; do sleep 0.01; done
      "$0" perfctr -g cpu_migrations, -p $! --json true]]
    local entry = cjson.decode(shell(script, support.program "family").out).results[1]
    assert.is_number(entry.total.counts.cpu_migrations)
  end)

  it("starts over if the kernel refuses a thread that is ending", function()
    need("-g", "cpu_migrations,", "true")
    local code = [[
      local access = require "lupe.perf.access"
      local open, refusals = access.open, 0
      function access.open(spec, place, leader)
        if not place.stopped or refusals == 0 then return open(spec, place, leader) end
        refusals = refusals - 1
        return nil, "No such device", 19
      end
      for _, work in ipairs { { pid = lupe.core.system.identity().pid, seconds = 0.001 }, { fn = os.clock } } do
        refusals, work[1] = 1, "cpu_migrations,"
        print(type(lupe.measure(work).counts.cpu_migrations))
      end]]
    assert.equal("number\nnumber\n", (support.lua(code)))
  end)

  it("to Lupe's own threads is marked if they keep starting", function()
    need("-g", "cpu_migrations,", "true")
    local code = [[
      local list, tid = lupe.core.system.list, 2 ^ 30
      function lupe.core.system.list(folder)
        local names = list(folder)
        if folder == "/proc/self/task" then names[#names + 1], tid = tostring(tid), tid + 1 end
        return names
      end
      print(lupe.measure { "cpu_migrations,", fn = os.clock }.results[1].total.quality.cpu_migrations.incomplete)]]
    support.contains(support.lua(code), "threads kept starting")
  end)

  it("works again once a shortage of descriptors is over", function()
    need("-g", "cpu_migrations,", "true")
    local code = [[
      local access = require "lupe.perf.access"
      local open = access.open
      function access.open() return nil, "Too many open files", 24 end
      print((pcall(lupe.counters, "cpu_migrations")))
      access.open = open
      print((pcall(lupe.counters, "cpu_migrations")))]]
    assert.equal("false\ntrue\n", (support.lua(code)))
  end)

  it("refuses another user's process, and says whose it is", function()
    local user, tree = support.ordinary_user()
    if not user[1] or support.read "/proc/sys/kernel/perf_event_paranoid" ~= "2\n" then
      pending "this needs root and kernel.perf_event_paranoid = 2"
    end
    local script = 'sleep 100 & "$@" perfctr -g cpu_time, -c N:0 -p $!; kill $!'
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
    local groups = "cpu_time,page_faults"
    local entry = support.perfctr({ "-g", groups, "--per-thread", "sh", "-c", script, LOAD }).results[1]
    between(104, #entry.columns, 106)
    local faults, busy = 0, 0
    for _, column in ipairs(entry.columns) do
      between(1e-9, column.counts.cpu_time, entry.total.time)
      busy = busy + (column.counts.cpu_time > 0.015 and 1 or 0)
      faults = faults and column.counts.page_faults ~= cjson.null and faults + column.counts.page_faults
    end
    between(2, busy, #entry.columns)
    if faults then assert.equal(entry.total.counts.page_faults, faults) end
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
    local document = measure('"cpu_time,"', "sleep 100 & kill -STOP $!; kill -CONT $!; kill $!; wait $!")
    assert.same({ 143, 2 }, { document.exit, #document.results[1].columns })
  end)

  it("let go of what outlives the command", function()
    local fifo = support.folder() .. "/fifo"
    local document = measure('"cpu_time,"', ("mkfifo %s; echo alive >%s &"):format(fifo, fifo))
    assert.truthy(document.results[1].total.quality.cpu_time.incomplete)
    assert.equal("alive\n", support.run({ "cat", fifo }).out)
  end)
end)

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

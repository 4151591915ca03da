-- Whole CPUs, attaching and totals for each thread, on this machine's kernel.
local cjson = require "cjson"
local modes = require "support.modes"
local support = require "support"

local cpu = support.two_cpus()
local LOAD, DENIED = modes.LOAD, modes.DENIED
local between, lines, sum, shell, watched = modes.between, modes.lines, modes.sum, modes.shell, modes.watched

local function need(...)
  local run = support.lupe { "perfctr", ... }
  if run.status ~= 0 then pending(run.err:match ": ([^\n]*)") end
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

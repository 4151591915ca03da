-- The counting engine, on the stand-in kernel.
local kernel = require "support.kernel"
local null = require("cjson").null
local support = require "support"

local INSTRUCTIONS, CYCLES, BRANCHES, MISSES, LOADS, STORES = 0xC0, 0x3C, 0xC4, 0xC5, 0x81D0, 0x82D0
local INTEL =
  { [INSTRUCTIONS] = 2000, [CYCLES] = 1000, [BRANCHES] = 300, [MISSES] = 30, [LOADS] = 500, [STORES] = 200 }
INTEL[0x01C7], INTEL[0x04C7], INTEL[0x10C7], INTEL[0x40C7] = 1, 10, 100, 1000
local FLOPS = 1 + 2 * 10 + 4 * 100 + 8 * 1000
local IMC = { [0x0304] = 10, [0x0C04] = 5 }

local function skylake(options)
  options.rates = { cpu = INTEL, uncore_imc = IMC }
  return kernel.machine("skylake", options)
end

local function column_counts(entry, name)
  local counts = {}
  for i, column in ipairs(entry.columns) do
    counts[i] = column.counts[name]
  end
  return counts
end

local function leaders(events)
  local count = 0
  for _, event in ipairs(events) do
    count = count + (event.member == "0" and event.cpu == "-1" and event.inherit == "1" and 1 or 0)
  end
  return count
end

local function refusal(machine, ...)
  local run = machine:lupe { "perfctr", ... }
  assert.same({ 125, "" }, { run.status, run.out })
  return run.err
end

describe("packing", function()
  it("puts what fits into one group, in user mode, inherited and from the exec on", function()
    local machine = skylake { mute = true }
    local entry = machine:perfctr { "-g", "flops_dp,instructions,cycles", "true" }
    assert.same({ flops_dp = 100 * FLOPS, instructions = 2e5, cycles = 1e5 }, entry.total.counts)
    assert.same({ "hardware", "native" }, { entry.sources.flops_dp, entry.time_source })
    assert.is_nil(entry.total.quality)
    local events = machine:opened "^cpu"
    assert.same({ 6, 1 }, { #events, leaders(events) })
    for _, event in ipairs(events) do
      assert.same(
        { "1", "1", "1", "1" },
        { event.exclude_kernel, event.inherit, event.on_exec, event.cloexec }
      )
    end
  end)

  it("multiplexes the rest, scales it, and marks it and its metrics", function()
    local machine = skylake { mute = true }
    local entry = machine:perfctr { "-g", "BRANCH", "-g", "flops_dp", "true" }
    assert.same({ 30000, 3000 }, { entry.total.counts.branches, entry.total.counts.branch_misses })
    assert.equal(0.5, entry.total.quality.branches.running_share)
    assert.equal(0.5, entry.total.quality["Branch misprediction ratio"].running_share)
    local leader_of = {}
    for _, event in ipairs(machine:opened "^cpu") do
      leader_of[event.config] = event.leader
    end
    assert.equal(leader_of["1c7"], leader_of["40c7"]) -- the events of one quantity stay together
    assert.are_not.equal(leader_of["1c7"], leader_of["c4"])
  end)

  it("leaves a counter to the NMI watchdog, since a full group would open and never run", function()
    for _, watchdog in ipairs { false, true } do
      local entry = skylake({ watchdog = watchdog }):perfctr { "-g", "flops_dp,cycles", "true" }
      assert.same({ flops_dp = 100 * FLOPS, cycles = 1e5 }, entry.total.counts)
      assert.equal(watchdog, entry.total.quality ~= nil)
    end
  end)

  it("gives AMD's FLOP event its pair of counters", function()
    local rates = { cpu = { [0x1F03] = 7, [0xC0] = 2, [0x76] = 1, [0xC2] = 3, [0xC3] = 4 } }
    local arguments =
      { "--source", "hardware", "-g", "flops_dp,instructions,cycles,branches,branch_misses", "true" }
    local entry = kernel.machine("zen4", { rates = rates }):perfctr(arguments)
    assert.equal(700, entry.total.counts.flops_dp)
    assert.is_nil(entry.total.quality.cycles)
    entry = kernel.machine("zen4", { rates = rates, watchdog = true }):perfctr(arguments)
    assert.same({ 700, 400 }, { entry.total.counts.flops_dp, entry.total.counts.branch_misses })
    assert.equal(0.5, entry.total.quality.cycles.running_share)
  end)

  it("reports an event that never ran as missing, not as zero", function()
    local entry = skylake({ counters = 0 }):perfctr { "-g", "branches,instructions", "true" }
    assert.same({ branches = null, instructions = 2e5 }, entry.total.counts)
    assert.equal("the event never got a counter", entry.missing.branches)
  end)

  it("puts the top-down metrics behind the slots, whatever is named first", function()
    local rates = { [0x400] = 1000, [0x8000] = 400, [0x8100] = 100, [0x8200] = 200, [0x8300] = 300 }
    rates[INSTRUCTIONS], rates[CYCLES] = 400, 200
    local machine = kernel.machine("icelake", { rates = { cpu = rates }, watchdog = true })
    local _, document = machine:perfctr { "-g", "BRANCH", "-g", "TMA", "true" }
    local metrics = document.results[2].total.metrics
    assert.same(
      { 40, 20, 30 },
      { metrics["Retiring [%]"], metrics["Front End [%]"], metrics["Back End [%]"] }
    )
    local seen = 0
    for _, event in ipairs(machine:opened "^cpu") do
      seen = seen + (event.config:find "^8.00$" and event.leader == "400" and 1 or 0)
    end
    assert.equal(4 * 8, seen)
  end)

  it("counts top-down on general counters where the slots are hidden", function()
    local rates = { [0x1A4] = 1000, [0x2C2] = 400, [0x19C] = 210, [0x10AD] = 10, [0x2A4] = 300 }
    rates[0x1C2], rates[0x8A4], rates[0x10A4], rates[0x600019C] = 50, 70, 180, 20
    local metrics =
      kernel.machine("guest", { rates = { cpu = rates } }):perfctr({ "-g", "TMA_L2", "true" }).total.metrics
    for label, percent in pairs {
      Retiring = 40,
      ["Front End"] = 20,
      ["Back End"] = 30,
      Speculation = 10,
      ["Heavy operations"] = 5,
      ["Branch mispredicts"] = 7,
      ["Memory bound"] = 18,
      ["Fetch latency"] = 11,
    } do
      assert.near(percent, metrics[label .. " [%]"], 0.01, label)
    end
  end)

  it("counts generic events on a CPU that it does not know", function()
    local machine = kernel.machine("unknown", { rates = { cpu = { [0] = 1, 2, [4] = 5, [5] = 1 } } })
    local entry, document = machine:perfctr { "-g", "BRANCH", "true" }
    assert.equal("GenuineIntel-6-FE-A", document.machine.cpu)
    assert.same({ 0.5, 0.2 }, { entry.total.metrics.CPI, entry.total.metrics["Branch misprediction ratio"] })
  end)
end)

describe("shared PMUs", function()
  local SOCKET = 64 * 2 * 10 * 1000 -- the first socket's bytes read: two channels for a second

  it("count once for each socket, and leave the free-running ones alone", function()
    local machine = skylake {}
    local entry = machine:perfctr { "-g", "mem_read_bytes,mem_write_bytes", "true" }
    assert.same({ mem_read_bytes = 3 * SOCKET, mem_write_bytes = 1.5 * SOCKET }, entry.total.counts)
    assert.same({}, machine:opened "free_running")
  end)

  it("stand in the column of a socket's first listed CPU, for the listed sockets only", function()
    local entry = skylake({}):perfctr { "-g", "MEM", "-c", "2,1,5,6", "-S", "1ms" }
    assert.same({ SOCKET * 1.5, null, SOCKET * 3, null }, column_counts(entry, "mem_bytes"))
    assert.equal(4.5 * SOCKET, entry.total.counts.mem_bytes)
    support.contains(entry.missing_in_columns.mem_bytes, "shares this counter")
    entry = skylake({}):perfctr { "-g", "MEM", "-c", "5,6", "-S", "1ms" }
    assert.equal(3 * SOCKET, entry.total.counts.mem_bytes)
  end)

  it("are each on their own socket where AMD's memory controllers are", function()
    local machine = kernel.machine("zen4", { rates = { amd_umc = { [0x10A] = 1 } } })
    local entry = machine:perfctr { "-g", "mem_read_bytes,", "-c", "0,4", "-S", "1ms" }
    assert.same({ 64000, 128000 }, column_counts(entry, "mem_read_bytes"))
  end)

  it("are multiplexed where the driver would accept a group that never runs", function()
    local rates = {}
    for channel = 0, 7 do
      local code = 0x07 + 0x40 * channel
      rates[0x3800 + code % 256 + math.floor(code / 256) * 2 ^ 32] = 1
    end
    local entry = kernel.machine("zen2", { rates = { amd_df = rates } }):perfctr { "-g", "MEM", "true" }
    assert.equal(3 * 8 * 64 * 1000, entry.total.counts.mem_bytes)
    assert.equal(0.5, entry.total.quality.mem_bytes.running_share)
  end)
end)

describe("a hybrid CPU", function()
  local function alderlake(options)
    options.rates = { cpu_core = INTEL, cpu_atom = { [INSTRUCTIONS] = 100, [BRANCHES] = 10, [LOADS] = 20 } }
    options.tasks = options.tasks or { { 0, 0, 30 }, { 0, 5, 70 } }
    return kernel.machine("alderlake", options)
  end

  for _, mute in ipairs { false, true } do
    local how = mute and ", with events for all CPUs" or ", with events for each CPU"
    it("adds both kinds of core, and does not take the other kind for multiplexing" .. how, function()
      local entry = alderlake({ mute = mute }):perfctr { "-g", "instructions", "true" }
      assert.equal(30 * 2000 + 70 * 100, entry.total.counts.instructions)
      assert.is_nil(entry.total.quality)
    end)

    it("scales each kind by the time spent on it" .. how, function()
      local entry = alderlake({ mute = mute, counters = 1 }):perfctr { "-g", "branches,loads", "true" }
      assert.same({ branches = 30 * 300 + 70 * 10, loads = 30 * 500 + 70 * 20 }, entry.total.counts)
      assert.equal(0.5, entry.total.quality.loads.running_share)
    end)
  end

  it("counts FLOPs in hardware only where the work stays on performance cores", function()
    support.contains(refusal(alderlake {}, "-g", "flops_dp", "-S", "1ms"), "efficiency cores")
    local entry = alderlake({}):perfctr { "-g", "flops_dp", "-c", "0-3", "-S", "1ms" }
    assert.equal(30 * (FLOPS - 8000), entry.total.counts.flops_dp)
  end)
end)

describe("totals for each thread", function()
  local TASKS = { { 0, 0, 10 }, { 1, 1, 20 }, { 2, 6, 40 }, { -1, 1, 500 } }

  it("come with a command that is not pinned, and leave other programs out", function()
    local entry = skylake({ tasks = TASKS }):perfctr { "-g", "instructions", "true" }
    assert.same({ 2e4, 4e4, 8e4 }, column_counts(entry, "instructions"))
    assert.equal(entry.columns[1].pid + 2, entry.columns[3].tid)
    assert.equal(14e4, entry.total.counts.instructions)
  end)

  it("are scaled thread by thread", function()
    local entry = skylake({ tasks = TASKS }):perfctr { "-g", "flops_dp,branches", "true" }
    assert.same({ 3000, 6000, 12000 }, column_counts(entry, "branches"))
    assert.equal(0.5, entry.columns[3].quality.branches.running_share)
  end)

  it("are not made up where the kernel writes no records", function()
    local entry = skylake({ tasks = TASKS, mute = true }):perfctr { "-g", "instructions", "true" }
    assert.same({ 14e4, 0 }, { entry.total.counts.instructions, #entry.columns })
  end)

  it("are dropped, and the total kept, when a buffer has overflowed", function()
    local tasks = { { 0, 0, 1 } }
    for thread = 1, 2000 do
      tasks[thread + 1] = { thread, 1, 1 }
    end
    local entry, _, run = skylake({ tasks = tasks, cpus = 2 }):perfctr { "-g", "instructions", "true" }
    assert.same({ 2001 * 2000, 0 }, { entry.total.counts.instructions, #entry.columns })
    support.contains(run.err, "only a total")
  end)
end)

describe("384 CPUs", function()
  local machine
  setup(function() machine = skylake { cpus = 384, tasks = { { 0, 0, 10 }, { 1, 383, 20 } } } end)
  local ALL = { "-g", "flops_dp,instructions,cycles", "--system-wide" }

  it("pass the soft limit of descriptors, which the command does not inherit", function()
    local limits = { "prlimit", "--nofile=1024:4096" }
    local entry, _, run = machine:perfctr({ ALL[1], ALL[2], ALL[3], "sh", "-c", "ulimit -n" }, limits)
    assert.same({ 384, 30 * FLOPS, "1024\n" }, { #entry.columns, entry.total.counts.flops_dp, run.out })
  end)

  it("are refused at the hard limit, before the command starts", function()
    local run = machine:lupe(
      { "perfctr", ALL[1], ALL[2], ALL[3], "echo", "ran" },
      { "prlimit", "--nofile=1024" }
    )
    assert.same({ 125, "" }, { run.status, run.out })
    support.contains(run.err, "ulimit -Hn")
  end)

  it("give totals for each thread only on request, and a total if those do not fit", function()
    assert.equal(0, #machine:perfctr({ ALL[1], ALL[2], "true" }).columns)
    local arguments = { ALL[1], ALL[2], "--per-thread", "true" }
    local entry = machine:perfctr(arguments, { "prlimit", "--nofile=1024:4096" })
    assert.same({ 10 * FLOPS, 20 * FLOPS }, column_counts(entry, "flops_dp"))
    entry = machine:perfctr(arguments, { "prlimit", "--nofile=1024" })
    assert.same({ 0, 30 * FLOPS }, { #entry.columns, entry.total.counts.flops_dp })
  end)
end)

describe("each paranoid level", function()
  it("above 2 names the sysctl and the capability, and leaves the exact source", function()
    local machine = skylake { paranoid = 3 }
    local message = refusal(machine, "-g", "cycles,", "echo", "ran")
    support.contains(message, "kernel.perf_event_paranoid=2")
    support.contains(message, "CAP_SYS_ADMIN")
    if jit.arch == "x64" then
      assert.equal("exact", machine:perfctr({ "-g", "FLOPS_DP", "true" }).sources.flops_dp)
    end
  end)

  for level = 1, 2 do
    it(level .. " counts the command, and refuses sockets and whole CPUs", function()
      local machine = skylake { paranoid = level }
      local entry =
        machine:perfctr { "--source", "hardware", "-g", "cycles,mem_bytes,cpu_migrations", "true" }
      assert.same({ 1e5, null }, { entry.total.counts.cycles, entry.total.counts.mem_bytes })
      assert.equal(level == 1 and 0 or null, entry.total.counts.cpu_migrations)
      support.contains(entry.remedies.mem_bytes, "kernel.perf_event_paranoid=0")
      support.contains(entry.remedies.mem_bytes, "CAP_PERFMON")
      support.contains(refusal(machine, "-g", "FLOPS_DP", "-c", "0", "echo", "ran"), "perf_event_paranoid=0")
    end)
  end
end)

describe("modes on counters", function()
  local TASKS = { { 0, 0, 10 }, { 1, 1, 20 }, { -1, 1, 500 } }

  it("count other programs too with -c, but not with --execpid", function()
    local machine = skylake { tasks = TASKS }
    local entry = machine:perfctr { "-g", "cycles,", "-c", "1,2", "true" }
    assert.same({ 520000, 0 }, column_counts(entry, "cycles"))
    entry = machine:perfctr { "-g", "cycles,", "-c", "1,2", "--execpid", "true" }
    assert.same({ 20000, 0 }, column_counts(entry, "cycles"))
    assert.is_nil(entry.total.quality)
  end)

  it("split a pinned command by CPU, and say if it strayed", function()
    local a, b = support.two_cpus()
    if a ~= 0 or b ~= 1 then pending "this needs CPUs 0 and 1" end
    local entry = skylake({ tasks = TASKS }):perfctr { "-g", "cycles,", "-C", "0,1", "true" }
    assert.same({ 10000, 20000 }, column_counts(entry, "cycles"))
    assert.is_nil(entry.total.quality)
    entry =
      skylake({ tasks = { { 0, 0, 10 }, { 1, 5, 20 } } }):perfctr { "-g", "cycles,", "-C", "0,1", "true" }
    support.contains(entry.total.quality.cycles.incomplete, "outside the list")
  end)

  it("take a substitute only where nothing counts the very quantity, and label it", function()
    local machine = kernel.machine("zen4", { rates = { cpu = { [0x1F03] = 7 } } })
    local entry = machine:perfctr { "-g", "FLOPS_DP", "-S", "1ms" }
    assert.equal(700, entry.total.counts.flops_dp)
    support.contains(entry.total.quality["DP [MFLOP/s]"].substitute, "every precision")
    if jit.arch == "x64" then
      assert.equal("exact", machine:perfctr({ "-g", "FLOPS_DP", "true" }).sources.flops_dp)
    end
  end)

  it("scale each interval of a timeline by itself", function()
    local samples = support.await_wakeups("main", 20)
    local _, document = skylake({}):perfctr { "-g", "flops_dp,branches", "-t", "20ms", "sh", "-c", samples }
    assert.is_true(#document.timeline > 10)
    for _, sample in ipairs(document.timeline) do
      assert.same({ flops_dp = 100 * FLOPS, branches = 30000 }, sample.total.counts)
      assert.equal(0.5, sample.total.quality.branches.running_share)
    end
    assert.equal(30000 * #document.timeline, document.results[1].total.counts.branches)
  end)

  it("rotate groups, so that neither is multiplexed #unsanitized", function()
    local arguments = { "-g", "flops_dp", "-g", "branches", "-t", "20ms", "-T", "10ms", "sh", "-c" }
    table.insert(arguments, support.await_wakeups("main", 6))
    local _, document = skylake({}):perfctr(arguments)
    for i, sample in ipairs(document.timeline) do
      assert.same(i % 2 == 1 and { flops_dp = 100 * FLOPS } or { branches = 30000 }, sample.total.counts)
      assert.is_nil(sample.total.quality)
    end
    local second = document.results[2].total
    assert.equal(30000 * math.floor(#document.timeline / 2), second.counts.branches)
    assert.same({ incomplete = "it covers only this group's turns" }, second.quality.branches)
  end)

  it("read the same while running as once stopped, over several spans", function()
    local code = [[
      local faults = lupe.perf.software("page-faults", 2)
      if not lupe.perf.can_count(faults) then return print "denied" end
      local handle, live, final = lupe.perf.handle { lupe.perf.item("faults", faults) }, {}, {}
      local memory = require("ffi").C
      require("ffi").cdef "char *mmap(void *, size_t, int, int, int, long); int madvise(void *, size_t, int);"
      jit.off() collectgarbage "stop" -- each would fault by itself
      local function touch(pages)
        local start = memory.mmap(nil, pages * 4096, 3, 0x22, -1, 0)
        memory.madvise(start, pages * 4096, 15) -- no huge pages
        for page = 0, pages - 1 do start[page * 4096] = 1 end
      end
      handle:start() touch(200) handle:read(live) handle:stop()
      touch(400)
      handle:start() touch(100) handle:read(live) handle:stop() handle:read(final)
      print(live.faults >= 300 and live.faults < 400, final.faults - live.faults < 5)]]
    local out = support.lua(code)
    if out == "denied\n" then pending "perf_event_open is denied" end
    assert.equal("true\ttrue\n", out)
  end)

  it("count inside this process", function()
    local code = 'local r = lupe.measure { "mem_read_bytes,", "branches,flops_dp", fn = function() end } '
      .. "print(r.counts.mem_read_bytes, r.counts.branches, r.quality.branches.running_share)"
    assert.equal("3840000\t30000\t0.5\n", support.lua(code, { env = skylake({}).env }))
  end)
end)

describe("lupe doctor --validate", function()
  local function validate(env)
    local run = support.lupe({ "doctor", "--validate", "--json" }, { env = env })
    return require("cjson").decode(run.out), run.status
  end

  it("finds the exact source right", function()
    if jit.arch ~= "x64" then pending "the exact source needs x86-64" end
    local comparisons = validate().comparisons
    assert.is_true(#comparisons >= 12)
    for _, comparison in ipairs(comparisons) do
      assert.near(comparison.known, comparison.exact, 0.001)
    end
  end)

  it("fails on counters that do not follow the work", function()
    if support.two_cpus() ~= 0 then pending "this needs CPU 0" end
    local validation, status = validate(skylake({}).env)
    assert.same({ 1, false, 0 }, { status, validation.comparisons[1].ok, validation.comparisons[1].hardware })
  end)
end)

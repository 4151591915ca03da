-- lupe bench as its users meet it. No figure of speed is asserted: only what follows from the work done.
local cjson = require "cjson"
local support = require "support"

local contains = support.contains
local FIRST, SECOND = support.two_cpus()
local LIKWID = support.root .. "/build/lib/lupe/likwid/bin/likwid-bench"

local words, column = support.words, support.column

local function bench(line, options)
  return support.lupe({ "bench", unpack(type(line) == "string" and words(line) or line) }, options)
end

local function result(line, options)
  local run = bench(type(line) == "string" and line .. " --json" or { "--json", unpack(line) }, options)
  assert.equal(0, run.status, run.err)
  return cjson.decode(run.out)
end

local function refusal(line, options)
  local run = bench(line, options)
  assert.same({ 1, "" }, { run.status, run.out })
  assert.is_nil(run.err:find "traceback")
  return run.err
end

local function need_two_cpus()
  if not SECOND then pending "it needs two CPUs" end
end

local function need_x64()
  if jit.arch ~= "x64" then pending "it is written for x86-64" end
end

describe("lupe bench", function()
  it("reads sizes, rounds them down, and counts exactly the iterations asked for", function()
    local r = result "triad --size 1.5MB -i 37"
    assert.same({ 1499904, 37, 1 }, { r.size, r.iterations, r.threads })
    assert.same({ 37 * 1499904, 37 * 1499904 / 16 }, { r.counts.bytes, r.counts.flops })
    assert.equal(16384, result("-t load -w N:16KiB:1 -i 1").size)
    assert.equal(16000, result("-t load -W n:16kb:1 -i 1").size)
  end)

  it("runs for at least the time given, and has a spread and a clock", function()
    local r = result "copy --size 16KiB -s 20ms"
    assert.is_true(
      r.time >= 0.02 and r.iterations >= 10 and r.spread >= 0 and r.best_bandwidth >= r.bandwidth
    )
    assert.near(r.bandwidth, r.bytes_per_cycle * r.clock, r.bandwidth * 1e-9)
    assert.truthy(r.clock_source == "probe" or r.clock_source == "hardware")
  end)

  it("takes cycles from a counter where there is one", function()
    if not require("lupe.core").counter.open { type = 1, config = 1, user_only = true } then
      pending "perf_event_open is denied"
    end
    local code = [[require("lupe.bench.timing").can_count_cycles = function() return true end
      local r = lupe.bench { "load", size = "16KiB", seconds = 0.02 }
      local timers = lupe.bench { "timers", iterations = 10 }.rows
      print(r.clock_source, r.clock < 1.5e9, timers[#timers - 1].latency > 0, timers[#timers].missing)]]
    support.undisturbed(function() -- the task clock runs on while the hypervisor has the CPU
      local out = support.lua(code, { env = { LD_PRELOAD = support.program "slow_cycles" } })
      assert.equal("hardware\ttrue\ttrue\tOperation not supported\n", out)
    end)()
  end)

  it("runs several workgroups at once", function()
    need_two_cpus()
    local code = [[local r = lupe.bench { "copy", iterations = 5,
      workgroups = { { cpus = %d, size = "8KiB" }, { cpus = %d, size = "64KiB" } } }
      print(r.size, r.counts.bytes, r.workgroups[1].size, r.workgroups[2].cpus[1]) print(r)]]
    local out = support.lua(code:format(FIRST, SECOND))
    contains(out, ("73728\t368640\t8192\t%d\n"):format(SECOND))
    contains(out, "Together")
  end)

  it(
    "has the timed loop, and nothing else, as the region bench on each pinned thread #unsanitized",
    function()
      need_two_cpus()
      need_x64()
      local arguments = words(("-C %d,%d -m -g FLOPS_DP"):format(FIRST, SECOND))
      table.move(
        { support.lupe_path, unpack(words "bench -t ddot -w N:64KiB:2 -i 50") },
        1,
        8,
        #arguments + 1,
        arguments
      )
      local region = support.perfctr(arguments).results[2]
      assert.same({ "bench", 50 * 65536 / 8 }, { region.region, region.total.counts.flops_dp })
      assert.same({ FIRST, SECOND }, column(region.columns, "cpu"))
      assert.equal(region.columns[1].counts.flops_dp, region.columns[2].counts.flops_dp)
    end
  )

  it("places streams, with offsets", function()
    local streams = result("-t copy -w N:64KiB:1-1:M0:3,0:S0 -i 2").workgroups[1].streams
    assert.same({ { "S0", "M0" }, { 0, 3 } }, { column(streams, "domain"), column(streams, "offset") })
    contains(refusal "-t copy -w N:64KiB:1-0:S0", "must name each stream of copy, 0 to 1")
    if jit.arch == "x64" then
      contains(refusal "-t copy_mem_sse -w N:64KiB:1-0:S0:1,1:S0", "multiples of 2 elements")
    end
  end)

  it("resolves workgroups and levels on a machine with two sockets", function()
    local code = [[local w = require "lupe.bench.workgroups"
      local group = w.resolve "S1:1GB:4:1:2-0:S0,1:M1"
      print(table.concat(group.cpus, ","), group.size, group.streams[1].nodes[1], group.streams[2].nodes[1])
      for _, level in ipairs(w.levels(group.cpus, w.topology())) do print(level.name, level.capacity, level.size) end
      print(pcall(lupe.bench, { "load" }))]]
    local machine = "pack:2 [numa] l3:1(size=33554432) l2:4(size=1048576) l1:1(size=32768) core:1 pu:2"
    local out = support.lua(code, { env = { HWLOC_SYNTHETIC = machine } })
    contains(
      out,
      "8,10,12,14\t1000000000\t0\t1\nL1\t131072\t65536\nL2\t4194304\t2097152\nL3\t33554432\t17301504\nMemory\tnil\t"
    )
    contains(out, "only on the running machine")
  end)

  for line, message in pairs {
    ["load --size 900TB"] = "is available",
    ["latency --size 900TB"] = "is available",
    ["load --sweep size --values 4KiB,900TB"] = "is available",
    ["load --size 8B"] = "needs at least 64 bytes",
    ["load --size 12"] = "a size with its unit",
    ["-t load -w N:1GB:8000"] = "8000 threads would share",
    ["-t load -w N:1MB:1 -w N:1MB:1"] = "2 threads would share 1 CPU",
    ["-t load -w N:1MB:0"] = "the threads must be",
    ["-t load -w N:1MB:2:1"] = "the form is DOMAIN:SIZE",
    ["-t load -w S99:1MB"] = "there is no domain",
    ["-t load -w N:1MB --size 1MB"] = "its own size",
    ["triadd"] = "Did you mean triad?",
    ["load -i 0"] = "whole number",
    ["load -s 0"] = "above 0",
    ["-a -o list.json"] = "printed as text",
    ["load -s 1 -i 5"] = "either",
    ["triad_avx_sp"] = "The suffixes come in this order",
    ["copy_avx_fma"] = "there is no multiply-add",
    ["sum --form mem"] = "there is no non-temporal form",
    ["clload_avx"] = "with a stride is scalar",
    ["load --stride 0"] = "takes bytes, such as 64 or 4KiB",
    ["load --stride 12 --size 1MB"] = "multiple of the 8 bytes",
    ["load --sweep sizes"] = "Did you mean size?",
    ["timers --size 1MB"] = "takes no size",
    ["core_to_core --threads 1"] = "needs two CPUs",
    [jit.arch == "x64" and "load_neon" or "load_avx"] = "cannot run load_",
    [""] = "one kernel, test or snippet",
  } do
    it("refuses " .. line, function() contains(refusal(line), message) end)
  end

  it("writes JSON that lupe report reads, and that is not taken for an empty measurement", function()
    local file = support.folder() .. "/bench.json"
    bench("load --size 4KiB -i 1 -o " .. file)
    contains(support.lupe({ "report", file }).out, "<title>load on CPU")
    assert.matches("\n4096,1,", support.lupe({ "report", "-O", file }).out)
    contains(support.failure(require "lupe.load", file), "holds a benchmark")
    support.write(file, '{ "format": 1, "test": "load" }')
    contains(support.lupe({ "report", file }).err, "is not a valid result")
  end)

  it("lets threads share a CPU if forced", function()
    local r = result(("load --size 48KiB -C %d --threads 3 --force -i 10"):format(FIRST))
    assert.same({ FIRST, FIRST, FIRST }, r.cpus)
  end)

  it("marks and refuses what the CPU lacks", function()
    need_x64()
    local root = support.folder()
    support.write(root .. "/proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu sse2 sse4_1 avx\n")
    local list = bench("-a", { env = { LUPE_SYSROOT = root } }).out
    assert.truthy(list:find "\ntriad_avx512 %- [^\n]*%[cannot run: this CPU lacks avx512f%]\n")
    assert.truthy(list:find "\ntriad_avx_fma %- [^\n]*lacks fma%]\n")
    assert.truthy(list:find "\ntriad_avx %- [^\n]*AVX\n")
  end)

  it(
    "takes a stride with a unit",
    function() assert.equal(1024, result("latency --size 8KiB --stride 1KiB -i 1").stride) end
  )

  it("sweeps sizes, threads and strides, in every format", function()
    local r = result "load --sweep size --size 16KiB -s 1ms"
    assert.same({ 4096, 6144, 8192, 12288, 16384 }, column(r.rows, "size"))
    local plateau = r.plateaus[1]
    assert.equal("L1", plateau.level)
    assert.is_true(4096 <= plateau.from and plateau.from <= plateau.to and plateau.to <= 16384)
    assert.same(
      { 8, 256 },
      column(result("latency --sweep stride --size 8KiB --values 8,256 -s 1ms").rows, "stride")
    )
    assert.same({ 1 }, column(result("load --sweep threads --threads 1 --size 8KiB -s 1ms").rows, "threads"))
    for suffix, part in pairs {
      txt = "Plateau",
      csv = "size,threads,bandwidth,",
      html = "<svg",
      svg = ">L1 full<",
    } do
      local file = support.folder() .. "/sweep." .. suffix
      assert.equal(0, bench("load --sweep size --values 4KiB,8KiB,256KiB -s 1ms -o " .. file).status)
      contains(support.read(file), part)
    end
  end)

  it("ends a plateau where a shared cache does", function()
    local rows = {}
    for size, latency in pairs {
      [4] = 1,
      [8] = 1,
      [64] = 10,
      [128] = 11,
      [192] = 12,
      [256] = 80,
      [512] = 90,
      [4096] = 100,
    } do
      rows[#rows + 1] = { size = size, latency = latency }
    end
    local levels = { { name = "L1", capacity = 16 }, { name = "L2", capacity = 1024 }, { name = "Memory" } }
    local found = require("lupe.bench.sweeps").plateaus(rows, levels, "latency")
    assert.same({ { 1, 11, 100 }, { 8, 192, 4096 } }, { column(found, "latency"), column(found, "to") })
  end)

  it("leaves out the rounds in which a thread lost its CPU", function()
    local rounds = {}
    for i, seconds in ipairs { 1, 2, 3, 50, 60, 70, 80 } do
      rounds[i] = {
        repeats = 10,
        { start = 0, finish = seconds, cpu_time = math.min(seconds, 3), cycles = 2e9 * math.min(seconds, 3) },
      }
    end
    local timed = require("lupe.bench.timing").summarize(rounds)
    assert.same(
      { 0.2, 0.1, 4, 266, 70 },
      { timed.median, timed.best, timed.disturbed, timed.time, timed.iterations }
    )
    assert.near(0.5, timed.spread, 1e-12)
    assert.same({ 2e9, "hardware" }, { timed.clock, timed.clock_source })
  end)

  it("chases pointers through one cycle of all slots", function()
    local out = support.lua [[
      local ffi, routines = require "ffi", lupe.core.team.routines
      require("lupe.bench.timing").with({ lupe.cpus("N")[1] }, function(session)
        local start, steps, neighbours = session:map(64000), 0, 0
        session:assign(function() return { start, 1000, 64, routine = routines.link_slots } end)
        session:run {}
        local at = start
        repeat
          local to = tonumber(ffi.cast("uint64_t *", at)[0])
          at, steps, neighbours = to, steps + 1, neighbours + (to == at + 64 and 1 or 0)
        until at == start
        print(steps, neighbours < 10)
      end)]]
    assert.equal("1000\ttrue\n", out)
  end)

  it("has a figure or a reason for each timer and access, and a figure for two cores", function()
    for _, test in ipairs { "timers", "access" } do
      local rows = result(test .. " -i 100").rows
      assert.is_true(#rows >= 15)
      for _, row in ipairs(rows) do
        assert.is_true((row.missing ~= nil) ~= ((row.latency or row.per_cycle or 0) > 0))
      end
    end
    contains(bench("access -i 10").out, "across lines")
    contains(bench("latency --size 4KiB -i 1").out, "include the cost of timing")
    need_two_cpus()
    local row = result(("core_to_core -C %d,%d -i 3"):format(FIRST, SECOND)).rows[1]
    assert.same({ FIRST, SECOND, true }, { row.from, row.to, row.latency > 0 })
  end)

  it("aligns the accesses as their names say", function()
    local wanted = { { 0, 0, 0 }, { 1, 0, 0 }, { 1, 1, 0 }, { 1, 1, 1 } }
    for index, alignment in ipairs(require("lupe.bench.access").alignments) do
      for i = 0, 47 do
        local offset = alignment.offset(i, 16)
        local facts = { offset % 16 > 0, offset % 64 > 48, offset % 4096 > 4080 }
        assert.same(wanted[index], { facts[1] and 1 or 0, facts[2] and 1 or 0, facts[3] and 1 or 0 })
      end
    end
  end)
end)

describe("a snippet", function()
  it("gets other registers in place of those that it writes", function()
    local routines = require("lupe.bench.snippet").routines("IMUL eax, ebx; vaddpd ymm0, ymm0, ymm1", "x64")
    contains(
      routines[2].assembly,
      "imul eax, ebx; vaddpd ymm0, ymm0, ymm1\nimul ebp, ebx; vaddpd ymm2, ymm2, ymm1\n"
    )
    assert.is_nil(routines[1].assembly:find "imul ebp")
  end)

  it("has a latency and a throughput, and reports its faults", function()
    need_x64()
    assert.same({ "latency", "throughput" }, column(result({ "-e", "add rax, rbx", "-i", 10 }).rows, "name"))
    for code, message in pairs {
      ud2 = "the code crashed: illegal instruction",
      int3 = "the code crashed",
      ["mov rax, [rdx]"] = "the code crashed: segmentation fault",
      ["div rdx"] = "the code crashed",
      ["frob rax"] = "no such instruction",
      ["add rax, rbz"] = "a symbol that it does not define",
      ["vmulpd %ymm1, %ymm0, %ymm0"] = "AT&T's syntax",
      ["add rsp, 8"] = "stack pointer",
      [" ; "] = "1 to 10000 instructions",
    } do
      contains(refusal { "-e", code }, message)
    end
  end)

  it("that never ends is broken off by Ctrl-C, and leaves no thread", function()
    need_x64()
    local code = [[
      -- The second thread has used 50 ms only once it is in the loop.
      local await = "until awk '$1 != PID && $14 >= 5 { n++ } END { exit !n }' /proc/PID/task/*/stat; do sleep 0.01; done"
      killer = io.popen(((await .. "; kill -INT PID"):gsub("PID", lupe.core.system.identity().pid)))
      print(lupe.core.interrupt.call(lupe.errors.interrupt, lupe.bench.run, { snippet = "1: pause; jmp 1b" }))
      while #lupe.files.list "/proc/self/task" > 1 do end -- the kernel lists a joined thread a moment longer
    ]]
    assert.equal("false\tinterrupted\n", (support.lua(code)))
  end)
end)

describe("a kernel of the user's", function()
  local PTT = "STREAMS 7\nTYPE DOUBLE\nFLOPS 1\nBYTES 16\nLOADS 1\nSTORES 1\nINSTR_LOOP 9\nUOPS 12\nDESC scale it\n"
    .. "movsd FPR1, [rip + SCALAR]\nmov GPR9, STR6\nLOOP 2\n"
    .. "movupd FPR2, [GPR9 + GPR1 * 8]\nmulpd FPR2, FPR1\nmovupd [STR0 + GPR1 * 8], FPR2\n"

  it("is found along LUPE_PATH, and follows its edits", function()
    local folder = support.folder()
    local function flops(body)
      support.write(
        folder .. "/kernels/my_own.lua",
        ('return { streams = { "x" }, body = function(k) %s end }'):format(body)
      )
      return result("my_own_sp --size 4KiB -i 1", { env = { LUPE_PATH = folder } }).counts.flops
    end
    assert.same({ 1024, 2048 }, { flops "k.x = k.x + 1", flops "k.x = k.x * k.x + 1" })
  end)

  it("may have its suffix in capitals", function()
    local file = support.write(support.folder() .. "/K.LUA", support.read "scripts/kernels/sum.lua")
    assert.equal(512, result({ file, "--size", "4KiB", "-i", 1 }).counts.flops)
  end)

  it("is refused with its file and line", function()
    for content, message in pairs {
      ['return {\nstreams = { "a" },\nbody = function(k)\nk.b = 1 end }'] = "k.lua:4: unknown stream 'b'",
      ['return {\nstreams = { "a" },\nbody = function(k) k.a = "x" end }'] = "k.lua:3: a kernel computes with",
      ["return {\nstreams = {},\nbody = print }"] = "k.lua:2: 'streams' must name",
      ['return {\nstream = { "a" } }'] = "k.lua:2: unknown key",
      ['return {\nstreams = { "a" },\nbody = function(k) k.a = k.a ^ 2 end }'] = "A body has + - * /",
      ["return {"] = "k.lua:1:",
    } do
      contains(refusal { support.write(support.folder() .. "/k.lua", content) }, message)
    end
  end)

  it("may be a .ptt file, however it was saved #unsanitized", function()
    need_x64()
    local untidy = "\239\187\191# mine\n\n" .. PTT:gsub("TYPE DOUBLE", "type\tDouble  "):gsub("\n", " \r\n\t")
    for _, content in ipairs { PTT, untidy } do
      local r = result { support.write(support.folder() .. "/scale.ptt", content), "--size", "7KiB", "-i", 3 }
      assert.same(
        { 384, 6144, 2304, "scale it" },
        { r.counts.flops, r.counts.bytes, r.counts.uops, r.kernel.summary }
      )
    end
    local file = support.write(support.folder() .. "/scale.ptt", PTT)
    local arguments = { "-m", "-g", "FLOPS_DP", support.lupe_path, "bench", file, "--size", "7KiB", "-i", 3 }
    assert.equal(384, support.perfctr(arguments).results[2].total.counts.flops_dp)
  end)

  it("in .ptt is refused with its line, and never breaks the reader", function()
    need_x64()
    local file = support.folder() .. "/k.ptt"
    for change, message in pairs {
      [{ "mulpd", "mulpq" }] = "k.ptt:14: the assembler says",
      [{ "STR6", "STR7" }] = "k.ptt:11: there is no STR7",
      [{ "LOOP 2", "LOOP 0" }] = "k.ptt:12: LOOP must be",
      [{ "TYPE DOUBLE\n", "" }] = "no TYPE line",
      [{ "%[STR0 %+ GPR1 %* 8%]", "[STR0 + GPR1 * 8 + 4096]" }] = "the code crashed",
    } do
      contains(refusal { support.write(file, (PTT:gsub(change[1], change[2]))), "--size", "7KiB" }, message)
    end
    math.randomseed(3)
    for _ = 1, 200 do
      local at, out = math.random(#PTT), assert(io.open(file, "w"))
      out:write(PTT:sub(1, at), string.char(math.random(0, 255)), PTT:sub(at + math.random(20)))
      out:close()
      local read, problem = pcall(require("lupe.bench.ptt").read, file)
      assert(read or require("lupe.errors").is(problem), tostring(problem))
    end
  end)

  it("is taken from the current folder only under LIKWID's name", function()
    need_x64()
    local folder = support.folder()
    support.write(folder .. "/scale.ptt", PTT)
    contains(refusal("scale", { cwd = folder }), "Write ./scale.ptt")
    contains(support.run({ LIKWID, "-l", "scale" }, { cwd = folder }).out, "Number of streams: 7\n")
    support.write(folder .. "/.likwid/bench/x86-64/other.ptt", PTT)
    contains(bench("-a", { env = { HOME = folder } }).out, "\nother - scale it\n")
  end)
end)

describe("the cache of machine code", function()
  local function setup()
    local cache = support.folder()
    local function works_without_assembler()
      local options = { env = { XDG_CACHE_HOME = cache }, through = { "env", "PATH=/nowhere" } }
      local run = bench("load --size 4KiB -i 1", options)
      if run.status ~= 0 then contains(run.err, "binutils") end
      return run.status == 0
    end
    assert.is_false(works_without_assembler())
    result("load --size 4KiB -i 1", { env = { XDG_CACHE_HOME = cache } })
    assert.is_true(works_without_assembler())
    return cache .. "/lupe/code", works_without_assembler
  end

  for what, change in pairs {
    ["a folder that others can write"] = "chmod o+w .",
    ["a file that the group can write"] = "chmod g+w *",
    ["a link"] = 'for f in *; do mv "$f" ../real; ln -s ../real "$f"; done',
    ["a cut file"] = "truncate -s -1 *",
    ["another key"] = "sed -i s/rbx/rbz/ *",
    ["another user's file"] = "chown 65534 *",
  } do
    it("does not trust " .. what, function()
      local folder, works_without_assembler = setup()
      if support.run({ "sh", "-c", change }, { cwd = folder }).status ~= 0 then
        pending "only root can give a file away"
      end
      assert.is_false(works_without_assembler())
    end)
  end

  it("is not needed, and nothing is left in the temporary folder", function()
    local temporary = support.folder()
    result("load --size 4KiB -i 1 -f " .. temporary, { env = { XDG_CACHE_HOME = "/dev/null" } })
    assert.same({}, require("lupe.files").list(temporary))
  end)
end)

describe("likwid-bench", function()
  it("prints LIKWID's lines, which agree with each other", function()
    local assembly = support.folder() .. "/stream.S"
    local run = support.run { LIKWID, "-t", "stream", "-W", "N:24kB:1:1:2", "-i", 100, "-o", assembly }
    local labels, values = {}, {}
    for label, value in run.out:gmatch "\n([^:\n]+):\t+([^\n]+)" do
      labels[#labels + 1], values[label] = label, tonumber(value:match "%S+")
    end
    assert.equal(
      "Cycles,CPU Clock,Cycle Clock,Time,Iterations,Iterations per thread,Inner loop executions,Size (Byte),"
        .. "Size per thread,Number of Flops,MFlops/s,Data volume (Byte),MByte/s,Cycles per update,Cycles per cacheline,"
        .. "Loads per update,Stores per update,Load bytes per element,Store bytes per elem.,Load/store ratio,"
        .. "Instructions,UOPs,Spread (%)",
      table.concat(labels, ",")
    )
    assert.same(
      { 24000, 200000, 2400000 },
      { values["Size (Byte)"], values["Number of Flops"], values["Data volume (Byte)"] }
    )
    assert.near(1, values["MByte/s"] * values.Time / 2.4, 1e-3)
    assert.near(1, values.Cycles / values["Cycle Clock"] / values.Time, 1e-3)
    contains(support.read(assembly), "pass:")
  end)

  it("lists kernels and domains as its clients read them", function()
    for line in support.run({ LIKWID, "-a" }).out:gmatch "[^\n]+" do
      assert.truthy(line:find "^[%w_]+ %- %S", line)
    end
    contains(support.run({ LIKWID, "-p" }).out, "Domain 0:\n\tTag N: " .. FIRST)
  end)
end)

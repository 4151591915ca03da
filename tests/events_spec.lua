local events = require "lupe.events"
local families = require "lupe.families"
local json = require "lupe.json"
local report = require "lupe.events.report"
local spelling = require "lupe.events.spelling"
local support = require "support"
local sysfs = require "support.sysfs"

local SKX, SPR, ADL, ZEN4 =
  "GenuineIntel-6-55-4", "GenuineIntel-6-8F-8", "GenuineIntel-6-97-2", "AuthenticAMD-25-11-1"
local DEVICES = "/sys/bus/event_source/devices/"
local LOOP = { "awk", "BEGIN { for (i = 0; i < 1000; i++) s += i }" }

local function described(name, key)
  local found, refusal = events.resolve(name, { key = key })
  local lines = {}
  for i, event in ipairs(found or {}) do
    lines[i] = event.pmu .. "/" .. report.terms(event.terms) .. "/" .. (event.modes or "")
  end
  return found and table.concat(lines, " ") or refusal.reason .. ". " .. (refusal.remedy or "")
end

local function intel(processor)
  local tree = sysfs.machine(processor or "GenuineIntel 6 85")
  return tree:put(DEVICES .. "cpu/", {
    type = 4,
    ["format/event"] = "config:0-7",
    ["format/umask"] = "config:8-15",
    ["format/edge"] = "config:18",
    ["format/cmask"] = "config:24-31",
    ["format/offcore_rsp"] = "config1:0-63",
    ["events/mem-stores"] = "event=0xd0,umask=0x82",
  })
end

local function channels(tree, numbers)
  for _, number in ipairs(numbers) do
    tree:put(("%suncore_imc_%s/"):format(DEVICES, number), {
      type = 20 + (tonumber(number) or 50),
      cpumask = "0,2",
      ["format/event"] = "config:0-7",
      ["format/umask"] = "config:8-15",
      ["events/cas_count_read"] = "event=0x04,umask=0x03",
      ["events/cas_count_read.scale"] = "6.103515625e-5",
      ["events/cas_count_read.unit"] = "MiB",
    })
  end
  return tree
end

-- On a made-up machine: each code of a quantity or event, and what 1024 of every event combine to. Or the refusal.
local function codes(tree, name, options)
  local code = [[
    local recipe, refusal = lupe.families.recipe(%q)
    if not recipe then return print(refusal.reason) end
    for _, event in ipairs(recipe.events) do
      for _, c in ipairs(lupe.pmu.encode(event)) do
        io.write(("%%d:%%x:%%08x:%%x "):format(c.type, c.config_high, c.config, c.config1 + 2 ^ 32 * c.config1_high))
      end
    end
    print(recipe.combine(setmetatable({}, { __index = function() return 1024 end })))]]
  return (tree:ok({ "-e", code:format(name) }, options):gsub("\n$", ""))
end

describe("an event's spelling", function()
  for _, case in ipairs {
    {
      "L1D.REPLACEMENT l1d.replacement L1D:REPLACEMENT L1D_REPLACEMENT:PMC0 skx::L1D:REPLACEMENT",
      "cpu/event=0x51,umask=0x01/",
    },
    {
      "cpu/event=0x51,umask=1/ cpu/l1d.replacement/u L1D.REPLACEMENT:pp GENERIC_EVENT:PMC1:CONFIG=51:UMASK=0x1",
      "cpu/event=0x51,umask=0x01/",
    },
    {
      [[L1D.REPLACEMENT:c16:e1 L1D:REPLACEMENT:c=16:e L1D.REPLACEMENT/cmask=0x10,edge/ cpu/L1D.REPLACEMENT,edge,cmask=16/
        L1D_REPLACEMENT:PMC0:THRESHOLD=10:edgedetect]],
      "cpu/event=0x51,umask=0x01,cmask=0x10,edge=1/",
    },
    { "L1D.REPLACEMENT:k L1D.REPLACEMENT:SUP cpu/event=0x51,umask=1/k", "cpu/event=0x51,umask=0x01/kernel" },
    {
      "L1D.REPLACEMENT:uk L1D_REPLACEMENT:PMC2:KERNEL L1D:REPLACEMENT:u=1:k=1",
      "cpu/event=0x51,umask=0x01/both",
    },
    { "r0151 cpu/r151/ cpu/config=0x151/", "cpu/config=0x151/" },
    { "cache-misses", "hardware/config=3/" },
    { "dTLB-store-misses", "hw_cache/config=0x10103/" },
    { "UNC_M_CAS_COUNT.WR", "uncore_imc/event=0x04,umask=0x0c/" },
    { "uncore_imc_*/event=4,umask=12/", "uncore_imc/event=0x04,umask=0x0c/" },
    { "CAS_COUNT_WR:MBOX3C1", "uncore_imc_3/event=0x04,umask=0x0c/" },
    { "UNCORE_CLOCK:UBOXFIX", "uncore_ubox/event=0xff/" },
    { "LD_BLOCKS.STORE_FORWARD LD_BLOCKS_STORE_FORWARD:PMC0", "cpu/event=0x03,umask=0x02/" }, -- from libpfm
    { "ARITH_DIVIDER_COUNT:PMC0", "cpu/event=0x14,umask=0x01,cmask=1,edge=1/" },
    {
      "OFFCORE_RESPONSE_0_OPTIONS:PMC0:MATCH0=0x81:MATCH1=0x3fffc0",
      "cpu/event=0xb7,umask=0x01,offcore_rsp=0x3fffc00081/",
    },
  } do
    it(case[2], function()
      for name in case[1]:gmatch "%S+" do
        assert.equal(case[2], described(name, SKX), name)
      end
    end)
  end

  it(
    "may join several of libpfm's masks",
    function()
      assert.equal(
        "cpu/event=0x45,umask=0x05/",
        described("L1_DTLB_MISS:TLB_RELOAD_4K_L2_HIT:TLB_RELOAD_2M_L2_HIT", "zen2")
      )
    end
  )

  it("that is wrong is refused with the cause", function()
    for name, message in pairs {
      ["L1D.REPLACEMNT"] = "Did you mean L1D.REPLACEMENT?",
      ["cpu/event=zz/"] = "'zz', is not a number",
      ["cpu/event=1"] = "between two slashes",
      ["cpu//"] = "it has no terms",
      ["cpu/event=1/G"] = "'G' is no modifier",
      ["cpu/offcore_rsp=0xffffffffffffffff/"] = "too large",
      ["L1D_REPLACEMENT:PMC0:BOGUS"] = "does not know the option BOGUS",
      ["cache-misses:c1"] = "takes no terms",
      ["CAS_COUNT_RD:PMC0"] = "no event 'CAS_COUNT_RD'",
      [("A"):rep(5000)] = "longer than 1000",
    } do
      support.contains(described(name, SKX), message)
    end
  end)

  it("never raises an error, whatever it is #fuzz", function()
    local pieces = {
      "cpu",
      "/",
      "/",
      ":",
      ":",
      "::",
      "=",
      ",",
      "L1D",
      ".",
      "PMC0",
      "MBOX1C0",
      "0x",
      "1",
      "r",
      "u",
      "c",
      "%",
      "\0",
      "MATCH1",
    }
    math.randomseed(6)
    for _ = 1, support.rounds(1500) do
      local text = ""
      for _ = 1, math.random(7) do
        text = text .. pieces[math.random(#pieces)]
      end
      local found, refusal = events.resolve(text, { key = "neoverse_n1" })
      assert(found and found[1].terms or refusal.reason, text)
    end
  end)

  it("in a list keeps the commas between its slashes", function()
    assert.same({ "a:k", "cpu/event=1,umask=2/:k", "b" }, spelling.split "{a, cpu/event=1, umask=2/}:k,b")
    assert.same({ "a", "cpu/event=1,umask=2/u", "b:k" }, spelling.split "{a, cpu/event=1, umask=2/u},b:k")
  end)

  it("keeps its family's constraints", function()
    local function first(name, key) return events.resolve(name, { key = key })[1] end
    assert.equal("TOPDOWN.SLOTS", first("cpu/event=0,umask=0x82/", SPR).leader.name)
    assert.equal(first("topdown-fe-bound", SPR), first("FRONTEND_BOUND:TMA2", SPR))
    assert.equal(2, first("r0803", ZEN4).width)
    assert.equal(0, first("cpu/event=0x3c/", SKX).width)
    assert.is_nil(first("CPU_CLK_UNHALTED.THREAD:c2", SKX).width)
  end)

  it("on a hybrid CPU stands for both kinds of core, or must say which", function()
    assert.equal(
      "cpu_core/event=0xc4,umask=0x11/ cpu_atom/event=0xc4,umask=0x7e/",
      described("BR_INST_RETIRED.COND", ADL)
    )
    assert.equal("cpu_atom/event=0xc4,umask=0x7e/", described("cpu_atom/br_inst_retired.cond/", ADL))
    support.contains(described("L1D.REPLACEMENT", ADL), "write cpu_core/L1D.REPLACEMENT/")
  end)
end)

describe("the bits of an event", function()
  it("go where sysfs says", function()
    local tree = intel()
    assert.equal("4:0:10040151:0 1024", codes(tree, "L1D.REPLACEMENT:c16:e1"))
    assert.equal("4:0:000001b7:6040005b3 65536", codes(tree, "local_dram_bytes"))
    assert.equal("4:0:000082d0:0 1024", codes(tree, "mem-stores"))
    assert.equal("4:f0000001:00000002:0 1024", codes(tree, "rf000000100000002"))
    support.contains(codes(tree, "cpu/event=0x151/"), "event=0x151 does not fit the PMU cpu (config:0-7)")
    support.contains(codes(tree, "L1D.REPLACEMENT:i1"), "the PMU cpu has no term 'inv'")
    support.contains(codes(tree, "mem_bytes"), "the kernel offers no uncore_imc PMU")
  end)

  it("are dealt into several ranges, and Zen 4 falls back on its data fabric", function()
    local tree = sysfs.machine "AuthenticAMD 25 17"
    tree:put(
      DEVICES .. "cpu/",
      { type = 4, ["format/event"] = "config:0-7,32-35", ["format/umask"] = "config:8-15" }
    )
    tree:put(
      DEVICES .. "amd_df/",
      { type = 9, ["format/event"] = "config:0-7,32-37", ["format/umask"] = "config:8-15,24-27" }
    )
    assert.equal("4:1:00001ea0:0 1024", codes(tree, "slots_backend"))
    support.contains(codes(tree, "mem_read_bytes"), "9:2:0700fedf:0 ")
    tree:put(
      DEVICES .. "amd_umc_0/",
      { type = 10, ["format/event"] = "config:0-7", ["format/rdwrmask"] = "config:8-9" }
    )
    assert.equal("10:0:0000020a:0 65536", codes(tree, "mem_write_bytes"))
  end)

  it("cover every channel, or the one that LIKWID's counter names, with the scale of an alias", function()
    local tree = channels(intel(), { 0, 1, 10, 4, "free_running_0" })
    assert.equal(
      "20:0:00000304:0 21:0:00000304:0 30:0:00000304:0 24:0:00000304:0 65536",
      codes(tree, "mem_read_bytes")
    )
    assert.equal("24:0:00000304:0 1024", codes(tree, "CAS_COUNT_RD:MBOX2C0"))
    assert.equal("20:0:00000304:0 0", codes(tree, "CAS_COUNT_RD:MBOX7C0"))
    assert.equal("21:0:00000304:0 0.0625", codes(tree, "uncore_imc_1/cas_count_read/"))
    assert.equal(codes(tree, "uncore_imc/cas_count_read/"), codes(tree, "imc/cas_count_read/"))
    support.contains(codes(tree, "power/energy-pkg/"), "the kernel offers no power PMU")
  end)

  it("are generic on an unknown CPU, and name each kind of core", function()
    local tree = sysfs.machine "GenuineIntel 6 1"
    tree:put(
      DEVICES,
      { ["cpu_core/type"] = 4, ["cpu_core/cpus"] = "0-3", ["cpu_atom/type"] = 8, ["cpu_atom/cpus"] = "4-7" }
    )
    assert.equal("0:8:00000005:0 0:4:00000005:0 1024", codes(tree, "branch_misses"))
  end)

  it(
    "are withheld where a hypervisor hides the slots counter",
    function()
      support.contains(codes(intel "GenuineIntel 6 143", "topdown-retiring"), "offers no slots event here")
    end
  )

  it("take a thread's share of the slots with SMT on", function()
    local tree = intel()
    assert.equal("4:0:0000003c:0 4096", codes(tree, "slots"))
    support.contains(
      codes(tree:put(sysfs.CPU, { ["smt/active"] = 1 }), "slots"),
      "4:0:0000023c:0 4:0:0000013c:0"
    )
  end)
end)

describe("LUPE_EVENTS", function()
  local function with(folder) return { env = { LUPE_EVENTS = folder } } end

  it("reads a folder of Intel's lists through its map", function()
    local folder = support.folder()
    support.write(
      folder .. "/mapfile.csv",
      "Family-model,Version,Filename,EventType\r\n"
        .. "GenuineIntel-6-55-[567],V1,/b.json,core\r\nGenuineIntel-6-55-[01],V1,/a.json,core\r\n"
    )
    local event = '{ "EventName": "NEW.ONE", "EventCode": "0xB7, 0xBB", "UMask": "0x01",'
      .. '"MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3F00000001" }'
    support.write(folder .. "/a.json", '\239\187\191{ "Header": {}, "Events": [' .. event .. "] }")
    assert.equal("4:0:000001b7:3f00000001 1024", codes(intel(), "NEW_ONE:PMC0", with(folder)))
  end)

  it("names a list that is broken, or a folder that is absent", function()
    local folder = support.folder()
    support.write(folder .. "/a.json", '[\n{ "EventName": ')
    support.contains(
      support.lupe({ "perfctr", "-e" }, with(folder)).err,
      "a.json: line 2: the text ends too early"
    )
    support.contains(
      support.lupe({ "perfctr", "-e" }, with(folder .. "/no")).err,
      "/no, which does not exist"
    )
  end)

  it("says that it has no list for this CPU, when a name is not found", function()
    local options = with(support.folder())
    support.contains(
      intel():lupe("perfctr -g NEW.ONE true", options).err,
      "LUPE_EVENTS names no list for Genuine"
    )
  end)

  it("reads the vendors' own trees", function()
    local data = support.root .. "/../shared/data/events/"
    if not support.read(data .. "intel/mapfile.csv") then
      pending "the vendors' event lists are not at hand"
    end
    local code =
      "local e = lupe.events.resolve(%q, { key = %q })[1] print(e.pmu, require('lupe.events.report').terms(e.terms))"
    for _, case in ipairs {
      { "intel", SPR, "UNC_CHA_TOR_INSERTS.IA_MISS_DRD", "uncore_cha\tevent=0x35,umask=0xc817fe01" },
      { "intel", ADL, "cpu_atom/MEM_BOUND_STALLS.LOAD/", "cpu_atom\tevent=0x34,umask=0x07" },
      { "intel", "GenuineIntel-6-BE-0", "MEM_BOUND_STALLS.LOAD", "cpu\tevent=0x34,umask=0x07" },
      { "linux", "AuthenticAMD-26-2-1", "op_cache_hit_miss.op_cache_miss", "cpu\tevent=0x28f,umask=0x04" },
      { "linux", "0x411fd401", "mem_access_rd", "cpu\tevent=0x66" },
      { "arm", "0x410fd4f0", "FP_DP_SPEC", "cpu\tevent=0x801c" },
    } do
      assert.equal(case[4] .. "\n", (support.lua(code:format(case[3], case[2]), with(data .. case[1]))))
    end
  end)
end)

describe("lupe perfctr", function()
  it("counts the vendors' names with any source of the same meaning", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    local list =
      "FP_ARITH_INST_RETIRED_SCALAR_DOUBLE:PMC0,fp_arith_inst_retired.scalar,MEM_INST_RETIRED.ALL_LOADS,loads,fp_dp_scalar"
    local entry = support.perfctr({ "--source", "exact", "-g", list, unpack(LOOP) }).results[1]
    local counts = entry.total.counts
    assert.is_true(counts.fp_dp_scalar >= 2000)
    assert.equal(counts.fp_dp_scalar, counts.FP_ARITH_INST_RETIRED_SCALAR_DOUBLE)
    assert.is_true(counts["fp_arith_inst_retired.scalar"] >= counts.fp_dp_scalar)
    assert.equal(counts.loads, counts["MEM_INST_RETIRED.ALL_LOADS"])
    assert.equal("exact", entry.sources["MEM_INST_RETIRED.ALL_LOADS"])
  end)

  it("does not take a name with a modifier for the plain quantity", function()
    local run = support.lupe { "perfctr", "--source", "exact", "-g", "INST_RETIRED.ANY:k", "true" }
    assert.equal(125, run.status)
  end)

  it("suggests a name on a machine with no PMU too", function()
    local run = sysfs.machine():lupe "perfctr -g FP_ARITH_INST_RETIRED.SCALAR_DOUBEL true"
    support.contains(run.err, "Did you mean FP_ARITH_INST_RETIRED.SCALAR_DOUBLE?")
  end)

  it("counts perf's software events, in perf's units", function()
    local counts =
      support.perfctr({ "-g", "page-faults,task-clock,page_faults,cpu_time", unpack(LOOP) }).results[1].total.counts
    assert.equal(counts.page_faults, counts["page-faults"])
    assert.near(1000 * counts.cpu_time, counts["task-clock"], 1e-6)
  end)

  it("lists and searches events, and describes the CPU", function()
    local tree = channels(intel(), { 0, 1 })
    local origins = {}
    for _, event in ipairs(tree:json("perfctr -e --json").events) do
      origins[event.origin] = true
    end
    assert.same({ family = true, kernel = true, sysfs = true, libpfm = true, synonym = true }, origins)
    assert.matches("\nL1D.REPLACEMENT +cpu +event=0x51,umask=0x01 +family", (tree:ok "perfctr -E l1d_repl"))
    support.contains(tree:lupe("perfctr -E zzz").err, "no event's name holds 'zzz'")
    support.contains(tree:likwid("perfctr", "-E l1d.r*ment").out, "\nL1D_REPLACEMENT, 0x51, 0x1, PMC\n")
    support.contains((tree:ok "perfctr -E divider_count"), "ARITH_DIVIDER_COUNT")
    support.contains(tree:likwid("perfctr", "-i").out, "\nCPU short:\tskylakeX\n")
    assert.equal("cpu, uncore_imc (2)", tree:json("perfctr -i --json").pmus)
  end)
end)

describe("on the stand-in kernel", function()
  local kernel = require "support.kernel"
  local CORE = { [0xC0] = 2e6, [0x3C] = 3e6, [0x300] = 2e6, [0x10C7] = 5e5, [0x151] = 1000 }

  local function skylake()
    local rates = { cpu = CORE, uncore_imc_0 = { [0x304] = 1000 }, uncore_imc_1 = { [0x304] = 3000 } }
    local machine = kernel.machine("skylake", { rates = rates })
    support.write(
      machine.root .. "/proc/cpuinfo",
      support.read(machine.root .. "/proc/cpuinfo") .. "bogomips\t: 4000.00\n"
    )
    return machine
  end

  local function entry_of(machine, ...)
    return support.perfctr({ "--source", "hardware", ... }, { env = machine.env }).results[1]
  end

  it("the clock follows from the fixed counters", function()
    local entry = entry_of(skylake(), "-g", "CLOCK", "true")
    assert.same({ "hardware", 3000 }, { entry.sources.clock, entry.total.metrics["Clock [MHz]"] })
  end)

  it("a translated run takes neither its clock nor its cycles from them", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    local entry = support.perfctr({ "-g", "DIVIDE", "true" }, { env = skylake().env }).results[1]
    assert.same({ "exact", "probe" }, { entry.sources.divides, entry.sources.clock })
    support.contains(entry.missing.CPI, "would describe the translator")
  end)

  it("events in every spelling are counted", function()
    local list = "L1D.REPLACEMENT,L1D_REPLACEMENT:PMC0,cpu/event=0x51,umask=1,name=raw/,r151"
    local counts = entry_of(skylake(), "-g", list, "true").total.counts
    assert.same({ ["L1D.REPLACEMENT"] = 1e5, L1D_REPLACEMENT = 1e5, raw = 1e5, r151 = 1e5 }, counts)
  end)

  it("LIKWID's MEM_DP and Lupe's agree", function()
    local path = "/usr/share/likwid/perfgroups/skylakeX/MEM_DP.txt"
    if not support.read(path) then pending "the likwid package is not installed" end
    local theirs, ours =
      entry_of(skylake(), "-g", path, "true").total, entry_of(skylake(), "-g", "MEM_DP", "true").total
    for _, label in ipairs { "CPI", "Clock [MHz]", "Memory data volume [GBytes]" } do
      assert.is_true(ours.metrics[label] > 0)
      assert.near(theirs.metrics[label], ours.metrics[label], 1e-9, label)
    end
    assert.near(
      theirs.metrics["Operational intensity"],
      ours.metrics["Operational intensity [FLOP/Byte]"],
      1e-9
    )
  end)

  it("the groups that need only the cores all run at once", function()
    for model, key in pairs { skylake = SKX, zen2 = "zen2", alderlake = ADL } do
      local machine, arguments = kernel.machine(model, {}), {}
      for _, name in ipairs(require("lupe.group").names()) do
        local covered = require("lupe.coverage").of(name, key)
        local core_only = covered.source and not covered.source:find "exact" and covered.events[1]
        for _, event in ipairs(covered.events) do
          core_only = core_only and event.pmu:find "^cpu" and name ~= "TMA_L2" and name ~= "ENERGY"
        end
        if core_only then table.move({ "-g", name }, 1, 2, #arguments + 1, arguments) end
      end
      arguments[#arguments + 1] = "true"
      local results = support.perfctr(arguments, { env = machine.env }).results
      assert.is_true(#results >= 12)
      for _, entry in ipairs(results) do
        local source = entry.sources.cycles or entry.sources[entry.count_names[1]]
        assert.equal("hardware", source, entry.group)
      end
    end
  end)
end)

describe("lupe groups --cpu", function()
  local function groups(key, ...)
    local by_name = {}
    for _, entry in ipairs(json.decode(support.lupe({ "groups", "--cpu", key, "--json", ... }).out).groups) do
      by_name[entry.name] = entry
    end
    return by_name
  end

  it("gives each group's source and events", function()
    local spr = groups(SPR)
    assert.equal("hardware", spr.MEM_DP.source)
    assert.same(
      { name = "UNC_M_CAS_COUNT.RD", pmu = "uncore_imc", terms = { event = 5, umask = 0xCF } },
      spr.MEM.events[1]
    )
    assert.equal("TOPDOWN.SLOTS", spr.TMA.events[1].name)
    assert.same({ "SMT contention [%]" }, spr.TMA.missing)
  end)

  it("prefers the translator to a substitute, where there is one", function()
    for _, key in ipairs { ZEN4, "GenuineIntel-6-3F-2", ADL } do
      assert.equal("exact", groups(key, "FLOPS_DP").FLOPS_DP.source)
    end
    support.contains(
      groups(ZEN4, "--source", "hardware", "FLOPS_DP").FLOPS_DP.substitutes.flops_dp,
      "every precision"
    )
    assert.equal("hardware", groups("neoverse_v2", "FLOPS_DP").FLOPS_DP.source)
    support.contains(groups("neoverse_n1", "FLOPS_DP").FLOPS_DP.problem, "no events for floating-point")
  end)

  it("never adds a substitute to itself", function()
    assert.is_nil((families.recipe("FP_FLOPS_RETIRED.ALL", { key = "neoverse_v2" })))
    assert.is_nil(groups("neoverse_v2", "FP_FLOPS_RETIRED.ALL").Custom.source)
  end)

  it(
    "is what the support matrix shows",
    function()
      assert.equal(
        support.lupe({ "docs/support.lua" }).out,
        support.read "docs/support.md",
        "`make format` writes it"
      )
    end
  )
end)

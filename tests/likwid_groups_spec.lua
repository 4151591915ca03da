local files = require "lupe.files"
local formula = require "lupe.formula"
local json = require "lupe.json"
local likwid_groups = require "lupe.likwid_groups"
local support = require "support"
local sysfs = require "support.sysfs"

local INSTALLED = "/usr/share/likwid/perfgroups/"
local MINE = [[
SHORT Faults and switches

EVENTSET
PMC0 page-faults
PMC1 context-switches

METRICS
Runtime (RDTSC) [s] time
Twice the faults  2.0*PMC0
Broken PMC0/(PMC7
Sum [1] sum(PMC0,PMC1,1)

LONG
Formulas: none.
]]

local function saved(text, name) return support.write(support.folder() .. "/" .. (name or "MINE.txt"), text) end

local function with_formula(text)
  return saved(
    "EVENTSET\nPMC0 A\nPMC1:EDGEDETECT A\nPMC10 B\nCBOX0C0:STATE=0x3F C\n\nMETRICS\nValue " .. text .. "\n"
  )
end

local function value_of(text)
  local group = likwid_groups.load(with_formula(text))
  return formula.apply(group.metrics[1], { ["A:PMC0"] = 8, ["A:PMC1:EDGEDETECT"] = 2, B = 100, C = 5 }, 4)
end

describe("a LIKWID formula", function()
  it("has LIKWID's operators, numbers, variables and functions", function()
    for text, expected in pairs {
      ["1.E-06*PMC10*2E6/time"] = 50,
      ["PMC0-PMC1:EDGEDETECT-PMC1"] = 4,
      ["PMC0--PMC1*-.5"] = 7,
      ["CBOX0C0:STATE=0x3F+2^3%5"] = 8,
      ["max(PMC0,sqrt(PMC10))+MIN(1,2)"] = 11,
      ["avg(1,2,6)+median(9,1,2,4)+var(1,3)+cbrt(-8)+true-false"] = 6,
    } do
      assert.near(expected, value_of(text), 1e-9, text)
    end
  end)

  it(
    "over zero has no value, where LIKWID prints 0",
    function() assert.same({ [3] = "it is a ratio over zero" }, { value_of "PMC0/(PMC1-2)" }) end
  )

  it("that is faulty says how", function()
    for text, problem in pairs {
      ["(PMC0"] = "leaves a parenthesis open",
      ["PMC0)"] = "closes a parenthesis",
      ["PMC0*"] = "ends where a number or a counter should follow",
      ["PMC2"] = "reads PMC2, which the event set does not have",
      ["PMC0 / PMC10"] = "may not hold spaces",
      ["PMC0 -PMC10"] = "may not hold spaces",
      ["PMC0+ PMC10"] = "may not hold spaces",
      ["0,5*PMC0"] = "has ',5*PMC0' where an operator should be",
      ["sqrt(1,2)"] = "where an operator or ')' should be",
      ["os.exit(3)"] = "reads os,",
      ["load(1)"] = "'load', which is no function",
      [("("):rep(99) .. "1" .. (")"):rep(99)] = "nests more than 50",
      [("1+"):rep(1e5) .. "1"] = "longer than 20000",
    } do
      local problems = likwid_groups.check(with_formula(text))
      assert.equal(1, #problems, text)
      assert.matches("^line 8: Value", problems[1])
      support.contains(problems[1], problem)
    end
  end)

  it("gives what Lua gives for the same arithmetic, and never raises an error #fuzz", function()
    local translate = require("lupe.likwid_groups.formula").translate
    local pieces, sound = { "(", ")", "+", "*", "/", "-", "7", "2.5", "x", "x", "abs(", ",", '"', "]]" }, 0
    math.randomseed(6)
    for _ = 1, support.rounds(20000) do
      local text = ""
      for _ = 1, math.random(6) do
        text = text .. pieces[math.random(#pieces)]
      end
      local expression = translate(text, function(name) return name == "x" and "3" or nil, "unknown" end)
      local same = expression
        and load("return " .. text:gsub("%-", "- "), "text", "t", { x = 3, abs = math.abs })
      if same then
        assert.equal(tostring(same()), tostring(loadstring("return " .. expression)()), text)
        sound = sound + 1
      end
    end
    assert.is_true(sound > 1000)
  end)
end)

describe("a LIKWID group file", function()
  it("runs, and loses only the metric whose formula is bad", function()
    local entry = support.perfctr({ "-g", saved(MINE), "true" }).results[1]
    local counts, metrics = entry.total.counts, entry.total.metrics
    assert.equal("MINE", entry.group)
    assert.equal(2 * counts["page-faults"], metrics["Twice the faults"])
    assert.equal(counts["page-faults"] + counts["context-switches"] + 1, metrics["Sum [1]"])
    assert.equal(require("cjson").null, metrics.Broken)
    support.contains(entry.missing.Broken, "MINE.txt:10: the formula reads PMC7")
    assert.equal('2.0 * c["page-faults"]', entry.formulas["Twice the faults"])
  end)

  it("is the same however it was saved", function()
    local function essence(text)
      local group, labels = likwid_groups.load(saved(text)), {}
      for i, metric in ipairs(group.metrics) do
        labels[i] = metric.label .. "=" .. table.concat(metric.reads, ",")
      end
      return { group.summary, group.events, labels }
    end
    for _, text in ipairs {
      "\239\187\191" .. MINE:gsub("\n", "\r\n"),
      (MINE:gsub("\n", " \n\n\t")),
      (MINE:gsub("(PMC%d) ", "%1\t"):gsub("\n\n", "\n# a comment\n")),
      (MINE:gsub("EVENTSET", "EventSet"):gsub("METRICS", "metrics"):gsub("%*PMC0", "*pmc0")),
    } do
      assert.same(essence(MINE), essence(text))
    end
  end)

  it("may repeat a label, or use a quantity's name as one", function()
    local group = likwid_groups.load(saved "EVENTSET\nPMC0 A\nMETRICS\nX PMC0\nX 2\nX 3\nloads 4\n")
    assert.same({ "X", "X (2)", "X (3)", "loads (2)" }, {
      group.metrics[1].label,
      group.metrics[2].label,
      group.metrics[3].label,
      group.metrics[4].label,
    })
  end)

  it("is found in ~/.likwid/groups under this CPU's short name, after Lupe's own", function()
    local home, tree = support.folder(), sysfs.machine "GenuineIntel 6 143"
    for _, name in ipairs { "SPR/MINE", "SPR/OS", "EMR/OTHER" } do
      support.write(("%s/.likwid/groups/%s.txt"):format(home, name), MINE)
    end
    local out = tree:ok("groups", { env = { HOME = home } })
    assert.matches("\nMINE +kernel +Faults and switches\n", out)
    assert.matches("\nOS +kernel +CPU time", out)
    assert.not_matches("OTHER", out)
    assert.equal(
      home .. "/.likwid/groups/SPR/MINE.txt\n",
      (tree:ok("edit -p MINE", { env = { HOME = home } }))
    )
  end)

  it("knows the nominal clock, and refuses SMT if it says so", function()
    local tree = sysfs.machine():put("/proc/", { cpuinfo = "processor\t: 0\nbogomips\t: 5000.00" })
    local path = saved "REQUIRE_NOHT\nEVENTSET\nPMC0 faults\nMETRICS\nGHz 1E-9/inverseClock\n"
    assert.near(
      2.5,
      tree:json({ "perfctr", "--json", "-g", path, "true" }).results[1].total.metrics.GHz,
      1e-9
    )
    tree:put(sysfs.CPU, { ["smt/active"] = 1 }):refuses({ "perfctr", "-g", path, "true" }, "SMT switched off")
  end)
end)

describe("lupe groups --check", function()
  it("reports on each file, Lupe's own kind too, and fails if one has a problem", function()
    local paths = {
      saved((MINE:gsub("Broken[^\n]*\n", ""))),
      "groups/L2.lua",
      saved "EVENTSET\nPMC0 A\nPMC0 B\nA\nMETRICS\nX PMC0\n",
      saved "",
      saved("return { counts = { 'cycels' } }", "BAD.lua"),
      support.folder() .. "/absent.txt",
    }
    local run = support.lupe { "groups", "--check", "--json", unpack(paths) }
    local report = json.decode(run.out).files
    assert.equal(1, run.status)
    assert.same({ file = paths[1], ok = true, problems = {} }, report[1])
    assert.is_true(report[2].ok)
    assert.same({
      "line 4: an event's line is a counter and a name, as in 'PMC0 L1D_REPLACEMENT'",
      "line 3: the counter PMC0 has an event already",
      "line 6: X: the formula reads PMC0, which stands for no single event",
    }, report[3].problems)
    for i, problem in pairs { [4] = "lists no events", [5] = "unknown quantity 'cycels'", [6] = "No such file" } do
      assert.is_false(report[i].ok)
      support.contains(report[i].problems[1], problem)
    end
    assert.same(
      { status = 0, out = paths[1] .. ": ok\n", err = "" },
      support.lupe { "groups", "--check", paths[1] }
    )
  end)

  it("passes the files of Debian's likwid package, but for its GPU groups and six faulty ones", function()
    if not files.exists(INSTALLED) then pending "the likwid package is not installed" end
    local FAULTS = {
      ["ivybridgeEP/CACHES.txt"] = "may not hold spaces",
      ["ivybridgeEP/UNCORECLOCK.txt"] = "reads IBOX0,",
      ["phi/VECTOR2.txt"] = "reads VPU_STALL_REG,",
      ["power8/CPISTACK1.txt"] = "reads PM5,",
      ["zen3/L2CACHE.txt"] = "reads FIXC1,",
      ["zen3/L3CACHE.txt"] = "reads FIXC1,",
    }
    local checked, has_smt = 0, support.read "/sys/devices/system/cpu/smt/active" == "1\n"
    for _, folder in ipairs(files.list(INSTALLED)) do
      for _, name in ipairs(files.list(INSTALLED .. folder)) do
        local path = folder .. "/" .. name
        local problems, fault =
          likwid_groups.check(INSTALLED .. path), folder:find "gpu" and "GPU events" or FAULTS[path]
        assert.equal(fault ~= nil, #problems > 0, path .. ": " .. tostring(problems[1]))
        for _, problem in ipairs(problems) do
          support.contains(problem, fault)
        end
        if not folder:find "gpu" then
          local loaded, group = pcall(likwid_groups.load, INSTALLED .. path)
          assert(loaded and #group.counts > 0 or has_smt and tostring(group):find "SMT switched off", path)
        end
        checked = checked + 1
      end
    end
    assert.equal(717, checked)
  end)
end)

describe("LIKWID's clock on a Zen without reference cycles", function()
  local CLOCK =
    "EVENTSET\nFIXC1 ACTUAL_CPU_CLOCK\nFIXC2 MAX_CPU_CLOCK\nMETRICS\nBusy FIXC1\nBoost FIXC1/FIXC2\n"
  local function machine(paranoid)
    local rates = { msr = { 3000, 2000 }, cpu = { [0x76] = 2500 } }
    return require("support.kernel").machine("zen2", { paranoid = paranoid, rates = rates })
  end
  local function measured(node) return (node:perfctr { "-g", saved(CLOCK), "true" }) end

  it(
    "is the ratio of APERF and MPERF",
    function() assert.same({ Busy = 300000, Boost = 1.5 }, measured(machine(1)).total.metrics) end
  )

  it("names the permission that it lacks, and keeps the cycles", function()
    local result = measured(machine(2))
    assert.equal(250000, result.total.metrics.Busy)
    support.contains(result.missing.Boost, "perf_event_paranoid is 2")
  end)

  it("keeps the cycles where a hypervisor hides the registers", function()
    local node = machine(1)
    for _, name in ipairs { "aperf", "mperf" } do
      assert(os.remove(node.root .. "/sys/bus/event_source/devices/msr/events/" .. name))
    end
    assert.equal(250000, measured(node).total.metrics.Busy)
  end)
end)

describe("the events of LIKWID's main groups", function()
  for folder, key in
    ([[haswellEP=haswell_ep broadwellEP=broadwell_ep skylake=skylake skylakeX=skylake_sp CLX=skylake_sp ICX=ice_lake_sp
      zen=zen1 zen2=zen2 zen3=zen3]]):gmatch "(%S+)=(%S+)"
  do
    it("are all known on " .. folder, function()
      if not files.exists(INSTALLED) then pending "the likwid package is not installed" end
      local checked = 0
      for name in
        ("BRANCH CLOCK DATA FLOPS_DP FLOPS_SP ICACHE L2 L3 MEM MEM_DP TLB_DATA TLB_INSTR TMA"):gmatch "%S+"
      do
        local path = ("%s%s/%s.txt"):format(INSTALLED, folder, name)
        for _, event in pairs(files.exists(path) and likwid_groups.load(path).events or {}) do
          assert(
            require("lupe.events").resolve(event, { key = key })
              or require("lupe.events.synonyms").parts(event),
            event
          )
          checked = checked + 1
        end
      end
      assert.is_true(checked > 40)
    end)
  end
end)

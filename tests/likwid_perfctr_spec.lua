-- likwid-perfctr's layouts, on the stand-in kernel.
local cjson = require "cjson"
local kernel = require "support.kernel"
local support = require "support"

local PERFCTR = support.root .. "/build/lib/lupe/likwid/bin/likwid-perfctr"
local CASES = support.root .. "/build/tests/markers/cases"
local EVENTS = "BR_INST_RETIRED_ALL_BRANCHES:PMC0,INSTR_RETIRED_ANY:FIXC0"

local function perfctr(arguments, options)
  local rates = { cpu = { [0xC0] = 2000, [0x3C] = 1000, [0xC4] = 300, [0xC5] = 30 } }
  local machine = kernel.machine("skylake", { rates = rates, tasks = { { 0, 0, 100 }, { 1, 1, 25 } } })
  options = options or {}
  options.env = options.env or {}
  for name, value in pairs(options.here and {} or machine.env) do
    options.env[name] = value
  end
  local run = support.run({ PERFCTR, unpack(arguments) }, options)
  assert(run.status == (options.status or 0), run.err)
  return run.out, run.err
end

describe("likwid-perfctr", function()
  it("prints the banner, the command's output, and boxed tables with statistics", function()
    local out = perfctr { "-f", "-M", "1", "-c", "0,1", "-g", "BRANCH", "echo", "hello" }
    assert.matches(
      "^%-+\nCPU name:\tStand%-in\nCPU type:\t[^\n]+\n%-+\nhello\n%-+\nGroup 1: BRANCH\n%+%-",
      out
    )
    assert.matches("| +Event +| +Counter +| HWThread 0 | HWThread 1 |\n", out)
    assert.matches("| +BRANCHES +| HARDWARE0 | +30000 | +7500 |\n", out)
    assert.matches("| +BRANCHES STAT +| HARDWARE0 | +37500 | +7500 | +30000 | +18750 |\n", out)
    assert.matches("| +Branch misprediction ratio +| +0%.1000 | +0%.1000 |\n", out)
  end)

  it("prints padded CSV with the user's counters, and statistics for one CPU only if asked", function()
    local out = perfctr { "-O", "-c", "0", "-g", EVENTS, "true" }
    assert.matches(
      "\nTABLE,Group 1 Raw,Custom,3\nEvent,Counter,HWThread 0,\nRuntime %(RDTSC%) %[s%],TSC,[%d.e-]+,\n"
        .. "BR_INST_RETIRED_ALL_BRANCHES,PMC0,30000,\nINSTR_RETIRED_ANY,FIXC0,200000,\n$",
      out
    )
    support.contains(
      perfctr { "-O", "--stats", "-c", "0", "-g", EVENTS, "true" },
      "\nINSTR_RETIRED_ANY STAT,FIXC0,200000,200000,200000,200000\n"
    )
  end)

  it("prints regions, and keeps a name in its cell", function()
    local out = perfctr { "-O", "-m", "-C", support.two_cpus(), "-g", EVENTS, CASES, "names", "a,b" }
    assert.matches(
      "\nTABLE,Region a b,Group 1 Raw,Custom,3\nRegion Info,HWThread %d+,,,\nRDTSC Runtime %[s%],[%d.e-]+,,,\n"
        .. "call count,1,,,\nEvent,Counter,HWThread %d+,,\n",
      out
    )
    assert.matches("\nINSTR_RETIRED_ANY,FIXC0,%d+,,\n", out)
    assert.matches(
      "\nRegion long, Group 1: Custom\n.*| +call count +| +1 |",
      (perfctr { "-m", "-g", EVENTS, CASES, "idle", 1 })
    )
  end)

  it("marks translated time, and says why a value is missing", function()
    if jit.arch ~= "x64" then pending "the translator needs x86-64" end
    local words = { "-O", "--source", "exact", "-g", "FLOPS_DP", "true" }
    local out, err = perfctr(words, { here = true })
    assert.matches("\nCPI,%-,.*\nSTRUCT,Notes,1,*\nNote 1:,Timed in the translated run", out)
    assert.matches("^lupe: Runtime unhalted %[s%], CPI are missing: ", err)
    assert.matches("\nCPI,0,", (perfctr({ "-Z", unpack(words) }, { here = true })))
  end)

  it("fills in the placeholders of -o, and picks the format as LIKWID does", function()
    local folder, env = support.folder(), { SLURM_JOB_ID = "7/7", PMI_RANK = 3 }
    local function written(name, ...)
      assert.not_matches("CPU name", (perfctr({ "-o", name, ... }, { cwd = folder, env = env })))
      return support.read(folder .. "/" .. name:gsub("%%j_%%r", "7_7_3"))
    end
    assert.matches("^STRUCT,Info,", written("%j_%r.out", "-c", "0", "-g", "BRANCH", "true"))
    assert.matches("^%-+\nCPU name:.*| +Event", written("a.txt", "-c", "0", "-g", "BRANCH", "true"))
    assert.matches("^STRUCT,Info,", written("b.txt", "-O", "-c", "0", "-g", "BRANCH", "true"))
    local tables = cjson.decode(written("a.json", "-c", "0,1", "-g", EVENTS, "true"))
    assert.same({ Event = "INSTR_RETIRED_ANY", Values = { 2e5, 5e4 } }, tables.Custom.Custom.Raw.FIXC0)
    assert.same({ 2.5e5, { 0, 1 } }, { tables.Custom.Custom["Raw STAT"].FIXC0.Sum, tables.Info["CPU list"] })
    local regions = cjson.decode(written("m.json", "-m", "-g", EVENTS, CASES, "idle", 1)).Custom
    assert.same({ 1 }, regions.short["Region Info"]["call count"].Values)
    assert.truthy(regions.long.Raw.PMC0)
    support.contains(written("a.xml", "-m", "-g", EVENTS, CASES, "names", "<&>"), 'region="&lt;&amp;&gt;"')
    local host = require("lupe.core").system.identity().host:match "^[^.]*"
    assert.matches(
      "^" .. host:gsub("%p", "%%%0") .. "_%d+_%%_%%q$",
      require("lupe.formats").fill_in "%h_%p_%%_%q"
    )
  end)

  it("lists the groups that work", function()
    local out = perfctr { "-a" }
    assert.matches("^ *Group name\tDescription\n%-+\n", out)
    assert.matches("\n *FLOPS_DP\tDouble", out)
    assert.not_matches("GPU_FLOPS", out)
  end)

  it("says with -V how the counts came about", function()
    local function said(level) return select(2, perfctr { "-V", level, "-c", "0", "-g", "branches,", "true" }) end
    assert.equal("", said(0))
    assert.equal("lupe: group Custom, with native time\nlupe:   branches: the hardware source\n", said(1))
    support.contains(said(2), "cpu/event=0xc4")
    support.contains(said(3), "on cpu: type 4, config 0xc4\n")
    support.contains(select(2, perfctr({ "-V", "4", "-g", "OS", "true" }, { status = 1 })), "-V takes 0 to 3")
  end)
end)

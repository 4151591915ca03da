-- The rules for a source that distorts the run, tried with the mock in tests/mocks.
local cjson = require "cjson"
local support = require "support"

local a, b = support.two_cpus()
local log

local function options(env)
  log = support.folder() .. "/log"
  env = env or {}
  env.LUPE_PATH, env.MOCK_LOG = support.root .. "/tests/mocks", log
  return { env = env }
end

local function dp(arguments, env)
  return support.perfctr({ "--source", "exact", "-g", "FLOPS_DP", unpack(arguments) }, options(env))
end

describe("a translated run", function()
  it("sums FLOPs from their widths, by thread", function()
    local entry = dp({ "true" }).results[1]
    assert.equal(45000, entry.total.counts.flops_dp)
    assert.same({ 15000, 30000 }, { entry.columns[1].counts.flops_dp, entry.columns[2].counts.flops_dp })
    assert.equal(entry.columns[1].tid + 1, entry.columns[2].tid)
    assert.near(45000 / entry.total.time / 1e6, entry.total.metrics["DP [MFLOP/s]"], 1e-9)
    assert.equal(75, entry.total.metrics["Vectorization ratio [%]"])
    assert.equal("c.flops_dp / c.time / 1e6", entry.formulas["DP [MFLOP/s]"])
  end)

  it("folds threads into the CPUs of the list, and shows zero for one that none used", function()
    if not b then pending "there is only one CPU" end
    local columns = dp({ "-C", b .. "," .. a, "true" }, { MOCK_THREADS = 3 }).results[1].columns
    assert.same(
      { b, 60000, a, 30000 },
      { columns[1].cpu, columns[1].counts.flops_dp, columns[2].cpu, columns[2].counts.flops_dp }
    )
    local idle = dp({ "-C", b .. "," .. a, "true" }, { MOCK_THREADS = 1 }).results[1].columns[2]
    assert.equal(0, idle.counts.flops_dp)
    assert.equal(cjson.null, idle.metrics["Vectorization ratio [%]"])
  end)

  it("asks for what formulas want, but not for half a formula", function()
    dp { "true" }
    assert.equal(
      "required fp_dp_128 fp_dp_256 fp_dp_512 fp_dp_scalar; wanted load_bytes store_bytes\nclosed\n",
      support.read(log)
    )
  end)

  it("is not started for a quantity that is merely wanted", function()
    local group = support.write(
      support.folder() .. "/G.lua",
      [[return { counts = { "cpu_time" }, metrics = { { "x", function(c) return c.fp_divides end } } }]]
    )
    local entry = support.perfctr({ "-g", group, "true" }, options()).results[1]
    assert.is_nil(support.read(log))
    support.contains(entry.remedies.x, "--source exact")
  end)

  it("marks its time in every format", function()
    assert.equal("translated", dp({ "true" }).results[1].time_source)
    local text = support.lupe({ "perfctr", "-g", "DIVIDE", "true" }, options()).out
    assert.matches("\nDivide ops %[M/s%] [^\n]*%[2%]\n", text)
    assert.matches("\nNumber of divide ops [^\n[]*\n", text)
    support.contains(text, "[2] Timed in the translated run")
    assert.matches(
      "Total,Divide ops %[M/s%],[%d.]+,,translated time\n",
      support.lupe({ "perfctr", "-O", "-g", "DIVIDE", "true" }, options()).out
    )
  end)

  it("leaves out what would describe the translator", function()
    local result = dp { "-g", "OS", "true" }
    assert.equal(cjson.null, result.results[1].total.metrics.CPI)
    assert.equal(cjson.null, result.results[2].total.counts.page_faults)
    support.contains(result.results[2].missing["Page faults [1/s]"], "would describe the translator")
    support.contains(result.results[2].remedies.page_faults, "--native-time")
    assert.is_number(result.results[2].total.counts.cpu_time)
  end)

  local report_run =
    { "sh", "-c", 'echo "run ${MOCK_TRANSLATED-native} $(cat)"; [ -z "$MOCK_TRANSLATED" ] || sleep 0.3' }

  it("runs the command once", function() assert.equal("run 1 \n", select(2, dp(report_run)).out) end)

  it("takes time and faults from a second run with --native-time, on the same input", function()
    local how = options()
    how.stdin = "input"
    local seconds, result, run =
      support.timed(support.perfctr, { "-g", "DIVIDE", "-g", "OS", "--native-time", unpack(report_run) }, how)
    assert.equal("run 1 input\nrun native input\n", run.out)
    assert.equal("native", result.results[1].time_source)
    support.between(0, result.results[1].total.time, seconds - 0.3)
    assert.equal(result.results[1].total.time, result.results[1].columns[2].time)
    assert.is_true(result.results[2].total.counts.page_faults > 0)
  end)

  it("keeps the translated time if the native run ends otherwise", function()
    local result, run = dp { "-g", "OS", "--native-time", "sh", "-c", '[ -n "$MOCK_TRANSLATED" ]' }
    assert.same({ 0, "translated" }, { run.status, result.results[1].time_source })
    support.contains(result.results[2].missing.page_faults, "the native run ended with status 1")
  end)

  it("has no rates under a model", function()
    local entry = dp({ "true" }, { MOCK_DISTORTS = "modelled" }).results[1]
    assert.same({ cjson.null, cjson.null }, { entry.total.time, entry.total.metrics["DP [MFLOP/s]"] })
    assert.equal(15, entry.total.metrics["FLOP per loaded byte"])
    assert.is_number(dp({ "--native-time", "true" }, { MOCK_DISTORTS = "modelled" }).results[1].total.time)
  end)

  it("carries a mark from the parts to their sum and its metrics", function()
    local result, run = dp({ "true" }, { MOCK_INCOMPLETE = "a child ran natively" })
    assert.equal("a child ran natively", result.results[1].total.quality.flops_dp.incomplete)
    assert.equal("a child ran natively", result.results[1].columns[2].quality["DP [MFLOP/s]"].incomplete)
    assert.equal("lupe: a child ran natively\n", run.err)
    assert.matches(
      "\nfp_divides +exact +3000%*",
      support.lupe({ "perfctr", "-g", "DIVIDE", "true" }, options { MOCK_INCOMPLETE = "x" }).out
    )
  end)

  it("ends with the source's error, and closes its session", function()
    local run = support.lupe({ "perfctr", "-g", "DIVIDE", "true" }, options { MOCK_FAIL = 1 })
    assert.same({ status = 125, out = "", err = "lupe perfctr: the mock cannot follow\n  Mend it.\n" }, run)
    assert.matches("closed\n$", support.read(log))
  end)

  it("stays legible with thousands of threads", function()
    local text = support.lupe({ "perfctr", "-g", "DIVIDE", "true" }, options { MOCK_THREADS = 5000 }).out
    support.contains(text, "over 5000 threads")
    assert.matches("\nfp_divides +exact +12502500000 +1000 +5000000 +2500500\n", text)
    assert.is_true(#text < 3000)
  end)
end)

describe("counting inside a translated process", function()
  local code = [[
    local r = lupe.measure { "DIVIDE", "OS", fn = function() work = 21 end }
    print(r.metrics["Number of divide ops"], r.results[1].time_source, r.counts.page_faults)]]

  it("needs lupe --source exact", function()
    support.contains(
      support.lupe({ "-e", code }, options()).err,
      "Start Lupe as `lupe --source exact`, or a program of your own under"
    )
    assert.equal("42\ttranslated\tnil\n", support.lupe({ "--source", "exact", "-e", code }, options()).out)
  end)
end)

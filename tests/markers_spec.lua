local lupe = require "lupe"
local support = require "support"

local CASES = support.root .. "/build/tests/markers/cases"
local first_cpu, second_cpu = support.two_cpus()
local translated = jit.arch == "x64" and it
  or function(name) pending(name .. ": the translator needs x86-64") end
local on_two_cpus = second_cpu and translated or function(name) pending(name .. ": it needs two CPUs") end

-- Measures one case of the program, in FLOPs unless the options name groups. Returns the result and the output.
local function measure(words, options)
  options = options or {}
  options[1], options.markers, options.quiet = options[1] or "flops_dp,flops_sp", true, true
  options.run, options.stdout = { options.run or CASES, unpack(words) }, support.folder() .. "/out"
  return lupe.measure(options), support.read(options.stdout)
end

local function each_region(result, value_of)
  local values = {}
  for name, region in pairs(result.regions) do
    values[name] = value_of(region)
  end
  return values
end

local function flops(result)
  return each_region(result, function(region) return region.counts.flops_dp end)
end
local function calls(result)
  return each_region(result, function(region) return region.calls end)
end
local function notices(result) return table.concat(result.notices, "\n") end

local function columns(region, key)
  local values = {}
  for i, column in ipairs(region.columns) do
    values[i] = column[key] or column.counts[key]
  end
  return values
end

describe("marker regions", function()
  translated("tell apart any two names, from any buffer", function()
    local names =
      { "step1", "step10", "step100", "12345678", "123456789", 'a, "b"', "größe\tλ", "two words-1" }
    table.move({ ("x"):rep(200), ("x"):rep(199) .. "y", ("z"):rep(1023) }, 1, 3, #names + 1, names)
    local result, out = measure { "names", unpack(names) }
    local expected = {}
    for i, name in ipairs(names) do
      expected[name] = 100 * i
    end
    assert.same(expected, flops(result))
    assert.equal(("0\n"):rep(#names), out)
    local file = support.folder() .. "/regions.json"
    result:save(file)
    assert.same(expected, flops(lupe.load(file)))
    local name, region = next(result.regions)
    region:save(file)
    assert.same({ expected[name], region.calls }, { lupe.load(file).counts.flops_dp, lupe.load(file).calls })
    support.contains(lupe.formats.render(result, "csv"), 'Custom,"a, ""b""",Total,flops_dp,600,exact')
  end)

  for _, program in ipairs { CASES, CASES .. "_static" } do
    translated("may nest, overlap and recurse, in " .. program:match "[^/]*$", function()
      local result = measure({ "shapes" }, { run = program })
      assert.same(
        { outer = 4031, middle = 3030, inner = 30, shared = 4000, left = 21, right = 320, recursive = 35 },
        flops(result)
      )
      assert.same(
        { outer = 1, middle = 3, inner = 3, shared = 4, left = 1, right = 1, recursive = 5 },
        calls(result)
      )
      assert.same(
        { middle = "outer", inner = "middle" },
        each_region(result, function(r) return r.parent end)
      )
      assert.matches("\nouter +1 [^\n]*\n  middle +3 [^\n]*\n    inner +3 [^\n]*\nshared ", tostring(result))
      assert.equal(4031 + 321 + 35, result.counts.flops_dp)
    end)

    translated("leave out the markers' own instructions, in " .. program:match "[^/]*$", function()
      local result = measure({ "own_cost" }, { "instructions", run = program })
      local counts = each_region(result, function(region) return region.counts.instructions end)
      assert.is_true(counts["later use"] <= 24, counts["later use"]) -- the program's four calls, with arguments
      for _, name in ipairs { "first use", "long name", "mismatch" } do
        assert.equal(counts["later use"], counts[name], name)
      end
      assert.is_true(counts.empty <= 2 * 4)
    end)
  end

  translated("count the same in hot code as in cold", function()
    local function body(count)
      return measure({ "hot", count }, { "flops_dp,instructions,loads" }).regions.body.counts
    end
    local once, often = body(1), body(300000)
    assert.same({ flops_dp = 9e5, instructions = 3e5 * once.instructions, loads = 3e5 * once.loads }, often)
  end)

  on_two_cpus("have a column for each CPU that was in them", function()
    local regions = measure({ "team", 2, 1 }, { cpus = { first_cpu, second_cpu } }).regions
    assert.same({ first_cpu }, columns(regions.serial, "cpu"))
    assert.same({ 5 }, columns(regions.serial, "flops_dp"))
    assert.same({ second_cpu }, columns(regions["only one"], "cpu"))
    assert.same({ 1000, 1000 }, columns(regions.team0, "flops_dp"))
  end)

  on_two_cpus("add up more threads than CPUs", function()
    local region = measure({ "team", 7, 1 }, { cpus = { first_cpu, second_cpu } }).regions.team0
    assert.same({ 4000, 3000 }, columns(region, "flops_dp"))
    assert.same({ 4, 3 }, columns(region, "calls"))
  end)

  on_two_cpus("follow a thread that migrates", function()
    local result = measure({ "migrate", first_cpu, second_cpu }, { only_on = { first_cpu, second_cpu } })
    assert.same({ moving = 210, ["here and there"] = 210 }, flops(result))
    assert.same({ 10, 200 }, columns(result.regions["here and there"], "flops_dp"))
  end)

  it("take as long as the slowest of threads side by side, and as all of threads in turn", function()
    for _, cpus in ipairs { false, { first_cpu } } do
      local regions = measure({ "sleepers" }, { "cpu_time", cpus = cpus or nil }).regions
      assert.is_true(regions["in turn"].time >= 0.06)
      assert.equal(math.max(unpack(columns(regions.together, "time"))), regions.together.time)
      assert.is_true(regions.together.time >= 0.02)
    end
  end)

  translated("go on in a forked child, and count its work once", function()
    local result = measure { "forks" }
    assert.same({ both = 41, across = 1110, waiting = 0 }, flops(result))
    assert.same({ 110, 1000 }, columns(result.regions.across, "flops_dp"))
    assert.same({}, result.notices)
  end)

  translated(
    "need no CLOSE",
    function()
      assert.equal(4031, measure({ "shapes" }, { env = { NO_CLOSE = 1 } }).regions.outer.counts.flops_dp)
    end
  )

  translated("survive SIGKILL, and mark what it cut short", function()
    local result = measure { "crash" }
    assert.equal(137, result.exit)
    assert.same({ done = 100, interrupted = 30 }, flops(result))
    assert.is_nil(result.regions.done.quality.flops_dp)
    assert.truthy(result.regions.interrupted.quality.flops_dp.incomplete)
    assert.equal("no call of the region ended", result.regions["never ended"].missing.flops_dp)
    support.contains(notices(result), "region never ended was never stopped in 1 thread")
  end)

  translated("return and report mistakes", function()
    local result, out = measure { "mistakes" }
    assert.equal("-2 -2 -22 -22 -16\n", out)
    assert.same({ twice = 3, open = 0 }, flops(result))
    support.contains(notices(result), "region unknown was stopped 1 time without a start")
    support.contains(tostring(result), "Warning: twice was stopped 1 time without a start.")
    support.contains(notices(result), "dropped 2 marker calls: a region needs a name")
  end)

  translated("give live values, and write LIKWID's file", function()
    local file = support.folder() .. "/markers.txt"
    local result, out = measure({ "values", file }, { "flops_dp,flops_sp", cpus = { first_cpu } })
    assert.equal("2 1 40 0 1\n1 2 42 -1 1\n1 1 789 -1 1\n0 0 -1 -1 0\n0\n", out)
    assert.same({ sum = 789 }, flops(result))
    local line = ("0 0 %d 1 %%S+ 2 7.890*e%%+02 0.0*e%%+00 \n"):format(first_cpu)
    assert.matches("^1 1 1\n0:sum%-0\n" .. line .. "$", support.read(file))
  end)

  translated("give each group its turns at SWITCH", function()
    local seen = {}
    for _, entry in ipairs(measure({ "turns" }, { "FLOPS_DP", "flops_dp,loads" }).results) do
      seen[entry.group .. " " .. (entry.region or "run")] = entry.total.counts.flops_dp
    end
    local expected = { ["FLOPS_DP run"] = 7e5, ["FLOPS_DP all"] = 5e5, ["FLOPS_DP step"] = 5e5 }
    expected["Custom run"], expected["Custom all"], expected["Custom step"] = 7e5, 2e5, 2e5
    assert.same(expected, seen)
  end)

  translated("give all groups at once without SWITCH", function()
    local region = measure({ "shapes" }, { "FLOPS_DP", "DATA" }).regions.inner
    assert.equal(30, region.counts.flops_dp)
    assert.is_true(region.counts.loads >= 30)
    assert.is_true(region.metrics["DP [MFLOP/s]"] > 0 and region.metrics["Clock [MHz]"] > 100)
  end)

  translated("take time and faults from a native run", function()
    local region = measure({ "accounts" }, { "flops_dp,page_faults", native_time = true }).regions.touch
    assert.equal("native", region.results[1].time_source)
    assert.same({ flops_dp = 0, page_faults = 64 }, region.counts)
  end)

  it("have the kernel's accounts with no rights, also inside system calls", function()
    local through = { support.program "deny_perf" }
    local document = support.perfctr({ "-m", "-g", "OS", CASES, "accounts" }, { through = through })
    local regions = {}
    for _, entry in ipairs(document.results) do
      regions[entry.region] = entry.total
    end
    for name, faults in pairs { touch = 64, read = 64, empty = 0, sleep = 0 } do
      assert.equal(faults, regions[name].counts.page_faults, name)
    end
    local sleep, compute = regions.sleep, regions.compute
    assert.equal(5, sleep.counts.context_switches - sleep.counts.involuntary_switches)
    assert.is_true(sleep.time >= 0.05 and sleep.counts.cpu_time < sleep.time - 0.03)
    assert.is_true(compute.counts.cpu_time > 0.001 and compute.counts.cpu_time <= compute.time * (1 + 1e-9))
    assert.is_true(compute.counts.cpu_time <= document.results[1].total.counts.cpu_time + 0.001)
  end)

  it(
    "warn when the markers distort them",
    support.undisturbed(function()
      local result = measure({ "idle", 5 }, { "cpu_time" })
      assert.is_nil(result.regions.long.results[1].warnings)
      assert.matches(
        "Warning: empty takes [%d.]+ .s a call",
        tostring(measure({ "accounts" }, { "cpu_time" }))
      )
    end)
  )

  it("do nothing without a measurement", function()
    local run = support.run { CASES, "values" }
    assert.same({ status = 0, out = ("0 0 -1 -1 0\n"):rep(4), err = "" }, run)
  end)

  it(
    "are missed aloud",
    function() support.contains(notices(measure({}, { "cpu_time", run = "true" })), "-DLIKWID_PERFMON") end
  )

  it("are refused beside another mode", function()
    local run = support.lupe { "perfctr", "-m", "-t", "1s", "-g", "OS", "true" }
    assert.equal(125, run.status)
    support.contains(run.err, "a timeline has no regions")
  end)

  it("mark Lua code", function()
    local code = [[
      print(lupe.region("outer", function(a) return lupe.region("inner", math.abs, a), "b" end, -1))
      print(pcall(lupe.region, "outer", error, "raised", 0))
      print(lupe.region.get("outer").calls, lupe.region.stop "outer")]]
    local result, out = measure({ "-e", code }, { "cpu_time", run = support.lupe_path })
    assert.equal("1\tb\nfalse\traised\n2\tnil\tthe region is not open\n", out)
    assert.same({ outer = 2, inner = 1 }, calls(result))
  end)
end)

describe("the limits of markers", function()
  translated("hold 10,000 regions, also one inside the other", function()
    local flat, nested = measure({ "many", 10000 }).regions, measure({ "many", 10000, "nested" }).regions
    for i = 0, 9999 do
      assert(flat["r" .. i].counts.flops_dp == i % 5 and nested["r" .. i].counts.flops_dp == 10000 - i, i)
    end
    assert.equal("r9998", nested.r9999.parent)
  end)

  it("hold 512 threads with 100 regions each", function()
    local regions = measure({ "team", 512, 100 }, { "page_faults" }).regions
    for i = 0, 99 do
      assert.same({ 512, 512 }, { regions["team" .. i].calls, #regions["team" .. i].columns })
    end
  end)

  it("drop a longer name, say so, and go on", function()
    local result, out = measure({ "names", ("x"):rep(1024), "next" }, { "cpu_time" })
    assert.equal("-36\n0\n", out)
    assert.same({ next = 1 }, calls(result))
    assert.matches(
      "dropped 2 marker calls, the first for 'x+': a name has at most 1023 bytes",
      notices(result)
    )
  end)

  it("drop what the memory does not hold, say so, and go on", function()
    local through = { "prlimit", "--fsize=1000000" }
    local script =
      "print(lupe.measure({ 'page_faults', markers = true, run = { arg[1], 'many', 9000 } }).regions.r0.calls)"
    local run = support.lupe({ "-e", script, CASES }, { through = through })
    assert.equal("0\n1\n", run.out)
    assert.matches("dropped %d+ marker calls, the first for 'r%d+': the memory for regions was full", run.err)
  end)
end)

describe("LIKWID's variables", function()
  local function standalone(program, events, case)
    local folder = support.folder()
    local env =
      { LIKWID_EVENTS = events, LIKWID_THREADS = first_cpu, LIKWID_MODE = -1, LIKWID_FILEPATH = "out.txt" }
    env.PATH, env.NO_CLOSE = support.root .. "/build/bin:" .. os.getenv "PATH", 1
    local run = support.run(
      { "taskset", "-c", first_cpu, program, case or "accounts" },
      { env = env, cwd = folder }
    )
    return run, support.read(folder .. "/out.txt")
  end

  it("measure with no wrapper", function()
    for _, program in ipairs { CASES, CASES .. "_static" } do
      local run, file = standalone(program, "major_faults,page_faults|OS")
      assert.same({ status = 0, out = "", err = "" }, run)
      support.contains(file, "1 5 2\n0:compute-0\n1:empty-0\n2:read-0\n3:sleep-0\n4:touch-0\n")
      assert.matches(("\n4 0 %d 64 %%S+ 2 0.0*e%%+00 6.40*e%%+01 \n"):format(first_cpu), file)
    end
  end)

  it("cover the calls of forked children", function()
    local _, file = standalone(CASES, "page_faults", "forks")
    support.contains(file, "\n0:across-0\n1:both-0\n")
    assert.matches(("\n0 0 %d 2 .*\n1 0 %d 3 "):format(first_cpu, first_cpu), file)
  end)

  it("say why they cannot, and let the program run", function()
    local run, file = standalone(CASES, "flops_dp_masked_off")
    assert.equal(0, run.status)
    assert.is_nil(file)
    support.contains(run.err, "the markers are off: cannot measure")
  end)
end)

-- Placing work under ceilings. Those of the arithmetic are made up, so that no test depends on a speed.
local cjson = require "cjson"
local placement = require "lupe.roofline.placement"
local support = require "support"

local contains = support.contains
local CPU = support.two_cpus()

local function ceiling(fields, one, all)
  fields.one, fields.all = { rate = one * 1e9, kernel = "k" }, { rate = all * 1e9, kernel = "k" }
  return fields
end

local LIMITS = {
  cpus = { 0, 1, 2, 3 },
  peaks = {
    ceiling({ precision = "dp", width = "scalar" }, 10, 40),
    ceiling({ precision = "dp", width = "256" }, 40, 160),
    ceiling({ precision = "sp", width = "scalar" }, 10, 40),
    ceiling({ precision = "sp", width = "256" }, 80, 320),
  },
  bandwidths = {
    ceiling({ level = "L1" }, 200, 800),
    ceiling({ level = "L2" }, 100, 400),
    ceiling({ level = "Memory" }, 20, 50),
  },
}

local function place(counts, time, cores)
  return placement.place({ name = "it", counts = counts, time = time, cores = cores or 1 }, LIMITS)
end

describe("a point", function()
  it("is bound by what takes longest", function()
    local function bound(counts, cores)
      local point = place(counts, 1, cores)
      return { point.bound, math.floor(point.roof / 1e9 + 0.5), math.floor(100 * point.share + 0.5) }
    end
    assert.same({ "compute", 40, 50 }, bound { flops_dp = 20e9, load_bytes = 1e9, store_bytes = 0 })
    assert.same({ "compute", 53, 75 }, bound { flops_dp = 20e9, flops_sp = 20e9 })
    assert.same({ "L1", 20, 50 }, bound { flops_dp = 10e9, load_bytes = 60e9, store_bytes = 40e9 })
    assert.same(
      { "L2", 13, 80 },
      bound { flops_dp = 10e9, load_bytes = 1e11, store_bytes = 0, l2_bytes = 8e10, mem_bytes = 0 }
    )
    assert.same({ "Memory", 4, 25 }, bound({ flops_dp = 1e9, mem_bytes = 10e9 }, 2))
    assert.same({ "Memory", 5, 20 }, bound({ flops_dp = 1e9, mem_bytes = 10e9 }, 3))
  end)

  it("says in words what bounds it, and how far below it is", function()
    assert.equal(
      "it reaches 1.00 GFLOP/s on 1 core: 50% of its roof of 2.00, which memory bandwidth sets.",
      place({ flops_dp = 1e9, mem_bytes = 10e9 }, 1).verdict
    )
    contains(
      place({ flops_dp = 9e9, fp_dp_scalar = 9e9 }, 1).verdict,
      "scalar arithmetic allows only 10.00, of which it has 90%"
    )
    contains(
      place({ flops_dp = 1e9, load_bytes = 18e9, store_bytes = 0 }, 1).verdict,
      "90% of the memory bandwidth, which is the real bound if"
    )
    contains(place({ flops_dp = 50e9 }, 1).verdict, "above the roof")
  end)

  it("has no figures without FLOPs or a time", function()
    for reason, point in pairs {
      ["were not counted"] = place({ load_bytes = 1, store_bytes = 1 }, 1),
      ["no arithmetic"] = place({ flops_dp = 0 }, 1),
      ["no native time"] = place { flops_dp = 1 },
    } do
      contains(point.verdict, reason)
      assert.is_nil(point.flop_rate or point.roof or point.share)
    end
  end)
end)

describe("a loop", function()
  -- Each phase is a function with one loop: its CPU seconds, and whether a team of threads ran it.
  local function points(run, phases)
    local profile = { time = run.time, counts = run, columns = {}, loops = {}, functions = {} }
    local sampled = 0
    for _, phase in ipairs(phases) do
      sampled = sampled + phase[1]
    end
    for i, phase in ipairs(phases) do
      profile.loops[i] = {
        name = "",
        function_name = "",
        flops = 1,
        time_share = phase[1] / sampled,
        in_later_threads = phase.team,
      }
      profile.functions[i] = profile.loops[i]
    end
    for i = 1, run.threads or 1 do
      profile.columns[i] = {}
    end
    profile.summary =
      { samples = 1000, program_time = sampled * (run.slowdown or 1), kernel_time = run.calls or 0 }
    local list = {}
    for i, point in ipairs(require("lupe.roofline.loops").points(profile, 5, 64)) do
      list[i] = ("%.2f s on %d"):format(point.time, point.cores)
    end
    return list
  end

  it("has its time whatever page faults, system calls and the translator take", function()
    local phases, expected = { { 3 }, { 1 } }, { "3.00 s on 1", "1.00 s on 1" }
    assert.same(expected, points({ time = 4, cpu_time = 4, user_time = 2, slowdown = 2 }, phases))
    assert.same(expected, points({ time = 9, cpu_time = 9, user_time = 2, calls = 5, slowdown = 2 }, phases))
    assert.same(expected, points({ time = 5, cpu_time = 5, user_time = 2 }, phases))
  end)

  it("has its own cores in a program that is only partly parallel", function()
    local run, phases =
      { time = 3, cpu_time = 18, user_time = 18, threads = 16 }, { { 16, team = true }, { 2 } }
    assert.same({ "1.00 s on 16", "2.00 s on 1" }, points(run, phases))
  end)

  it("has the cores of all processes that run it side by side", function()
    local run = { time = 3, cpu_time = 12, user_time = 12, threads = 4 }
    assert.same({ "2.00 s on 4", "1.00 s on 4" }, points(run, { { 8 }, { 4 } }))
  end)
end)

describe("lupe roofline", function()
  local function need_x64()
    if jit.arch ~= "x64" then pending "the counts are those of the exact source" end
  end

  local function with_limits(code)
    local limits = support.write(support.folder() .. "/limits.json", cjson.encode(LIMITS))
    return support.lua(("local limits = lupe.json.decode(lupe.files.read %q)\n%s"):format(limits, code))
  end

  it("places a program, its region and its loop", function()
    need_x64()
    local out = with_limits [[
      local run = { lupe.paths.prefix .. "/bin/lupe", "bench", "triad", "--size", "32KiB", "-i", 400000, "-q" }
      local roofline = lupe.roofline { run = run, ceilings = limits, source = "exact", stdout = "/dev/null" }
      io.write(require("lupe.roofline.views").json(roofline))]]
    local program, region, loop = unpack(cjson.decode(out).points)
    assert.same({ "program", "region bench", "loop" }, { program.kind, region.name, loop.kind })
    assert.same({ 400000 * 2048, 400001 * 2048, 1 / 16 }, { region.flops, loop.flops, loop.intensity.L1 })
    assert.same({ "L1", 12.5e9, true }, { loop.bound, math.floor(loop.roof + 0.5), loop.error < 1 })
    assert.is_true(program.flops > loop.flops and program.time > region.time)
  end)

  it("counts an event for all precisions once", function()
    local machine = require("support.kernel").machine("zen4", { rates = { cpu = { [0x1F03] = 500 } } })
    local limits = support.write(support.folder() .. "/limits.json", cjson.encode(LIMITS))
    local code = [[local ceilings = lupe.json.decode(lupe.files.read(arg[1]))
      local point = lupe.roofline({ run = { "true" }, source = "hardware", ceilings = ceilings }).points[1]
      print(point.flops, point.verdict)]]
    assert.matches("^50000\t.*all precisions together", machine:lupe({ "-e", code, limits }).out)
  end)

  it("has the hardware's traffic for the whole program, beside exact FLOPs", function()
    need_x64()
    local machine = require("support.kernel").machine("skylake", { rates = { cpu = { [0x151] = 10 } } })
    local limits = support.write(support.folder() .. "/limits.json", cjson.encode(LIMITS))
    local code = [[local ceilings = lupe.json.decode(lupe.files.read(arg[1]))
      local point = lupe.roofline({ run = { "true" }, ceilings = ceilings }).points[1]
      print(point.traffic.L1 > 0, point.traffic.L2)]]
    assert.equal("true\t64000\n", machine:lupe({ "-e", code, limits }).out)
  end)

  it("takes the traffic of each level from the model where nothing else counts it", function()
    need_x64()
    local out = with_limits [[
      local run = { lupe.paths.prefix .. "/tests/model/scenes", "triad", 1e6, 8 }
      io.write(require("lupe.roofline.views").json(lupe.roofline { run = run, ceilings = limits, quiet = true }))]]
    local document = cjson.decode(out)

    assert.equal("model", document.traffic_source)
    for _, point in ipairs(document.points) do
      assert.near(1 / 16, point.intensity.L2, 0.002)
      assert.is_true(point.intensity.Memory > 1 / 17)
    end
  end)

  it("draws a dot for each level, and keeps names as text", function()
    local folder = support.folder()
    local out = with_limits(([[local r = lupe.roofline { ceilings = limits }
      r:add { name = "=<b>", counts = { flops_dp = 1e9, load_bytes = 8e9, store_bytes = 0, mem_bytes = 1e9 }, time = 1 }
      for _, suffix in ipairs { "svg", "html", "csv" } do r:save(%q .. suffix) end
      print(r)]]):format(folder .. "/r."))
    contains(out, "FLOP/B Memory")
    contains(support.read(folder .. "/r.svg"), "traffic at Memory")
    contains(support.read(folder .. "/r.html"), "=&lt;b&gt; reaches")
    contains(support.read(folder .. "/r.csv"), "l1_bytes,l2_bytes,memory_bytes\n'=<b>,")
  end)

  it("passes on the command's status, with no word of markers", function()
    need_x64()
    local run = support.lupe { "roofline", "-q", "-C", CPU, "-s", "100us", "--json", "sh", "-c", "exit 3" }
    assert.same({ 3, "" }, { run.status, run.err })
    local document = cjson.decode(run.out)
    contains(document.points[1].verdict, "sh has no place")
    local peaks, bandwidths = document.ceilings.peaks, document.ceilings.bandwidths
    assert.same({ "dp", "scalar", "sp" }, { peaks[1].precision, peaks[1].width, peaks[#peaks].precision })
    assert.same({ "L1", "Memory" }, { bandwidths[1].level, bandwidths[#bandwidths].level })
    assert.equal(127, support.lupe({ "roofline", "no-such-program" }).status)
  end)

  it("caches the ceilings of a quiet machine, for as long as nothing changes", function()
    local out = support.lua(
      [[
      local runs, disturbed, boot, read = 0, 9, "one", lupe.machine.read
      require("lupe.bench.streaming").run = function()
        runs = runs + 1
        return { best_bandwidth = 1, best_flop_rate = 1, rounds = 10, disturbed = disturbed }
      end
      lupe.machine.read = function(path) return path:find "boot_id" and boot or read(path) end
      local function measures(options)
        runs = 0
        local cached = lupe.roofline(options).ceilings.cached
        assert(cached == (runs == 0))
        io.write(cached and "-" or "M")
      end
      measures() measures()
      disturbed = 0
      measures() measures() measures { refresh = true } measures()
      boot = "two"
      measures() measures()]],
      { env = { XDG_CACHE_HOME = support.folder() } }
    )
    assert.equal("MMM-M-M-", out)
  end)
end)

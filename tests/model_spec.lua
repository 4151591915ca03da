if jit.arch ~= "x64" then return pending "the model source is available on x86-64 only" end

local exact = require "exact"
local lupe = require "lupe"
local model = require "model"
local support = require "support"

local TRAFFIC = "l2_load_bytes,l2_evict_bytes,l3_load_bytes,l3_evict_bytes,mem_read_bytes,mem_write_bytes"
local N = 2 ^ 20

local function close(expected, got, share)
  assert(
    math.abs(got - expected) <= (share or 0.03) * expected,
    ("%.0f is not near %.0f"):format(got, expected)
  )
end

local function with_flag(flag, title, test)
  if exact.cpu_has(flag) then return it(title, test) end
  pending(("%s (this CPU has no %s)"):format(title, flag))
end

describe("the model's traffic", function()
  it("is that of a stream at every level, with write-allocation", function()
    local c = model.play(TRAFFIC, { "triad", N, 3 })
    for _, name in ipairs { "l2_load_bytes", "l3_load_bytes", "mem_read_bytes" } do
      close(3 * 24 * N, c[name])
    end
    for _, name in ipairs { "l2_evict_bytes", "l3_evict_bytes", "mem_write_bytes" } do
      close(3 * 8 * N, c[name])
    end
  end)

  it("ends at the level that holds the data", function()
    local c = model.play(TRAFFIC, { "triad", 4096, 200 })
    close(200 * 24 * 4096, c.l2_load_bytes)
    close(24 * 4096, c.l3_load_bytes)
    c = model.play(TRAFFIC, { "triad", 32768, 50 })
    close(50 * 24 * 32768, c.l3_load_bytes)
    close(24 * 32768, c.mem_read_bytes)
    assert.is_true(c.mem_write_bytes < 2 * 8 * 32768)
  end)

  it("has no write-allocation for non-temporal stores", function()
    local c = model.play(TRAFFIC, { "streaming", N, 2 })
    close(2 * 8 * N, c.mem_read_bytes)
    close(2 * 8 * N, c.mem_write_bytes)
    assert.is_true(c.l2_evict_bytes < N / 100)
  end)

  it("follows a stencil across its layer condition at each level", function()
    for width, streams in pairs {
      [500] = { 2, 2, 2 },
      [4000] = { 4, 2, 2 },
      [20000] = { 4, 4, 2 },
      [2e5] = { 4, 4, 4 },
    } do
      local size = math.max(2 * N, 100 * width)
      local c = model.play(TRAFFIC, { "stencil", size, 1, width })
      for level, name in ipairs { "l2_load_bytes", "l3_load_bytes", "mem_read_bytes" } do
        close(streams[level] * 8 * (size - 2 * width), c[name])
      end
    end
  end)

  it("is two blocks for each product of blocks, and the result once", function()
    local n, block = 256, 32
    local c = model.play(TRAFFIC, { "blocked", n, 1, block }, model.machine { { 8, 8 }, { 64, 16 } })
    close(8 * (2 * n ^ 3 / block + n ^ 2), c.mem_read_bytes)
    close(8 * n ^ 2, c.mem_write_bytes)
  end)

  it("conflicts at strides of a power of two, from one line more than the ways", function()
    local function misses(lines, stride)
      return model.play("l1d_misses,l2_misses", { "strided", lines, 1e4, stride })
    end
    assert.is_true(misses(5, 4096).l1d_misses < 200)
    close(64e4, misses(64, 4096).l1d_misses)
    assert.is_true(misses(64, 4096 + 64).l1d_misses < 200)
    assert.is_true(misses(48, 4096).l2_misses < 200)
    close(9e4, misses(9, 32768).l2_misses)
  end)

  it("covers string instructions in both directions", function()
    for down = 0, 1 do
      local c = model.play(TRAFFIC, { "strings", N, 2, down })
      close(2 * 16 * N, c.l2_load_bytes, 0.005)
      close(2 * 8 * N, c.l2_evict_bytes, 0.005)
    end
  end)

  it(
    "finds the address of an operand in the thread's segment",
    function() close(8 * N, model.play(TRAFFIC, { "segmented", N, 1 }).l2_load_bytes, 0.005) end
  )

  with_flag(
    "avx2",
    "has the active lanes of a gather",
    function() close(4 * N, model.play(TRAFFIC, { "gather", N, 1 }).l2_load_bytes, 0.005) end
  )

  with_flag("avx512f", "has those of a scatter, and scales a short displacement", function()
    close(4 * N, model.play(TRAFFIC, { "scatter", N, 1 }).l2_evict_bytes, 0.005)
    close(N, model.play(TRAFFIC, { "displaced", N, 1 }).l2_load_bytes, 0.01)
  end)

  it("has both lines of an access that crosses one", function()
    local c = model.play("split_accesses,l1d_misses", { "strided", 64000, 1, 129 })
    close(7000, c.split_accesses, 0.01)
    close(71000, c.l1d_misses, 0.01)
  end)

  it("is the same whether or not neighbouring accesses share a record", function()
    for _, counts in ipairs { TRAFFIC, TRAFFIC .. ",split_accesses" } do
      local c = model.play(counts, { "neighbours", 2e5, 1 })
      close(7 * 64 * 2e5, c.l2_load_bytes, 0.001)
      close(4 * 64 * 2e5, c.l2_evict_bytes, 0.001)
      close(20 * 64 * 2e5, model.play(counts, { "butterflies", 2e5, 1 }).l2_load_bytes, 0.001)
    end
  end)

  it("takes another machine's line size, many ways, and any number of sets", function()
    local machine = model.machine { { 64, 4 }, { 1280, 20 }, { 33 * 1024, 11 }, line = 256 }
    local c = model.play("l1d_misses,l2_misses,mem_read_bytes", { "triad", 40000, 20 }, machine)
    close(20 * 24 * 40000 / 256, c.l1d_misses)
    close(24 * 40000 / 256, c.l2_misses)
    close(24 * 40000, c.mem_read_bytes)
  end)

  it("has first-level misses within 5% of cachegrind's on real programs", function()
    if not exact.installed "valgrind" then return pending "valgrind is not installed" end
    local input = support.root .. "/docs/api.md"
    for _, argv in ipairs { { "gzip", "-c", input, input, input }, { "bzip2", "-c", input, input } } do
      local options =
        { "--cache-sim=yes", "--D1=32768,8,64", "--cachegrind-out-file=/dev/null", unpack(argv) }
      local peer =
        support.run({ "valgrind", "--tool=cachegrind", unpack(options) }).err:match "D1  misses: +([%d,]+)"
      local result =
        lupe.measure { "CACHE", run = argv, machine = model.small, stdout = "/dev/null", quiet = true }
      close(tonumber((peer:gsub(",", ""))), result.counts.l1d_misses, 0.05)
    end
  end)
end)

describe("the model's threads", function()
  local function turns(distance, machine)
    local run = { model.scenes, "sharing", 500, 1, distance }
    local profile = lupe.profile { "FALSE_SHARE", run = run, machine = machine or model.small, quiet = true }
    for _, entry in ipairs(profile.functions) do
      if entry.name == "take_turns" then return entry.counts end
    end
  end

  it("tell false sharing from true, and both from none", function()
    for distance, expected in pairs { [8] = { 1000, 0 }, [0] = { 0, 1000 }, [64] = { 0, 0 } } do
      local c = turns(distance)
      assert.near(expected[1], c.false_sharing_misses, 10)
      assert.near(expected[2], c.true_sharing_misses, 10)
      assert.near(expected[1] + expected[2], c.hitm_local, 10)
    end
  end)

  it("tell a line from another socket", function()
    local c = turns(8, model.machine { { 32, 8 }, { 256, 8 }, { 2048, 16 }, sockets = 2 })
    assert.near(1000, c.hitm_remote, 10)
    assert.equal(0, c.hitm_local)
  end)

  it("share the caches that their CPUs share, and have counts of their own", function()
    for sockets, expected in ipairs { 0, N } do
      local machine = model.machine { { 32, 8 }, { 256, 8 }, { 2048, 16 }, sockets = sockets }
      local run = { model.scenes, "relay", N / 8, 1 }
      local second = lupe.measure({ TRAFFIC, run = run, machine = machine, quiet = true }).columns[2].counts
      close(N, second.l3_load_bytes)
      assert.near(expected, second.mem_read_bytes, N / 50)
    end
  end)
end)

describe("the model's TLB", function()
  it("misses on more pages than it holds", function()
    close(10 * 8192, model.play("dtlb_misses", { "strided", 8192, 10, 4096 }).dtlb_misses)
    close(1024, model.play("dtlb_misses", { "strided", 1024, 10, 4096 }).dtlb_misses)
  end)

  it("knows the huge pages that a program asks for", function()
    local setting = support.read "/sys/kernel/mm/transparent_hugepage/enabled"
    if not setting or setting:find "%[never%]" then return pending "huge pages are off" end
    assert.is_true(model.play("dtlb_misses", { "huge", 8192, 10, 4096 }).dtlb_misses < 50)
  end)
end)

describe("the model's branch predictor", function()
  local function ratio(scene, parameter)
    return model.play("branch_misses", { scene, 1e5, 2, parameter }).branch_misses / 2e5
  end

  it("learns any pattern of period 32", function()
    for _, bits in ipairs { 1, 0xfffffffe, 0xffff, 0x9e3779b9, 0x12345678 } do
      assert.is_true(ratio("periodic", bits) < 0.01)
    end
  end)

  it("is right half the time about a coin", function() assert.near(0.5, ratio "coin", 0.05) end)

  it("learns the targets of an indirect call, unless they are random", function()
    assert.is_true(ratio("indirect", 0) < 0.01)
    assert.near(0.5, ratio("indirect", 1), 0.05)
  end)
end)

describe("the model source", function()
  local run = { model.scenes, "triad", N, 2 }

  it("gives every group that it should, says so first, and has rates only with a native time", function()
    local words = { "perfctr", "--source", "model", "--json" }
    for name in ("MEM MEM_DP MEM_SP L2 L3 CACHE L2CACHE L3CACHE TLB_DATA FALSE_SHARE BRANCH"):gmatch "%S+" do
      words[#words + 1], words[#words + 2] = "-g", name
    end
    table.move({ "--machine", model.small, "sh", "-c", "echo started >&2" }, 1, 5, #words + 1, words)
    local done = support.lupe(words)
    assert.matches("^lupe: [^\n]*model[^\n]*slower\nstarted", done.err)
    for _, entry in ipairs(require("cjson").decode(done.out).results) do
      assert.equal("modelled", entry.time_source)
      for _, name in ipairs(lupe.groups[entry.group].counts) do
        assert.equal("model", entry.sources[name])
      end
    end
    local function measure(native)
      return lupe.measure { "MEM", run = run, machine = model.small, native_time = native, quiet = true }
    end
    assert.is_nil(measure(false).metrics["Memory bandwidth [MBytes/s]"])
    local timed = measure(true)
    assert.near(timed.counts.mem_bytes / timed.time / 1e6, timed.metrics["Memory bandwidth [MBytes/s]"], 1e-3)
  end)

  it("gives each function and line its part of the total", function()
    local profile = lupe.profile { "MEM", run = run, machine = model.small, quiet = true }
    assert.equal("triad", profile.lines[1].function_name)
    close(2 * 32 * N, profile.lines[1].counts.mem_bytes)
    assert.is_nil(profile.lines[1].time)
    local sum = 0
    for _, entry in ipairs(profile.functions) do
      sum = sum + entry.counts.mem_bytes
    end
    assert.equal(profile.counts.mem_bytes, sum)
  end)

  it("models this machine by default, and follows children", function()
    local script = { "sh", "-c", '"$@"; "$@"', "sh", unpack(run) }
    close(
      4 * 24 * N,
      lupe.measure({ "L2", source = "model", run = script, quiet = true }).counts.l2_load_bytes
    )
  end)

  it("refuses a machine that it cannot model, before the command starts", function()
    local cases = {
      { model.machine { { 32, 8 } }, "two cache levels" },
      { model.machine { { 32, 8 }, { 256, 8 }, line = 32 }, "lines of 64 to 256" },
      { model.machine { { 32, 8 }, { 256, 8 } }, "no third cache level", "L3" },
      { "/no/such.xml", "/no/such.xml" },
    }
    for _, case in ipairs(cases) do
      local done = support.lupe { "perfctr", "-g", case[3] or "MEM", "--machine", case[1], "echo", "ran" }
      assert.is_nil(done.err:find("--machine FILE", 1, true))
      assert.same({ 125, "" }, { done.status, done.out })
      assert.matches(case[2], done.err, 1, true)
    end
  end)
end)

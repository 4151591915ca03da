-- A profile's times, options and formats.
local cjson = require "cjson"
local profiles = require "support.profiles"
local support = require "support"

if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local one, program, take = profiles.one, profiles.program, profiles.take

local function report(...)
  local run = support.lupe { "profile", ... }
  assert(run.status == 0, run.err)
  return run.out
end

describe("a profile's time", function()
  it(
    "tells the functions that only the first thread ran",
    support.undisturbed(function()
      local functions = require("lupe").profile({ run = { program "lives", "partly" } }).functions
      assert.is_true(one(functions, { name = "long_burn" }).in_later_threads)
      assert.not_equal(true, one(functions, { name = "short_burn" }).in_later_threads)
    end)
  )

  it(
    "is CPU time, also where signals are blocked",
    support.undisturbed(function()
      local p, run = take { program "lives", "timed" }
      assert.equal(0, run.status)
      assert.near(0.75, one(p.functions, { name = "long_burn" }).time_share, 0.1)
      assert.near(0.25, one(p.functions, { name = "short_burn" }).time_share, 0.1)
      assert.near(0.4, p.summary.program_time, 0.08)
      assert.is_true(
        p.summary.samples >= 30 and p.summary.loop_share > 0.9 and p.summary.vectorized_share < 0.1
      )
      assert.equal("long_burn", p.loops[p.summary.hot_scalar_loops[1].id].function_name)
    end)
  )

  it(
    "is split between vectorized loops and the hot ones that are not",
    support.undisturbed(function()
      local p = take { program "kernels", 300000 }
      local triad, packed =
        one(p.loops, { function_name = "triad" }), one(p.loops, { function_name = "packed" })
      assert.is_true(packed.time_share > 0 and triad.time_share + packed.time_share > 0.8)
      assert.near(packed.time_share, p.summary.vectorized_share, 0.1)
      assert.same({ id = triad.id, name = triad.name }, p.summary.hot_scalar_loops[1])
      assert.same({}, profiles.all(p.summary.hot_scalar_loops, { id = packed.id }))
      assert.near(1 / 3, p.summary.vector_share, 1e-3)
    end)
  )

  it(
    "is missing, and not zero, where there is no sample",
    support.undisturbed(function()
      local p, _, file = take { program "flows" }
      assert.equal(0, p.summary.samples)
      assert.same({ cjson.null, cjson.null }, { p.functions[1].time_share, p.summary.vectorized_share })
      support.contains(
        support.lupe({ "report", "-o", file .. ".txt", file }).out .. support.read(file .. ".txt"),
        "Time is missing"
      )
    end)
  )
end)

describe("the hot loops that are not vectorized", function()
  -- Each loop is its instructions, its samples and its integer vector instructions.
  local function hot(loops)
    local file, samples =
      { functions = { { address = 0, calls = 1 } }, scopes = {}, loops = {}, spots = {} }, 0
    for i, loop in ipairs(loops) do
      local counts = { instructions = loop[1], periods = loop[2], int_ops = 2, vector_int_ops = loop[3] }
      file.loops[i], file.spots[i] =
        { function_index = 1, address = i }, { function_index = 1, loop = i, counts = counts }
      samples = samples + loop[2]
    end
    local list, p, found = require("lupe.profile.listing").new(), {}, {}
    list:add(file)
    list:finish(
      p,
      { count_names = { "instructions", "load_bytes", "store_bytes" }, period = 1, samples = samples }
    )
    for i, loop in ipairs(p.summary.hot_scalar_loops) do
      found[i] = tonumber(p.loops[loop.id].address)
    end
    return found
  end

  it("do not depend on where a stray sample fell", function()
    assert.same({ 2 }, hot { { 3000, 1 }, { 1e7, 0 } })
    assert.same({ 1, 2 }, hot { { 3000, 5 }, { 1e7, 1 } })
  end)

  it(
    "leave out a loop whose vectors stay in registers",
    function() assert.same({ 2 }, hot { { 1e7, 50, 7 }, { 1e7, 40, 1 } }) end
  )

  it(
    "go by time alone in a long run",
    function() assert.same({ 1, 2 }, hot { { 1e7, 900 }, { 3000, 90 }, { 1e7, 8 }, { 1e7, 0 } }) end
  )
end)

it("a shortened name keeps its line or address", function()
  local short = require("lupe.profile.names").short
  assert.equal("memmove-ve…:513", short("memmove-vec-unaligned-erms.S:513", 15))
  assert.equal("_multi…+0xca8d8", short("_multiarray_umath.so+0xca8d8", 15))
  assert.equal("a.c:5", short("a.c:5", 15))
end)

describe("lupe profile", function()
  it(
    "prints a summary and its tables",
    support.undisturbed(function()
      local text = report(program "kernels", 300000)
      assert.matches("\nLoops: +[%d.]+%% of the time is in vectorized loops", text)
      assert.matches(
        "\nHot loops that are not vectorized\n.- 600.0M +7.200G +0.0833 +scalar +300.0k +1000 +kernels.c:%d+ +triad\n",
        text
      )
      assert.matches("\nFunctions %(%d+ of %d+%)\n.- 128 +300.0k +kernels +packed\n", text)
    end)
  )

  it("shows the tables and rows that are asked for", function()
    local text = report("--by", "Loops, library", "-n", 2, program "flows")
    assert.matches(
      "\nLoops, each without its inner loops %(2 of 8%)\n[^\n]+\n[^\n]+\n[^\n]+\n[^\n]+\n\nLibraries\n",
      text
    )
    assert.is_nil(text:find "Functions")
    support.contains(report("--by", "loop", "-n", "all", program "flows"), "inner loops\n")
  end)

  it("adds the counts of further groups", function()
    local p = take { "-g", "branches", "-g", "calls", program "flows" }
    local counts = one(p.loops, { function_name = "counted" }).counts
    assert.same({ 22, 11 }, { counts.branches, counts.calls })
    assert.is_nil(counts.branch_misses)
    assert.matches(" calls +Loop", report("-g", "calls", program "flows"))
  end)

  it("passes on streams and the exit status", function()
    local run = support.lupe({ "profile", "sh", "-c", "cat; exit 3" }, { stdin = "given\n" })
    assert.equal(3, run.status)
    assert.matches("^given\nCommand: .*\nExit status: +3\n", run.out)
  end)

  it("refuses bad arguments before it runs the command", function()
    for expected, arguments in pairs {
      ["--by takes library"] = { "--by", "file" },
      ["-n takes a number"] = { "-n", "0" },
      [".callgrind"] = { "-o", "profile.xml" },
      ["/absent/callgrind.out"] = { "--callgrind", "/absent/callgrind.out" },
    } do
      local run = support.lupe { "profile", arguments[1], arguments[2], "echo", "ran" }
      assert.same({ 125, "" }, { run.status, run.out })
      support.contains(run.err, expected)
    end
    assert.equal(127, support.lupe({ "profile", "./absent" }).status)
  end)

  it("frees each process's notes while the command runs", function()
    local script = [[i=0; while [ $i -lt 100 ]; do /bin/true; i=$((i + 1)); done;]]
      .. support.await_wakeups("main", 2)
      .. [[stat -L -c %b "$(find /proc/$PPID/fd -lname '*lupe-counts*')"]]
    local _, run = take { "sh", "-c", script }
    assert.is_true(tonumber(run.out) * 512 < 24 * 2 ^ 20, run.out)
  end)

  it("marks the counts of a command that leaves a process running", function()
    local text = report("sh", "-c", "tail --pid=$PPID -s 0.05 -f /dev/null >/dev/null 2>&1 &")
    support.contains(text:gsub("%s+", " "), "The counts are incomplete")
  end)

  it("holds no counts but their own for processes that start and end while it is read", function()
    local code = [[
      local most = 0
      for _ = 1, %d do
        for _, library in ipairs(lupe.profile({ run = { %q }, quiet = true }).libraries) do
          most = math.max(most, library.counts.instructions)
        end
      end
      print(most)]]
    support.between(1, tonumber((support.lua(code:format(support.rounds(40), program "relay")))), 1e7)
  end)
end)

describe("a profile's formats:", function()
  it("callgrind_annotate reads the same counts", function()
    local file = support.folder() .. "/callgrind.out"
    local p = take { "--callgrind", file, program "kernels" }
    local run = support.run {
      "callgrind_annotate",
      "--show=flops,store_bytes",
      "--sort=flops",
      "--threshold=100",
      "--show-percs=no",
      file,
    }
    assert.same({ 0, "" }, { run.status, run.err })
    local text = run.out:gsub("(%d),", "%1")
    assert.matches(("\n *53041 +%d +PROGRAM TOTALS"):format(p.results[1].total.counts.store_bytes), text)
    assert.matches("\n *20000 +80000 +%S*kernels.c:triad %[", text)
    assert.matches("\n *20000 +80000 +a%[i%] = b%[i%] %+ factor", text)
  end)

  it("CSV has a row for each entry", function()
    local text = report("-O", "--by", "loop", program "flows")
    assert.matches("^list,id,name,library,[^\n]*,instructions,", text)
    assert.matches("\nloops,%d,rotated at 0x%x+,flows,%d+,rotated,,,,0x%x+,,1,1,7,7,false,", text)
    assert.equal(9, select(2, text:gsub("\n", "")))
  end)

  it("the tables show lines only where there are some, and no width of FLOPs where there are none", function()
    local stripped = program "kernels_stripped"
    local lines = report("-n", "all", stripped):match "\nLines.*" or ""
    assert.is_nil(lines:find " 0x%x+ ")
    assert.matches(" 0x%x+ ", report("--by", "line", stripped))
    local rows = 0
    for width in report("-n", "all", "--by", "loop", stripped):gmatch "\n *%S+ +%S+ +0 +%S+ +%S+ +(%S+ ?%a*)" do
      assert(width == "- " or width:find "^%d+ data$", width)
      rows = rows + 1
    end
    assert.is_true(rows > 0)
  end)

  it("HTML keeps names as text", function()
    local file = support.folder() .. "/profile.html"
    report("-n", "all", "--by", "function", "-o", file, program "shapes")
    support.contains(support.read(file), "geometry::Polygon&lt;double&gt;::perimeter() const")
  end)

  it("a stored profile gives the same JSON, and the other formats", function()
    local _, _, file = take { program "kernels" }
    for suffix, expected in pairs {
      json = support.read(file),
      txt = "\nLoops, each",
      callgrind = "fn=(1) ",
      html = "<h2>Lines",
    } do
      assert.equal(0, support.lupe({ "report", "-o", file .. "." .. suffix, file }).status)
      support.contains(support.read(file .. "." .. suffix), expected)
    end
    support.write(file, (support.read(file):gsub('"vector_bits": 0', '"vector_bits": "none"')))
    assert.matches(
      "is not a valid result: %a+%[%d+%]%.vector_bits must be a number",
      support.lupe({ "report", file }).err
    )
  end)
end)

describe("lupe.profile", function()
  it("gives a result with plain lists", function()
    local code = [[
      local p = lupe.profile { run = { %q } }
      local loop = p.loops[1]
      print(loop.function_name, loop.iterations, p.functions[loop.function_id].calls, getmetatable(loop), p.counts.flops_sp)
      print(tostring(p):find "\nFunctions" ~= nil)
      p:save "flows.callgrind"]]
    local folder = support.folder()
    assert.equal(
      "two_entries\t29\t3\tnil\t6\ntrue\n",
      support.lua(code:format(program "flows"), { cwd = folder })
    )
    assert.matches("^# callgrind format\n", support.read(folder .. "/flows.callgrind"))
  end)

  it("needs one whole command", function()
    support.contains(
      support.lupe({ "-e", "lupe.profile { fn = print }" }).err,
      "lupe.profile needs a command"
    )
    support.contains(
      support.lupe({ "-e", "lupe.profile { run = 'true', every = 1 }" }).err,
      "takes no 'every'"
    )
  end)
end)

-- What a profile says of programs whose work is known. Each one taken is also checked against the run's totals.
local cjson = require "cjson"
local profiles = require "support.profiles"
local support = require "support"

if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local all, one, program, take = profiles.all, profiles.one, profiles.program, profiles.take

local function line(comment) return profiles.line("kernels.c", comment) end
local function trips(loop) return { loop.entries, loop.iterations, loop.trips } end
local function work(entry) return { entry.flops, entry.counts.load_bytes, entry.counts.store_bytes } end

describe("a profile of C", function()
  local p
  setup(function() p = take { program "kernels" } end)

  it("has the totals of perfctr", function()
    local names = "instructions,flops_dp,flops_sp,loads,stores,load_bytes,store_bytes"
    local counted = support.perfctr { "--source", "exact", "-g", names, program "flows" }
    for name, count in pairs(counted.results[1].total.counts) do
      assert.equal(count, take({ program "flows" }).libraries[1].counts[name], name)
    end
    counted =
      support.perfctr({ "--source", "exact", "-g", "FLOPS", program "kernels" }).results[1].total.counts
    local library = one(p.libraries, { name = "kernels" }).counts
    assert.same({ counted.flops_dp, counted.flops_sp }, { library.flops_dp, library.flops_sp })
  end)

  it("gives each function its work, calls and source #unsanitized", function()
    local triad = one(p.functions, { name = "triad" })
    assert.same({ 20000, 160000 + 10 * 8, 80000 }, work(triad))
    assert.same({ 10, "kernels", line "triad loop" - 2 }, { triad.calls, triad.library, triad.line })
    assert.equal(support.root .. "/tests/profile/kernels.c", triad.file)
    assert.equal(10000, one(p.functions, { name = "packed" }).counts.flops_sp)
    assert.equal(0, one(p.functions, { name = "main", library = "kernels" }).flops)
  end)

  it("gives each loop its work, intensity and trips", function()
    local loop = one(p.loops, { name = "triad at kernels.c:" .. line "triad loop" })
    assert.same({ 20000, 160000, 80000 }, work(loop))
    assert.same({ 10, 10000, 1000 }, trips(loop))
    assert.same({ 1 / 12, 240000 }, { loop.flop_per_byte, loop.bytes })
    assert.equal("triad", p.functions[loop.function_id].name)
  end)

  it("tells vectorized loops from others, with or without FLOPs", function()
    for name, expected in pairs {
      triad = { false, 0, 0 },
      packed = { true, 128, 1 },
      moved = { true, 128, cjson.null },
    } do
      local loop = one(p.loops, { function_name = name })
      assert.same(expected, { loop.vectorized, loop.vector_bits, loop.vector_share })
    end
    assert.same({ 10, 2500, 250 }, trips(one(p.loops, { function_name = "packed" })))
  end)

  it("counts an inlined function within its holder, and on its own", function()
    assert.equal(3001, one(p.functions, { name = "holder" }).flops)
    assert.equal(3000, one(p.inlined, { name = "dot", function_name = "holder" }).flops)
    local loops = all(p.loops, { inlined_from = "dot", function_name = "holder", line = line "dot loop" })
    assert.equal(2, #loops)
    assert.equal(1500, loops[1].trips + loops[2].trips)
  end)

  for _, build in ipairs { "kernels", "kernels_O0", "kernels_clang", "kernels_split", "kernels_linked" } do
    it("has the FLOPs of each line and the trips of a nest in " .. build, function()
      local q = take { program(build) }
      for comment, flops in pairs {
        ["triad body"] = 20000,
        ["packed body"] = 10000,
        ["inner body"] = 20000,
        ["outer body"] = 40,
        ["dot body"] = 3000,
        ["holder body"] = 1,
      } do
        assert.equal(flops, one(q.lines, { name = "kernels.c:" .. line(comment) }).flops, comment)
      end
      local outer, inner =
        one(q.loops, { function_name = "nest", depth = 1 }),
        one(q.loops, { function_name = "nest", depth = 2 })
      assert.same(
        { line "outer loop", line "inner loop", outer.id },
        { outer.line, inner.line, inner.parent }
      )
      assert.same({ { 1, 20, 20 }, { 20, 20000, 1000 } }, { trips(outer), trips(inner) })
      assert.same({ 40, 20000, 20040 }, { outer.flops, inner.flops, outer.with_inner.flops })
      assert.equal(3000, one(q.inlined, { name = "dot" }).flops)
    end)
  end

  it("shows stripped code by the addresses of its symbol table", function()
    local q, triad = take { program "kernels_stripped" }, one(p.functions, { name = "triad" })
    local found = one(q.functions, { name = "kernels_stripped+" .. triad.address })
    assert.same({ triad.counts, 10 }, { found.counts, found.calls })
    local loop = one(q.loops, { function_id = found.id })
    assert.equal(found.name .. " at " .. one(p.loops, { function_name = "triad" }).address, loop.name)
    assert.equal(20000, one(q.lines, { name = "kernels_stripped+" .. loop.address }).flops)
  end)

  it("finds the functions of a stripped static program by their calls", function()
    local q = take { program "kernels_static" }
    assert.equal(10, one(q.functions, { flops = 20000 }).calls)
    assert.equal(1, one(q.functions, { flops = 20040 }).calls)
  end)

  it("takes no names from a file that was replaced during the run", function()
    local copy = support.folder() .. "/a.out"
    local script = 'cp "$1" "$0" && "$0" && cp "$2" "$0"'
    local q, run = take { "sh", "-c", script, copy, program "kernels", program "kernels_O0" }
    support.contains(run.err, copy .. " changed or went away during the run")
    assert.matches("^a%.out%+0x", one(q.functions, { flops = 20000 }).name)
  end)
end)

describe("a program with damaged symbols and debugging information #fuzz", function()
  it("keeps its counts", function()
    local whole, copy = support.read(program "kernels"), support.folder() .. "/a.out"
    local unloaded = assert(whole:find("GCC: (", 1, true))
    math.randomseed(1)
    for _ = 1, support.rounds(10) do
      local damaged = whole
      for _ = 1, 30 do
        local at = math.random(unloaded, #whole)
        damaged = damaged:sub(1, at - 1) .. string.char(math.random(0, 255)) .. damaged:sub(at + 1)
      end
      support.run { "chmod", "+x", support.write(copy, damaged) }
      assert.equal(53041, one(take({ copy }).libraries, { name = "a.out" }).flops)
    end
  end)
end)

describe("loops", function()
  local p
  setup(function() p = take { program "flows" } end)

  for name, expected in pairs {
    rotated = { 1, 7, 7, flops = 7 },
    tested_first = { 1, 5, 5, flops = 5 },
    two_entries = { 3, 29, 29 / 3, flops = 29 },
    switch_in_loop = { 1, 12, 12, flops = 12 },
    with_cold = { 1, 16, 16, flops = 4 },
    tail_recursive = { 1, 9, 9, flops = 9 },
    counted = { 1, 11, 11, flops = 0 },
    threaded = { cjson.null, cjson.null, cjson.null, flops = 8 },
  } do
    it("are found in " .. name, function()
      local loop = one(p.loops, { function_name = name })
      assert.same({ unpack(expected) }, trips(loop))
      assert.equal(expected.flops, loop.flops)
    end)
  end

  it("are not seen where nothing repeats", function() assert.equal(8, #p.loops) end)

  it("leave calls and repeated strings to their functions", function()
    assert.equal(1, one(p.functions, { name = "tail_recursive" }).calls)
    assert.same({ 0, 308, 300 }, work(one(p.functions, { name = "repeated" })))
    local leaf, cold = one(p.functions, { name = "leaf" }), one(p.functions, { name = "with_cold" })
    assert.same({ 11, 22, 22 }, { leaf.calls, leaf.counts.instructions, leaf.flops })
    assert.same({ 1, 4 }, { cold.calls, cold.flops })
  end)
end)

describe("other languages:", function()
  it("C++ has readable names, its own lines, and loops that catch", function()
    local p = take { program "shapes" }
    local perimeter = one(p.functions, { name = "geometry::Polygon<double>::perimeter() const" })
    assert.equal(500, perimeter.flops)
    assert.matches("^_ZNK8geometry", perimeter.symbol)
    local loop = one(p.loops, { function_id = perimeter.id })
    assert.same({ 500, profiles.line("shapes.cpp", "accumulate") }, { loop.trips, loop.line })
    assert.equal(500, one(p.lines, { name = "shapes.cpp:" .. loop.line }).flops)
    assert.same({ 1, 20, 20 }, trips(one(p.loops, { function_name = "geometry::count_faults(int)" })))
  end)

  it("C++ has its own lines where the compiler reaches its headers by a detour", function()
    local p, name =
      take { program "shapes_clang" }, "shapes.cpp:" .. profiles.line("shapes.cpp", "accumulate")
    assert.equal(500, one(p.lines, { name = name }).flops)
    support.contains(one(p.loops, { flops = 500 }).name, name)
  end)

  it("Fortran has the names of its source", function()
    local p = take { program "waves" }
    assert.same({ 400, 3200, 3200 }, work(one(p.loops, { function_name = "physics::damp" })))
    assert.equal(400, one(p.lines, { name = "waves.f90:" .. profiles.line("waves.f90", "damp body") }).flops)
    assert.same({ 2, 400, 200 }, trips(one(p.loops, { function_name = "excite._omp_fn.0" })))
    assert.same(
      { 1, 1 },
      { one(p.functions, { name = "excite" }).calls, one(p.functions, { name = "waves" }).calls }
    )
  end)
end)

describe("a profile follows", function()
  local function worked(p)
    local found = one(p.functions, { name = "work", library = "lives" })
    return { found.calls, found.flops, one(p.loops, { function_id = found.id }).trips }
  end

  it("threads", function() assert.same({ 40, 40000, 1000 }, worked(take { program "lives", "threads" })) end)

  it("OpenMP", function()
    local loop = one(take({ program "lives", "openmp" }).loops, { function_name = "openmp._omp_fn.0" })
    assert.same({ 3, 6000, 2000, 6000 }, { loop.entries, loop.iterations, loop.trips, loop.flops })
  end)

  it(
    "children that exit, exec and are killed",
    function() assert.same({ 201, 201000, 1000 }, worked(take { program "lives", "processes", 150 })) end
  )

  it("a command that is killed", function()
    local p, run = take { program "lives", "killed" }
    assert.same({ 137, 137, { 1, 1000, 1000 } }, { run.status, p.exit, worked(p) })
  end)

  it(
    "a thread that still runs at the exit",
    function() assert.is_true(worked(take { program "lives", "abrupt" })[2] > 0) end
  )

  it("libraries that take turns at one address", function()
    local p = take { program "lives", "plugins", program "libfirst.so", program "libsecond.so" }
    assert.same(
      { 3, 300, 100 },
      trips(one(p.loops, { function_name = "first_work", library = "libfirst.so" }))
    )
    assert.same(
      { 3, 2100, 700 },
      trips(one(p.loops, { function_name = "second_work", library = "libsecond.so" }))
    )
  end)

  it("code that is generated and rewritten", function()
    local p = take { program "lives", "generated" }
    local rewritten, packed =
      one(p.loops, { library = "[jit]", flops = 150 }), one(p.loops, { library = "[jit]", flops = 60 })
    assert.same(
      { 100, 50, { 2, 150, 75 } },
      { rewritten.counts.flops_dp, rewritten.counts.flops_sp, trips(rewritten) }
    )
    assert.same({ 30, true }, { packed.trips, packed.vectorized })
    assert.matches("^%[jit%]%+0x%x+000$", packed.function_name)
  end)

  it("a real JIT compiler", function()
    local p = take { "luajit", "-e", "local x = 0.5 for i = 1, 1e6 do x = x * 1.0000001 end" }
    assert.near(1e6, all(p.loops, { library = "[jit]" })[1].flops, 100)
  end)

  it("more code than the translator holds at once", function()
    local p = take { program "lives", "vast" }
    assert.same({ 4, 4000, 1000 }, worked(p))
    assert.equal(2000000, one(p.libraries, { name = "[jit]" }).flops)
  end)

  it(
    "calls into the vDSO",
    function()
      assert.equal(
        100,
        one(take({ program "lives", "clocked" }).functions, { name = "clock_gettime", library = "[vdso]" }).calls
      )
    end
  )

  it("a program that damages its notes, or says so #fuzz", function()
    local refused = 0
    for seed = 1, support.rounds(16) do
      local run = support.lupe { "profile", program "lives", "scribble", seed }
      if run.status ~= 0 then
        refused = refused + 1
        assert.equal(125, run.status)
        support.contains(run.err, "the profile cannot be read")
      end
    end
    assert.is_true(refused > 0)
  end)
end)

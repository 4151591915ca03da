-- The C library: how programs build against it, lupe.h, and LIKWID's calls.
local kernel = require "support.kernel"
local support = require "support"

local PROGRAMS, DROP_IN = support.root .. "/build/tests/markers/", support.root .. "/build/lib/lupe/likwid"
local MACHINE = { HWLOC_SYNTHETIC = "package:2 l2:2(size=1MiB) core:1 pu:2" }
local PKG_CONFIG_PATH = ("%s/lib/pkgconfig:%s/build/lib/pkgconfig"):format(DROP_IN, support.root)

local function output(words, options)
  local run = support.run(words, options)
  assert(run.status == 0, run.out .. run.err)
  return run.out
end

-- Builds ./a.out from the files by a shell command, and returns each region's calls and what the program printed.
local function build_and_measure(files, command)
  local folder = support.folder()
  for name, text in pairs(files) do
    support.write(folder .. "/" .. name, text)
  end
  local env = { TREE = DROP_IN, PKG_CONFIG_PATH = PKG_CONFIG_PATH }
  output({ "sh", "-ec", command }, { cwd = folder, env = env })
  local document, run = support.perfctr { "-m", "-g", "page_faults,cpu_time", folder .. "/a.out" }
  local calls = {}
  for i = 2, #document.results do
    calls[document.results[i].region] = document.results[i].total.calls
  end
  return calls, run.out
end

local EVERY_MACRO = [[
#include HEADER
int main(void)
{
    int size = 1, calls = 1;
    double counts[1] = {0}, seconds = 0;
    LIKWID_MARKER_INIT;
    LIKWID_MARKER_THREADINIT;
    LIKWID_MARKER_REGISTER("a");
    LIKWID_MARKER_START("a");
    LIKWID_MARKER_STOP("a");
    LIKWID_MARKER_RESET("a");
    LIKWID_MARKER_SWITCH;
    LIKWID_MARKER_START("a");
    LIKWID_MARKER_STOP("a");
    LIKWID_MARKER_GET("a", &size, counts, &seconds, &calls);
#ifdef LIKWID_MARKER_WRITE_FILE
    LIKWID_MARKER_WRITE_FILE("/dev/null");
#endif
    LIKWID_MARKER_CLOSE;
    return size != 1 || calls != 1 || counts[0] < 0 || seconds < 0;
}
]]

describe("building with markers", function()
  local strict = "-Wall -Wextra -Wpedantic -Werror m.c $(pkg-config --cflags --libs likwid)"
  for name, command in pairs {
    ["C89 and likwid.h"] = "cc -std=c89 -DHEADER='<likwid.h>' -DLIKWID_PERFMON " .. strict,
    ["C++ and likwid-marker.h"] = "c++ -x c++ -DHEADER='<likwid-marker.h>' -DLIKWID_PERFORM " .. strict,
    ["the static library"] = "cc -DHEADER='<likwid.h>' -DLIKWID_PERFMON -I$TREE/include m.c $TREE/lib/liblikwid.a",
  } do
    it(
      "works with " .. name,
      function() assert.same({ a = 1 }, (build_and_measure({ ["m.c"] = EVERY_MACRO }, command))) end
    )
  end

  it(
    "needs no library while they are off",
    function()
      assert.same(
        {},
        (build_and_measure({ ["m.c"] = EVERY_MACRO }, "cc -DHEADER='<likwid.h>' -I$TREE/include m.c"))
      )
    end
  )

  for name, flags in pairs {
    ["as it is"] = "",
    ["that names its folder"] = '-Wl,--disable-new-dtags,-rpath,"${lib%/*}"',
  } do
    it("measures a program linked with LIKWID itself, " .. name, function()
      if not support.read "/usr/include/likwid.h" then pending "LIKWID is not installed" end
      local command =
        "lib=$(cc -print-file-name=liblikwid.so); cc -DHEADER='<likwid.h>' -DLIKWID_PERFMON m.c -llikwid "
      assert.same({ a = 1 }, (build_and_measure({ ["m.c"] = EVERY_MACRO }, command .. flags)))
    end)
  end

  it("keeps the loader's lookup of a marker out of the regions", function()
    if jit.arch ~= "x64" then pending "the translator needs x86-64" end
    local folder = support.folder()
    local program = [[
      int likwid_markerStartRegion(const char *), likwid_markerStopRegion(const char *);
      int main(void) { likwid_markerStartRegion("a"); return likwid_markerStopRegion("a"); }]]
    output {
      "cc",
      support.write(folder .. "/m.c", program),
      "-Wl,-z,lazy",
      "-L" .. DROP_IN .. "/lib",
      "-llikwid",
      "-o",
      folder .. "/m",
    }
    local region =
      support.perfctr({ "-m", "--source", "exact", "-g", "instructions,", folder .. "/m" }).results[2]
    assert.is_true(region.total.counts.instructions <= 5, region.total.counts.instructions)
  end)

  it("works with CMake", function()
    local lists = [[
      cmake_minimum_required(VERSION 3.13)
      project(m C)
      find_package(likwid 5.0 REQUIRED)
      add_executable(a.out m.c)
      target_compile_definitions(a.out PRIVATE LIKWID_PERFMON HEADER=<likwid.h>)
      target_link_libraries(a.out likwid::likwid)]]
    local command =
      "cmake -DCMAKE_PREFIX_PATH=$TREE . && cmake --build . && readelf -d a.out | grep -qF 'liblikwid.so.5]'"
    assert.same(
      { a = 1 },
      (build_and_measure({ ["m.c"] = EVERY_MACRO, ["CMakeLists.txt"] = lists }, command))
    )
  end)

  it("works in Fortran, with names filled up by blanks", function()
    local program = [[
      program marked
        use likwid
        character(20) :: name = "two words"
        integer :: room = 4, calls
        double precision :: counts(4), seconds
        call likwid_markerInit()
        call likwid_markerThreadInit()
        call likwid_markerRegisterRegion(name)
        call likwid_markerStartRegion(name(1:3))
        call likwid_markerStopRegion("two")
        call likwid_markerResetRegion("two")
        call likwid_markerNextGroup()
        call likwid_markerStartRegion(name)
        call likwid_markerStopRegion("two words")
        call likwid_markerGetRegion(name, room, counts, seconds, calls)
        call likwid_markerWriteFile("/dev/null")
        print "(I0, X, I0)", room, calls
        call likwid_markerClose()
      end program]]
    local calls, out = build_and_measure(
      { ["m.f90"] = program },
      "cp $TREE/include/likwid.f90 . && gfortran likwid.f90 m.f90 $(pkg-config --libs likwid)"
    )
    assert.same({ { ["two words"] = 1 }, "2 1\n" }, { calls, out })
  end)

  it("works under Lupe's own names", function()
    local program =
      '#include <lupe.h>\nint main(void) { return lupe_region_start("a") || lupe_region_stop("a"); }'
    assert.same(
      { a = 1 },
      (build_and_measure({ ["m.c"] = program }, "cc m.c $(pkg-config --cflags --libs lupe)"))
    )
  end)
end)

describe("lupe.h", function()
  for _, program in ipairs { "library", "library_own_lua" } do
    it(
      "describes the machine and resolves a list, in " .. program,
      function()
        assert.equal(
          "8 4 2 1: 0/0 1/0 2/0 3/0 4/1 5/1 6/1 7/1\n2 1048576\n3 4 6 -1\n",
          output({ PROGRAMS .. program, "machine", "S1:0-2" }, { env = MACHINE })
        )
      end
    )
  end

  it("pins, or says why not", function()
    local first, second = support.two_cpus()
    assert.equal(
      ("0 %d \n"):format(second or first),
      output { PROGRAMS .. "library", "pin", second or first }
    )
    assert.matches("^%-1 %-1 bad CPU list 'x'", output { PROGRAMS .. "library", "pin", "x" })
  end)

  it("counts the spans of this process, with a group of the user's", function()
    local group = support.write(
      support.folder() .. "/MINE.lua",
      [[return { counts = { "page_faults" }, metrics = {
        { "Thousands", function(c) return math.floor(c.page_faults / 1000) end },
        { "Never", function(c) return c.page_faults / 0 end },
      } }]]
    )
    local out = output { PROGRAMS .. "library", "count", group, "-", "Thousands", "Never", "Thousand" }
    assert.matches(
      "^10||%-?nan\n%-?nan|[^|]*zero[^|]*|%-?nan\n%-?nan|unknown count or metric 'Thousand'\n  Did you mean Thousands",
      out
    )
    support.contains(out, "page_faults|Thousands|1|group,region\n-1 these are no open counters\n")
  end)

  it("counts exactly under a measurement of the same group, and asks for one", function()
    if jit.arch ~= "x64" then pending "the translator is for x86-64" end
    local function under(group)
      local program = { PROGRAMS .. "library", "count", "DATA", "-", "stores" }
      return support.lupe({ "perfctr", "-g", group, "-o", "/dev/null", unpack(program) }).out
    end
    assert.is_true(tonumber(under("DATA"):match "^%d+") >= 10000)
    support.contains(under "flops_dp", "Give that measurement the same group.")
    support.contains(under "OS", "under `lupe perfctr` with the same group.")
  end)

  it("counts whole CPUs, by column", function()
    local tasks = { { -1, 0, 100 }, { -1, 1, 30 } }
    local machine =
      kernel.machine("skylake", { rates = { cpu = { [0xC4] = 300, [0xC5] = 30 } }, tasks = tasks })
    local out = output({ PROGRAMS .. "library", "count", "BRANCH", "0,1", "branches" }, { env = machine.env })
    assert.matches("^78000||18000\n", out)
  end)

  it(
    "says why it cannot count",
    function()
      assert.matches("^unknown group 'FLOPS_PD'", output { PROGRAMS .. "library", "count", "FLOPS_PD", "-" })
    end
  )

  it(
    "serves several threads",
    function() assert.equal("0000", output { PROGRAMS .. "library", "threads" }) end
  )
end)

describe("LIKWID's library", function()
  local function collect(model, options, ...)
    options.tasks = { { -1, 0, 100 }, { -1, 1, 30 }, { -1, 4, 10 } }
    return support.run({ PROGRAMS .. "collector", ... }, { env = kernel.machine(model, options).env })
  end

  it("serves a monitoring agent: events by CPU, a socket's once, and metrics", function()
    local rates = { cpu = { [0xC0] = 2000, [0xC4] = 300, [0xC5] = 30 }, uncore_imc = { [0x0304] = 10 } }
    local run =
      collect("skylake", { rates = rates }, "0,1,4", "INSTR_RETIRED_ANY:FIXC0,CAS_COUNT_RD:MBOX0C0", "BRANCH")
    assert.same({ 0, "" }, { run.status, run.err })
    support.contains(run.out, "threads 8, sockets 2, last on 1, family 6\n")
    support.contains(run.out, "Custom 1\nINSTR_RETIRED_ANY:FIXC0 200000/400000 60000/120000 20000/40000\n")
    support.contains(run.out, "CAS_COUNT_RD:MBOX0C0 10000/20000 0/0 20000/40000\n")
    support.contains(run.out, "Branch misprediction ratio = 0.1\n")
  end)

  it("keeps the place of MERGE among the events", function()
    local events = "RETIRED_SSE_AVX_FLOPS_ALL:PMC0,MERGE:PMC1,RETIRED_INSTRUCTIONS:PMC2"
    local run = collect("zen2", { rates = { cpu = { [0xC0] = 2 } } }, "0", events)
    support.contains(run.out, "\nMERGE:PMC1 0/0\nRETIRED_INSTRUCTIONS:PMC2 200/400\n")
  end)

  it("fails with the remedy where whole CPUs are forbidden", function()
    local run = collect("skylake", { paranoid = 2 }, "0", "BRANCH")
    assert.equal(1, run.status)
    assert.matches("perfmon_addEventSet: cannot measure BRANCH.*perf_event_paranoid=0", run.err)
  end)

  it("says why a call failed in a program that links liblupe too", function()
    local folder = support.folder()
    support.write(
      folder .. "/m.c",
      '#include <likwid.h>\n#include <lupe.h>\nint main(void) { lupe_pin("x"); return cpustr_to_cpulist("y", 0, 0) >= 0; }'
    )
    local env = { PKG_CONFIG_PATH = PKG_CONFIG_PATH }
    output({ "sh", "-ec", "cc m.c $(pkg-config --cflags --libs lupe likwid)" }, { cwd = folder, env = env })
    support.contains(support.run({ folder .. "/a.out" }).err, "cpustr_to_cpulist: bad CPU list 'y'")
  end)

  it("times and pins", function()
    local out = output { PROGRAMS .. "collector", "N:0" }
    local seconds, hertz = out:match "timer (%S+) at (%S+)"
    assert.is_true(tonumber(seconds) >= 0.0099 and tonumber(seconds) < 5 and tonumber(hertz) >= 5e8, out)
    support.contains(out, ("pinned 1 on %d, not 0"):format((support.two_cpus())))
  end)
end)

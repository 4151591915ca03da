-- Threads, processes, libraries and rewritten code under the translator.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local exact = require "exact"
local support = require "support"

describe("a pipe on standard input", function()
  local function time_source(command)
    local script =
      'echo input | "$0" perfctr --source exact -g INSTRUCTIONS --native-time --json -o /dev/stderr sh -c "$1"'
    local run = support.run { "sh", "-c", script, support.lupe_path, command }
    return run.out, run.err:match '"time_source": "(%a+)"'
  end

  it("rules out a native run if the command reads it, and only then", function()
    assert.same({ "input\n", "translated" }, { time_source "cat" })
    assert.same({ "input\n", "translated" }, { time_source "exec 5<&0 </dev/null; cat /dev/fd/5" })
    assert.same({ "other\nother\n", "native" }, { time_source "echo other | cat" })
  end)
end)

for _, build in ipairs {
  { "processes", "a dynamic" },
  { "processes_static", "a static" },
  { "processes_fixed", "a non-PIE" },
} do
  local name = build[1]
  local function scene(words, ...) return exact.scene({ name, unpack(words) }, ...) end

  describe(build[2] .. " program", function()
    it("has exact counts for each thread", function()
      scene({ "threads" }, { 7, 1e6, 2e6, 3e6, 4e6, 5e6, 6e6 })
      scene({ "first_thread_ends_first" }, { 20, 30 })
    end)

    it("keeps its counts however it ends", function()
      for how, status in pairs { _exit = 3, crash = 139, ["6"] = 134, ["9"] = 137, ["15"] = 143 } do
        scene({ "end", how }, { 1000, 2001, 2002 }, { status = status })
      end
    end)

    it("is followed through fork, vfork and clone", function()
      scene({ "fork" }, { 30, 230, 1001 })
      scene({ "vfork" }, { 20, 101 })
      scene({ "clone_vm" }, { 20, 101 })
    end)

    it("is followed through exec", function()
      scene({ "exec", exact.program "processes_static", "work", "5" }, { 16 })
      scene({ "exec", "/proc/self/exe", "work", "5" }, { 16 })
      scene({ "exec_descriptor" }, { 16 })
      scene({ "end", "exec" }, { 1050, 2001, 2002 })
      scene({ "first_thread_ends_first", "5" }, 55)
      scene({ "vfork", "5" }, { 25, 101 })
      scene({ "clone_vm", "5" }, { 25, 101 })
      scene({ "spawn" }, { 0, 9, 300 })
    end)

    it("sees its own name, arguments, environment, descriptors and signals", function()
      scene({ "identity", "two words", "" }, 0)
      scene({ "inherited_signals" }, 0)
    end)
  end)
end

describe("a translated program", function()
  local function scene(words, ...) return exact.scene({ "processes", unpack(words) }, ...) end

  it(
    "has threads that wait for each other with no system call",
    function() scene({ "spinning" }, { 20, 20 }) end
  )
  it("forks while another thread is being translated", function() scene({ "fork_beside_a_thread" }, 1000) end)
  it("can map again what it has unmapped", function() scene({ "refills_a_hole" }, 1) end)
  it("may unmap the vDSO", function() scene({ "unmaps_vdso" }, 3) end)
  it("may end while its threads start", function() scene({ "hasty_exits" }, 30000) end)
  it("keeps the counts of many killed children", function() scene({ "killed_children" }, 200000) end)
  it(
    "may close every descriptor and clear its environment",
    function() scene({ "closes_everything" }, 349) end
  )
  it("is still followed after a child asked to be traced", function() scene({ "debugger" }, 309) end)

  it(
    "runs the library that is loaded now, not the one that was",
    function() scene({ "libraries", exact.program "libadd.so", exact.program "libtwice.so" }, 60000) end
  )

  it("is counted up to a few instructions when it is killed in mid-run", function()
    local run = exact.run { exact.program "processes", "killed_while_running" }
    assert.near(tonumber(run.err:match "flops (%d+)"), run.counts.flops_dp, 200)
  end)

  it("gets the errors of exec", function()
    local folder = support.folder()
    local function file(name, text)
      support.run { "chmod", "755", support.write(folder .. "/" .. name, text) }
      return folder .. "/" .. name
    end
    local paths = {
      folder,
      folder .. "/absent",
      support.write(folder .. "/data", "#!/bin/sh\n"),
      file("text", "echo\n"),
      file("empty", ""),
      file("bare", "#!\n"),
      file("orphan", "#!/absent\n"),
      file("crlf", "#!/bin/sh\r\n"),
      file("loop", "#!" .. folder .. "/loop\n"),
      exact.compile("int main() {}", ".c", { "gcc", "-Wl,--dynamic-linker=/absent" }),
    }
    for _, path in ipairs(paths) do
      assert.not_equal("", scene({ "exec", path }, 13).out)
    end
  end)

  it("may be a script, whose interpreter may be one too", function()
    local folder = support.folder()
    support.write(folder .. "/inner", "#! " .. exact.program "processes" .. " \t identity \n")
    support.write(folder .. "/outer", "#!" .. folder .. "/inner one  argument")
    support.run { "chmod", "-R", "755", folder }
    exact.same { folder .. "/outer", "last" }
    scene({ "exec", folder .. "/outer", "last" }, 11)
  end)
end)

describe("rewritten code runs anew", function()
  for _, case in ipairs {
    { "in writable memory", "writable" },
    { "in memory that is writable and executable by turns", "write_xor_execute" },
    { "where an instruction spans two kinds of memory", "across_pages" },
    { "in the program's own text", "own_text" },
    { "when it is written through a second view", "two_views" },
    { "when it is a private view of a file that changes", "private_view" },
    { "in a System V segment", "shared_segment" },
    { "when the kernel writes it", "by_system_call" },
    { "when it is written through /proc/self/mem", "through_proc" },
    { "when another mapping takes its place", "replaced_mapping" },
    { "on the stack", "on_the_stack" },
    { "when the instruction before it writes it", "same_block" },
    { "while another thread is in it", "while_it_runs" },
    { "when a call returns to it", "under_a_call" },
  } do
    it(case[1], function() exact.scene({ "rewritten", case[2] }, 60000) end)
  end

  it(
    "while threads share its hot loops, and signals come",
    function() exact.scene { "rewritten", "while_hot" } end
  )

  it("in the trampolines of nested functions", function()
    local source = [[
      __attribute__((noipa)) static long apply(long (*function)(void)) { return function(); }
      __attribute__((noipa)) static long first(long x) { long inner(void) { return x + 1; } return apply(inner); }
      __attribute__((noipa)) static long second(long x) { long inner(void) { return x * 2; } return apply(inner); }
      int main(void) {
        for (long i = 0; i < 3000; i++) if (first(i) != i + 1 || second(i) != 2 * i) return 1;
      }]]
    exact.same { exact.compile(source, ".c", { "gcc", "-O2", "-Wl,-z,execstack" }) }
  end)
end)

local cjson = require "cjson"
local machines = require "support.machines"
local support = require "support"

local contains, program = support.contains, support.program
local a, b = support.two_cpus()

local function pin(arguments, options) return support.lupe({ "pin", unpack(arguments) }, options) end

local function lettered(text)
  return (text:gsub("%d+", { [tostring(a)] = "A", [tostring(b)] = "B" }):gsub(" $", ""))
end

-- The report on a command pinned to B,A, each thread as MASK@RAN_ON.
local function report(command, options)
  if not b then pending "there is only one CPU" end
  local file = support.folder() .. "/threads.json"
  local run = pin({ "-c", b .. "," .. a, "-o", file, unpack(command) }, options)
  local document, words = cjson.decode((assert(support.read(file), run.err))), {}
  for i, thread in ipairs(document.threads) do
    words[i] = table.concat(thread.mask, "+")
      .. (#thread.mask == 1 and "@" .. table.concat(thread.ran_on, "+") or "")
  end
  return lettered(table.concat(words, " ")), document, run
end

describe("lupe pin", function()
  it("becomes its command, with its words, streams and status", function()
    local run = pin(
      { "-c", a, "sh", "-c", 'cat; echo "$0" $PPID $$; exit 7', "-c" },
      { stdin = "in ", through = { "sh", "-c", 'echo $PPID $$; exec "$@"', "sh" } }
    )
    local ids = run.out:match "^[^\n]*"
    assert.same({ 7, ids .. "\nin -c " .. ids .. "\n", "" }, { run.status, run.out, run.err })
  end)

  it("places C++ threads, as an ordinary user", function()
    if not b then pending "there is only one CPU" end
    local through, tree = support.ordinary_user()
    local run = pin(
      { "-c", b .. "," .. a, tree .. "/tests/programs/where_cxx" },
      { through = through, tree = tree }
    )
    assert.equal("B A B A", lettered(run.out))
  end)

  it("places LLVM's OpenMP when it comes under another name", function()
    if not b then pending "there is only one CPU" end
    local runtime = support.run({ "ldd", program "where_llvm" }).out:match "libomp%S* => (%S+)"
    local copy = support.write(support.folder() .. "/libbundled.so", support.read(runtime))
    local run = pin {
      "-c",
      b .. "," .. a,
      "env",
      "LD_PRELOAD=" .. support.root .. "/build/lib/lupe/liblupe-pin.so:" .. copy,
      program "where_llvm",
    }
    assert.same({ "B A", "" }, { lettered(run.out), run.err })
  end)

  it("says that a static program is only confined, unless it is to be quiet", function()
    if not b then pending "there is only one CPU" end
    local list = a .. "," .. b
    contains(pin({ "-c", list, program "where_threads_static" }).err, "only confined to the list")
    assert.equal("", pin({ "-q", "-c", list, program "where_threads_static" }).err)
  end)

  it("sets the memory policy", function()
    if not support.read "/proc/self/numa_maps" then pending "the kernel has no NUMA" end
    for flag, policy in pairs { ["-i"] = " interleave:%d", ["-m"] = " bind:%d" } do
      assert.matches(policy, pin({ "-c", a, flag, "head", "-1", "/proc/self/numa_maps" }).out)
    end
    local code = "lupe.pin.run { 'true', memory = 'bind' } print(io.open('/proc/self/numa_maps'):read())"
    contains(support.lua(code), " default")
  end)

  it("starts nothing on a list that is not all there", function()
    local env = { HWLOC_SYNTHETIC = "core:2 pu:1" }
    for list, shown in pairs { ["0-3"] = "(0-1)", ["N:5"] = "N:0-1 is 0-1", ["0,x"] = "'x' is neither" } do
      local run = pin({ "-c", list, "echo", "started" }, { env = env })
      assert.same({ 125, "" }, { run.status, run.out })
      contains(run.err, shown)
    end
    local run = pin(
      { "-c", a .. ",2047", "echo", "started" },
      { env = { HWLOC_SYNTHETIC = "core:2048 pu:1" } }
    )
    assert.same({ 125, "" }, { run.status, run.out })
    contains(run.err, "cannot run on CPU 2047")
    assert.equal(127, pin({ "-c", a, "no-such-program" }).status)
    contains(pin({ "-i", "-m", "true" }).err, "exclude each other")
  end)

  it("prints a list, or the domains", function()
    local options = { env = { LUPE_SYSROOT = machines.two_sockets() } }
    assert.equal("0 2 1\n", pin({ "-p", "-d", " ", "-c", "M:scatter:3" }, options).out)
    assert.matches("\nS1 +4 +2%-3,6%-7 +2,6,3,7\n", pin({ "-p" }, options).out)
    local domains = cjson.decode(pin({ "-p", "--json" }, options).out).domains
    assert.same({ name = "M1", compact = { 2, 6, 3, 7 }, cores_first = { 2, 3, 6, 7 } }, domains[#domains])
  end)
end)

describe("lupe pin --report", function()
  it("has every thread, however short", function()
    assert.equal("B@B A@A B@B A@A", (report { program "where_threads", "pca" }))
    assert.equal("B@B A+B A@A", (report { "-s", "1", program "where_threads", "pp" }))
    assert.equal("B@B A+B", (report { program "where_threads", "f" }))
  end)

  for _, name in ipairs { "where_gomp", "where_llvm", "where_gomp_static" } do
    it("has the OpenMP threads of " .. name, function()
      local through, tree = support.ordinary_user()
      assert.equal(
        "B@B A@A",
        (report({ tree .. "/tests/programs/" .. name }, { through = through, tree = tree }))
      )
    end)
  end

  it("shows that static threads were only confined", function()
    local found, document = report { program "where_threads_static", "pc" }
    assert.same(
      { "A+B A+B A+B", false, { program "where_threads_static", "pc" } },
      { found, document.sampled, document.command }
    )
  end)

  it(
    "shows where a thread went by itself, not where it was sent",
    function() assert.equal("A@A A@A", (report { "taskset", "-c", a, program "where_threads", "p" })) end
  )

  it("shows each CPU on which a thread has worked", function()
    local code = [[
      local function status(of, key) return tonumber(lupe.files.read("/proc/" .. of .. "/status"):match(key .. ":%%s*(%%d+)")) end
      local function looks() return status(status("self", "PPid"), "\nvoluntary_ctxt_switches") end
      for _, cpu in ipairs { %d, %d } do
        lupe.core.affinity.set { cpu }
        for _ = 1, 4 do
          local seen, stop = looks(), os.clock() + 0.03
          repeat until os.clock() > stop and looks() > seen
        end
      end]]
    assert.equal("A@A+B", (report { support.lupe_path, "-e", code:format(b or a, a) }))
  end)

  it("passes on a signal's status, and leaves no log", function()
    local _, document, run = report { "sh", "-c", 'echo "$LUPE_PIN_LOG"; kill -TERM $$' }
    assert.same({ 143, 143, "sh" }, { run.status, document.exit, document.threads[1].name })
    assert.is_nil(support.read(run.out:match "^/[^:]+"))
  end)
end)

describe("likwid-pin", function()
  local function likwid(arguments, options, through)
    local argv = table.move(arguments, 1, #arguments, #(through or {}) + 2, { unpack(through or {}) })
    argv[#(through or {}) + 1] = support.likwid "pin"
    return support.run(argv, options)
  end

  it("has LIKWID's layout, version line and status", function()
    local options = { env = { LUPE_SYSROOT = machines.two_sockets() } }
    contains(likwid({ "-p" }, options).out, "Domain N:\n\t0,4,1,5,2,6,3,7\n\nDomain S0:\n\t0,4,1,5\n\n")
    assert.equal("0,4,1,5,2,6,3,7\n", likwid({ "-c", "N", "-p" }, options).out)
    assert.matches("^likwid%-pin %-%- Version 5%.5%.1 %(commit: ", likwid({ "-v" }).out)
    assert.equal(1, likwid({ "-c", "x", "true" }).status)
    assert.equal(3, likwid({ "-q", "-t", "intel", "-V", "1", "-C", "N:0", "sh", "-c", "exit 3" }).status)
  end)

  it("counts within a restricted mask", function()
    if not b then pending "there is only one CPU" end
    local restricted = { "taskset", "-c", b }
    assert.equal(b .. " ", likwid({ "-c", "0", program "where_threads" }, nil, restricted).out)
    local ignoring = { env = { LIKWID_IGNORE_CPUSET = 1 } }
    assert.equal(a .. " ", likwid({ "-c", "N:0", program "where_threads" }, ignoring, restricted).out)
  end)

  it("is one of the links, each of which leads to a tool", function()
    local names = require("lupe.files").list(support.root .. "/build/lib/lupe/likwid/bin")
    assert.is_true(#names >= 5)
    for _, name in ipairs(names) do
      contains(support.run({ support.likwid(name:sub(8)), "-h" }).out, "Usage: " .. name)
    end
  end)
end)

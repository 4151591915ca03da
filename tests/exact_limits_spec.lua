-- What the translator refuses, and how it fares with little privilege, little room and much to do.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local exact = require "exact"
local support = require "support"

local function refused(argv, cause, options)
  local run = exact.attempt(argv, options)
  assert.equal(125, run.status, run.err)
  assert.is_nil(run.counts)
  support.contains(run.err, cause)
  support.contains(run.err, "--source hardware")
end

local function executable(text, mode)
  local path = support.write(support.folder() .. "/program", text)
  support.run { "chmod", mode or "755", path }
  return path
end

local function program_of_32_bits()
  return exact.compile(
    ".globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80\n",
    ".s",
    { "gcc", "-m32", "-nostdlib", "-static" }
  )
end

local function is_root() return support.run({ "id", "-u" }).out == "0\n" end

describe("an instruction that the translator cannot follow", function()
  for _, case in ipairs {
    { "a load through gs", "mov rax, gs:[0]", "uses the gs segment" },
    { "wrgsbase", "wrgsbase rsp", "uses the gs segment" },
    { "arch_prctl on gs", "sys(arch_prctl, 0x1001, rsp)", "uses the gs segment" },
    { "int 0x80", "mov eax, 20; int 0x80", "a 32-bit system call (at 0x" },
    { "a far return", "push 0x23; push 0; retfq", "a far transfer" },
    { "the trap flag", "pushfq; or dword ptr [rsp], 0x100; popfq; nop; inc eax", "single-steps itself" },
    { "a claim on its memory", "sys(munmap, 0x8000000, 0x40000000)", "where the translator keeps its code" },
  } do
    it(
      "gives a message and no count: " .. case[1],
      function() refused({ exact.assemble(case[2] .. "; sys(exit, 0)") }, case[3]) end
    )
  end

  it(
    "does so in a child too",
    function() refused({ "sh", "-c", '"$0"; true', exact.assemble "mov rax, gs:[0]" }, "uses the gs segment") end
  )

  it("does no harm where it is not executed", function()
    local text = "xor eax, eax; jz 1f; mov rax, gs:[0]; int 0x80; .byte 6; 1: sys(exit, 0)"
    assert.equal(5, exact.same({ exact.assemble(text) }).counts.instructions)
  end)

  it("is named when the decoder does not know it and the CPU does", function()
    for _, bytes in ipairs {
      "0xc4, 0xe2, 0xf1, 0xb4, 0xc2", -- AVX-IFMA
      "0xc4, 0xe2, 0x73, 0x50, 0xc2", -- AVX-VNNI-INT8
      "0xd5, 0x10, 0x90", -- APX
      "0xc4, 0xe3, 0x7d, 0x00, 0xca, 0", -- vpermq without its W bit, which AMD ignores
    } do
      local program = exact.assemble(".byte " .. bytes .. "; sys(exit, 0)")
      if support.run({ program }).status == 0 then
        return refused({ program }, "an instruction that the translator does not know")
      end
      exact.same({ program }, { status = 132 })
    end
    pending "this CPU has no instruction that the decoder is known to lack"
  end)
end)

describe("a program that cannot be translated", function()
  local function own_program() return support.read(exact.assemble "sys(exit, 0)") end

  it("is refused at the start, with the cause", function()
    local text = own_program()
    refused({ program_of_32_bits() }, "is a 32-bit program")
    refused({ executable(text:sub(1, 18) .. "\183\0" .. text:sub(21)) }, "is built for another architecture")
    refused({ executable(text:sub(1, 100)) }, "is cut short")
    refused({ executable("#!" .. program_of_32_bits() .. "\n") }, "is a 32-bit program")
  end)

  it("gets a shell's status if it could not run natively either", function()
    local run = exact.attempt { executable "#!/absent\n" }
    assert.equal(127, run.status)
    support.contains(run.err, "interpreter")
  end)

  it("runs natively in mid-run, and the counts say that they lack it", function()
    local program = program_of_32_bits()
    if support.run({ program }).status ~= 7 then pending "this kernel runs no 32-bit programs" end
    local run = exact.same({ exact.program "processes", "exec", program }, { status = 7 })
    assert.equal(11, run.counts.flops_dp)
    support.contains(run.result.total.quality.flops_dp.incomplete, program .. " is a 32-bit program")
    support.contains(run.err, "ran natively")
  end)

  it("is one that starts in a sandbox which hides Lupe", function()
    local run = exact.same { exact.program "processes", "sandbox" }
    assert.equal(9, run.counts.flops_dp)
    support.contains(run.result.total.quality.flops_dp.incomplete, "sandbox")
  end)

  it("is one that gains privileges, and keeps them in mid-run", function()
    if not is_root() then pending "only root can make another user's setuid program" end
    local through, tree = support.ordinary_user()
    local options = { through = through, tree = tree, cwd = "/" }
    local program = executable(support.read(exact.assemble "sys(geteuid); sys(exit, rax)"), "4755")
    if support.run({ through[1], through[2], through[3], through[4], program }).status ~= 0 then
      pending "the scratch folder is mounted nosuid"
    end
    refused({ program }, "gains privileges", options)
    local run = exact.run({ "sh", "-c", program }, options)
    assert.equal(0, run.status)
    support.contains(run.result.total.quality.instructions.incomplete, "gains privileges")
  end)
end)

describe("the exact source", function()
  local function flops(options)
    local program = exact.assemble "addpd xmm0, xmm0; sys(exit, 0)"
    local document = support.perfctr({ "-g", "FLOPS_DP", "--source", "exact", "sh", "-c", program }, options)
    assert.is_nil((document.results[1].total.quality or {}).flops_dp)
    return document.results[1].total.counts.flops_dp
  end

  it("needs no privilege and no perf_event_open", function()
    local through, tree = support.ordinary_user()
    assert.equal(2, flops { through = through, tree = tree, cwd = "/" })
    table.insert(through, tree .. "/tests/programs/deny_perf")
    assert.equal(2, flops { through = through, tree = tree, cwd = "/" })
  end)

  it("has a timeline that adds up across an exec", function()
    local program = exact.program "processes"
    local document = support.perfctr {
      "-g",
      "FLOPS_DP",
      "--source",
      "exact",
      "-t",
      "10ms",
      program,
      "exec",
      program,
      "work",
      "50000000",
    }
    local sum = 0
    for _, interval in ipairs(document.timeline) do
      sum = sum + interval.total.counts.flops_dp
    end
    assert.equal(50000011, sum)
  end)

  it("shows active lanes in FLOPS_ACTIVE", function()
    if not exact.cpu_has "avx512f" then pending "this CPU has no AVX-512" end
    local program = exact.assemble "mov eax, 3; kmovw k1, eax; vaddpd zmm0{k1}, zmm0, zmm0; sys(exit, 0)"
    local total = support.perfctr({ "-g", "FLOPS_ACTIVE", program }).results[1].total
    assert.equal(25, total.metrics["Active DP lanes [%]"])
  end)

  it("has a column for each CPU of a pinned command", function()
    local a, b = support.two_cpus()
    if not b then pending "there is only one CPU" end
    local arguments = { "-g", "FLOPS_DP", "--source", "exact", "-C", b .. "," .. a }
    for _, word in ipairs { exact.program "processes", "first_thread_ends_first" } do
      table.insert(arguments, word)
    end
    local columns = support.perfctr(arguments).results[1].columns
    assert.same(
      { b, 20, a, 30 },
      { columns[1].cpu, columns[1].counts.flops_dp, columns[2].cpu, columns[2].counts.flops_dp }
    )
  end)
end)

describe("lupe --source exact", function()
  local function run(code)
    local outcome = support.lupe(
      { "--source", "exact", "-e", code },
      { env = { LIBRARY = exact.program "libtwice.so" } }
    )
    assert.equal(0, outcome.status, outcome.err)
    return outcome.out
  end
  local LIBRARY = [[
    local ffi = require "ffi"
    ffi.cdef "int compute(void);"
    local library = ffi.load(os.getenv "LIBRARY")
  ]]

  it("counts an FFI call between start and stop, and nothing else", function()
    local code = [[
      local counters, compute = lupe.counters { "flops_dp" }, library.compute
      compute()
      counters:start(); compute(); compute(); counters:stop()
      compute()
      counters:start(); compute()
      print(counters:stop().flops_dp)]]
    assert.equal("6\n", run(LIBRARY .. code))
  end)

  it("counts a compiled Lua function", function()
    local code = [[
      local function sum() local s = 0.5; for i = 1, 1e7 do s = s * 0.999 + 0.25 end; return s end
      print(lupe.measure { "FLOPS_DP", fn = sum }.counts.flops_dp)]]
    assert.near(2e7, tonumber(run(code)), 2000) -- the interpreter counts trips in floating point
  end)

  it("does not charge a native command with the translator's page faults", function()
    local code = [[
      local least = math.huge
      for _ = 1, 10 do least = math.min(least, lupe.measure { "page_faults", run = { "true" } }.counts.page_faults) end
      print(least)]]
    assert.near(tonumber((support.lua(code))), tonumber(run(code)), 10)
  end)

  it("can still measure a command", function()
    local code =
      'print(lupe.measure { "FLOPS_DP", source = "exact", run = { %q, "work", "77" } }.counts.flops_dp)'
    assert.equal("77\n", run(code:format(exact.program "processes")))
  end)
end)

describe("at some scale, the translator", function()
  local function scale(words, options)
    local run = exact.run({ exact.program "scale", unpack(words) }, options)
    assert.equal(0, run.status, run.err)
    return run
  end

  local function limited(kibibytes)
    return { through = { "sh", "-c", 'ulimit -v "$0" && exec "$@"', kibibytes } }
  end

  it("counts each of 500 threads, with or without a limit on address space", function()
    local wanted = { 0 }
    for i = 0, 499 do
      table.insert(wanted, 1000 + i)
    end
    for _, options in ipairs { {}, limited(1000000) } do
      local counted = exact.each(scale({ "threads_at_once", 500 }, options), "flops_dp")
      table.sort(counted)
      assert.same(wanted, counted)
    end
  end)

  -- The limit makes the cache small, so that it fills many times.
  it("empties its cache while threads run and signals come", function()
    for _, words in ipairs { { "much_code", 400000, 2 }, { "successors", 400000 } } do
      local run = scale(words, limited(1000000))
      assert.equal(tonumber(run.err:match "flops (%d+)"), run.counts.flops_dp)
    end
  end)

  it("leaves a program the address space that it limits itself to", function()
    exact.scene({ "scale", "limited", "itself" }, 200)
    local run = exact.run { "bash", "-c", 'ulimit -v 204800; "$0" limited; exit $?', exact.program "scale" }
    assert.same({ 0, 100 }, { run.status, run.counts.flops_dp })
  end)

  it(
    "names a limit that leaves it no room",
    function() refused({ exact.program "scale", "child" }, "ulimit -v", limited(50000)) end
  )
end)

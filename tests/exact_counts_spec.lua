-- Programs whose counts are known, or are taken in another way.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local exact = require "exact"
local support = require "support"

local function expect(wanted, counts)
  for kind, amount in pairs(wanted) do
    assert.equal(amount, counts[kind], kind)
  end
end

local function count(text, flags, kinds)
  return exact.same({ exact.assemble(text, flags) }, { kinds = kinds }).counts
end

local function stepped(argv)
  local run = support.run { exact.program "step", unpack(argv) }
  if run.status == 77 then pending "ptrace is not permitted here" end
  return tonumber(run.err)
end

describe("a program without libc", function()
  local LOOP = [[
      mov ecx, 1000
    1: addsd xmm0, [rip + data]
      mulps xmm1, xmm1
      call 2f
      dec ecx
      jnz 1b
      sys(exit, 0)
    2: ret
    .data
    data: .quad 0]]
  local COUNTS = {
    instructions = 6004,
    flops_dp = 1000,
    flops_sp = 4000,
    loads = 2000,
    load_bytes = 16000,
    stores = 1000,
    store_bytes = 8000,
    branches = 3000,
    conditional_branches = 1000,
    calls = 1000,
    system_calls = 1,
  }

  it("is counted to the instruction", function()
    expect(COUNTS, count(LOOP))
    expect(COUNTS, count(LOOP, { "-static-pie" }))
    assert.equal(6004, stepped { exact.assemble(LOOP) })
  end)

  it("is counted the same one quantity at a time", function()
    local program = exact.assemble(LOOP)
    for kind, amount in pairs(COUNTS) do
      assert.equal(amount, exact.run({ program }, { kinds = { kind } }).counts[kind], kind)
    end
  end)

  it(
    "may fill low memory with static data",
    function() expect(COUNTS, count(LOOP .. "\n.bss\n.skip 3 << 30")) end
  )

  it("is counted for every trip count of a short loop", function()
    local counts = count [[
        mov edx, 300
      1: mov ecx, edx
      2: addpd xmm0, xmm0
        dec ecx
        jnz 2b
        dec edx
        jnz 1b
        sys(exit, 0)]]
    expect({ flops_dp = 300 * 301, instructions = 4 + 3 * 300 + 3 * 300 * 301 / 2 }, counts)
  end)

  it(
    "may jump into the middle of an instruction",
    function()
      expect(
        { instructions = 11, flops_dp = 2, flops_sp = 4 },
        count "1: addpd xmm0, xmm0; not ebx; test ebx, ebx; jnz 1b + 1; sys(exit, 0)"
      )
    end
  )

  it("has counts past 2^32", function()
    local text = "mov ebx, 1100; 1: mov ecx, 1 << 22; lea rdi, [rip + data]; rep stosb; dec ebx; jnz 1b;"
    expect(
      { store_bytes = 1100 * 2 ^ 22, stores = 1100 },
      count(text .. "sys(exit, 0); .bss; data: .skip 1 << 22")
    )
  end)

  it("counts the elements that a string instruction did before its fault", function()
    local text = "lea rdi, [rip + data]; mov ecx, 9000; rep stosb; ud2; .bss; .balign 4096; data: .skip 4096"
    expect({ instructions = 2, store_bytes = 4096 }, exact.run({ exact.assemble(text) }).counts)
  end)

  it("may return by iretq", function()
    local text = [[
        mov rax, rsp; mov ecx, ss; push rcx; push rax; stc; pushfq; mov ecx, cs; push rcx
        lea rcx, [rip + 1f]; push rcx; clc; iretq; ud2
      1: sbb rax, rsp; inc eax; sys(exit, rax)]]
    expect({ instructions = 17 }, count(text))
  end)
end)

describe("AVX-512", function()
  if not exact.cpu_has "avx512vl" then
    return it("is counted", function() pending "this CPU has no AVX-512" end)
  end

  it("counts the full width, and the active lanes apart", function()
    local kinds = { "flops_dp", "flops_sp", "flops_dp_active", "flops_sp_active", "fp_dp_512" }
    local text = [[
        mov ecx, 1000; mov eax, 0xf007; kmovw k1, eax
      1: vfmadd231pd zmm0{k1}, zmm1, zmm2
        vaddpd ymm3{k1}{z}, ymm1, ymm2
        vmulps zmm4{k1}, zmm1, zmm2
        vaddsd xmm5{k1}, xmm1, xmm2
        vaddpd zmm20, zmm21, zmm22
        dec ecx; jnz 1b
        sys(exit, 0)]]
    local wanted = { flops_dp = 29000, flops_dp_active = 18000, flops_sp = 16000, flops_sp_active = 7000 }
    expect(wanted, count(text, nil, kinds))
  end)

  it("counts the bytes of the lanes that a gather or scatter selects", function()
    local counts = count [[
        lea rbx, [rip + data]; mov eax, 0x1b; kmovw k1, eax; kmovw k2, eax
        vgatherdpd zmm0{k1}, [rbx + ymm1 * 8]
        vpscatterdd [rbx + zmm1 * 4]{k2}, zmm0
        vpcmpeqd ymm2, ymm2, ymm2
        vgatherdps ymm3, [rbx + ymm1 * 4], ymm2
        sys(exit, 0)
      .data
      data: .skip 64]]
    expect({ loads = 2, load_bytes = 4 * 8 + 8 * 4, stores = 1, store_bytes = 4 * 4 }, counts)
  end)
end)

describe("a program with libc", function()
  it("has the instruction count that single-stepping gives", function()
    local wanted = stepped { "-b", exact.program "bracket", 10 }
    assert.is_true(wanted > 20000)
    assert.equal(wanted, tonumber(exact.run({ exact.program "bracket", 10 }).out))
  end)
end)

describe("the workloads in ../shared", function()
  local function measure(name, flags, arguments)
    local source = support.read(support.root .. "/../shared/workloads/" .. name .. ".c")
    if not source then pending "that folder is absent" end
    if not exact.cpu_has "fma" then pending "this CPU has no FMA" end
    local run = exact.same({ exact.compile(source, ".c", { "gcc", unpack(flags) }), unpack(arguments) })
    return run, tonumber(run.out:match "analytic_dp (%d+)")
  end

  it("have their analytic FLOPs", function()
    local run, flops = measure("matmul", { "-O2" }, { 3 })
    assert.equal(flops, run.counts.flops_dp)
    run, flops = measure("triad", { "-O3", "-mavx2", "-mfma" }, { 30000 })
    assert.equal(flops, run.counts.flops_dp)
  end)

  it("have them in each thread", function()
    local run, flops = measure("omp", { "-O3", "-mavx2", "-mfma", "-fopenmp" }, { 10, 20 })
    assert.same({ flops / 2, flops / 2 }, exact.each(run, "flops_dp"))
  end)

  it("have them within 0.5% in OpenBLAS", function()
    if support.run({ "pkg-config", "openblas" }).status ~= 0 then pending "OpenBLAS is not installed" end
    local run, flops = measure("dgemm", { "-O2", "-lopenblas" }, { 1 })
    assert.near(flops, run.counts.flops_dp, 0.005 * flops)
  end)
end)

-- The code that lupe bench generates: what it computes, and what it is said to count.
local harness = require "support.kernels"
local kernels = require "lupe.bench.kernels"
local support = require "support"
local trace = require "lupe.bench.trace"

local function nothing() end

-- What each family is meant to do, written apart from its description.
local MEANINGS = {
  load = nothing,
  clload = nothing,
  update = nothing,
  store = function(k) k.a = 3 end,
  clstore = function(k) k.a = 3 end,
  copy = function(k) k.a = k.b end,
  clcopy = function(k) k.a = k.b end,
  sum = function(k) k.sum = k.a + k.sum end,
  ddot = function(k) k.sum = k.a * k.b + k.sum end,
  daxpy = function(k) k.a = k.a + 3 * k.b end,
  stream = function(k) k.a = k.c + 3 * k.b end,
  triad = function(k) k.a = k.d + k.b * k.c end,
  divide = function(k) k.a = 1.7 / k.a end,
}
local BYTES = { sse = 16, neon = 16, avx = 32, avx512 = 64 }

local function lanes_of(kernel)
  local width = kernel.name:match "_(avx%d*)" or kernel.name:match "_(sse)" or kernel.name:match "_(neon)"
  return (BYTES[width] or kernel.element) / kernel.element
end

local function form_of(kernel, architecture)
  return { architecture = architecture, fma = kernel.name:find "_fma" ~= nil }
end

local function carried_names(description, form)
  local names = {}
  for i, entry in ipairs(trace.of(description, form).carried) do
    names[i] = entry.name
  end
  return names
end

local function built_in(architecture)
  local list = {}
  for _, entry in ipairs(kernels.list { architecture = architecture }) do
    local family = entry.name:match "^%l+"
    if
      (MEANINGS[family] or family == "peakflops") and (architecture ~= jit.arch or not entry.unavailable)
    then
      list[#list + 1] = kernels.find(entry.name, nil, { architecture = architecture })
    end
  end
  return list
end

-- A body of a few random statements, with shared values, swaps and dead code.
local function random_body()
  local names, lines =
    { "k.a", "k.b", "k.c", "k.sum", "k[1]", "k[2]", "t" }, { "local k = ...", "local t = k.b" }
  local function expression(depth)
    if depth == 0 or math.random(4) == 1 then
      return math.random(6) == 1 and tostring(math.random(3) / 2) or names[math.random(#names)]
    end
    local shapes = {
      "(%s + %s)",
      "(%s - %s)",
      "(%s * k.d / 8 + %s)",
      "(%s + 0.25 * %s)",
      "(%s / k.d + %s)",
      "(k.d * k.d + %s - %s)",
    }
    return shapes[math.random(#shapes)]:format(expression(depth - 1), expression(depth - 1))
  end
  for _ = 1, math.random(4) do
    lines[#lines + 1] = names[math.random(#names)] .. " = " .. expression(math.random(0, 2))
  end
  return assert(loadstring(table.concat(lines, "\n")))
end

for architecture, forms in pairs {
  x64 = { "", "sse", "avx", "fma", "avx_fma", "mem_avx512_fma" },
  arm64 = { "", "neon", "fma", "mem_neon_fma" },
} do
  describe("code for " .. architecture, function()
    local function search()
      local obstacle = harness.obstacle(architecture)
      if obstacle or architecture == "x64" and jit.arch ~= "x64" then
        pending(obstacle or "QEMU has no AVX-512")
      end
      return { architecture = architecture }
    end

    it("computes what each built-in kernel means", function()
      search()
      local list = built_in(architecture)
      assert.is_true(#list > 80)
      for i, outcome in ipairs(harness.run(architecture, list)) do
        local kernel, family = list[i], list[i].name:match "^%l+"
        local description, form =
          dofile("scripts/kernels/" .. family .. ".lua"), form_of(kernel, architecture)
        local body = MEANINGS[family] or function(k) description.body(k, form) end
        harness.check(kernel, outcome, body, carried_names(description, form), lanes_of(kernel))
      end
    end)

    it("computes what random descriptions mean", function()
      local where, list = search(), {}
      math.randomseed(8)
      for _ = 1, 150 do
        local description =
          { streams = { "a", "b", "c", "d" }, body = random_body(), unroll = 2 * math.random(3) }
        for _, form in ipairs(forms) do
          local exists, kernel = pcall(kernels.find, description, form ~= "" and form or nil, where)
          assert(exists or tostring(kernel):find "has no form", tostring(kernel))
          if exists and (architecture ~= jit.arch or not kernel.unavailable) then
            list[#list + 1], kernel.description = kernel, description
          end
        end
      end
      assert.is_true(#list > 300)
      for i, outcome in ipairs(harness.run(architecture, list)) do
        local description = list[i].description
        harness.check(list[i], outcome, description.body, carried_names(description, {}), lanes_of(list[i]))
      end
    end)

    it("touches only every so many elements with a stride", function()
      local where, list = search(), {}
      for _, stride in ipairs { 24, 512, 8192 } do
        where.stride = stride
        list[#list + 1] = kernels.find("daxpy", nil, where)
      end
      for i, outcome in ipairs(harness.run(architecture, list)) do
        harness.check(list[i], outcome, MEANINGS.daxpy, {}, 1)
      end
    end)

    it("runs the routines of the access test and of snippets", function()
      search()
      local list = {}
      for _, case in ipairs(require("lupe.bench.access").cases(architecture)) do
        list[#list + 1] = (architecture ~= jit.arch or not kernels.lacking(case.needs)) and case or nil
      end
      for _, code in
        ipairs(architecture == "x64" and { "mulpd xmm0, xmm1; add rbx, r15", "mov rbp, [rbp]" } or {
          "fmla v8.2d, v1.2d, v2.2d; add x19, x19, x29",
          "ldr x0, [x0]",
        })
      do
        local routines = require("lupe.bench.snippet").routines(code, architecture)
        assert.is_true(routines[2].sets >= 8)
        table.move(routines, 1, 2, #list + 1, list)
      end
      assert.equal(#list, #harness.run(architecture, list))
    end)
  end)
end

describe("the kernels", function()
  local function need_x64()
    if jit.arch ~= "x64" then pending "the exact source and LIKWID's names are those of x86-64" end
  end

  it("do the FLOPs, bytes and instructions that they claim, by the exact source", function()
    need_x64()
    local script = [[
      local ffi, kernels, assembler = require "ffi", require "lupe.bench.kernels", require "lupe.bench.assembler"
      local counters = lupe.counters { "flops_dp", "flops_sp", "load_bytes", "store_bytes", "instructions" }
      local memory, PASSES, REPEATS, checked = lupe.core.pages.map(2 ^ 16), 3, 4000, 0
      local function count(routine, arguments, repeats)
        collectgarbage "stop"
        jit.off()
        local before = counters:read {}
        counters:start()
        routine(arguments, repeats)
        local after = counters:stop()
        return setmetatable({}, { __index = function(_, name) return after[name] - (before[name] or 0) end })
      end
      for name in io.lines() do
        local kernel, at = kernels.find(name), memory:address()
        local code = assembler.load(kernel)
        local routine = ffi.cast("int (*)(uint64_t *, uint64_t)", code:address())
        local arguments = ffi.new("uint64_t[6]", PASSES * kernel.step, at, at + 8192, at + 16384, at + 24576, at + 32768)
        ffi.fill(ffi.cast("char *", at), 2 ^ 16, 0x3f)
        count(routine, arguments, 1)
        local few, many = count(routine, arguments, 1), count(routine, arguments, 1 + REPEATS)
        local single = kernel.type == "single"
        for quantity, claimed in pairs {
          flops_dp = single and 0 or PASSES * kernel.pass.flops,
          flops_sp = single and PASSES * kernel.pass.flops or 0,
          load_bytes = PASSES * kernel.pass.load_bytes,
          store_bytes = PASSES * kernel.pass.store_bytes,
          instructions = PASSES * kernel.pass.instructions + kernel.repeat_instructions,
        } do
          -- Rounding drops what the interpreter does differently from one call to the next.
          local counted = math.floor((many[quantity] - few[quantity]) / REPEATS + 0.5)
          assert(counted == claimed, ("%s: %s is %d, not %d"):format(name, quantity, counted, claimed))
        end
        checked = checked + 1
      end
      print(checked)]]
    local names = {}
    for i, kernel in ipairs(built_in "x64") do
      names[i] = kernel.name .. "\n"
    end
    local run = support.lupe(
      { "--source", "exact", "-e", script },
      { stdin = table.concat(names), timeout = 300 }
    )
    assert.same({ "", #names .. "\n" }, { run.err, run.out })
  end)

  it("have the textbook FLOPs and bytes for each update", function()
    for name, wanted in pairs {
      load = { 0, 8 },
      store_sp = { 0, 4 },
      copy_mem = { 0, 16 },
      update = { 0, 16 },
      sum = { 1, 8 },
      ddot_fma = { 2, 16 },
      daxpy_sp = { 2, 12 },
      stream = { 2, 24 },
      triad_fma = { 2, 32 },
      divide = { 1, 16 },
      clcopy = { 0, 16 },
    } do
      local properties = require("lupe.bench").describe(name)
      assert.same(wanted, { properties.flops, properties.bytes }, name)
    end
  end)

  it("include each of likwid-bench, with its streams, FLOPs and bytes", function()
    need_x64()
    local each =
      [[for k in $(/usr/bin/likwid-bench -a | sed -n 's/ - .*//p'); do /usr/bin/likwid-bench -l $k; done]]
    local listed = support.run({ "sh", "-c", each }).out
    if listed == "" then pending "likwid-bench is not installed" end
    local count = 0
    for name, streams, flops, bytes in
      listed:gmatch "Name: (%S+).-streams: (%d+).-Flops per element: (%d+)\nBytes per element: (%d+)"
    do
      local own = require("lupe.bench").describe(name)
      flops = name:find "^peakflops" and own.flops or flops
      assert.same(
        { tonumber(streams), tonumber(flops), tonumber(bytes) },
        { own.streams, own.flops, own.bytes },
        name
      )
      count = count + 1
    end
    assert.is_true(count >= 130)
  end)
end)

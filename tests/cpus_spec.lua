local lupe = require "lupe"
local support = require "support"

-- Numbered as Linux does on x86: the first thread of every core, and then the second ones.
local function machine(sockets, cores, threads, allowed)
  local topology = { cpus = {}, numa = {}, gpus = {} }
  for core = 0, sockets * cores - 1 do
    local socket = math.floor(core / cores)
    topology.numa[socket + 1] = { id = 2 * socket }
    for thread = 0, threads - 1 do
      local id = thread * sockets * cores + core
      table.insert(topology.cpus, {
        id = id,
        core = core,
        socket = socket,
        die = socket,
        cache = socket,
        numa = 2 * socket,
        allowed = not allowed or allowed[id] == true,
      })
    end
  end
  return topology
end

local function resolve(expression, topology, logical)
  return table.concat(
    lupe.cpus(expression, { topology = topology or machine(2, 2, 2), logical = logical }),
    ","
  )
end

describe("a CPU list", function()
  for expression, expected in pairs {
    ["0,2-3"] = "0,2,3",
    ["3-0"] = "3,2,1,0",
    ["0,0,0"] = "0,0,0",
    ["S0:0-2"] = "0,1,4",
    ["L:S1:3,0"] = "7,2",
    ["N"] = "0,4,1,5,2,6,3,7",
    ["S0"] = "0,4,1,5",
    ["M1"] = "2,6,3,7",
    ["C1:0"] = "2",
    ["D0:1"] = "1",
    ["E:S1"] = "2,6,3,7",
    ["E:N:3"] = "0,4,1",
    ["E:N:4:1:2"] = "0,1,2,3",
    ["E:N:4:2:4"] = "0,4,2,6",
    ["E:N:2:1:2:1"] = "4,5",
    ["S:scatter"] = "0,2,1,3,4,6,5,7",
    ["S:scatter:4"] = "0,2,1,3",
    ["S:balanced:4"] = "0,4,2,6",
    ["S:balanced:3"] = "0,4,2",
    ["S:cbalanced:4"] = "0,1,2,3",
    ["M:cbalanced:6"] = "0,4,1,2,6,3",
    ["S0:0@S1:0"] = "0,2",
    ["7@E:S0:2@M:scatter:2"] = "7,0,4,0,2",
    [" s0:0 , 1\r\n"] = "0,1",
  } do
    it(("%q is %s"):format(expression, expected), function() assert.equal(expected, resolve(expression)) end)
  end

  for expression, message in pairs {
    [""] = "an entry is empty",
    ["0,"] = "an entry is empty",
    ["0@"] = "an entry is empty",
    ["0,x"] = "'x' is neither a number nor a range",
    ["-1"] = "neither a number nor a range",
    ["0 1"] = "separated by commas",
    ["0-8"] = "CPU 8 is not among those that this process may use (0-7)",
    ["0-99999999999"] = "8192 entries at most",
    ["N:8"] = "N has only 8 CPUs",
    ["S2"] = "The domains here are N, S0, S1, D0, D1, C0, C1, M0, M1.",
    ["G0"] = "there is no domain 'G0'",
    ["L:0-3"] = "L: takes a domain and a list",
    ["E:N:9"] = "N has only 8 CPUs",
    ["E:N:5:1:2"] = "reaches entry 8",
    ["E:N:4:1"] = "chunk and stride come together",
    ["E:N:0"] = "the count must be a number from 1",
    ["E:N:4:2:1"] = "CPUs would repeat",
    ["S:scatter:9"] = "there are only 8",
    ["S:scater"] = "Did you mean scatter?",
    ["S0:scatter"] = "TYPE is one of",
  } do
    it(
      ("%q is refused"):format(expression),
      function() support.contains(support.failure(resolve, expression), message) end
    )
  end

  it("may be a Lua list or a number", function()
    assert.equal("3,1", resolve { 3, 1 })
    assert.equal("5", resolve(5))
  end)

  it("keeps the system's numbers in a restricted mask, unless LIKWID's reading is asked for", function()
    local restricted = machine(2, 2, 2, { [2] = true, [3] = true, [6] = true })
    assert.equal("2,3,6", resolve("N:0-2", restricted))
    assert.equal("2,6,3", resolve("S1", restricted))
    assert.equal("2,3", resolve("0-1", restricted, true))
    assert.equal("0,1", resolve("0-1", nil, true))
    support.contains(support.failure(resolve, "0-1", restricted), "N:0-2 counts within them")
    support.contains(support.failure(resolve, "S0", restricted), "S0 holds no CPU that this process may use")
  end)

  it("says how to reach a CPU that the kernel isolates", function()
    local root = require("support.machines").two_sockets { ["/sys/devices/system/cpu/isolated"] = "6-7" }
    local code = [[
      local topology = lupe.topology()
      for _, cpu in ipairs(topology.cpus) do cpu.allowed = cpu.id < 6 end
      print(select(2, pcall(lupe.cpus, "7", { topology = topology })).hint)]]
    support.contains(support.lua(code, { env = { LUPE_SYSROOT = root } }), "`taskset -c 0-7 lupe ...`")
  end)

  it("names the CPUs near a GPU", function()
    local topology = machine(2, 2, 2)
    topology.gpus = { { cpus = { 2, 3, 6, 7 } }, { cpus = { 2, 3, 6, 7 } }, { cpus = { 0, 1, 4, 5 } } }
    assert.equal("2,3", resolve("G1:0-1", topology))
    assert.equal("2,0,3", resolve("G:scatter:3", topology))
  end)
end)

describe("on random machines #fuzz", function()
  local function each_machine(check)
    math.randomseed(7)
    for _ = 1, support.rounds(150) do
      local allowed, total = { [0] = true }, 0
      for id = 1, 127 do
        allowed[id] = math.random() < 0.7
      end
      local topology = machine(math.random(4), math.random(8), math.random(4), allowed)
      for _, cpu in ipairs(topology.cpus) do
        total = total + (cpu.allowed and 1 or 0)
      end
      check(topology, total, allowed)
    end
  end

  it("every counted form gives that many distinct, allowed CPUs", function()
    each_machine(function(topology, total, allowed)
      local count = math.random(total)
      for _, form in ipairs { "E:N:", "S:scatter:", "M:balanced:", "C:cbalanced:" } do
        local list, seen = lupe.cpus(form .. count, { topology = topology }), {}
        assert.equal(count, #list)
        for _, cpu in ipairs(list) do
          assert(allowed[cpu] and not seen[cpu])
          seen[cpu] = true
        end
        assert.same(list, lupe.cpus(lupe.cpus.format(list), { topology = topology }))
      end
    end)
  end)

  it("entries of a domain use every core before any twice", function()
    each_machine(function(topology, total)
      local core_of, uses, most = {}, {}, 0
      for _, cpu in ipairs(topology.cpus) do
        core_of[cpu.id] = cpu.core
      end
      for _, cpu in ipairs(lupe.cpus("N:0-" .. total - 1, { topology = topology })) do
        uses[core_of[cpu]] = (uses[core_of[cpu]] or 0) + 1
        assert(uses[core_of[cpu]] >= most)
        most = uses[core_of[cpu]]
      end
    end)
  end)

  it("any text gives allowed CPUs or a clear error", function()
    local pieces = {
      "0",
      "1",
      "3",
      "12",
      "-",
      ",",
      ":",
      ":",
      "@",
      "N",
      "S",
      "S0",
      "M1",
      "E",
      "L",
      "scatter",
      "balanced",
      " ",
      "%",
      "\0",
    }
    each_machine(function(topology, _, allowed)
      for _ = 1, 40 do
        local words = {}
        for i = 1, math.random(7) do
          words[i] = pieces[math.random(#pieces)]
        end
        local ok, list = pcall(lupe.cpus, table.concat(words), { topology = topology })
        assert(ok and #list > 0 or lupe.errors.is(list), tostring(list))
        for _, cpu in ipairs(ok and list or {}) do
          assert(allowed[cpu])
        end
      end
    end)
  end)
end)

describe("the topology", function()
  it("holds the CPUs that this process may use", function()
    local list = lupe.cpus "N"
    table.sort(list)
    assert.same(lupe.pin.allowed(), list)
  end)

  it("is not loaded for a plain list", function()
    local code = "lupe.cpus(%d) print(io.open('/proc/self/maps'):read('*a'):find('hwloc') ~= nil)"
    assert.equal("false\n", (support.lua(code:format((support.two_cpus())))))
  end)

  it("follows hwloc's variables, and leaves none behind", function()
    local env = { HWLOC_SYNTHETIC = "pack:2 [numa] l3:2 core:2 pu:2" }
    local code = "print(lupe.cpus.format(lupe.cpus 'C:scatter:4@M1:0-1@15'), os.getenv 'HWLOC_PLUGINS_PATH')"
    assert.equal("0,4,8,12,8,10,15\tnil\n", (support.lua(code, { env = env })))
  end)
end)

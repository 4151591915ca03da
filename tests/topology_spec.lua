local cjson = require "cjson"
local machines = require "support.machines"
local support = require "support"

local contains, null = support.contains, cjson.null
local SYNTHETIC = { HWLOC_SYNTHETIC = "pack:2 [numa] die:2 l3:1(size=8MiB) core:2 pu:2" }

local function output(env, ...)
  local run = support.lupe({ "topology", ... }, { env = env })
  assert.equal(0, run.status, run.err)
  return run.out
end

local function document(env, ...) return cjson.decode(output(env, "--json", ...)) end
local function built(changes) return { LUPE_SYSROOT = machines.two_sockets(changes) } end

local column = support.column

local function refusal(arguments, env)
  local run = support.lupe({ "topology", unpack(arguments) }, { env = env })
  assert.same({ 1, "" }, { run.status, run.out })
  return run.err
end

local function likwid(env, ...) return support.run({ support.likwid "topology", ... }, { env = env }).out end

describe("lupe topology", function()
  it("finds threads, cores, sockets, caches and nodes", function()
    local found = document(built())
    assert.same({ 0, 4, 1, 5, 2, 6, 3, 7 }, column(found.cpus, "id"))
    assert.same(
      { id = 6, thread = 1, core = 2, die = 1, socket = 1, cache = 1, numa = 1, kind = null, allowed = true },
      found.cpus[6]
    )
    assert.same({
      level = 3,
      type = "unified",
      size = 2 ^ 23,
      line_size = 64,
      ways = 8,
      sets = 16384,
      inclusive = null,
      cpus = { 2, 3, 6, 7 },
    }, found.caches[10])
    assert.same({ { 0, 4, 1, 5 }, { 2, 6, 3, 7 }, {} }, column(found.numa, "cpus"))
    assert.same({ { 10, 21, 14 }, { 21, 10, 24 }, { 14, 24, 10 } }, column(found.numa, "distances"))
    assert.same(
      { 2 ^ 32, 2 ^ 30, { 0, 1, 4, 5 } },
      { found.numa[3].size, found.numa[3].free, found.numa[3].near }
    )
  end)

  it("gives no CPUs to a node of memory alone, whatever its number", function()
    local node = "/sys/devices/system/node/node"
    local found = document(built {
      [node .. "0/cpumap"] = "00000000",
      [node .. "0/cpulist"] = "",
      [node .. "2/cpumap"] = "00000033",
      [node .. "2/cpulist"] = "0-1,4-5",
    })
    assert.same({ {}, { 2, 6, 3, 7 }, { 0, 4, 1, 5 } }, column(found.numa, "cpus"))
  end)

  it("leaves out offline CPUs, and names them", function()
    local env = built { ["/sys/devices/system/cpu/online"] = "1-3,5-6" }
    local found = document(env)
    assert.same({ 1, 5, 2, 6, 3 }, column(found.cpus, "id"))
    assert.same({ 3, { 0, 4, 7 } }, { found.cores, found.offline })
    contains(output(env), "Offline CPUs: 0,4,7")
  end)

  it("keeps cores without a third cache level out of the other cores' domain", function()
    local changes = {}
    for _, id in ipairs { 2, 3, 6, 7 } do
      changes[("/sys/devices/system/cpu/cpu%d/cache/index2/shared_cpu_map"):format(id)] = false
    end
    assert.same({ 0, 0, 0, 0, 1, 1, 2, 2 }, column(document(built(changes)).cpus, "cache"))
  end)

  it("names the kinds of core", function()
    local changes = { ["/sys/devices/cpu_core/cpus"] = "0-1,4-5", ["/sys/devices/cpu_atom/cpus"] = "2-3,6-7" }
    for id = 0, 7 do
      changes[("/sys/devices/system/cpu/cpu%d/cpufreq/cpuinfo_max_freq"):format(id)] = id % 4 < 2 and 5000000
        or 3900000
    end
    assert.same({
      { id = 0, name = "efficiency", max_frequency = 3.9e9, cpus = { 2, 3, 6, 7 } },
      { id = 1, name = "performance", max_frequency = 5e9, cpus = { 0, 1, 4, 5 } },
    }, document(built(changes)).kinds)
  end)

  it("finds GPUs with their nearest CPUs, but no board's VGA chip", function()
    local changes =
      { ["/proc/driver/nvidia/gpus/0000:b7:00.0/information"] = "Model: \t\t Test <GPU>\nIRQ: 7" }
    for address, device in pairs {
      ["0000:b7:00.0"] = { "0x030200", "0x10de", "2-3,6-7" },
      ["0000:03:00.0"] = { "0x030000", "0x1a03", "0-1,4-5" },
      ["0000:00:02.0"] = { "0x030000", "0x8086", "0-7" },
      ["0000:1b:00.0"] = { "0x120000", "0x1002", "" },
      ["0000:1b:00.1"] = { "0x040300", "0x1002", "0-7" },
    } do
      for i, name in ipairs { "class", "vendor", "local_cpulist" } do
        changes[("/sys/bus/pci/devices/%s/%s"):format(address, name)] = device[i]
      end
    end
    local env = built(changes)
    local found = {}
    for i, gpu in ipairs(document(env).gpus) do
      found[i] = {
        id = gpu.id,
        address = gpu.address,
        vendor = gpu.vendor,
        name = gpu.name,
        numa = gpu.numa,
        cpus = gpu.cpus,
      }
    end
    assert.same({
      {
        id = 0,
        address = "0000:1b:00.0",
        vendor = "AMD",
        name = null,
        numa = null,
        cpus = { 0, 4, 1, 5, 2, 6, 3, 7 },
      },
      {
        id = 1,
        address = "0000:b7:00.0",
        vendor = "NVIDIA",
        name = "Test <GPU>",
        numa = 1,
        cpus = { 2, 6, 3, 7 },
      },
    }, found)
    assert.equal("2,3\n", support.lupe({ "pin", "-p", "-c", "G1:0-1" }, { env = env }).out)
    local picture = support.folder() .. "/node.svg"
    output(env, "-o", picture)
    contains(support.read(picture), ">GPU 1: Test &lt;GPU&gt; at 0000:b7:00.0, near CPUs 2-3,6-7<")
  end)

  it("asks NVIDIA's driver only with -G", function()
    local env = built()
    env.LD_LIBRARY_PATH, env.STUB_GPUS = support.root .. "/build/tests/nvml", "HA"
    assert.same({}, document(env).gpus)
    local found = document(env, "-G").gpus
    assert.same({ 0, 1 }, column(found, "index"))
    assert.is_true(found[2].memory > 0 and found[2].max_clock > 0)
    contains(likwid(env, "-G"), "GPU count:\t\t2\n")
  end)

  it("marks the CPUs outside the mask, for an ordinary user too", function()
    local first = support.two_cpus()
    local through, tree = support.ordinary_user()
    local run = support.lupe(
      { "topology", "--json", "-C" },
      { through = { "taskset", "-c", first, unpack(through) }, tree = tree }
    )
    local found = cjson.decode(run.out)
    for _, cpu in ipairs(found.cpus) do
      assert.equal(cpu.id == first, cpu.allowed)
    end
    assert.equal(tonumber(support.run({ "getconf", "_NPROCESSORS_ONLN" }).out), #found.cpus)
    assert.is_true(found.clock > 1e8 and found.clock < 1e10)
  end)

  it("writes CSV by CPU and by cache", function()
    contains(
      output(SYNTHETIC, "-O"),
      "id,thread,core,die,socket,cache,numa,kind,allowed\n0,0,0,0,0,0,0,,true\n"
    )
    contains(output(SYNTHETIC, "-O"), "\n15,1,7,3,1,3,1,,true\n")
    contains(output(built(), "-O", "-c"), '\n3,unified,8388608,64,8,16384,,"2-3,6-7"\n')
  end)

  it("draws a cluster's cache once where a socket takes several strips", function()
    local picture = output({ HWLOC_SYNTHETIC = "pack:1 l3:1 l2:7 l1:3 core:1 pu:1" }, "-g")
    assert.equal(7, select(2, picture:gsub("│ +L2 ", "")))
  end)

  it("draws every CPU once, in lines of equal length that fit", function()
    for _, shape in ipairs {
      "pack:1 core:1 pu:1",
      "pack:2 [numa] l3:3 l2:5 core:1 pu:2",
      "pack:1 l3:1 core:37 pu:4",
    } do
      local machine = { HWLOC_SYNTHETIC = shape }
      local picture, width = output(machine, "-g"), nil
      local numbers = {}
      for line in picture:gmatch "[^\n]+" do
        if line:find "^│" then
          local length = #line:gsub("[\128-\191]", "")
          width = width or length
          assert.equal(width, length)
          for number in (line:find "%a" and "" or line):gmatch "%d+" do
            numbers[#numbers + 1] = tonumber(number)
          end
        end
      end
      assert.is_true(width <= 120)
      assert.same(column(document(machine).cpus, "id"), numbers)
    end
  end)

  it("refuses what it cannot know or load", function()
    contains(refusal({ "-C" }, SYNTHETIC), "only on the running machine")
    contains(
      refusal({}, { HWLOC_SYNTHETIC = "nonsense" }),
      "cannot load the machine that HWLOC_SYNTHETIC names"
    )
    contains(
      refusal({}, { HWLOC_XMLFILE = support.write(support.folder() .. "/empty.xml", "") }),
      "no topology"
    )
    contains(refusal({}, { LUPE_SYSROOT = support.folder() }), "holds no sys folder")
    contains(refusal { "caches" }, "unexpected word 'caches'")
  end)
end)

describe("a saved topology", function()
  local path = support.folder() .. "/node.xml"
  output(SYNTHETIC, "--save", path)
  local xml = support.read(path)
  local function changed(content) return support.write(support.folder() .. "/node.xml", content) end

  it("shows as the machine did, however an editor saved it", function()
    local expected = output(SYNTHETIC, "--json")
    for _, content in ipairs { xml, "\239\187\191" .. xml:gsub("\n", "\r\n"), "\n\n" .. xml .. "\n\n" } do
      assert.equal(expected, output(nil, "--json", "-i", changed(content)))
    end
  end)

  it("is refused with its cause if it is damaged", function()
    contains(refusal { "-i", changed((xml:gsub('version="2.0"', 'version="3.0"'))) }, "hwloc 3's format")
    contains(refusal { "-i", changed("\255\254" .. xml:gsub(".", "%0\0")) }, "UTF-16")
    contains(
      refusal { "-i", changed((xml:gsub(' complete_cpuset="%w+"', "", 1))) },
      "a Machine lacks complete_cpuset"
    )
    contains(refusal { "-i", support.folder() }, "it is a folder")
    contains(refusal { "-i", "/dev/zero" }, "no topology")
    math.randomseed(11)
    for _ = 1, 12 do
      contains(refusal { "-i", changed(xml:sub(1, math.random(#xml - 5))) }, "cannot read the topology in")
    end
  end)

  it("stands in for this machine only while it is true of it", function()
    local env = { XDG_STATE_HOME = support.folder() }
    local real = document(env)
    local file = support.run({ support.likwid "genTopoCfg" }, { env = env }).out:match "in (.*)\n"
    local saved = support.read(file)
    assert.same(real.cpus, document(env).cpus)
    local marked = saved:gsub('cache_linesize="%d+"', 'cache_linesize="4"')
    support.write(file, marked)
    assert.equal(4, document(env).caches[1].line_size)
    for _, stale in ipairs {
      marked:gsub('"LupeStamp" value="', "%0other"),
      marked:sub(1, 900),
      xml,
      "cpuinfo = 1",
    } do
      support.write(file, stale)
      assert.same(real.caches, document(env).caches)
    end
  end)
end)

describe("likwid-topology", function()
  it("prints LIKWID's labels", function()
    local text = likwid(built(), "-c", "-g")
    for _, part in ipairs {
      "CPU name:\tTest CPU\n",
      "Sockets:\t\t2\nCPU dies:\t\t2\nCores per socket:\t2\nThreads per core:\t2\n",
      "\n6               1             2           1          1             *\n",
      "Socket 1:\t\t( 2 6 3 7 )\n",
      "Level:\t\t\t1\nSize:\t\t\t32 kB\nType:\t\t\tData cache\nAssociativity:\t\t8\nNumber of sets:\t\t64\n",
      "Shared by threads:\t4\nCache groups:\t\t( 0 4 1 5 ) ( 2 6 3 7 )\n",
      "Domain:\t\t\t1\nProcessors:\t\t( 2 6 3 7 )\nDistances:\t\t21 10 24\nFree memory:\t\t1024.0 MB\n",
      "| |  2 6  | |  3 7  | |\n",
    } do
      contains(text, part)
    end
    contains(likwid(built(), "-O"), "STRUCT,Sockets,2,,,\nSocket 0:,0,4,1,5,\n")
  end)
end)

describe("each recorded machine", function()
  local expectations = support.read(machines.recorded_folder .. "expected.json")
  if not expectations then return pending "the recorded machines are absent" end
  for name, expected in pairs(cjson.decode(expectations)) do
    it(name .. " has hwloc's counts, in every format", function()
      local env = machines.recorded(name)
      local found = document(env)
      local counts =
        { pus = 0, cores = 0, packages = 0, l3 = 0, numa = 0, gpus = #found.gpus, cpukinds = #found.kinds }
      local seen = {}
      local function count(kind, id)
        counts[kind], seen[kind .. id] = counts[kind] + (seen[kind .. id] and 0 or 1), true
      end
      for _, cpu in ipairs(found.cpus) do
        if cpu.allowed then -- hwloc's counts are of what the cgroup allows
          count("pus", cpu.id)
          count("cores", cpu.core)
        end
      end
      for _, node in ipairs(found.numa) do
        if node.allowed then count("numa", node.id) end
      end
      for _, cache in ipairs(found.caches) do
        counts.l3 = counts.l3 + (cache.level == 3 and 1 or 0)
      end
      counts.packages = found.sockets
      if counts.pus < #found.cpus then
        counts.packages, counts.l3 = nil, nil
      end
      for key, value in pairs(counts) do
        assert.equal(expected[key], value, key)
      end
      contains(output(env, "-g", "-c"), "Socket " .. found.sockets - 1)
      contains(likwid(env, "-g", "-c"), "NUMA domains:\t\t" .. #found.numa)
      local picture = support.folder() .. "/node.svg"
      output(env, "-o", picture)
      assert.equal(found.sockets, select(2, support.read(picture):gsub('class="socket"', "")))
    end)
  end
end)

-- tests/nvml/stub.c says what its GPUs report.
local support = require "support"
local sysfs = require "support.sysfs"

local function with(gpus, more)
  local env = more or {}
  env.LD_LIBRARY_PATH, env.STUB_GPUS = support.root .. "/build/tests/nvml", gpus
  return { env = env }
end

-- A sensor is read just before the work and just after, so its span lies between the work's time and Lupe's own.
local function is_rate(wanted, value, work_time, lupe_time)
  support.between(0.999 * wanted, value, 1.001 * wanted * lupe_time / work_time)
end

local last_run_time

local function perfctr(gpus, ...)
  local words = { ... }
  local document
  table.move({ "sleep", "0.25" }, 1, 2, #words + 1, words)
  last_run_time, document = support.timed(support.perfctr, words, with(gpus))
  return unpack(document.results)
end

local null = require("cjson").null

describe("lupe.gpu", function()
  it("describes each GPU, and leaves out what one does not tell", function()
    local out = support.lua(
      "print(lupe.json.encode { lupe.gpu.find()[2], lupe.gpu.read(1), lupe.gpu.find()[3] })",
      with "HPX"
    )
    local device, state, lost = unpack((require("lupe.json").decode(out)))
    assert.same({
      index = 1,
      name = "Stub P100",
      uuid = "GPU-00000001",
      address = "0000:36:00.0",
      capability = "6.0",
      cpus = { 1 },
      memory = 80 * 2 ^ 30,
      max_clock = 1979e6,
      max_memory_clock = 2619e6,
      power_limit = 250,
      has_activity = false,
    }, device)
    assert.same({
      clock = 1500e6,
      memory_clock = 2600e6,
      power = 200,
      temperature = 61,
      utilization = 91,
      memory_utilization = 30,
      memory_used = 1e10,
    }, state)
    assert.equal("GPU is lost", lost.problem)
  end)

  it("agrees with NVIDIA's header", function()
    local compile = {
      "cc",
      "-std=c11",
      "-fsyntax-only",
      "-w",
      "-I.",
      "-isystem",
      "/usr/local/cuda/include",
      "tests/nvml/layout.c",
    }
    if not support.run({ "cc", "-M", unpack(compile, 4) }).out:find " /%S*/nvml%.h" then
      pending "nvml.h is not installed"
    end
    assert.same({ status = 0, out = "", err = "" }, support.run(compile))
  end)
end)

describe("lupe perfctr -W", function()
  it("gives each listed GPU a column, beside the columns of CPUs", function()
    local os_entry, entry = perfctr("HHH", "-C", "N:0", "-g", "OS", "-G", "2,0", "-W", "flops_dp")
    assert.is_number(os_entry.columns[1].cpu)
    assert.same({ "GPU_FLOPS", 2, 0 }, { entry.group, entry.columns[1].gpu, entry.columns[2].gpu })
    local first = entry.columns[1].metrics
    assert.same({ 13, 14, 15, 7, 6 }, {
      first["FP64 activity [%]"],
      first["FP32 activity [%]"],
      first["FP16 activity [%]"],
      first["Tensor activity [%]"],
      first["Integer activity [%]"],
    })
    assert.same(
      { 12, "hardware" },
      { entry.total.metrics["FP64 activity [%]"], entry.sources.gpu_fp64_activity }
    )
  end)

  it("sums energy and averages levels; a GPU without a counter has its power summed, and marked", function()
    local entry = perfctr("AP", "-W", "ENERGY")
    for watts, column in pairs { [100] = entry.columns[1], [200] = entry.columns[2], [300] = entry.total } do
      is_rate(watts, column.metrics["GPU power [W]"], entry.total.time, last_run_time)
    end
    assert.same(
      { 1450, 60.5 },
      { entry.total.metrics["GPU clock [MHz]"], entry.total.metrics["GPU temperature [C]"] }
    )
    assert.is_nil(entry.columns[1].quality)
    support.contains(entry.columns[2].quality["GPU energy [J]"].substitute, "power readings")
  end)

  it(
    "keeps each GPU's column in a timeline, under rotation and for a given time",
    support.undisturbed(function()
      local function check(entry)
        assert.same({ 0, 1 }, { entry.columns[1].gpu, entry.columns[2].gpu })
        assert.near(200, entry.columns[2].metrics["GPU power [W]"], 40)
        assert.near(300, entry.total.metrics["GPU power [W]"], 60)
      end
      local function run(...) return support.perfctr({ "-W", "ENERGY", ... }, with "HA") end
      check(run("-C", "N:0", "-t", "200ms", "sleep", "0.25").timeline[1])
      check(run("-W", "MEM", "-T", "200ms", "sleep", "0.25").results[1])
      check(run("-S", "200ms").results[1])
      local csv = support.lupe({ "perfctr", "-W", "ENERGY", "-t", "10ms", "-O", "true" }, with "HA")
      support.contains(csv.out, ",GPU_ENERGY,GPU 1,,")
      support.contains(csv.err, "period of 0.1 s")
    end)
  )

  it("gives memory and PCIe traffic", function()
    local memory, pcie = perfctr("HA", "-W", "MEM", "-W", "PCIE")
    local function has(entry, column, label, wanted)
      is_rate(wanted, entry.columns[column].metrics[label], entry.total.time, last_run_time)
    end
    has(memory, 1, "GPU memory bandwidth [MBytes/s]", 0.1 * 5120 / 8 * 2 * 2619)
    has(pcie, 1, "PCIe send bandwidth [MBytes/s]", 20 * 2 ^ 20 / 1e6)
    has(pcie, 2, "PCIe receive bandwidth [MBytes/s]", 3001 * 1024 / 1e6)
    assert.near(
      21 / 20,
      pcie.columns[1].counts.gpu_pcie_received_bytes / pcie.columns[1].counts.gpu_pcie_sent_bytes,
      1e-6
    )
    assert.equal(10, memory.columns[2].metrics["GPU memory in use [GBytes]"])
  end)

  it("has no total where one GPU lacks a count, and no zero", function()
    local entry, links = perfctr("HA", "-W", "UTILIZATION", "-W", "NVLINK")
    assert.same(
      { 1, 91 },
      { entry.columns[1].counts.gpu_utilization, entry.columns[2].counts.gpu_utilization }
    )
    assert.same({ 2, null, null }, {
      entry.columns[1].counts.gpu_sm_activity,
      entry.columns[2].counts.gpu_sm_activity,
      entry.total.counts.gpu_sm_activity,
    })
    support.contains(entry.missing["SM activity [%]"], "GPU 1 has no activity counters")
    support.contains(links.missing.gpu_nvlink_sent_bytes, "Not Supported")
  end)

  it(
    "gives nothing for a span below the sensors' period, or when a GPU is lost",
    support.undisturbed(function()
      local code =
        'local r = lupe.measure { "GPU_ENERGY", "GPU_FLOPS", fn = function() end } print(next(r.counts), r.missing.gpu_clock)'
      support.contains(support.lua(code, with "H"), "nil\tthe time was shorter")
      local flag = support.folder() .. "/lost"
      local document = support.perfctr(
        { "-W", "ENERGY", "sh", "-c", "touch $STUB_LOST; " .. support.await_wakeups("others", 2) },
        with("H", { STUB_LOST = flag })
      )
      support.contains(document.results[1].missing.gpu_energy, "GPU is lost")
      support.contains(document.results[1].missing.gpu_clock, "GPU is lost")
    end)
  )

  it("takes a user's group, works from Lua, and survives a file", function()
    local folder = support.folder()
    support.write(
      folder .. "/groups/GPU_MINE.lua",
      'return { metrics = { { "Sum", function(c) return c.gpu_fp64_activity + c.gpu_fp32_activity end } } }'
    )
    local run = support.lupe(
      { "perfctr", "-G", "1", "-W", "mine", "sleep", "0.15" },
      with("HH", { LUPE_PATH = folder })
    )
    assert.matches("Source +GPU 1\n.*\nSum +25\n", run.out)
    local code = [[
      lupe.measure({ "OS", "GPU_FLOPS", gpus = { 1 }, fn = function() lupe.command.idle(0.15) end }):save(arg[1])
      local r = lupe.load(arg[1])
      print(#r.gpus, r.gpus[1].gpu, r.gpus[1].counts.gpu_tensor_activity)]]
    assert.equal("1\t1\t6\n", support.lupe({ "-e", code, folder .. "/r.json" }, with "HH").out)
  end)

  it("names the source of a count that only some GPUs have", function()
    local entry = support.perfctr({ "-W", "FLOPS", "sleep", "0.2" }, with "HA").results[1]
    assert.equal("hardware", entry.sources.gpu_fp64_activity)
    support.contains(entry.missing.gpu_fp64_activity, "GPU 1")
  end)

  it("refuses in one line without a driver, a GPU or the counters, and does not start the command", function()
    for message, options in pairs {
      ["driver is not loaded"] = with("H", { STUB_FAILURE = "9" }),
      ["driver does not start (Unknown Error)"] = with("H", { STUB_FAILURE = "18" }),
      ["finds no GPU"] = with "",
      ["came with the Hopper generation"] = with "A",
      ["GPU is lost"] = with "X",
    } do
      local run = support.lupe({ "perfctr", "-G", "0", "-W", "FLOPS", "echo", "ran" }, options)
      assert.same({ 125, "" }, { run.status, run.out })
      assert.matches("^[^\n]*\n$", run.err)
      support.contains(run.err, message)
    end
  end)

  it(
    "listens with no command, and writes a timeline",
    support.undisturbed(function()
      local tree = sysfs.machine()
      local entry = tree:json("perfctr -W FLOPS -S 150ms --json", with "HH").results[1]
      assert.equal(12, entry.columns[2].counts.gpu_fp64_activity)
      local timeline = tree:json("perfctr -W ENERGY -t 200ms --json sleep 0.45", with "H").timeline
      assert.near(100, timeline[2].total.metrics["GPU power [W]"], 20)
      assert.equal(1400, timeline[2].total.metrics["GPU clock [MHz]"])
    end)
  )

  it(
    "keeps the power right under rotation, whose last turn is too short for the sensor",
    support.undisturbed(function()
      local entry =
        sysfs.machine():json("perfctr -W ENERGY -W MEM -T 150ms --json sleep 0.36", with "H").results[1]
      assert.near(100, entry.total.metrics["GPU power [W]"], 15)
    end)
  )

  it("refuses bad lists and groups", function()
    local tree = sysfs.machine()
    for words, message in pairs {
      ["-G 2 -W ENERGY"] = "this machine has only GPU 0 to 1",
      ["-G 0,0 -W ENERGY"] = "names GPU 0 twice",
      ["-G x -W ENERGY"] = "bad GPU list 'x'",
      ["-G 0 -g OS"] = "no GPU group is given",
      ["-W ENRGY"] = "Did you mean ENERGY?",
      ["-W OS"] = "unknown GPU group",
    } do
      tree:refuses("perfctr " .. words .. " echo ran", message, with "HH")
    end
  end)
end)

describe("lupe topology", function()
  it("adds the driver's facts to the GPUs on the bus, and the GPUs that only the driver shows", function()
    local tree = sysfs.machine():put(
      "/sys/bus/pci/devices/0000:36:00.0/",
      { class = "0x030200", vendor = "0x10de", local_cpulist = "2-3" }
    )
    assert.equal(1, #tree:json("topology --json", with "HP").gpus)
    local first, second = unpack(tree:json("topology -G --json", with "HP").gpus)
    assert.same({ "Stub H100", { 0 }, "9.0" }, { first.name, first.cpus, first.capability })
    assert.same(
      { "Stub P100", { 2, 3 }, 1, 1979e6 },
      { second.name, second.cpus, second.index, second.max_clock }
    )
    assert.matches("Stub P100 +0000:36:00%.0 .* 80 GiB +1979 +2619\n", (tree:ok("topology -G", with "HP")))
  end)
end)

describe("lupe powermeter with GPUs", function()
  it("gives their energy, limits and temperatures", function()
    local tree = sysfs.machine()
    local seconds, report = support.timed(tree.json, tree, "powermeter -G 1 -s 200ms -i -t --json", with "HH")
    assert.same(
      { 1, "GPU", 1, "nvml" },
      { #report.domains, report.domains[1].domain, report.domains[1].gpu, report.domains[1].via }
    )
    support.between(200 * 0.2, report.energy.GPU, 200 * seconds)
    assert.near(report.energy.GPU, report.power.GPU * report.time, 1e-9)
    assert.same({ 700, 61 }, { report.limits[1].limit, report.temperatures[1].celsius })
  end)
end)

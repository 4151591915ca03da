-- Plans on built machines, and small sweeps on this one. tests/system/numa.lua sweeps whole nodes.
local cjson = require "cjson"
local machines = require "support.machines"
local support = require "support"

local contains, MIB = support.contains, 2 ^ 20
local NODE = "/sys/devices/system/node/node"

local function sweeper(changes, ...)
  return support.lupe({ "memsweeper", ... }, { env = { LUPE_SYSROOT = machines.two_sockets(changes) } })
end

-- Each built node has 1024 MiB free and 2048 MiB of cache, and keeps a margin of 16 MiB.
local function plan(changes, ...)
  local run = sweeper(changes, "--dry-run", "--json", ...)
  assert.equal(0, run.status, run.err)
  local nodes = cjson.decode(run.out).nodes
  return { nodes[1].method, nodes[1].room / MIB, nodes[1].limited_by }, nodes
end

local function unified(files)
  files["/proc/self/cgroup"] = "0::/job/step"
  files["/proc/self/mountinfo"] = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
  return files
end

describe("the plan of a sweep", function()
  it("takes what is free or clean cache, less a margin", function()
    local first, nodes = plan()
    assert.same({ "displace", 3056, "node" }, first)
    assert.same({ 3, 1, 0 }, { #nodes, nodes[2].flushed, nodes[3].flushed })
    local busy = {
      MemTotal = 4096,
      MemFree = 100,
      ["Active(file)"] = 2000,
      Dirty = 300,
      Writeback = 100,
      Mapped = 600,
      Shmem = 1500,
      FilePages = 3500,
    }
    assert.same({ "displace", 1084, "node" }, (plan { [NODE .. "0/meminfo"] = machines.meminfo(0, busy) }))
  end)

  it("leaves the kernel its reserves, and other groups what they are promised", function()
    local pages = MIB / require("lupe.core").memory.page_size
    local zone =
      "Node 0, zone %s\n  pages free 9\n        high     %d\n        managed  %d\n        protection: (0, %d)\n      high:  7\n"
    local zones = zone:format("DMA", pages, 15 * pages, 99 * pages)
      .. zone:format("Normal", 85 * pages, 4000 * pages, 0)
    assert.same({ "displace", 2956, "node" }, (plan { ["/proc/zoneinfo"] = zones }))
    local promised =
      unified { ["/sys/fs/cgroup/db/memory.min"] = "max", ["/sys/fs/cgroup/db/memory.current"] = 500 * MIB }
    assert.same({ "displace", 2556, "node" }, (plan(promised)))
  end)

  it("takes nothing from a node without cache", function()
    local empty =
      machines.meminfo(0, { MemTotal = 4096, MemFree = 4000, FilePages = 5, ["Active(file)"] = 5 })
    assert.equal("none", plan({ [NODE .. "0/meminfo"] = empty })[1])
  end)

  it("keeps within the tightest cgroup above it", function()
    local files = unified {
      ["/sys/fs/cgroup/job/step/memory.max"] = "max",
      ["/sys/fs/cgroup/job/step/memory.high"] = 900 * MIB,
      ["/sys/fs/cgroup/job/step/memory.current"] = 10 * MIB,
      ["/sys/fs/cgroup/job/memory.max"] = 1000 * MIB,
      ["/sys/fs/cgroup/job/memory.current"] = 800 * MIB,
      ["/sys/fs/cgroup/job/memory.stat"] = ("inactive_file %d\nfile_dirty %d"):format(150 * MIB, 50 * MIB),
    }
    assert.same({ "displace", 284, "cgroup" }, (plan(files)))
    files["/sys/fs/cgroup/job/memory.current"], files["/sys/fs/cgroup/job/memory.stat"] = 990 * MIB, ""
    local first, nodes = plan(files)
    assert.same({ { "none", 0, "cgroup" }, 0, 1 }, { first, nodes[1].flushed, nodes[1].unflushed })
    contains(sweeper(files, "-n").out, "The cgroup's memory limit leaves room for 0 B on node 0")
  end)

  it("reads version 1's limit inside a container", function()
    local files = {
      ["/proc/self/cgroup"] = "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/",
      ["/proc/self/mountinfo"] = "31 1 0:27 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory",
      ["/sys/fs/cgroup/memory/memory.stat"] = ("hierarchical_memory_limit %d\ntotal_active_file %d"):format(
        512 * MIB,
        20 * MIB
      ),
      ["/sys/fs/cgroup/memory/memory.usage_in_bytes"] = 100 * MIB,
    }
    assert.same({ "displace", 416, "cgroup" }, (plan(files)))
  end)

  it("has the kernel drop the cache only when every node is meant", function()
    local files = { ["/proc/sys/vm/drop_caches"] = "0" }
    assert.equal("drop", plan(files)[1])
    assert.equal("displace", plan(files, "-c", "0-1")[1])
    assert.same({ "displace", 2048, "option" }, (plan(files, "--limit", "2GiB")))
  end)

  it("names the nodes that there are", function()
    for _, list in ipairs { "3", "0,x", "" } do
      local run = sweeper(nil, "-n", "-c", list)
      assert.equal(1, run.status)
      contains(run.err, "The nodes with memory for this process are 0-2.")
    end
    contains(sweeper(nil, "--limit", "12").err, "a size with its unit")
  end)

  it(
    "is never carried out with a recorded machine's figures",
    function() contains(sweeper().err, "only the running machine can be swept") end
  )
end)

describe("a small sweep", function()
  it("works for an ordinary user, and leaves the process as it was", function()
    local through, tree = support.ordinary_user()
    local code = [[
      local function state()
        local mode = lupe.core.memory.get_policy()
        return ("%s %s"):format(table.concat(lupe.pin.current(), ","), mode)
      end
      local before, id = state(), lupe.memory.nodes_of(lupe.cpus "N:0")[1]
      local node = lupe.sweep { nodes = id, limit = 2 ^ 27, progress = true }[1]
      local status = lupe.machine.read "/proc/self/status"
      local peak, now = status:match "VmHWM:%s*(%d+)" * 1024, status:match "VmRSS:%s*(%d+)" * 1024
      print(lupe.json.encode { node = node, same = state() == before, peak = peak, now = now })]]
    local out = support.lua(code, { through = through, tree = tree })
    local found = cjson.decode(out)
    assert.is_true(found.same)
    assert.is_true(found.peak < 150 * MIB and found.now < 20 * MIB)
    assert.is_true(found.node.flushed == 0 or found.peak > found.now + MIB)
  end)
end)

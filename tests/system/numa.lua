-- The node tools on a real kernel under QEMU: two sockets with a node each, a node of memory alone, and a cgroup.
local cjson = require "cjson"
local support = require "support"

local MIB = 2 ^ 20

local function build_initrd()
  local root = support.folder()
  local script = [[
    set -e
    mkdir -p "$0/lupe/tests/programs" "$0/bin" "$0/proc" "$0/sys" "$0/dev" && mkdir -m 1777 "$0/tmp"
    cp -RLp build/bin build/share "$0/lupe" && cp -Rp build/lib "$0/lupe"
    cp build/tests/programs/where_gomp_static "$0/lupe/tests/programs"
    cp /bin/busybox "$0/bin" && install tests/system/numa_guest.sh "$0/init"
    libraries=$(ldd build/bin/lupe build/lib/lua/5.1/lupe/core/topology.so /usr/bin/setpriv | grep -oP '\s\K/\S+')
    for file in /usr/bin/setpriv $libraries; do cp -L --parents "$file" "$0"; done
    chmod -R a+rX "$0" && cd "$0" && find . | cpio --quiet -o -H newc >"$0.cpio"]]
  local run = support.run { "sh", "-c", script, root }
  assert(run.status == 0, run.err)
  return root .. ".cpio"
end

local function boot()
  local argv = { "qemu-system-x86_64", "-kernel", "build/tests/system/vmlinuz", "-initrd", build_initrd() }
  table.move({ "-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off" }, 1, 2, #argv + 1, argv)
  for word in
    ([[-M q35 -cpu Nehalem -smp 4,sockets=2,cores=1,threads=2 -m 1792 -nic none -display none -serial stdio
    -no-reboot -object memory-backend-ram,id=a,size=768M -object memory-backend-ram,id=b,size=768M
    -object memory-backend-ram,id=c,size=256M -numa node,cpus=0-1,memdev=a -numa node,cpus=2-3,memdev=b
    -numa node,memdev=c -numa dist,src=0,dst=1,val=21 -numa dist,src=0,dst=2,val=30 -numa dist,src=1,dst=2,val=14
    -blockdev null-co,node-name=disk,size=4294967296,read-zeroes=on -device nvme,drive=disk,serial=1]]):gmatch "%S+"
  do
    argv[#argv + 1] = word
  end
  local run, cases = support.run(argv, { timeout = 300 }), {}
  support.write(support.root .. "/build/tests/system/numa.log", run.out)
  for name, text in run.out:gsub("\r", ""):gsub("\n== ", "\0"):gmatch "%z(%S+)\n([^%z]*)" do
    cases[name] = text:find "^{" and cjson.decode(text) or text
  end
  assert(cases["end"], run.out .. run.err)
  return cases
end

local function column(list, key)
  local values = {}
  for i, entry in ipairs(list) do
    values[i] = entry[key]
  end
  return values
end

describe("on a NUMA machine", function()
  if jit.arch ~= "x64" then return pending "the guest runs this machine's programs, which must be x86-64" end
  local cases = boot()

  it("the topology is what QEMU was told", function()
    local found = cases.topology
    assert.same({ 2, 2 }, { found.sockets, found.cores })
    assert.same({ { 0, 1 }, { 2, 3 }, {} }, column(found.numa, "cpus"))
    assert.same({ { 10, 21, 30 }, { 21, 10, 14 }, { 30, 14, 10 } }, column(found.numa, "distances"))
    assert.same({ { 0, 2, 3 }, { 1 } }, { column(cases.offline.cpus, "id"), cases.offline.offline })
  end)

  it("a cgroup's limits show, from a saved topology too", function()
    for _, found in ipairs { cases.job_topology, cases.saved_in_job } do
      assert.same({ false, false, true, true }, column(found.cpus, "allowed"))
      assert.same({ false, true, false }, column(found.numa, "allowed"))
      assert.equal(300 * MIB, found.memory_limit)
    end
    assert.equal(0.5, cases.job_topology.cpu_quota)
  end)

  it("threads and memory go where they are sent", function()
    support.contains(cases.interleave, " interleave:0-1 ")
    support.contains(cases.bind, " bind:1 ")
    assert.same({ { 0 }, { 2 }, { 1 }, { 3 } }, column(cases.report.threads, "ran_on"))
  end)

  it(
    "the doctor sees Debian's paranoid level",
    function() support.contains(cases.doctor.findings[2].detail, "perf_event_paranoid is 3") end
  )

  it("an ordinary user sweeps one node, and spares the other", function()
    local node = cases.user_sweep.nodes[1]
    assert.same({ "displace", 1 }, { node.method, node.flushed })
    assert.is_true(node.cache_before > 450 * MIB and node.cache_after < 32 * MIB)
    assert.is_true(cases.after_user_sweep.nodes[2].cache_before > 290 * MIB)
    assert.is_true(cases.pin_sweep.nodes[1].cache_before < 32 * MIB)
  end)

  it("root has the kernel drop the cache", function()
    for _, node in ipairs(cases.root_sweep.nodes) do
      assert.same({ "drop", 0 }, { node.method, node.taken })
      assert.is_true(node.cache_after < 4 * MIB)
    end
  end)

  it("a sweep keeps within its cgroup, and nothing is killed though neighbours grow", function()
    support.contains(cases.job_other_node, "cannot sweep node 0")
    local node = cases.job_sweep.nodes[1]
    assert.same({ 1, "cgroup" }, { node.id, node.limited_by })
    assert.is_true(node.cache_before > 250 * MIB and node.cache_after < 32 * MIB)
    assert.equal("cgroup", cases.crowded_sweep.nodes[1].limited_by)
    assert.equal("displace", cases.crowded_node.nodes[1].method)
    assert.equal("oom_kill 0\n", cases.kills)
  end)
end)

-- Hosts, placement and launchers' commands, on made-up nodes. No job starts here.
local hosts = require "lupe.mpi.hosts"
local shares = require "lupe.mpi.shares"
local support = require "support"
local wire = require "lupe.mpi.wire"

local contains = support.contains

-- A folder with a launcher of each kind, which are only looked at.
local function programs(...)
  local folder = support.folder()
  for _, name in ipairs { ... } do
    support.run { "chmod", "+x", support.write(folder .. "/" .. name, "#!/bin/sh\nexit 99\n") }
  end
  return folder
end
local ALL = programs("mpirun", "ompi_info", "mpiexec.hydra", "srun")

-- Two sockets of four cores. CPUs 2n and 2n+1 share a core.
local function dry_run(line, env)
  local words = { "mpirun", "--dry-run" }
  for word in line:gmatch "%S+" do
    words[#words + 1] = word
  end
  words[#words + 1], env = "./a.out", env or {}
  local through = { "env", "PATH=" .. (env.PATH or ALL) }
  env.HWLOC_SYNTHETIC, env.PATH = "package:2 core:4 pu:2", nil
  return support.lupe(words, { env = env, through = through })
end

describe("the placement", function()
  for line, expected in pairs {
    ["-np 3"] = "0 2 4",
    ["-np 2 -t 3"] = "0,2,4 6,8,10",
    ["-np 2 -t 2:close"] = "0-1 2-3",
    ["-t 4"] = "0,2,4,6 8,10,12,14",
    ["-np 4 -t 4"] = "0,2,4,6 8,10,12,14 1,3,5,7 9,11,13,15",
    ["-np 2 --dist 4"] = "0 8",
    ["-np 2 -t 2 --dist 4:close"] = "0-1 4-5",
    ["-nperdomain S:1"] = "0 8",
    ["-nperdomain s:2:2"] = "0,2 4,6 8,10 12,14",
    ["-np 3 -nperdomain S:2 -t 2"] = "0,2 4,6 8,10",
    ["-pin S1:0-1_S0:0@S1:2"] = "8,10 0,12",
    ["-pin S0_S1 -t 2"] = "0-1 8-9",
    ["-np 3 -nperdomain S:1 -f"] = "0 8 2",
  } do
    it("of " .. line, function()
      local run, lists = dry_run(line), {}
      for list in run.out:gmatch "\n +%d+  (%S+)" do
        lists[#lists + 1] = list
      end
      assert.equal(expected, table.concat(lists, " "), run.err)
    end)
  end

  it(
    "takes its threads from OMP_NUM_THREADS",
    function() contains(dry_run("-np 2", { OMP_NUM_THREADS = "2" }).out, "1  4,6\n") end
  )

  for line, message in pairs {
    ["-np 17"] = "17 ranks of 1 thread would need 17 CPUs, but the node has 16",
    ["-nperdomain S:3:3"] = "3 ranks of 3 threads would need 9 CPUs, but S0 has 8",
    ["-np 3 -nperdomain S:1"] = "this machine has room for 2 ranks of this kind, not for 3",
    ["-pin 0-1_1"] = "CPU 1 is given out twice",
    ["-pin 0_ "] = "a rank has no CPUs",
    ["-pin 0_1 -t 2"] = "too few CPUs for 2 threads",
    ["-pin 0 -nperdomain S:1"] = "excludes",
    ["-nperdomain X:1"] = "TYPE:RANKS[:THREADS]",
    ["-nperdomain S:1:2 -t 3"] = "different numbers of threads",
    ["-t 2:far"] = "N:close or N:spread",
    ["-np 0"] = "a positive number",
    ["-m"] = "no group is given",
    ["-g FLOPS_DQ"] = "Did you mean",
    ["-e NOT_SET_ANYWHERE"] = "it is not set",
    ["-mpi opnmpi"] = "Did you mean openmpi?",
    ["--mpiopts --bind-to"] = "would bind the ranks",
    ["--mpiopts 'open"] = "a quote is not closed",
    ["-hostfile /nowhere"] = "cannot read the host file /nowhere",
  } do
    it("is refused for " .. line, function()
      local run = dry_run(line)
      assert.equal(125, run.status)
      contains(run.err, message)
    end)
  end
end)

describe("the launcher", function()
  local uneven = support.write(support.folder() .. "/hosts", "a slots=2\nb:4\nc\nc\n")

  it("is told the hosts in its own words", function()
    local line = "-np 5 -hostfile " .. uneven
    contains(dry_run(line).out, "Host  Ranks\n----  -----\na     0-1\nb     2-4\n")
    contains(dry_run(line).out, "\nmpirun -np 5 --host a:2,b:3 --map-by slot --bind-to none ")
    contains(dry_run(line .. " -mpi mpich").out, "\nmpiexec.hydra -hosts a:2,b:3 -n 5 ")
    contains(dry_run(line .. " -mpi slurm").out, " --nodelist=a,a,b,b,b --distribution=arbitrary ")
    contains(dry_run("-nperdomain N:2 -mpi intelmpi -hostfile " .. uneven).out, " -hosts a,b,c -ppn 2 -n 6 ")
  end)

  it("follows the batch job", function()
    local slurm = { SLURM_JOB_ID = "1", SLURM_JOB_NODELIST = "n[09-10]", SLURM_JOB_CPUS_PER_NODE = "16(x2)" }
    slurm.SLURM_NTASKS, slurm.SLURM_TASKS_PER_NODE, slurm.SLURM_MPI_TYPE = "4", "2(x2)", "pmix"
    contains(dry_run("-t 8", slurm).out, " --nodelist=n09,n10 --nodes=2 --ntasks-per-node=2 /")
    contains(dry_run("", { PBS_NODEFILE = uneven }).out, "-np 8 --host a:2,b:4,c:2 ")
  end)

  it("is known by its name or its neighbours", function()
    local intel = programs("mpirun", "mpiexec.hydra")
    contains(dry_run("-np 1", { PATH = intel }).out, "\n" .. intel .. "/mpiexec.hydra -n 1 ")
    contains(dry_run("-np 1", { PATH = programs "srun" }).out, "\nsrun --ntasks=1 ")
    contains(
      dry_run("-np 1", { PATH = programs "mpirun" }).err,
      "cannot tell what kind of launcher mpirun is"
    )
    contains(
      dry_run("-np 1 -mpi mpich --launcher mpirun", { PATH = programs "mpirun" }).out,
      "\nmpirun -n 1 "
    )
    contains(dry_run("-np 1", { PATH = programs() }).err, "neither mpirun, mpiexec nor srun")
  end)

  it("gets its options split at spaces outside quotes", function()
    local words = require("lupe.mpi.launchers").split [[ -x 'A=b c' --mca "x\"y" '' a\ b $HOME]]
    assert.same({ "-x", "A=b c", "--mca", 'x"y', "", "a b", "$HOME" }, words)
  end)
end)

describe("hosts", function()
  it("read alike however the file was saved", function()
    local expected = { { name = "a", slots = 4 }, { name = "b.example", slots = 3 }, { name = "c" } }
    for _, source in ipairs {
      "a slots=4\nb.example slots=3 max-slots=8\nc\n",
      "\239\187\191# nodes\r\n\r\n  a\tSLOTS = 4 # big\r\nb.example:3\r\nc",
      "a\ra:3\rb.example\rc\rB.example\rb.example\r",
    } do
      assert.same(expected, hosts.parse(source, "f"))
    end
  end)

  it("are refused with the line", function()
    contains(support.failure(hosts.parse, "a\nb slots=many\n", "f"), "f:2: 'many' is not a number of slots")
    contains(support.failure(hosts.parse, "a b\n", "f"), "f:1: unexpected 'b'")
    contains(support.failure(hosts.parse, "-v\n", "f"), "f:1: '-v' is not the name of a host")
    contains(support.failure(hosts.parse, "# none\n", "f"), "f names no host")
    contains(support.failure(hosts.parse, "\255\254a\0", "f"), "not UTF-8")
  end)

  it("come from any text as a list or a clear error #fuzz", function()
    math.randomseed(11)
    local pieces =
      { "a", "b", ":", "2", " ", "\n", "\r", "#", "slots", "=", "max-slots=1", "\t", "-", "\200" }
    for _ = 1, support.rounds(2000) do
      local source = ("x"):rep(math.random(12)):gsub(".", function() return pieces[math.random(#pieces)] end)
      local ok, value = pcall(hosts.parse, source, "f")
      assert(ok and value[1].name or require("lupe.errors").is(value), source)
    end
  end)

  it("are expanded from Slurm's ranges", function()
    assert.same(
      { "a08", "a09", "a10", "a7", "b", "r1n1", "r2n1" },
      hosts.slurm_names "a[08-10,7],b,r[1-2]n[1]"
    )
    support.contains(support.failure(hosts.slurm_names, "r[1-99999999999]n[4-1]"), "more than 100000 hosts")
    assert.same({ 4, 4, 1 }, hosts.slurm_counts "4(x2),1")
  end)

  it("get ranks on all cores before any on a second hardware thread", function()
    local list, rooms = { { name = "a" }, { name = "b" } }, { { 4, 8 }, { 2, 2 } }
    assert.equal("a:4,b:2", hosts.with_ranks((shares.deal(list, rooms))))
    assert.equal("a:5,b:2", hosts.with_ranks((shares.deal(list, rooms, 7))))
    assert.equal("a:9,b:3", hosts.with_ranks((shares.deal(list, rooms, 12, true))))
    contains(support.failure(shares.deal, list, rooms, 12), "the 2 hosts have room for 10 ranks")
  end)
end)

describe("messages", function()
  it("come out whole from between other output, wherever the reads end", function()
    math.randomseed(12)
    for _ = 1, 100 do
      local sent, queues, stream, noise = {}, {}, {}, {}
      for rank = 1, 3 do
        sent[rank] = { text = ("é \n\30"):rep(math.random(300)), count = 2 ^ 53 - rank }
        queues[rank] = wire.frames("ab12", rank, sent[rank])
      end
      while queues[1][1] or queues[2][1] or queues[3][1] do
        noise[#noise + 1] = ({ "", "text", "line\n", "\30ab", "\30ab13 1 0 {}\n" })[math.random(5)]
        stream[#stream + 1] = noise[#noise] .. (table.remove(queues[math.random(3)], 1) or "")
      end
      local got, passed, text, at = {}, {}, table.concat(stream), 1
      local receive = wire.receiver(
        "ab12",
        function(piece) passed[#passed + 1] = piece end,
        function(rank, message) got[rank] = message end
      )
      while at <= #text do
        local size = math.random(math.random(2) == 1 and 5 or 900)
        receive(text:sub(at, at + size - 1))
        at = at + size
      end
      receive()
      assert.same(sent, got)
      assert.equal(table.concat(noise), table.concat(passed))
    end
  end)
end)

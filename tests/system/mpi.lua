-- lupe mpirun on MPICH, on two hosts, and on a Slurm that the test starts.
local lfs = require "lfs"
local mpi = require "support.mpi"
local support = require "support"

local contains = support.contains
local host = require("lupe.core").system.identity().host
local first, second = support.two_cpus()
local FLOPS = { "-g", "flops_dp", "--source", "exact", "-m" }

local function joined(...)
  local words = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #words + 1, words)
  end
  return words
end

local function need(namespaces)
  if not second or jit.arch ~= "x64" then pending "it takes two CPUs and the translator" end
  if namespaces and support.run({ "unshare", "--net", "--mount", "true" }).status ~= 0 then
    pending "this user may not make namespaces"
  end
end

-- `measure` takes lupe mpirun's arguments, and gets `options` before them.
local function check_failures(measure, options, kind, but)
  local function launch(words) return measure(joined(options, words)) end
  local name = table.concat(options, " ")
  for how in pairs(mpi.FAILURES) do
    if how ~= but then
      it(("%s keeps all counts when a rank fails by %s"):format(name, how), function()
        need()
        mpi.check_failure(launch, kind, how)
      end)
    end
  end
  it(name .. " keeps the counts of a rank that ignores the signal", function()
    need()
    mpi.check_failure(launch, kind, "abort", { "sh", "-c", 'trap "" ALRM TERM USR2; exec "$@"', "sh" })
  end)
end

check_failures(mpi.measure, { "-mpi", "openmpi" }, "openmpi")
check_failures(mpi.measure, { "-mpi", "mpich" }, "mpich")

it("an abort in the protocol of PMIx 3 keeps all counts", function()
  need()
  local older = { "env", "-u", "PMIX_SERVER_URI41", "-u", "PMIX_SERVER_URI4" }
  mpi.check_failure(mpi.measure, "openmpi", "abort=-56", older)
end)

local function check_kept(status, job, run)
  assert.same({ ("status %d\n"):format(status), 2 }, { run.out, job and #job.results[1].columns }, run.err)
end

for _, kind in ipairs { "openmpi", "mpich" } do
  for name, status in pairs { HUP = 129, INT = 130, TERM = 143 } do
    it(("SIG%s ends a job of %s, and the counts are kept"):format(name, kind), function()
      need()
      local words = { "-mpi", kind, "-np", 2, "-g", "OS", mpi.stencil(kind), 10, 1, "sleep", 0 }
      local job, run =
        mpi.measure(words, { through = mpi.interrupting, env = mpi.env { MPI_TEST_SIGNAL = name } })
      check_kept(status, job, run)
    end)
  end
end

describe("on MPICH", function()
  local stencil = mpi.stencil "mpich"

  it("each rank's FLOPs are counted, with or without labels", function()
    need()
    local job, run =
      mpi.measure(joined({ "-mpi", "mpich", "-np", 2, "--mpiopts", "-l" }, FLOPS, { stencil, 1000, 10 }))
    assert.same({ 0, "" }, { run.status, run.err })
    assert.same({ [host .. ":0"] = 30000, [host .. ":1"] = 60000 }, mpi.flops_by_rank(job))
  end)

  it("many ranks' messages pass through much other output", function()
    local noise = { "sh", "-c", "yes 0123456789 | head -c 100003 >&2" }
    local job, run = mpi.measure { "-mpi", "mpich", "-np", 64, "-f", "-g", "OS", unpack(noise) }
    assert.same({ 64 * 100003, 64 }, { #run.err, #job.results[1].columns })
  end)

  it("a failure after MPI_Finalize gives its status", function()
    need()
    local job, run = mpi.measure { "-mpi", "mpich", "-np", 2, "-g", "OS", stencil, 10, 1, "late", 1 }
    assert.same({ 5, 2 }, { run.status, #job.results[1].columns })
  end)

  it("the ranks have no blocked signal", function()
    local _, run =
      mpi.measure { "-mpi", "mpich", "-np", 1, "-g", "OS", "grep", "SigBlk", "/proc/self/status" }
    assert.matches("^SigBlk:\t0+\n$", run.out)
  end)
end)

for _, kind in ipairs { "openmpi", "mpich" } do
  describe("on two hosts with " .. kind, function()
    -- nodea has two CPUs and nodeb one.
    local function measure(words, hostfile)
      need(true)
      local folder, cwd = support.folder(), support.folder()
      local script = support.root .. "/tests/system/mpi_hosts.sh"
      local through = {
        "taskset",
        "-c",
        first .. "," .. second,
        "unshare",
        "--net",
        "--uts",
        "--mount",
        script,
        folder,
        second,
      }
      local env =
        mpi.env { OMPI_MCA_plm_rsh_agent = folder .. "/rsh", HYDRA_LAUNCHER_EXEC = folder .. "/rsh" }
      env.OMPI_MCA_oob_tcp_if_include, env.OMPI_MCA_btl = "198.18.0.0/24", "self,vader,tcp"
      env.UCX_TLS = "self,sysv" -- over TCP, MPICH 4.0 can hang in MPI_Finalize
      local hosts = support.write(folder .. "/hosts", hostfile or "# both\r\nnodea\r\nnodeb\r\n")
      local job, run = mpi.measure(
        joined({ "-mpi", kind, "-hostfile", hosts }, words),
        { through = through, env = env, cwd = cwd }
      )
      assert.is_true(lfs.rmdir(cwd))
      return job, run
    end

    it("unlike nodes are filled, and results come home with no shared folder", function()
      local job, run = measure(joined(FLOPS, { mpi.stencil(kind), 1000, 10 }))
      assert.equal(0, run.status, run.err)
      assert.same({ ["nodea:0"] = 30000, ["nodea:1"] = 60000, ["nodeb:2"] = 90000 }, mpi.flops_by_rank(job))
      local lines = "rank 0 of 3 on nodea: %d; rank 1 of 3 on nodea: %d; rank 2 of 3 on nodeb: %d"
      assert.equal(lines:format(first, second, second), mpi.sorted(run.out))
    end)

    it("arguments and variables cross unchanged", function()
      local _, run = measure(
        { "-e", "FOO=a.b/c 'd'", "-g", "OS", "sh", "-c", 'echo "$(hostname) $FOO $0"', '$x "y" ;' },
        "nodeb:1"
      )
      assert.equal([[nodeb a.b/c 'd' $x "y" ;]] .. "\n", run.out, run.err)
    end)

    it("a node that is too small refuses", function()
      local _, run = measure { "-nperdomain", "N:1:2", "-g", "OS", mpi.stencil(kind), 10, 1 }
      assert.equal(125, run.status)
      contains(run.err, "rank 1 on nodeb: 1 rank of 2 threads would need 2 CPUs, but the node has 1")
    end)

    for _, how in ipairs { "exit", "abort" } do
      it(("a failure by %s on one host keeps the counts of the other"):format(how), function()
        mpi.check_failure(function(words) return measure(words, "nodea:1\nnodeb:1") end, kind, how)
      end)
    end
  end)
end

describe("on Slurm", function()
  local stencil, srun = mpi.stencil "openmpi", { "-mpi", "slurm", "--mpiopts", "--mpi=pmix" }
  local function measure(words, before)
    need(true)
    local private = { "unshare", "--net", "--uts", "--mount", "--pid", "--kill-child", "--mount-proc" }
    local through =
      joined(private, { support.root .. "/tests/system/mpi_slurm.sh", support.folder() }, before or {})
    return mpi.measure(words, { through = through })
  end

  it("srun gets its own allocation", function()
    local job, run = measure(joined(srun, { "-np", 2 }, FLOPS, { stencil, 1000, 10 }))
    assert.equal(0, run.status, run.err)
    assert.same({ ["node:0"] = 30000, ["node:1"] = 60000 }, mpi.flops_by_rank(job))
  end)

  it("an allocation's tasks are the ranks, and their threads are pinned", function()
    local job, run =
      measure(joined(srun, { "-t", 2, "-g", "OS", stencil, 1000, 10 }), { "salloc", "-Q", "-n1", "-c2" })
    assert.matches("^rank 0 of 1 on node: %d+ %d+\n$", run.out)
    assert.same({ "slurm", 2 }, { job.job.launcher, #job.results[1].columns })
  end)

  it("a rank keeps to its job's CPUs on a shared node", function()
    local hold =
      'salloc -Q --no-shell -n1 && srun --jobid=1 grep Cpus_allowed_list /proc/self/status && salloc -Q -n1 "$@"'
    local _, run = measure(
      { "-mpi", "slurm", "-g", "OS", "grep", "Cpus_allowed_list", "/proc/self/status" },
      { "sh", "-c", hold, "sh" }
    )
    local other, own = run.out:match "^Cpus_allowed_list:\t(%d+)\nCpus_allowed_list:\t(%d+)\n$"
    assert(own and own ~= other, run.out .. run.err)
  end)

  it("a failing rank ends the job with its status, and the counts are kept", function()
    local job, run = measure {
      "-mpi",
      "slurm",
      "-np",
      2,
      "-g",
      "OS",
      "sh",
      "-c",
      "[ $SLURM_PROCID = 1 ] && exit 7; exec sleep 50",
    }
    assert.same({ 7, 2 }, { run.status, job and #job.results[1].columns }, run.err)
  end)

  check_failures(measure, srun, "openmpi")
  check_failures(measure, { "-mpi", "slurm", "--mpiopts", "--mpi=pmi2" }, "mpich", "leave") -- Slurm lets that pass

  local function interrupted(name, words)
    return measure(words, joined({ "env", "MPI_TEST_SIGNAL=" .. name }, mpi.interrupting))
  end

  for name, status in pairs { HUP = 129, INT = 130, TERM = 143 } do
    it(("SIG%s ends the job, and the counts are kept"):format(name), function()
      local job, run = interrupted(name, joined(srun, { "-np", 2, "-g", "OS", stencil, 10, 1, "sleep", 0 }))
      check_kept(status, job, run)
    end)
  end

  it("a cancelled job ends before Slurm has to kill it, and the counts are kept", function()
    local script = [[log=$SLURM_CONF.out; id=$(sbatch --parsable -n2 -o "$log" --wrap "exec ${*@Q}")
      until grep -qs sleeping "$log"; do sleep 0.05; done
      scancel $id; while [ -n "$(squeue -h)" ]; do sleep 0.1; done]]
    local job, run = measure(
      joined(srun, { "-np", 2, "-g", "OS", stencil, 10, 1, "sleep", 0 }),
      { "bash", "-c", script, "bash" }
    )
    assert.same({ 143, 2 }, { job and job.exit, job and #job.results[1].columns }, run.err)
  end)

  it("names a rank that leaves without MPI_Finalize, where the others would wait for ever", function()
    local script = [[log=$SLURM_CONF.err; "$@" 2>"$log" &
      until grep -qs 'rank 1 has ended without MPI_Finalize' "$log" || ! kill -0 $!; do sleep 0.05; done
      kill $!; wait $!]]
    local words = { "-mpi", "slurm", "--mpiopts", "--mpi=pmi2", "-np", 2, "-g", "OS" }
    local job, run =
      measure(joined(words, { mpi.stencil "mpich", 10, 1, "leave", 1 }), { "sh", "-c", script, "sh" })
    assert.same({ 143, 2 }, { run.status, job and #job.results[1].columns }, run.err)
  end)
end)

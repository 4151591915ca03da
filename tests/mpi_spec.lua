-- lupe mpirun on the real Open MPI.
local lfs = require "lfs"
local mpi = require "support.mpi"
local support = require "support"

local contains, STENCIL = support.contains, mpi.stencil "openmpi"
local host = require("lupe.core").system.identity().host
if not select(2, support.two_cpus()) then return pending "MPI jobs need two CPUs" end
local first, second = unpack(require "lupe.cpus" "N:0-1")

local function mpirun(arguments, options)
  options = options or {}
  options.env, options.through = mpi.env(options.env), { "taskset", "-c", first .. "," .. second }
  return support.lupe({ "mpirun", unpack(arguments) }, options)
end

describe("lupe mpirun", function()
  it("counts each rank's FLOPs in a region, and leaves nothing in the folder", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    local folder = support.folder()
    local job, run = mpi.measure(
      { "-np", 2, "-g", "FLOPS_DP", "--source", "exact", "-m", STENCIL, 1000, 10 },
      { cwd = folder }
    )
    assert.equal(0, run.status, run.err)
    assert.equal("", run.err)
    assert.same({ [host .. ":0"] = 30000, [host .. ":1"] = 60000 }, mpi.flops_by_rank(job))
    local sweep = job.results[2]
    assert.same({ "sweep", 90000, 20 }, { sweep.region, sweep.total.counts.flops_dp, sweep.total.calls })
    assert.equal(math.max(sweep.columns[1].time, sweep.columns[2].time), sweep.total.time)
    assert.near(90000 / sweep.total.time / 1e6, sweep.total.metrics["DP [MFLOP/s]"], 1e-6)
    assert.near(100 / 3, sweep.statistics.flops_dp.imbalance, 1e-9)
    assert.same({ first, second }, { sweep.columns[1].cpu, sweep.columns[2].cpu })
    assert.is_true(lfs.rmdir(folder))
  end)

  it("gives each thread of a hybrid rank a column, and the rank a total", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    local job, run =
      mpi.measure { "-np", 1, "-t", 2, "-g", "flops_dp", "--source", "exact", "-m", STENCIL, 1000, 10 }
    assert.equal(("rank 0 of 1 on %s: %d %d\n"):format(host, first, second), run.out)
    local sweep = job.results[2]
    assert.same({ 15000, 15000 }, { sweep.columns[1].counts.flops_dp, sweep.columns[2].counts.flops_dp })
    assert.same({ [host .. ":0"] = 30000 }, mpi.flops_by_rank(job))
  end)

  it("only pins without a group, within the mask", function()
    local where = { "sh", "-c", "echo $OMPI_COMM_WORLD_RANK $(grep Cpus_allowed_list /proc/self/status)" }
    local run = mpirun { "-pin", "N:1_N:0", unpack(where) }
    assert.equal(
      ("0 Cpus_allowed_list: %d; 1 Cpus_allowed_list: %d"):format(second, first),
      mpi.sorted(run.out)
    )
    run = support.lupe(
      { "mpirun", unpack(where) },
      { env = mpi.env(), through = { "taskset", "-c", second } }
    )
    assert.equal(("0 Cpus_allowed_list: %d\n"):format(second), run.out)
  end)

  it("passes arguments, variables, input and errors on unchanged", function()
    local words = { "a b", "", ":", "-np", 'it\'s "so"', "$HOME `x` *", "100%41", "line\nbreak", "ä\255" }
    local script = [[printf '<%s>' "$FOO" "$BAR" "$EMPTY" "$(cat)" "$@"; printf 'no line end\036' >&2]]
    local run = mpirun({
      "-np",
      1,
      "-e",
      "FOO=a.b/c d='e'",
      "-e",
      "BAR",
      "-e",
      "EMPTY=",
      "sh",
      "-c",
      script,
      "sh",
      unpack(words),
    }, { env = { BAR = "x=y z" }, stdin = "input" })
    assert.equal("<a.b/c d='e'><x=y z><><input><" .. table.concat(words, "><") .. ">", run.out)
    assert.equal("no line end\30", run.err)
  end)

  it("keeps its messages apart from much output on standard error, and from the launcher's tags", function()
    local noise = { "sh", "-c", "yes 0123456789 | head -c 300003 >&2" }
    local job, run = mpi.measure { "-np", 8, "-f", "-g", "OS", unpack(noise) }
    assert.equal(8 * 300003, #run.err)
    assert.same({ 8, {} }, { #job.results[1].columns, job.job.lost })
    job, run = mpi.measure { "-np", 2, "--mpiopts", "--tag-output", "-g", "OS", "true" }
    assert.same({ "", 2 }, { run.err, #job.results[1].columns })
  end)

  for _, how in ipairs { "exit", "leave", "abort=-56" } do
    it(
      ("keeps what all ranks measured when one fails by %s"):format(how),
      function() mpi.check_failure(mpi.measure, "openmpi", how) end
    )
  end

  it("keeps them behind a script that starts the launcher", function()
    local script = support.write(support.folder() .. "/site", '#!/bin/sh\nmpirun.openmpi "$@"\nexit\n')
    support.run { "chmod", "+x", script }
    mpi.check_failure(
      function(words) return mpi.measure { "-mpi", "openmpi", "--launcher", script, unpack(words) } end,
      "openmpi",
      "exit"
    )
  end)

  it("ends a rank's whole script at an abort", function()
    local file = support.folder() .. "/went-on"
    mpi.check_failure(mpi.measure, "openmpi", "abort", { "sh", "-c", '"$@"; : >"$0"', file })
    assert.is_nil(support.read(file))
  end)

  it("ends the whole job at Ctrl-C", function()
    local _, run = mpi.measure(
      { "-np", 2, "-g", "OS", STENCIL, 10, 1, "sleep", 0 },
      { through = mpi.interrupting }
    )
    assert.equal("status 130\n", run.out)
  end)

  it(
    "leaves the ranks no blocked signal",
    function()
      assert.matches("^SigBlk:\t0+\n$", mpirun({ "-np", 1, "grep", "SigBlk", "/proc/self/status" }).out)
    end
  )

  it("says once why no rank could start", function()
    local run = mpirun { "-np", 2, "no-such-program" }
    assert.equal(127, run.status)
    assert.matches("lupe mpirun: rank %d on [^\n]*: no%-such%-program: command not found\n$", run.err)
    assert.equal(1, select(2, run.err:gsub("not found", "")))
  end)

  it("fails if the results cannot come back", function()
    local elsewhere = "--output-filename " .. support.folder() .. ":nocopy"
    local job, run = mpi.measure { "-np", 1, "--mpiopts", elsewhere, "-g", "OS", "true" }
    assert.same({ 125 }, { run.status, job })
    contains(run.err, "the launcher must not redirect")
  end)

  it("refuses oversubscription unless forced", function()
    local run = mpirun { "-np", 2, "-t", 2, "echo", "ran" }
    assert.same({ 125, "" }, { run.status, run.out })
    contains(run.err, "2 ranks of 2 threads would need 4 CPUs, but the node has 2")
    assert.equal("3\n3\n", mpirun({ "-np", 2, "-t", 3, "-f", "printenv", "OMP_NUM_THREADS" }).out)
  end)

  it("is a library call too", function()
    local code = [[local r = lupe.mpi.run { "OS", ranks = 2, run = { "true" } }
      print(r.job.size, r.columns[2].rank,
        r.counts.page_faults - r.columns[1].counts.page_faults == r.columns[2].counts.page_faults)]]
    assert.equal("2\t1\ttrue\n", (support.lua(code, { env = mpi.env() })))
  end)
end)

describe("likwid-mpirun", function()
  local function run(...) return support.run({ support.likwid "mpirun", "-np", 2, ... }, { env = mpi.env() }) end

  it("prints LIKWID's tables", function()
    local text = run("-nperdomain", "N:2", "-omp", "gnu", "-g", "OS", "-m", STENCIL, 10, 3).out
    contains(text, "\nRegion: sweep\nGroup: 1\n+--")
    assert.matches("| +call count +| +3 | +3 |", text)
    assert.matches("Avg +| +%%ile 25 +| +%%ile 50 +| +%%ile 75 +|", text)
    contains(
      run("-g", "OS", "-O", "true").out,
      ("\nEvent,Counter,%s:0:%d,%s:1:%d,"):format(host, first, host, second)
    )
  end)

  it("has status 1 for its own failures", function() assert.equal(1, run("-t", "x", "true").status) end)
end)

describe("lupe report", function()
  it("merges what lupe perfctr wrote under mpirun", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    local options = { cwd = support.folder(), env = mpi.env() }
    local perfctr =
      { "perfctr", "-g", "FLOPS_DP", "--source", "exact", "-m", "-o", "out_%r.json", STENCIL, 1000, 10 }
    options.through = { "mpirun", "-np", 2, "--host", "localhost:2", "-x", "OMP_NUM_THREADS=1" }
    assert.equal(0, support.lupe(perfctr, options).status)
    options.through = nil
    assert.equal("", support.lupe({ "report", "-o", "job.json", "out_1.json", "out_0.json" }, options).err)
    local job = require "lupe.load"(options.cwd .. "/job.json")
    assert.same({ [host .. ":0"] = 30000, [host .. ":1"] = 60000 }, mpi.flops_by_rank(job))
    assert.equal(90000, job.regions.sweep.counts.flops_dp)
  end)
end)

-- What the tests of MPI jobs share.
local json = require "lupe.json"
local support = require "support"

local mpi = {}

function mpi.stencil(kind) return support.root .. "/build/tests/mpi/stencil." .. kind end

-- Keeps a job on the loopback device and in shared memory, and lets Open MPI run as root.
function mpi.env(more)
  local env = {
    OMPI_ALLOW_RUN_AS_ROOT = "1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
    OMPI_MCA_oob_tcp_if_include = "lo",
    OMPI_MCA_btl = "self,vader",
    OMPI_MCA_orte_tmpdir_base = support.folder(), -- two jobs that start at once can fail to share one
    UCX_TLS = "self,sm",
  }
  for name, value in pairs(more or {}) do
    env[name] = value
  end
  return env
end

-- Runs `lupe mpirun -o FILE.json ARGUMENTS`. Returns the decoded document, if there is one, and the run.
function mpi.measure(arguments, options)
  options = options or {}
  local file = support.folder() .. "/job.json"
  options.env = options.env or mpi.env()
  local run = support.lupe({ "mpirun", "-o", file, unpack(arguments) }, options)
  local text = support.read(file)
  return text and json.decode(text), run
end

-- The lines of a text, sorted and joined by "; ".
function mpi.sorted(text)
  local lines = {}
  for line in text:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  table.sort(lines)
  return table.concat(lines, "; ")
end

-- Each rank's FLOPs in the stencil's region, by "HOST:RANK".
function mpi.flops_by_rank(document)
  local entry, flops = document.results[2], {}
  for _, rank in ipairs(entry.ranks or entry.columns) do
    flops[rank.host .. ":" .. rank.rank] = rank.counts.flops_dp
  end
  return flops
end

-- The ways in which the stencil's rank 1 can fail, with the job's status and what Lupe says.
mpi.FAILURES = {
  exit = { 7, "ended with status 7" },
  leave = { 1, "ended without MPI_Finalize" },
  kill = { 137, "ended with status 137" },
  fault = { 139, "ended with status 139" },
  abort = { 9, "aborted the job with status 9" },
  ["abort=-56"] = { 200, "aborted the job with status 200" },
  ["abort=456"] = { 200, "aborted the job with status 200" },
  ["abort=0"] = { 0, "aborted the job with status 0" },
  error = { 2, "aborted the job with status 2" },
}

-- Has rank 1 fail while rank 0 waits for it, and checks the status, the counts of both, and that nothing runs on.
-- `measure` takes lupe mpirun's arguments. `through` are words that go before the stencil.
function mpi.check_failure(measure, kind, how, through)
  local assert, mark = require "luassert", "MPI_TEST_MARK=" .. support.folder()
  local source = jit.arch == "x64" and "exact" or "kernel"
  local words =
    { "-np", 2, "-e", mark, "-g", source == "exact" and "flops_dp" or "OS", "--source", source, "-m" }
  for _, list in ipairs { through or {}, { mpi.stencil(kind), 1000, 10, how, 1 } } do
    table.move(list, 1, #list, #words + 1, words)
  end
  local job, run = measure(words)
  local status, account = unpack(mpi.FAILURES[how])
  assert.same({ status, status, {} }, { run.status, job and job.exit, job and job.job.lost }, run.err)
  support.contains(run.err, ("rank 1 on %s %s\n"):format(job.job.ranks[2].host, account))
  assert.same({ true }, { job.job.ranks[1].stopped, job.job.ranks[2].stopped })
  local sweep = job.results[2]
  assert.same({ 10, 10 }, { sweep.columns[1].calls, sweep.columns[2].calls })
  if source == "exact" then
    assert.same({ 30000, 60000 }, { sweep.columns[1].counts.flops_dp, sweep.columns[2].counts.flops_dp })
    support.contains(sweep.total.quality.flops_dp.incomplete, "cut rank 0 short")
  end
  assert.equal("", support.run({ "sh", "-c", 'grep -lsxzF "$0" /proc/[0-9]*/environ', mark }).out)
end

-- Starts a job in a process group of its own, sends that SIGINT (or $MPI_TEST_SIGNAL) as a terminal would once the
-- stencil sleeps, and prints the status and whether any stencil still runs. These words go before the command.
mpi.interrupting = {
  "bash",
  "-c",
  [[set -m; log=$(mktemp); export MPI_TEST_MARK=$$; "$@" >"$log" & job=$!
  until grep -q sleeping "$log" || ! kill -0 $job; do sleep 0.05; done
  kill -${MPI_TEST_SIGNAL:-INT} -- -$job; wait $job; echo "status $?"; rm "$log"
  for pid in $(pgrep '^stencil'); do grep -qsz "^MPI_TEST_MARK=$$\$" /proc/$pid/environ && echo "left $pid"; done; true]],
  "bash",
}

return mpi

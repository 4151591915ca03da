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

-- Starts a job in a process group of its own, sends that SIGINT as a terminal would once the stencil sleeps, and
-- prints the status and whether any stencil still runs. These words go before the command.
mpi.interrupting = {
  "bash",
  "-c",
  [[set -m; log=$(mktemp); export MPI_TEST_MARK=$$; "$@" >"$log" & job=$!
  for _ in $(seq 400); do grep -q sleeping "$log" && break; sleep 0.05; done
  kill -INT -- -$job; wait $job; echo "status $?"; rm "$log"; sleep 0.2
  for pid in $(pgrep '^stencil'); do grep -qsz "^MPI_TEST_MARK=$$\$" /proc/$pid/environ && echo "left $pid"; done; true]],
  "bash",
}

return mpi

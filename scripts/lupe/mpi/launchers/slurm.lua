-- Slurm's srun, in an allocation or asking for one. It passes the whole environment on.
local hosts = require "lupe.mpi.hosts"

---@type lupe.Launcher
return {
  names = { "slurm" },
  programs = { "srun" },
  recognizes = function(path) return path:find "/srun$" end,
  arguments = function(job)
    local words = { "--ntasks=" .. job.ranks, "--cpu-bind=none", "--disable-status", "--export=ALL" }
    local function add(word) words[#words + 1] = word or nil end
    local share, names = job.per_node, {}
    if job.hosts then share = hosts.even_share(job.hosts) end
    for _, host in ipairs(job.hosts or {}) do
      for _ = 1, share and 1 or host.ranks do
        names[#names + 1] = host.name
      end
    end
    add(job.hosts and "--nodelist=" .. table.concat(names, ","))
    add(share and "--nodes=" .. math.ceil(job.ranks / share))
    add(share and "--ntasks-per-node=" .. share)
    add(job.hosts and not share and "--distribution=arbitrary")
    -- A step has all of an allocation's CPUs unless it names a number.
    add(
      job.force and "--overcommit" or not os.getenv "SLURM_JOB_ID" and "--cpus-per-task=" .. job.cpus_per_rank
    )
    return words
  end,
  binding = { "^%-%-cpu[_-]bind", "^%-%-hint" },
  place = function()
    local node = tonumber(os.getenv "SLURM_NODEID") or 0
    return tonumber(os.getenv "SLURM_PROCID"),
      tonumber(os.getenv "SLURM_LOCALID"),
      hosts.slurm_counts(os.getenv "SLURM_STEP_TASKS_PER_NODE")[node + 1]
  end,
  lenient = function() return os.getenv "PMI_FD" end, -- the PMIx plugin is not
  abrupt = true,
  stop = 12, -- SIGUSR2
  finish = 15, -- SIGTERM
}

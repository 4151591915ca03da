-- Hydra, the mpiexec of MPICH, Intel MPI and MVAPICH. It passes the whole environment on.
local hosts = require "lupe.mpi.hosts"

---@type lupe.Launcher
return {
  names = { "mpich", "intelmpi", "mvapich2", "hydra" },
  programs = { "mpiexec.hydra", "mpiexec.mpich" },
  neighbour = "mpiexec.hydra",
  recognizes = function(path) return path:find "%.hydra$" or path:find "%.mpich$" end,
  arguments = function(job)
    if not job.hosts then return { "-n", job.ranks } end
    local share, list = hosts.even_share(job.hosts), hosts.with_ranks(job.hosts)
    if not share then return { "-hosts", list, "-n", job.ranks } end
    return { "-hosts", (list .. ","):gsub(":%d+,", ","):sub(1, -2), "-ppn", share, "-n", job.ranks }
  end,
  env = { HYDRA_BINDING = false, I_MPI_PIN = "off", MV2_ENABLE_AFFINITY = "0", MVP_ENABLE_AFFINITY = "0" },
  binding = { "^%-%-?bind%-to", "^%-%-?binding" },
  place = function()
    return tonumber(os.getenv "PMI_RANK" or os.getenv "PMI_ID"),
      tonumber(os.getenv "MPI_LOCALRANKID"),
      tonumber(os.getenv "MPI_LOCALNRANKS")
  end,
  stop = 15, -- SIGTERM
  finish = 3, -- SIGQUIT, which it passes on too
}

-- Open MPI's mpirun.
local hosts = require "lupe.mpi.hosts"

---@type lupe.Launcher
return {
  names = { "openmpi" },
  programs = { "mpirun.openmpi", "orterun" },
  neighbour = "ompi_info",
  recognizes = function(path)
    return path:find "/orterun$" or path:find "/prte[run]*$" or path:find "%.openmpi$"
  end,
  arguments = function(job)
    local list = job.hosts and hosts.with_ranks(job.hosts) or "localhost:" .. job.ranks
    local words = { "-np", job.ranks, "--host", list, "--map-by", "slot", "--bind-to", "none" }
    -- Told that every rank has a slot, it would let ranks that share a CPU spin.
    if job.force then table.move({ "--mca", "mpi_yield_when_idle", "1" }, 1, 3, #words + 1, words) end
    for _, name in ipairs(job.exports) do
      words[#words + 1], words[#words + 2] = "-x", name
    end
    return words
  end,
  -- Told that it is bound, as it will be, a rank spares itself a search of the topology in MPI_Init.
  env = { OMPI_MCA_orte_bound_at_launch = "1" },
  binding = { "^%-%-?bind%-to", "^%-%-?rankfile", "^%-rf$", "^%-%-?cpu%-[ls]", ":[Pp][Ee]=" },
  place = function()
    return tonumber(os.getenv "OMPI_COMM_WORLD_RANK"),
      tonumber(os.getenv "OMPI_COMM_WORLD_LOCAL_RANK"),
      tonumber(os.getenv "OMPI_COMM_WORLD_LOCAL_SIZE")
  end,
  lenient = function() return (os.getenv "OMPI_MCA_orte_allowed_exit_without_sync" or ""):find "^[1ty]" end,
  stop = 14, -- SIGALRM
  finish = 15, -- SIGTERM
}

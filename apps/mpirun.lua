local lupe = require "lupe"

---@param word string
---@return integer?
---@return string
local function count(word) return tonumber(word:match "^[1-9]%d*$"), "a positive number" end

---@param options table<string, any>
---@param command string[]
---@param tool lupe.Tool
---@return lupe.MpiOptions
local function request_of(options, command, tool)
  local request =
    { run = command, env = {}, wrapper = true, logical = tool.likwid, unpack(options.group or {}) }
  for key in
    ("ranks threads per_domain pin distance hostfile mpi launcher force markers skip source verbose"):gmatch "%S+"
  do
    request[key] = options[key]
  end
  for _, setting in ipairs(options.env or {}) do
    local name, value = setting:match "^([^=]*)=(.*)$"
    request.env[name or setting] = value or true
  end
  request.launcher_options = require("lupe.mpi.launchers").split(table.concat(options.mpiopts or {}, " "))
  return request
end

---@type lupe.Tool
return {
  summary = "Pin and measure the ranks and threads of an MPI job",
  description = [[The job runs on Open MPI's mpirun, Hydra or Slurm's srun. Each rank takes its CPUs from those
    that its node allows, and the report covers all ranks. Without -g the ranks are only pinned.]],
  usage = "[OPTIONS] PROGRAM [ARGUMENTS...]",
  wrapper = true,
  options = {
    {
      "-n -np",
      key = "ranks",
      value = "N",
      convert = count,
      help = "The number of ranks; the default fills the hosts",
    },
    { "-t -tpp", key = "threads", value = "N[:ORDER]", help = "The threads of each rank" },
    {
      "-nperdomain",
      key = "per_domain",
      value = "TYPE:N[:T]",
      help = "N ranks of T threads in each domain, as in S:2:4",
    },
    { "-pin", value = "LIST_LIST...", help = "A CPU list for each rank of a node" },
    {
      "--dist",
      key = "distance",
      value = "N[:ORDER]",
      help = "CPUs from one rank to the next. ORDER is spread (cores first, the default) or close",
    },
    { "-hostfile", value = "FILE", help = "The hosts; the default is those of the batch job, or this one" },
    { "-f --force", help = "Let ranks share CPUs" },
    { "-s --skip", value = "HEX", help = "With bit i set, a rank's i-th new thread is not pinned" },
    {
      "-e --env",
      value = "NAME[=VALUE]",
      many = true,
      help = "Set or pass on a variable for the ranks; repeatable",
    },
    { "-g --group", value = "GROUP", many = true, help = "Measure this group; repeatable" },
    { "-m --marker", key = "markers", help = "Report the regions that the program marks" },
    { "--source", value = "NAME", help = "Force a source, such as hardware or exact" },
    lupe.formats.options.output,
    lupe.formats.options.csv,
    lupe.formats.options.json,
    { "-mpi", value = "KIND", help = "openmpi, mpich, intelmpi, mvapich2 or slurm; the default is detected" },
    { "--launcher", value = "PROGRAM", help = "The launcher, if it is not the one on the PATH" },
    { "--mpiopts", value = "OPTIONS", many = true, help = "More options for the launcher" },
    { "--dry-run", help = "Show the placement and the launcher's command, and do not start the program" },
    { "-d --debug", key = "verbose", help = "Print the launcher's command" },
    -- LIKWID's scripts pass these. Threads are placed in the same way for every OpenMP.
    { "-omp", value = "KIND" },
    { "--stats" },
    { "--ld" },
    { "--as-rank" }, -- how the launcher calls this tool for each rank
  },
  examples = {
    { "lupe mpirun -np 8 -t 4 ./solver", "Pin eight ranks of four threads." },
    {
      "lupe mpirun -nperdomain S:1:16 -g MEM -m -o job.json ./solver",
      "Measure regions, with a rank on each socket.",
    },
    {
      "lupe mpirun -mpi slurm --mpiopts --mpi=pmix -np 64 --dry-run ./solver",
      "See what srun would be told.",
    },
  },
  main = function(options, command, tool)
    if options.as_rank then return require "lupe.mpi.rank"(command) end
    if #command == 0 then lupe.options.refuse(tool, "no command is given") end
    local request = request_of(options, command, tool)
    if options.dry_run then
      io.stdout:write(require("lupe.mpi.start").describe(lupe.mpi.plan(request) --[[@as lupe.MpiSetup]]))
      return 0
    end
    if not options.group and (options.output or options.json) then
      lupe.errors.raise("there is no report without a group", "Name one with -g.")
    end
    options.output = options.output and lupe.formats.fill_in(options.output)
    local deliver = lupe.formats.output(options)
    local result = lupe.mpi.run(request)
    if result.results[1] then deliver(result) end
    return result.exit
  end,
}

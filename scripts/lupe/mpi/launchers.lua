local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"

---The programs that start MPI jobs. Each kind is one file in lupe/mpi/launchers.
local launchers = {}

---@class lupe.Launcher
---@field names string[] What -mpi calls it.
---@field programs string[] Its names besides mpirun and mpiexec.
---@field neighbour? string A program in its folder that other kinds lack.
---@field recognizes fun(path: string): any Whether a program, its links resolved, is of this kind.
---@field arguments fun(job: lupe.MpiStart): string[] They leave every rank all the node's CPUs.
---@field env? table<string, string|false>
---@field binding string[] Patterns for those of its options that would bind ranks.
---@field place fun(): integer?, integer?, integer? In a rank: its number, its place on the node, and the node's ranks.
---@field lenient? fun(): any In a rank: whether the job goes on after an end without MPI_Finalize.
---@field abrupt? boolean At SIGTERM or SIGHUP it kills the ranks at once, and their results with them.
---@field stop integer A signal that it passes on to the ranks, and that ends a program.
---@field finish integer A signal that has it end the job.

---What a launcher is to start.
---@class lupe.MpiStart
---@field ranks integer
---@field hosts? lupe.Host[] Without them, the ranks go where the launcher likes.
---@field per_node? integer Without hosts, the ranks that a node is to get.
---@field cpus_per_rank integer
---@field exports string[] The variables that must reach other hosts.
---@field force? boolean

local KINDS = { "openmpi", "hydra", "slurm" }

---@param kind string
---@return lupe.Launcher
function launchers.load(kind) return require("lupe.mpi.launchers." .. kind) end

---@param program string
---@return string?
local function along_path(program)
  local found, launch = pcall(require("lupe.command").resolve, { program })
  return found and launch.path ~= "/bin/sh" and launch.path or found and launch.argv[2] or nil
end

---@param path string
---@return string? kind
---@return string? launcher The program itself, if the path is a script beside it.
local function kind_of(path)
  local real = core.system.real_path(path) or path
  for _, kind in ipairs(KINDS) do
    if launchers.load(kind).recognizes(real) then return kind end
  end
  -- A wrapper script says nothing by its name, but stands beside the launcher that it calls.
  for _, kind in ipairs(KINDS) do
    local launcher = launchers.load(kind)
    local neighbour = launcher.neighbour and real:match "^.*/" .. launcher.neighbour
    if neighbour and files.exists(neighbour) then
      return kind, launcher.recognizes(neighbour) and neighbour or nil
    end
  end
end

---@param name string
---@return string
local function kind_named(name)
  local names = {}
  for _, kind in ipairs(KINDS) do
    for _, known in ipairs(launchers.load(kind).names) do
      if known == name:lower() then return kind end
      names[#names + 1] = known
    end
  end
  return errors.unknown("MPI", name, names)
end

---Chooses the launcher, without running any.
---@param name? string Its kind, as -mpi takes it.
---@param program? string
---@return string kind
---@return string program
function launchers.choose(name, program)
  local wanted = name and kind_named(name)
  if program then
    require("lupe.command").resolve { program }
    local kind = wanted or kind_of(along_path(program) or program)
    return kind or errors.raise(
      ("cannot tell what kind of launcher %s is"):format(program),
      "Name it with -mpi."
    ),
      program
  end
  -- srun comes last unless it has been told how to talk to the MPI library: it would start each rank alone.
  local candidates = os.getenv "SLURM_MPI_TYPE" and { "srun", "mpirun", "mpiexec" }
    or { "mpirun", "mpiexec", "srun" }
  for _, own in ipairs(wanted and launchers.load(wanted).programs or {}) do
    candidates[#candidates + 1] = own
  end
  for _, candidate in ipairs(candidates) do
    local path = along_path(candidate)
    local kind, itself
    if path then
      kind, itself = kind_of(path)
    end
    -- Intel's mpirun is a script that a signal would end alone.
    if kind and kind == (wanted or kind) then return kind, itself or candidate end
    if path and not kind and not wanted then return launchers.choose(nil, candidate) end
  end
  return errors.raise(
    name and ("no launcher of %s is on the PATH"):format(name)
      or "neither mpirun, mpiexec nor srun is on the PATH",
    "Load your MPI's module, or name the program with --launcher."
  ),
    ""
end

---Splits options at spaces, except within quotes and after a backslash. Nothing is expanded.
---@param line string
---@return string[]
function launchers.split(line)
  local words, word, quote, escaped = {}, nil, nil, false
  for character in line:gmatch "." do
    if escaped then
      word, escaped = (word or "") .. character, false
    elseif character == "\\" and quote ~= "'" then
      escaped = true
    elseif character == quote or not quote and character:find "['\"]" then
      word, quote = word or "", not quote and character or nil
    elseif not quote and character:find "%s" then
      words[#words + 1], word = word, nil
    else
      word = (word or "") .. character
    end
  end
  if quote or escaped then
    errors.raise(("a quote is not closed in the launcher's options: %s"):format(line))
  end
  words[#words + 1] = word
  return words
end

return launchers

local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local launchers = require "lupe.mpi.launchers"
local placement = require "lupe.mpi.placement"
local shares = require "lupe.mpi.shares"
local text = require "lupe.text"

---From a job's options to the launcher's command.
local start = {}

---@class lupe.MpiSetup : lupe.MpiPlan
---@field options lupe.MpiOptions
---@field program string The launcher.
---@field pattern lupe.RankPattern
---@field groups lupe.Group[]
---@field run string[]
---@field token string Marks this job's messages.
---@field is_local? boolean

local MAX_RANKS = 2 ^ 24
local PASSED_ON = { "LUPE_PATH", "OMP_NUM_THREADS" }
local ORDERS = { "distance", "per_domain", "pin", "force", "logical", "markers", "skip", "source" }

---@param self lupe.MpiSetup
---@return table orders
---@return string[] exports
local function orders_of(self)
  local options, exports = self.options, {}
  local orders =
    { launcher = self.kind, token = self.token, group = { unpack(options) }, run = self.run, env = {} }
  orders.threads = options.threads or self.pattern.threads
  for _, key in ipairs(ORDERS) do
    orders[key] = options[key]
  end
  for _, name in ipairs(text.keys(options.env or {})) do
    local value = options.env[name]
    if name == "" or name:find "=" then errors.raise(("'%s' is not the name of a variable"):format(name)) end
    if value == true and not os.getenv(name) then
      errors.raise(("cannot pass %s on: it is not set"):format(name))
    end
    table.insert(
      value == true and exports or orders.env,
      type(value) == "boolean" and name or name .. "=" .. value
    )
  end
  for _, name in ipairs(PASSED_ON) do
    exports[#exports + 1] = os.getenv(name) and (options.env or {})[name] == nil and name or nil
  end
  return orders, exports
end

---@param self lupe.MpiSetup
---@param job { ranks: integer, hosts?: lupe.Host[], per_node?: integer, probe?: boolean }
---@return string[]
local function command_of(self, job)
  local orders, exports = orders_of(self)
  if job.probe then
    orders.probe, orders.run, orders.group, orders.env = true, nil, nil, nil
  end
  local request = { ranks = job.ranks, hosts = job.hosts, per_node = job.per_node, exports = exports }
  request.cpus_per_rank, request.force = self.pattern.distance, self.options.force
  local words = { self.program }
  for _, list in ipairs {
    launchers.load(self.kind).arguments(request --[[@as lupe.MpiStart]]),
    self.options.launcher_options or {},
    { core.prefix .. "/bin/lupe", "mpirun", "--as-rank" },
    require("lupe.mpi.wire").words(orders),
  } do
    for _, word in ipairs(list) do
      words[#words + 1] = tostring(word)
    end
  end
  return words
end

---@param self lupe.MpiSetup
---@param words string[]
---@param size integer
---@param stdin? file*
---@return lupe.JobOutcome
local function launch(self, words, size, stdin)
  local launcher = launchers.load(self.kind)
  local request = command.resolve(words, launcher.env)
  request.stdin = stdin
  if self.options.verbose then errors.notice(text.command_line(words)) end
  return require "lupe.mpi.job"(request, launcher, self.token, size)
end

---Raises what kept a rank from starting its program.
---@param part lupe.RankPart
function start.raise_failure(part)
  local cause = text.printable(("rank %d on %s: %s"):format(part.rank, part.host, part.failure))
  errors.raise(cause, part.hint, { status = part.exit ~= 125 and part.exit or nil })
end

---Asks each host for its room, with a short job of one rank a host.
---@param self lupe.MpiSetup
---@param hosts lupe.Host[]
---@return lupe.Room[]
local function ask_room(self, hosts)
  local asked, rooms = {}, {}
  for i, host in ipairs(hosts) do
    asked[i] = { name = host.name, ranks = 1 }
  end
  local nothing = assert(require("lupe.files").open("/dev/null", "r")) -- the input is for the job itself
  local job = launch(self, command_of(self, { ranks = #hosts, hosts = asked, probe = true }), #hosts, nothing)
  nothing:close()
  command.obey(job.interruption)
  if job.failed then start.raise_failure(job.failed) end
  if #job.parts < #hosts then
    errors.raise(
      ("%d of %s did not answer; the launcher ended with status %d"):format(
        #hosts - #job.parts,
        text.counted(#hosts, "host"),
        job.status
      )
    )
  end
  -- A launcher may number the hosts in an order of its own, so a rank counts only where the name is another.
  local by_name = {}
  for _, part in ipairs(job.parts) do
    rooms[part.rank + 1], by_name[part.host:lower():match "^[^.]*"] = part.room, part.room
  end
  for i, host in ipairs(hosts) do
    rooms[i] = by_name[host.name:lower():match "^[^.]*"] or rooms[i]
  end
  return rooms
end

---Settles the number of ranks, and their hosts.
---@param self lupe.MpiSetup
---@return integer? per_node
local function distribute(self)
  local options, pattern, ranks = self.options, self.pattern, self.options.ranks
  local hosts = options.hostfile and require("lupe.mpi.hosts").read(options.hostfile)
    or require("lupe.mpi.hosts").of_batch_job()
  if hosts then
    local rooms = shares.known_room(hosts, pattern, ranks) or ask_room(self, hosts)
    self.hosts, self.ranks = shares.deal(hosts, rooms, ranks, options.force)
  elseif self.kind == "slurm" then
    if pattern.per_domain and not placement.fixed_share(pattern) then
      errors.raise(
        "the nodes, and so their domains, are not known before Slurm allocates them",
        "Run this under salloc or sbatch."
      )
    end
    self.ranks = ranks
      or placement.fixed_share(pattern)
      or errors.raise("no number of ranks is given", "Name it with -np.")
    return placement.fixed_share(pattern)
  else
    if ranks and not (pattern.per_domain or pattern.lists) then placement.of_node(pattern, ranks) end
    local here = { { name = "this machine" } }
    self.is_local, self.ranks =
      true, select(2, shares.deal(here, { { placement.room(pattern) } }, ranks, options.force))
    placement.of_node(pattern, self.ranks)
  end
end

---@param self lupe.MpiSetup
local function check(self)
  local options = self.options
  for i, word in ipairs(options.run or {}) do
    self.run[i] = type(word) == "number" and text.exact_number(word) or tostring(word)
  end
  if not self.run[1] then errors.raise "no command is given" end
  if options.ranks and not (options.ranks >= 1 and options.ranks <= MAX_RANKS and options.ranks % 1 == 0) then
    errors.raise(("the number of ranks must be from 1 to %d"):format(MAX_RANKS))
  end
  if not options[1] and (options.markers or options.source) then
    errors.raise("no group is given", "Name one with -g; `lupe groups` lists them.")
  end
  for i, name in ipairs(options) do
    if type(name) ~= "string" then
      errors.raise("other nodes know a group only by its name or file", "Save it first.")
    end
    self.groups[i] = require("lupe.group").find(name)
  end
  for _, word in ipairs(options.launcher_options or {}) do
    for _, binding in ipairs(launchers.load(self.kind).binding) do
      if word:find(binding) then
        errors.raise(
          ("the launcher's option %s would bind the ranks, which Lupe does itself"):format(word),
          "Use -t, -nperdomain, -pin or --dist."
        )
      end
    end
  end
end

---@param options lupe.MpiOptions
---@return lupe.MpiSetup
function start.plan(options)
  local self = { options = options, pattern = placement.pattern(options), groups = {}, run = {} }
  local team = (options.env or {}).OMP_NUM_THREADS
  team = (team == nil or team == true) and os.getenv "OMP_NUM_THREADS" or team
  team = team and tostring(team):match "^%s*([1-9]%d*)"
  if team and not self.pattern.threads and not options.pin then
    self.pattern = placement.pattern(setmetatable({ threads = team }, { __index = options }))
  end
  self.kind, self.program = launchers.choose(options.mpi, options.launcher)
  self.token = ("%x%x"):format(core.system.identity().pid, math.floor(core.system.now() * 1e6) % 2 ^ 24)
  check(self)
  local per_node = distribute(self)
  self.command = command_of(self, { ranks = self.ranks, hosts = self.hosts, per_node = per_node })
  return self
end

---@param self lupe.MpiSetup
---@return lupe.JobOutcome
function start.run(self) return launch(self, self.command, self.ranks) end

---What --dry-run shows.
---@param self lupe.MpiSetup
---@return string
function start.describe(self)
  local tables, format, parts = require "lupe.tables", require("lupe.cpus").format, {}
  local rows, first = { header = { "Host", "Ranks" } }, 0
  for i, host in ipairs(self.hosts or {}) do
    rows[i] = { host.name, host.ranks == 1 and tostring(first) or first .. "-" .. first + host.ranks - 1 }
    first = first + host.ranks
  end
  parts[1] = rows[1] and tables.text(rows)
  local share = self.hosts and self.hosts[1].ranks
    or not self.is_local and placement.fixed_share(self.pattern)
  local fits, lists = pcall(placement.of_node, self.pattern, share or self.ranks)
  rows = { header = { "Rank", "CPUs" } }
  for i, list in ipairs(fits and lists or {}) do
    rows[i] = { i - 1, format(list) }
  end
  local note = self.is_local and ""
    or "Each node works out its own CPUs. One like this machine would "
      .. (fits and "give:\n" or "refuse: " .. errors.cause(lists) .. ".\n")
  parts[#parts + 1] = note .. (fits and tables.text(rows) or "")
  parts[#parts + 1] = text.command_line(self.command) .. "\n"
  return table.concat(parts, "\n")
end

return start

local errors = require "lupe.errors"
local files = require "lupe.files"
local text = require "lupe.text"

---The hosts of a job, from a host file or from the batch system.
local hosts = {}

---@class lupe.Host
---@field name string
---@field slots? integer The most ranks that it may get.
---@field tasks? integer The ranks that the batch job asked for on it.
---@field ranks? integer The ranks that it gets.

local MAX_FILE_SIZE, MAX_HOSTS, MAX_SLOTS = 2 ^ 26, 10 ^ 5, 2 ^ 20
local FORMS = "A line is HOST, HOST:N or HOST slots=N."
local SLOT_KEYS = { slots = true, cpu = true, count = true }
local LIMIT_KEYS = { ["max-slots"] = true, max_slots = true }

---@param line string Without its comment.
---@param where string
---@return string name
---@return integer? slots
local function parse_line(line, where)
  local function refuse(cause, word)
    errors.raise(cause:format(text.shorten(text.printable(word), 60)), FORMS, { where = where })
  end
  local function count(word)
    local number = word:find "^%d+$" and tonumber(word)
    if not number or number > MAX_SLOTS then refuse("'%s' is not a number of slots", word) end
    return number
  end
  local name, rest = line:gsub("%s+", " "):gsub(" ?= ?", "="):match "^%s*(%S+)(.*)$"
  local slots, limit
  if name:find "^[^:]+:[^:]*$" then
    name, slots = name:match "^[^:]+", count(name:match "[^:]*$")
  end
  if not name:find "^[%w_:][%w_.@:%-]*$" then refuse("'%s' is not the name of a host", name) end
  for word in rest:gmatch "%S+" do
    local key, value = word:lower():match "^(.-)=(.*)$"
    if SLOT_KEYS[key] and not slots then
      slots = count(value)
    elseif LIMIT_KEYS[key] and not limit then
      limit = count(value)
    else
      refuse("unexpected '%s' after the host", word)
    end
  end
  return name, slots and limit and math.min(slots, limit) or slots or limit
end

---Reads the text of a host file. The lines of one host add up, and one without a number then counts as one slot.
---@param source string
---@param path string
---@return lupe.Host[]
function hosts.parse(source, path)
  if source:find "%z" then errors.raise(("%s is not UTF-8 text"):format(path), "Save it as UTF-8.") end
  local list, by_name, number = {}, {}, 0
  source = require("lupe.text").plain(source)
  for line in (source .. "\n"):gmatch "([^\n]*)\n" do
    number, line = number + 1, line:match "^[^#]*"
    if line:find "%S" then
      local name, slots = parse_line(line, path .. ":" .. number)
      local host = by_name[name:lower()]
      if host then
        host.slots = (host.slots or 1) + (slots or 1)
      else
        list[#list + 1] = { name = name, slots = slots }
        by_name[name:lower()] = list[#list]
      end
    end
  end
  if #list == 0 then errors.raise(("%s names no host"):format(path), FORMS) end
  if #list > MAX_HOSTS then errors.raise(("%s has more than %d hosts"):format(path, MAX_HOSTS)) end
  return list
end

---@param path string
---@return lupe.Host[]
function hosts.read(path)
  local source, problem = files.read(path, MAX_FILE_SIZE + 1)
  if not source then return errors.raise(("cannot read the host file %s: %s"):format(path, problem)) end
  if #source > MAX_FILE_SIZE then
    errors.raise(("%s is larger than a host file may be (64 MiB)"):format(path))
  end
  return hosts.parse(source, path)
end

---Expands Slurm's list of names, such as a[01-03,7],b.
---@param list string
---@return string[]
function hosts.slurm_names(list)
  local names, steps = {}, 0
  local function expand(name)
    local head, ranges, tail = name:match "^(.-)%[(.-)%](.*)$"
    if not head then names[#names + 1] = name end
    steps = steps + 1 -- a range that holds nothing adds no name
    if #names > MAX_HOSTS or steps > 4 * MAX_HOSTS then
      errors.raise(("Slurm's list has more than %d hosts"):format(MAX_HOSTS))
    end
    for first, last in (ranges or ""):gmatch "(%d+)%-?(%d*)" do
      for number = tonumber(first), tonumber(last) or tonumber(first) do
        expand(head .. ("0"):rep(#first - #tostring(number)) .. number .. tail)
      end
    end
  end
  for name in list:gsub("%b[]", function(ranges) return ranges:gsub(",", ";") end):gmatch "[^,%s]+" do
    expand(name)
  end
  return names
end

---Expands Slurm's list of numbers by node, such as 4(x2),1.
---@param list? string
---@return integer[]
function hosts.slurm_counts(list)
  local counts = {}
  for count, times in (list or ""):gmatch "(%d+)%(?x?(%d*)" do
    for _ = 1, math.min(tonumber(times) or 1, MAX_HOSTS - #counts) do
      counts[#counts + 1] = tonumber(count)
    end
  end
  return counts
end

---The hosts that the batch system gave this job, if there is one.
---@return lupe.Host[]?
function hosts.of_batch_job()
  for _, variable in ipairs { "PBS_NODEFILE", "LOADL_HOSTFILE", "LSB_DJOB_HOSTFILE" } do
    local path = os.getenv(variable)
    if path and path ~= "" then return hosts.read(path) end
  end
  local list = {}
  local cpus = hosts.slurm_counts(os.getenv "SLURM_JOB_CPUS_PER_NODE")
  local tasks = os.getenv "SLURM_NTASKS" and hosts.slurm_counts(os.getenv "SLURM_TASKS_PER_NODE") or {}
  for i, name in ipairs(hosts.slurm_names(os.getenv "SLURM_JOB_NODELIST" or os.getenv "SLURM_NODELIST" or "")) do
    list[i] = { name = name, slots = cpus[i], tasks = tasks[i] }
  end
  return list[1] and list
end

---The hosts as launchers take them: a:2,b:4.
---@param list lupe.Host[]
---@return string
function hosts.with_ranks(list)
  local words = {}
  for i, host in ipairs(list) do
    words[i] = host.name .. ":" .. host.ranks
  end
  return table.concat(words, ",")
end

---The ranks on each host, if all have as many.
---@param list lupe.Host[]
---@return integer?
function hosts.even_share(list)
  for _, host in ipairs(list) do
    if host.ranks ~= list[1].ranks then return nil end
  end
  return list[1].ranks
end

return hosts

local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local topology = require "lupe.topology"

---Affinity domains, and the forms of a CPU list that name them. lupe.cpus loads this only when it meets one.
local domains = {}

---The allowed CPUs of one part of the machine.
---@class lupe.Domain
---@field name string Such as S0.
---@field compact integer[] The hardware threads of a core are neighbours.
---@field cores_first integer[] The first thread of every core, then the second threads.

local KINDS = { "N", "S", "D", "C", "M", "G" }
local FIELDS = { S = "socket", D = "die", C = "cache", M = "numa" }

---@param name string
---@param members lupe.Cpu[] In compact order.
---@return lupe.Domain
local function new_domain(name, members)
  local compact, rounds, seen = {}, {}, {}
  for _, cpu in ipairs(members) do
    if cpu.allowed then
      local round = (seen[cpu.core] or 0) + 1
      seen[cpu.core], rounds[round] = round, rounds[round] or {}
      table.insert(rounds[round], cpu.id)
      compact[#compact + 1] = cpu.id
    end
  end
  local cores_first = {}
  for _, round in ipairs(rounds) do
    table.move(round, 1, #round, #cores_first + 1, cores_first)
  end
  return { name = name, compact = compact, cores_first = cores_first }
end

---@param machine lupe.Topology
---@param kind string
---@return lupe.Cpu[][]
local function partition(machine, kind)
  local parts, index_of = {}, {}
  if kind == "G" then
    for index, gpu in ipairs(machine.gpus) do
      local near = cpus.set(gpu.cpus)
      parts[index] = {}
      for _, cpu in ipairs(machine.cpus) do
        if near[cpu.id] then table.insert(parts[index], cpu) end
      end
    end
    return parts
  end
  for index, node in ipairs(kind == "M" and machine.numa or {}) do
    parts[index], index_of[node.id] = {}, index
  end
  for _, cpu in ipairs(machine.cpus) do
    local part = cpu[FIELDS[kind]]
    if part then
      local index = index_of[part] or part + 1
      for missing = #parts + 1, index do
        parts[missing] = {}
      end
      table.insert(parts[index], cpu)
    end
  end
  return parts
end

local machines = {} -- this machine, with and without its devices

---The domains of one kind, from number 0 on. One may be empty, as in a restricted mask.
---@param kind "N"|"S"|"D"|"C"|"M"|"G"|string Node, socket, die, last-level cache, memory node, or near a GPU.
---@param machine? lupe.Topology The default is this machine.
---@return lupe.Domain[]
function domains.of_kind(kind, machine)
  local devices = kind == "G"
  if not machine then
    machines[devices] = machines[devices] or topology { devices = devices }
    machine = machines[devices]
  end
  if kind == "N" then return { new_domain("N", machine.cpus) } end
  local list = {}
  for index, members in ipairs(partition(machine, kind)) do
    list[index] = new_domain(kind .. index - 1, members)
  end
  return list
end

---Every domain that holds an allowed CPU.
---@param machine? lupe.Topology
---@return lupe.Domain[]
function domains.all(machine)
  local all = {}
  for _, kind in ipairs(KINDS) do
    for _, domain in ipairs(domains.of_kind(kind, machine)) do
      if #domain.compact > 0 then all[#all + 1] = domain end
    end
  end
  return all
end

---@param name string
---@param machine? lupe.Topology
---@return lupe.Domain
local function find(name, machine)
  local kind, number = name:match "^([SDCMG])(%d+)$"
  local domain = (kind or name == "N") and domains.of_kind(kind or "N", machine)[(tonumber(number) or 0) + 1]
  if domain and #domain.compact > 0 then return domain end
  local names = {}
  for i, other in ipairs(domains.all(machine)) do
    names[i] = other.name
  end
  local cause = domain and "%s holds no CPU that this process may use" or "there is no domain '%s'"
  return errors.raise(cause:format(name), "The domains here are " .. table.concat(names, ", ") .. ".")
end

---@param domain lupe.Domain
---@param wish string
local function too_small(domain, wish)
  local count = #domain.compact
  errors.raise(
    ("%s, but %s has only %d CPU%s"):format(wish, domain.name, count, count == 1 and "" or "s"),
    ("%s:0-%d is %s."):format(domain.name, count - 1, cpus.format(domain.cores_first))
  )
end

---@param word string
---@param what string
---@param least integer
---@return integer
local function whole_number(word, what, least)
  local value = word:find "^%d+$" and tonumber(word)
  if not value or value < least or value > cpus.max_length then
    errors.raise(
      ("the %s must be a number from %d to %d, not '%s'"):format(what, least, cpus.max_length, word)
    )
  end
  return value --[[@as integer]]
end

---dom:list
---@param domain lupe.Domain
---@param indices string
---@return integer[]
local function by_index(domain, indices)
  local list = cpus.numbers(indices)
  for i, index in ipairs(list) do
    list[i] = domain.cores_first[index + 1] or too_small(domain, ("the list asks for entry %d"):format(index))
  end
  return list
end

---E:dom[:n[:chunk:stride[:offset]]]
---@param domain lupe.Domain
---@param words string[] What follows the domain.
---@return integer[]
local function by_stride(domain, words)
  if #words == 2 or #words > 4 then
    errors.raise("chunk and stride come together", "The form is E:DOMAIN:COUNT:CHUNK:STRIDE[:OFFSET].")
  end
  local count = words[1] and whole_number(words[1], "count", 1) or #domain.compact
  local chunk, stride = whole_number(words[2] or "1", "chunk", 1), whole_number(words[3] or "1", "stride", 1)
  local offset = whole_number(words[4] or "0", "offset", 0)
  if chunk > stride then errors.raise("the chunk is longer than the stride, so CPUs would repeat") end
  local list = {}
  for i = 0, count - 1 do
    local index = offset + math.floor(i / chunk) * stride + i % chunk
    list[i + 1] = domain.compact[index + 1] or too_small(domain, ("the list reaches entry %d"):format(index))
  end
  return list
end

---@type table<string, fun(parts: lupe.Domain[], count: integer): integer[]>
local policies = {}

function policies.SCATTER(parts, count)
  local list, round = {}, 0
  while #list < count do
    round = round + 1
    for _, domain in ipairs(parts) do
      if #list < count then list[#list + 1] = domain.cores_first[round] end
    end
  end
  return list
end

---Deals `count` out as evenly as the domains' sizes allow, and takes each share from the front of `order`.
---@param order "compact"|"cores_first"
local function balanced(order)
  return function(parts, count)
    local chosen, round, list = {}, 0, {}
    while count > 0 do
      round = round + 1
      for index, domain in ipairs(parts) do
        chosen[index] = chosen[index] or {}
        if count > 0 and domain[order][round] then
          chosen[index][domain[order][round]], count = true, count - 1
        end
      end
    end
    for index, domain in ipairs(parts) do
      for _, cpu in ipairs(domain.compact) do
        if chosen[index][cpu] then list[#list + 1] = cpu end
      end
    end
    return list
  end
end

policies.BALANCED = balanced "compact"
policies.CBALANCED = balanced "cores_first"

---T:policy[:n]
---@param words string[]
---@param machine? lupe.Topology
---@return integer[]
local function by_policy(words, machine)
  local kind = words[1]
  if not kind:find "^[NSDCMG]$" or #words > 3 then
    errors.raise(
      ("the form is TYPE:%s[:COUNT]"):format(words[2]:lower()),
      "TYPE is one of N, S, D, C, M and G."
    )
  end
  local parts, total, seen = {}, 0, {}
  for _, domain in ipairs(domains.of_kind(kind, machine)) do
    local first = domain.compact[1]
    if first and not seen[first] then -- several GPUs share their nearest CPUs
      parts[#parts + 1], total, seen[first] = domain, total + #domain.compact, true
    end
  end
  if total == 0 then errors.raise(("there is no domain of type %s"):format(kind)) end
  local count = words[3] and whole_number(words[3], "count", 1) or total
  if count > total then
    errors.raise(("the list asks for %d CPUs, but there are only %d"):format(count, total))
  end
  return policies[words[2]](parts, count)
end

---Resolves one part of a CPU list, in capitals, that starts with a letter.
---@param part string
---@param machine? lupe.Topology
---@return integer[]
function domains.resolve(part, machine)
  local words = {}
  for word in (part .. ":"):gmatch "(.-):" do
    words[#words + 1] = word
  end
  if policies[words[2]] then return by_policy(words, machine) end
  if words[1] == "E" and words[2] then
    return by_stride(find(words[2], machine), { unpack(words, 3, math.min(#words, 7)) })
  end
  if words[1] == "L" then
    if #words ~= 3 then errors.raise("L: takes a domain and a list", "An example is L:N:0-3.") end
    table.remove(words, 1)
  end
  if words[2] and words[2]:find "^%a%a" then
    errors.unknown("policy", words[2]:lower(), { "scatter", "balanced", "cbalanced" })
  end
  if #words > 2 then
    errors.raise("a domain takes one list of entries", "Join several parts with @, as in S0:0@S1:0.")
  end
  local domain = find(words[1], machine)
  return words[2] and by_index(domain, words[2]) or domain.compact
end

return domains

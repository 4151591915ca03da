-- Frequency settings by format.
local cpus = require "lupe.cpus"
local json = require "lupe.json"
local tables = require "lupe.tables"

local views = {}

---@param value? number
---@return string
local function gigahertz(value) return value and ("%.3f"):format(value) or "-" end

---Each CPU that was asked for with its policy, ascending.
---@param found lupe.Frequencies
---@return { id: integer, policy: lupe.Policy }[]
function views.by_cpu(found)
  local list, wanted = {}, found.cpus and cpus.set(found.cpus)
  for _, policy in ipairs(found.policies) do
    for _, cpu in ipairs(policy.cpus) do
      if not wanted or wanted[cpu] then list[#list + 1] = { id = cpu, policy = policy } end
    end
  end
  table.sort(list, function(a, b) return a.id < b.id end)
  return list
end

---One line for all the CPUs of which `describe` says the same.
---@param found lupe.Frequencies
---@param heading string
---@param describe fun(policy: lupe.Policy): string
---@return string
local function offers(found, heading, describe)
  local rows, members = { header = { "CPUs", heading } }, {}
  for _, cpu in ipairs(views.by_cpu(found)) do
    local offer = describe(cpu.policy)
    if not members[offer] then
      members[offer], rows[#rows + 1] = {}, { "", offer }
    end
    table.insert(members[offer], cpu.id)
  end
  for _, row in ipairs(rows) do
    row[1] = cpus.format(members[row[2]])
  end
  return tables.text(rows)
end

---@param policy lupe.Policy
---@return string
local function steps(policy)
  if policy.frequencies[1] then return table.concat(policy.frequencies, " ") end
  local base = policy.base and (", base %g"):format(policy.base) or ""
  return ("any from %s to %s%s"):format(policy.lowest or "-", policy.highest or "-", base)
end

---@param policy lupe.Policy
---@return string
local function governors(policy)
  local preferences = policy.preferences[1] and "; preferences: " .. table.concat(policy.preferences, " ")
  return table.concat(policy.governors, " ") .. (preferences or "")
end

---@param found lupe.Frequencies
---@return string
local function in_force(found)
  local cores = {
    header = { "CPUs", "Driver", "Governor", "Min [GHz]", "Now [GHz]", "Max [GHz]", "Turbo", "Preference" },
    align = "lllrrrll",
  }
  for i, policy in ipairs(found.policies) do
    cores[i] = {
      cpus.format(policy.cpus),
      policy.driver or "-",
      policy.governor,
      gigahertz(policy.min),
      gigahertz(policy.current),
      gigahertz(policy.max),
      policy.turbo == nil and "-" or policy.turbo and "on" or "off",
      policy.preference or "-",
    }
  end
  local uncore = {
    header = { "Socket", "Uncore", "Min [GHz]", "Now [GHz]", "Max [GHz]", "Range [GHz]" },
    align = "llrrrr",
  }
  for i, part in ipairs(found.uncore) do
    local range = gigahertz(part.lowest) .. "-" .. gigahertz(part.highest)
    uncore[i] =
      { part.socket, part.name, gigahertz(part.min), gigahertz(part.current), gigahertz(part.max), range }
  end
  local parts = { cores[1] and tables.text(cores) }
  parts[#parts + 1] = uncore[1] and tables.text(uncore)
  return table.concat(parts, "\n")
end

---@param found lupe.Frequencies
---@param options { print?: boolean, list?: boolean, governors?: boolean } The default is `print`.
---@return string
function views.txt(found, options)
  local parts = {}
  if options.print or not (options.list or options.governors) then parts[1] = in_force(found) end
  parts[#parts + 1] = options.list and offers(found, "Frequencies [GHz]", steps)
  parts[#parts + 1] = options.governors and offers(found, "Governors", governors)
  return table.concat(parts, "\n")
end

local LIMITS = { "min", "current", "max", "lowest", "highest" }
local CPU_KEYS = { "id", "driver", "governor", "turbo", "preference", "base", unpack(LIMITS) }
table.move({ "frequencies", "governors", "preferences" }, 1, 3, #CPU_KEYS + 1, CPU_KEYS)

---@param found lupe.Frequencies
---@return string
function views.json(found)
  local document = { format = 1, unit = "GHz", cpus = {}, uncore = {} }
  for i, cpu in ipairs(views.by_cpu(found)) do
    document.cpus[i] = json.object(setmetatable(cpu, { __index = cpu.policy }), CPU_KEYS, true)
  end
  for i, part in ipairs(found.uncore) do
    document.uncore[i] = json.object(part, { "socket", "name", unpack(LIMITS) }, true)
  end
  return json.encode(json.object(document, { "format", "unit", "cpus", "uncore" }))
end

return views

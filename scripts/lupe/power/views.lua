-- The report of `lupe powermeter`, by format.
local cpus = require "lupe.cpus"
local json = require "lupe.json"
local tables = require "lupe.tables"
local text = require "lupe.text"

local views = {}

---@class lupe.PowerReport
---@field measured? lupe.PowerResult
---@field limits? lupe.PowerLimits
---@field temperatures? lupe.Temperature[]

local MEANINGS = {
  PKG = "the whole package",
  PP0 = "its cores",
  CORE = "its first core only",
  PP1 = "its graphics",
  DRAM = "its memory",
  PLATFORM = "the whole board",
}

---@param part { socket?: integer, gpu?: integer }
---@return string
local function device(part)
  return part.socket and "Socket " .. part.socket or part.gpu and "GPU " .. part.gpu or "Machine"
end

---@param format string
---@param value? number
---@return string
local function shown(format, value) return value and format:format(value) or "-" end

---@param value? number
---@return string
local function amount(value) return shown(value and value < 0.1 and "%.6f" or "%.3f", value) end

---@param result lupe.PowerResult
---@return string
local function energies(result)
  local rows =
    { header = { "Device", "Domain", "Energy [J]", "Power [W]", "Through", "Covers" }, align = "llrrll" }
  local notes, parts, summed = {}, {}, {}
  for i, part in ipairs(result.domains) do
    local note = part.missing and ("Missing: %s. %s"):format(part.missing, part.remedy or "")
      or part.substitute and ("The energy is %s."):format(part.substitute)
    if note and not notes[note] then
      notes[#notes + 1] = ("[%d] %s\n"):format(#notes + 1, text.wrap(text.printable(note), 100, "    "))
      notes[note] = ("[%d]"):format(#notes)
    end
    local covers = ((MEANINGS[part.domain] or "") .. (note and " " .. notes[note] or "")):gsub("^ ", "")
    rows[i] = { device(part), part.domain, amount(part.energy), amount(part.power), part.via or "-", covers }
    parts[part.domain] = (parts[part.domain] or 0) + 1
    if parts[part.domain] == 2 and result.energy[part.domain] then summed[#summed + 1] = part.domain end
  end
  rows[#rows + 1] = summed[1] and {}
  for _, domain in ipairs(summed) do
    rows[#rows + 1] = { "All", domain, amount(result.energy[domain]), amount(result.power[domain]) }
  end
  local banner = { { "Runtime:", text.number(result.time) .. " s" } }
  if (result.exit or 0) ~= 0 then banner[2] = { "Exit status:", tostring(result.exit) } end
  return table.concat({ tables.text(banner), tables.text(rows), notes[1] and table.concat(notes) }, "\n")
end

---@param parts string[]
---@param header string[]
---@param align string
---@param list table[]
---@param row_of fun(item: table): table
local function add_table(parts, header, align, list, row_of)
  local rows = { header = header, align = align }
  for i, item in ipairs(list) do
    rows[i] = row_of(item)
  end
  parts[#parts + 1] = rows[1] and tables.text(rows)
end

---@param parts string[]
---@param found lupe.PowerLimits
local function add_limits(parts, found)
  add_table(
    parts,
    { "CPUs", "Lowest [GHz]", "Base [GHz]", "Highest [GHz]" },
    "lrrr",
    found.clocks,
    function(kind)
      return {
        cpus.format(kind.cpus),
        shown("%.3f", kind.lowest),
        shown("%.3f", kind.base),
        shown("%.3f", kind.highest),
      }
    end
  )
  add_table(
    parts,
    { "Active cores", "Turbo [GHz]" },
    "lr",
    found.turbo_steps or {},
    function(step) return { "up to " .. step.cores, shown("%.1f", step.frequency) } end
  )
  add_table(
    parts,
    { "Device", "Uncore", "Min [GHz]", "Max [GHz]" },
    "llrr",
    found.uncore,
    function(part) return { device(part), part.name, shown("%.1f", part.min), shown("%.1f", part.max) } end
  )
  local header = { "Device", "Domain", "Limit", "Power [W]", "Window [s]", "Rated [W]", "In force" }
  add_table(parts, header, "lllrrrl", found.limits, function(limit)
    local enabled = limit.enabled == nil and "-" or limit.enabled and "yes" or "no"
    return {
      device(limit),
      limit.domain,
      limit.name,
      shown("%g", limit.limit),
      shown("%g", limit.window),
      shown("%g", limit.max),
      enabled,
    }
  end)
  parts[#parts + 1] = found.energy_bias
    and ("Energy bias: %d (0 favours performance, 15 energy)\n"):format(found.energy_bias)
  local reason, remedy = found.missing.turbo_steps, found.remedies.turbo_steps
  parts[#parts + 1] = reason and ("No turbo steps: %s.%s\n"):format(reason, remedy and " " .. remedy or "")
end

---@param celsius number
---@param options { fahrenheit?: boolean }
---@return number degrees
---@return string unit
function views.degrees(celsius, options)
  if options.fahrenheit then return celsius * 9 / 5 + 32, "F" end
  return celsius, "C"
end

---@param report lupe.PowerReport
---@param options { fahrenheit?: boolean }
---@return string
function views.txt(report, options)
  local parts, unit = {}, select(2, views.degrees(0, options))
  if report.limits then add_limits(parts, report.limits) end
  parts[#parts + 1] = report.measured and energies(report.measured)
  add_table(
    parts,
    { "Device", "Sensor", ("Temperature [%s]"):format(unit) },
    "llr",
    report.temperatures or {},
    function(sensor)
      return { device(sensor), sensor.label, shown("%.1f", (views.degrees(sensor.celsius, options))) }
    end
  )
  return table.concat(parts, "\n")
end

---@param list table[]
---@param keys string[]
---@return table[]
local function objects(list, keys)
  local all = {}
  for i, item in ipairs(list) do
    all[i] = json.object(item, keys, true)
  end
  return all
end

local DOMAIN_KEYS = { "domain", "socket", "gpu", "energy", "power", "via", "substitute", "missing", "remedy" }

---@param report lupe.PowerReport
---@return string
function views.json(report)
  local document, result, found =
    { format = 1, machine = require("lupe.machine").describe() }, report.measured, report.limits
  if result then
    document.command, document.exit, document.time = result.command, result.exit, result.time
    document.energy, document.power = json.object(result.energy), json.object(result.power)
    document.domains = objects(result.domains, DOMAIN_KEYS)
  end
  if found then
    document.clocks = objects(found.clocks, { "cpus", "lowest", "base", "highest" })
    document.limits =
      objects(found.limits, { "domain", "socket", "gpu", "name", "limit", "window", "max", "enabled" })
    document.uncore = objects(found.uncore, { "socket", "name", "min", "max", "lowest", "highest" })
    document.turbo_steps, document.energy_bias =
      found.turbo_steps or json.null, found.energy_bias or json.null
  end
  local missing = { turbo_steps = found and found.missing.turbo_steps }
  for domain, reason in pairs(result and result.missing or {}) do
    missing[domain] = reason
  end
  document.missing = json.object(missing)
  document.temperatures = report.temperatures
    and objects(report.temperatures, { "label", "socket", "core", "gpu", "celsius" })
  return json.encode(json.object(document, { "format", "machine" }))
end

return views

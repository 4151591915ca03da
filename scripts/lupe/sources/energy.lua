-- The energy and temperature of the sockets that the work may run on.
local quantities = require "lupe.quantities"

local energy = { summary = "the processor's counters", part_of = "hardware", cost = 1.2, observes = true }

---@type table<string, lupe.Refusal|false>?
local refusals

---@param name string
---@return lupe.Refusal?
local function refusal_of(name)
  local meters, domain = require "lupe.power.meters", quantities[name].domain
  if not refusals then
    local list = meters.open()
    require("lupe.tally").close(meters.channels(list))
    refusals = {}
    for _, open in ipairs(list) do
      refusals[open.domain] = refusals[open.domain] or open.refusal or false
    end
  end
  if refusals[domain] ~= nil then return refusals[domain] or nil end
  return {
    reason = next(refusals) and ("this machine has no energy domain %s"):format(domain) or meters.absence(),
  }
end

---@return table<integer, number>
local function temperatures()
  local by_socket = {}
  for _, sensor in ipairs(require("lupe.power.hwmon").temperatures()) do
    if sensor.whole and sensor.socket then
      by_socket[sensor.socket] = math.max(sensor.celsius, by_socket[sensor.socket] or sensor.celsius)
    end
  end
  return by_socket
end

function energy.offers(name, context)
  if context.key then return name == "energy_pkg" and require("lupe.families").is_x86(context.key) end
  if name == "temperature" then
    if next(temperatures()) then return true end
    return false, { reason = "the kernel shows no temperature of a socket" }
  end
  if not (quantities[name] and quantities[name].domain) then return false end
  local refusal = refusal_of(name)
  return not refusal, refusal
end

---The row of each socket that has one of the CPUs: it goes to the first of them.
---@param cpus integer[]
---@return table<integer, lupe.Row> by_socket
---@return lupe.Row[] rows
local function rows_for(cpus)
  local by_cpu, by_socket, rows = select(2, require("lupe.sockets").find()), {}, {}
  for _, cpu in ipairs(cpus) do
    local socket = by_cpu[cpu] and by_cpu[cpu].index or 0
    if not by_socket[socket] then
      by_socket[socket] = { cpu = cpu, counts = {} }
      rows[#rows + 1] = by_socket[socket]
    end
  end
  return by_socket, rows
end

---@param report lupe.Report
---@param row_of? table<integer, lupe.Row>
local function add_temperature(report, row_of)
  local sum, count = 0, 0
  for socket, celsius in pairs(temperatures()) do
    if not row_of or row_of[socket] then
      sum, count = sum + celsius, count + 1
      if row_of then row_of[socket].counts.temperature = celsius end
    end
  end
  if count > 0 then report.total.temperature = sum / count end
end

local ONCE_A_SOCKET =
  { reason = "it belongs to a whole socket, and stands in the column of the socket's first CPU" }

function energy.open(request)
  local meters, name_of, wants_temperature = require "lupe.power.meters", {}, false
  local row_of, rows
  if request.cpus then
    row_of, rows = rows_for(request.cpus)
  end
  for _, name in ipairs(request.names) do
    wants_temperature = wants_temperature or name == "temperature"
    if name ~= "temperature" then name_of[quantities[name].domain] = name end
  end
  local list = meters.open(
    function(domain, socket) return name_of[domain] and (not (socket and row_of) or row_of[socket]) end
  )
  return require("lupe.tally").handle(meters.channels(list), function(growth)
    local domains, sums, missing = meters.evaluate(list, growth)
    local report =
      { rows = rows, total = {}, missing = {}, missing_in_columns = { temperature = ONCE_A_SOCKET } }
    for _, part in ipairs(domains) do
      local name = name_of[part.domain]
      report.total[name], report.missing[name] = sums[part.domain], missing[part.domain]
      if row_of and part.socket then
        row_of[part.socket].counts[name], report.missing_in_columns[name] = part.energy, ONCE_A_SOCKET
      end
      if part.substitute then
        report.quality = report.quality or {}
        report.quality[name] = { substitute = part.substitute }
      end
    end
    if wants_temperature then add_temperature(report, row_of) end
    return report
  end)
end

function energy.mark(request, orders) return require "lupe.markers.feeds"(request, orders, 0.005) end

function energy.prepare(request) return require("lupe.tally").session(energy.open(request)) end

return energy --[[@as lupe.Source]]

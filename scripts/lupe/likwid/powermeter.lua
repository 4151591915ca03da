-- likwid-powermeter's layout. A domain without a value is left out, with its reason on standard error.
local errors = require "lupe.errors"
local likwid = require "lupe.likwid"
local machine = require "lupe.machine"
local sockets = require "lupe.sockets"
local text = require "lupe.text"

---@alias lupe.Say fun(format: string, ...)

---@param say lupe.Say
---@param found lupe.PowerLimits
local function clocks(say, found)
  local kind, cores = found.clocks[1] or {}, 0
  if kind.base then say("Base clock:\t%.2f MHz", kind.base * 1e3) end
  if kind.lowest then say("Minimal clock:\t%.2f MHz", kind.lowest * 1e3) end
  if found.turbo_steps then say "Turbo Boost Steps:" end
  for _, step in ipairs(found.turbo_steps or {}) do
    for active = cores, step.cores - 1 do
      say("C%d %.2f MHz", active, step.frequency * 1e3)
    end
    cores = step.cores
  end
  say(likwid.dashes)
end

---@param say lupe.Say
---@param found lupe.PowerLimits
local function limits(say, found)
  local first = {} -- the layout has no sockets, so the first stands for all
  for _, limit in ipairs(found.limits) do
    if limit.max and not first[limit.domain] then
      first[limit.domain] = limit
      say("Info for RAPL domain %s:\nThermal Spec Power: %g Watt", limit.domain, limit.max)
      for _, other in ipairs(found.limits) do
        if
          other.domain == limit.domain
          and other.socket == limit.socket
          and other.name == "short_term"
          and other.max
        then
          say("Maximum Power: %g Watt", other.max)
        end
      end
      say ""
    end
  end
  local uncore = found.uncore[1]
  if uncore then
    say("Info about Uncore:\nMinimal Uncore frequency: %g MHz", uncore.min * 1e3)
    say("Maximal Uncore frequency: %g MHz\n", uncore.max * 1e3)
  end
  if found.energy_bias then
    say("Performance energy bias: %d (0=highest performance, 15 = lowest energy)\n", found.energy_bias)
  end
  say(likwid.dashes)
end

---@param say lupe.Say
---@param result lupe.PowerResult
local function energies(say, result)
  local all, heading = sockets.find(), nil
  say("%s\nRuntime: %g s", likwid.dashes, result.time)
  for _, part in ipairs(result.domains) do
    local socket = part.socket and all[part.socket + 1]
    local own = part.gpu and ("Measure for GPU %d"):format(part.gpu)
      or part.socket and ("Measure for socket %d on CPU %s"):format(
        part.socket,
        socket and socket.cpus[1] or "-"
      )
      or "Measure for the machine"
    if part.energy then
      if own ~= heading then say("%s%s", heading and "\n" or "", own) end
      heading = own
      say("Domain %s:", text.printable(part.domain))
      say("Energy consumed: %g Joules\nPower consumed: %g Watt", part.energy, part.power)
    else
      errors.notice(text.printable(("no energy for %s: %s"):format(part.domain, part.missing)))
    end
  end
  say(likwid.dashes)
end

---@param say lupe.Say
---@param sensors lupe.Temperature[]
---@param options table
local function temperatures(say, sensors, options)
  local degrees, by_place = require("lupe.power.views").degrees, {}
  say("%s\nCurrent HW thread temperatures:", likwid.dashes)
  for _, sensor in ipairs(sensors) do
    if not sensor.socket then
      say(
        "%s: %.0f %s",
        sensor.gpu and "GPU " .. sensor.gpu or text.printable(sensor.label),
        degrees(sensor.celsius, options)
      )
    elseif sensor.core or sensor.whole then
      by_place[sensor.socket .. " " .. (sensor.core or "")] = sensor
    end
  end
  for _, socket in ipairs((sockets.find())) do
    for _, cpu in ipairs(socket.cpus) do
      local core = machine.number(("/sys/devices/system/cpu/cpu%d/topology/core_id"):format(cpu))
      local sensor = by_place[socket.index .. " " .. (core or "")] or by_place[socket.index .. " "]
      if sensor then
        say("Socket %d HWThread %d: %.0f %s", socket.index, cpu, degrees(sensor.celsius, options))
      end
    end
  end
  say(likwid.dashes)
end

return {
  txt = function(report, options)
    if report.results then return require("lupe.formats").render(report, "txt") end
    local lines = {}
    local function say(format, ...) lines[#lines + 1] = format:format(...) end
    local processor = machine.processor()
    say("%s\nCPU name:\t%s\nCPU type:\t%s\n%s", likwid.dashes, processor.name, processor.key, likwid.dashes)
    if report.limits then
      clocks(say, report.limits)
      limits(say, report.limits)
    end
    if report.measured then energies(say, report.measured) end
    if report.temperatures then temperatures(say, report.temperatures, options) end
    return table.concat(lines, "\n") .. "\n"
  end,
}

local command = require "lupe.command"
local core = require "lupe.core"
local errors = require "lupe.errors"
local meters = require "lupe.power.meters"
local tally = require "lupe.tally"

---Energy, power and temperature of sockets, memory and GPUs. They include all that runs on the machine.
local power = {}

---@class lupe.PowerOptions
---@field run? (string|number)[] Measure while this command runs,
---@field fn? function or this function,
---@field seconds? number or for so long.
---@field sockets? integer[] The default is all.
---@field gpus? lupe.GpuList The default is all.
---@field wrapper? boolean Leave it to the command what Ctrl-C does, and give a result whatever ends it.

---@class lupe.PowerResult
---@field time number Elapsed seconds.
---@field command? (string|number)[]
---@field exit? integer The command's status, or 128 plus the signal that cut a span of time short.
---@field energy table<string, number> Joules by domain, summed over sockets or GPUs.
---@field power table<string, number> Mean watts by domain.
---@field missing table<string, string> Why a domain has no sum.
---@field domains lupe.PowerDomain[]
local Result = {
  __tostring = function(self) return require("lupe.power.views").txt({ measured = self }, {}):sub(1, -2) end,
}

local KEYS = {
  run = "table",
  fn = "function",
  seconds = "number",
  sockets = "table",
  gpus = "string|number|table",
  wrapper = "boolean",
}

---@param chosen? integer[]
---@return (fun(domain: string, socket?: integer): any)?
local function socket_filter(chosen)
  if not chosen then return nil end
  local count, is_chosen = #require("lupe.sockets").find(), require("lupe.cpus").set(chosen)
  for _, socket in ipairs(chosen) do
    if count > 0 and (type(socket) ~= "number" or socket < 0 or socket >= count) then
      errors.raise(
        ("there is no socket %s: this machine has %s"):format(
          socket,
          count > 1 and "0-" .. count - 1 or "only socket 0"
        )
      )
    end
  end
  return function(_, socket) return not socket or is_chosen[socket] end
end

---Opens the domains, or raises an error if not one can be read.
---@param options lupe.PowerOptions
---@return lupe.OpenDomain[]
local function open(options)
  local gpu = require "lupe.gpu"
  local devices = options.gpus and gpu.choose(options.gpus) or gpu.find()
  local list = meters.open(socket_filter(options.sockets))
  for _, device in ipairs(devices) do
    local channel, refusal = require("lupe.gpu.channels").open(device, "gpu_energy")
    list[#list + 1] = {
      domain = "GPU",
      gpu = device.index,
      via = channel and "nvml",
      channels = { channel },
      refusal = refusal,
    }
  end
  if not meters.channels(list)[1] then
    local refusal = list[1] and list[1].refusal or { reason = meters.absence() }
    errors.raise(refusal.reason, refusal.remedy)
  end
  return list
end

---@param missing table<string, lupe.Refusal>
---@return table<string, string>
local function reasons(missing)
  local by_domain = {}
  for domain, refusal in pairs(missing) do
    by_domain[domain] = refusal.reason
  end
  return by_domain
end

---@type lupe.OpenDomain[]?
local kept

---Joules by domain, such as PKG and DRAM, summed over the sockets. Only the difference of two readings has a
---meaning. From the first reading on, Lupe follows the counters' wraps, however long the next one takes.
---@return table reading It also has `time`, `missing`, and `domains`, a list of lupe.PowerDomain.
function power.read()
  kept = kept or open {}
  local domains, reading, missing = meters.evaluate(kept, function(channel)
    local total, problem = channel.read()
    return total, not total and { reason = ("the sensor gave no value (%s)"):format(problem) } or nil
  end)
  ---@cast reading table
  reading.time, reading.domains, reading.missing = core.system.now(), domains, reasons(missing)
  return reading
end

---@param options lupe.PowerOptions
---@param launch? lupe.Launch
---@param handle lupe.Tally
---@return integer? status
local function work(options, launch, handle)
  if launch then
    return command.run(launch, { attach = function() handle:start() end, wrapper = options.wrapper }).status
  end
  handle:start()
  if options.fn then
    options.fn()
    return nil
  end
  local signal = command.idle(options.seconds, { wrapper = options.wrapper })
  return signal and 128 + signal
end

---Measures energy and mean power during a command, a function or a span of time.
---@param options lupe.PowerOptions Such as { run = { "./a.out" } } or { seconds = 2 }.
---@return lupe.PowerResult
function power.measure(options)
  errors.check_keys("lupe.power.measure", options, KEYS)
  if (options.run and 1 or 0) + (options.fn and 1 or 0) + (options.seconds and 1 or 0) ~= 1 then
    errors.raise("lupe.power.measure takes one of run, fn and seconds", "An example is { seconds = 2 }.")
  elseif options.seconds and not (options.seconds > 0 and options.seconds < 1e9) then
    errors.raise "seconds must lie between 0 and a billion"
  end
  local launch = options.run and command.resolve(options.run)
  local list = open(options)
  local handle = tally.handle(meters.channels(list), function(growth, seconds)
    local domains, sums, missing = meters.evaluate(list, growth)
    return { time = seconds, domains = domains, energy = sums, power = {}, missing = reasons(missing) }
  end)
  return errors.ensure(function()
    local status = work(options, launch, handle)
    handle:stop()
    local result = setmetatable(handle.report(), Result)
    result.command, result.exit = options.run, status
    for _, domain in ipairs(result.domains) do
      domain.power = domain.energy and domain.energy / result.time
    end
    for domain, joules in pairs(result.energy) do
      result.power[domain] = joules / result.time
    end
    return result
  end, function() handle:close() end)
end

---The temperatures of the processors and GPUs. A machine without any sensor raises an error.
---@param options? { sockets?: integer[], gpus?: lupe.GpuList }
---@return lupe.Temperature[]
function power.temperatures(options)
  options = options or {}
  local gpu, list, wanted = require "lupe.gpu", {}, socket_filter(options.sockets)
  for _, temperature in ipairs(require("lupe.power.hwmon").temperatures()) do
    if not wanted or wanted("", temperature.socket) then list[#list + 1] = temperature end
  end
  for _, device in ipairs(options.gpus and gpu.choose(options.gpus) or gpu.find()) do
    local celsius = gpu.read(device.index).temperature
    list[#list + 1] = celsius and { label = device.name or "GPU", gpu = device.index, celsius = celsius }
  end
  if not list[1] then errors.raise "the kernel shows no temperature sensor on this machine" end
  return list
end

---Clock ranges, turbo steps and power limits. A machine that shows none raises an error.
---@param options? { sockets?: integer[], gpus?: lupe.GpuList }
---@return lupe.PowerLimits
function power.limits(options)
  options = options or {}
  return require "lupe.power.limits"(socket_filter(options.sockets), options.gpus)
end

return power

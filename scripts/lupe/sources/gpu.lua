-- What whole GPUs do while the work runs, whoever causes it.
local quantities = require "lupe.quantities"

local gpu = { summary = "the GPUs' counters", part_of = "hardware", cost = 1.1, observes = true }

function gpu.offers(name, context)
  if not (quantities[name] and quantities[name].gpu) then return false end
  local refusal = select(2, require("lupe.gpu").find())
  for _, device in ipairs(refusal and {} or require("lupe.gpu").choose(context.gpus)) do
    local refused = require("lupe.gpu.channels").refusal(device, name)
    if not refused then return true end
    refusal = refusal or refused
  end
  return false, refusal
end

---Adds one quantity to a report. The total is missing if any GPU's part is.
---@param report lupe.Report
---@param name string
---@param parts { channel?: lupe.Channel, refusal?: lupe.Refusal }[] By GPU.
---@param growth lupe.Growth
local function add(report, name, parts, growth)
  local sum, is_mean = 0, quantities[name].mean
  for i, part in ipairs(parts) do
    local value, refusal, seconds = nil, part.refusal, nil
    if part.channel then
      value, refusal, seconds = growth(part.channel)
    end
    if value then
      value = is_mean and value / seconds or value
      local steps = name:find "_bytes$" and 1 or value < 1e6 and 1e3 or 1 -- the sensors are no finer
      value = math.floor(value * steps + 0.5) / steps
      if part.channel.substitute then
        report.quality[name] = { substitute = part.channel.substitute }
        report.devices[i].quality[name] = report.quality[name]
      end
    end
    report.devices[i].counts[name], report.missing[name] = value, report.missing[name] or refusal
    sum = sum + (value or 0)
  end
  report.total[name] = not report.missing[name] and sum / (is_mean and #parts or 1) or nil
end

function gpu.open(request)
  local devices, parts_of, all, shared = require("lupe.gpu").choose(request.gpus), {}, {}, {}
  for _, name in ipairs(request.names) do
    parts_of[name] = {}
    for i, device in ipairs(devices) do
      local channel, refusal = require("lupe.gpu.channels").open(device, name, shared)
      parts_of[name][i], all[#all + 1] = { channel = channel, refusal = refusal }, channel
    end
  end
  return require("lupe.tally").handle(all, function(growth)
    local report = { total = {}, missing = {}, quality = {}, devices = {} }
    for i, device in ipairs(devices) do
      report.devices[i] = { gpu = device.index, counts = {}, quality = {} }
    end
    for name, parts in pairs(parts_of) do
      add(report, name, parts, growth)
    end
    return report
  end)
end

function gpu.mark(request, orders) return require "lupe.markers.feeds"(request, orders, 0.1) end

function gpu.prepare(request)
  local tally = require "lupe.tally"
  local session, every = tally.session(gpu.open(request)), request.mode and request.mode.every
  if every and every < tally.slow_period then
    session.warning = "a GPU's sensors have a period of 0.1 s, so shorter samples lack their values"
  end
  return session
end

return gpu --[[@as lupe.Source]]

local core = require "lupe.core"
local tally = require "lupe.tally"

---Each GPU quantity as a running total: an amount, or a level times seconds.
local channels = {}

local MEBIBYTE = 2 ^ 20
local SHORTEST = 0.1 -- seconds between two snapshots of the activity counters

-- The ways to a quantity, best first: a `counter`, a `metric` of the activity counters, or a sampled `level`.
local WAYS = {
  gpu_energy = { counter = "energy", level = "power", amount = "the sum of power readings, ten a second" },
  gpu_utilization = { metric = 1, level = "utilization" },
  gpu_sm_activity = { metric = 2 },
  gpu_occupancy = { metric = 3 },
  gpu_int_activity = { metric = 4 },
  gpu_tensor_activity = { metric = 5 },
  gpu_memory_activity = { metric = 10 },
  gpu_memory_bytes = { metric = 10, of_peak = true },
  gpu_fp64_activity = { metric = 11 },
  gpu_fp32_activity = { metric = 12 },
  gpu_fp16_activity = { metric = 13 },
  gpu_pcie_sent_bytes = {
    metric = 20,
    unit = MEBIBYTE,
    level = "pcie_send_rate",
    amount = "an estimate from 20 ms samples",
  },
  gpu_pcie_received_bytes = {
    metric = 21,
    unit = MEBIBYTE,
    level = "pcie_receive_rate",
    amount = "an estimate from 20 ms samples",
  },
  gpu_nvlink_received_bytes = { metric = 60, unit = MEBIBYTE },
  gpu_nvlink_sent_bytes = { metric = 61, unit = MEBIBYTE },
  gpu_memory_utilization = { level = "memory_utilization" },
  gpu_memory_used = { level = "memory_used" },
  gpu_clock = { level = "clock" },
  gpu_memory_clock = { level = "memory_clock" },
  gpu_temperature = { level = "temperature" },
}

---Gives the totals of one GPU's activity since the first of them was read. All that are read in one round
---share one snapshot.
---@param handle lupe.core.Gpu
---@return fun(metric: integer, reader: table): number?, any
local function activity_of(handle)
  local origin, began, latest, taken, problem
  local served = {}
  return function(metric, reader)
    if not latest or served[reader] then
      latest, problem = handle:snapshot()
      taken, served = core.system.now(), {}
      origin, began = origin or latest, began or latest and taken
    end
    served[reader] = true
    if not (latest and origin) then return nil, problem end
    if taken - began < SHORTEST then return 0, began end
    local mean, failure = origin:activity(latest, metric)
    if mean ~= mean then return nil, "the GPU gave no number" end
    return mean and mean * (taken - began), failure or taken
  end
end

---@param device lupe.GpuDevice
---@param way table
---@param activity fun(metric: integer, reader: table): number?, any
---@return lupe.Channel?
---@return string? problem
local function of_activity(device, way, activity)
  local unit, channel = way.unit or 1, {}
  if way.of_peak then
    if not (device.bus_width and device.max_memory_clock) then
      return nil, "it does not tell its peak bandwidth"
    end
    unit = device.bus_width / 8 * 2 * device.max_memory_clock / 100 -- two transfers a cycle, and percent
    channel.substitute = "the memory's activity times its peak bandwidth"
  end
  function channel.read()
    local total, detail = activity(way.metric, channel)
    return total and total * unit, detail
  end
  return channel
end

---Opens a quantity on a GPU.
---@param device lupe.GpuDevice
---@param name string
---@param shared? table Lets the channels of one measurement share a GPU's snapshots.
---@return lupe.Channel?
---@return lupe.Refusal?
function channels.open(device, name, shared)
  local way, channel = WAYS[name], nil
  local handle, problem = core.gpu.open(device.index)
  if handle and way.counter then
    problem = select(2, handle:read(way.counter))
    channel = not problem and { read = function() return handle:read(way.counter) end } or nil
  elseif handle and way.metric and device.has_activity then
    shared = shared or {}
    shared[device] = shared[device] or activity_of(handle)
    channel, problem = of_activity(device, way, shared[device])
  end
  if handle and way.level and not channel then
    channel, problem = tally.of_meter(1, core.meter.of_gpu(handle, way.level, true))
    if channel then channel.substitute = way.amount end
  end
  if channel then
    channel.slow, channel.nonzero = true, name == "gpu_energy"
    return channel
  end
  return nil,
    {
      reason = problem and ("GPU %d does not give it (%s)"):format(device.index, problem)
        or ("GPU %d has no activity counters, which came with the Hopper generation"):format(device.index),
    }
end

---Why a GPU does not give a quantity.
---@param device lupe.GpuDevice
---@param name string
---@return lupe.Refusal?
function channels.refusal(device, name)
  local channel, refusal = channels.open(device, name)
  tally.close { channel }
  return refusal
end

return channels

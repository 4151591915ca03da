local core = require "lupe.core"
local sources = require "lupe.sources"

---How much the running totals of devices grow while work runs. Energy and GPUs are measured this way.
local tally = {}

---A total that never stops.
---@class lupe.Channel
---@field read fun(): number?, any The total and, if it knows, its exact time; or nil and why there is none.
---@field close? fun()
---@field slow? boolean The device renews it only about ten times a second.
---@field nonzero? boolean It always grows on a device that has it.
---@field substitute? string What it is made of, if not of the very thing.
---@field problem? string Set here: why a reading failed.

---The seconds below which a slow channel gives nothing. A timeline of 100 ms has intervals that are a little shorter.
tally.slow_period = 0.09

local ERANGE = 34

---Makes a channel of a meter of lupe.core, or passes on why there is none.
---@param unit number What to multiply its total by.
---@param meter? lupe.core.Meter
---@param problem? string
---@param errno? integer
---@return lupe.Channel?
---@return string? problem
---@return integer? errno
function tally.of_meter(unit, meter, problem, errno)
  if not meter then return nil, problem, errno end
  local function read()
    local total, detail, code = meter:read()
    return total and total * unit, code == ERANGE and "its counter was reset" or detail
  end
  return { read = read, close = function() meter:close() end }
end

---@param channels lupe.Channel[]
function tally.close(channels)
  for _, channel in ipairs(channels) do
    if channel.close then channel.close() end
  end
end

---A channel's growth, if it means anything.
---@param channel lupe.Channel
---@param growth number
---@param seconds number
---@return number? growth
---@return lupe.Refusal?
---@return number? seconds
local function judge(channel, growth, seconds)
  if channel.problem then
    return nil, { reason = ("the sensor gave no value (%s)"):format(channel.problem) }
  end
  if channel.slow and seconds < tally.slow_period then
    return nil, { reason = "the time was shorter than the sensor's period of 0.1 s" }
  end
  if channel.nonzero and growth <= 0 then
    return nil, { reason = "its counter did not move: the hardware lacks it, or the run was too short" }
  end
  return growth, nil, seconds
end

---@alias lupe.Growth fun(channel: lupe.Channel): number?, lupe.Refusal?, number? The last is its span in seconds.

---@class lupe.Tally : lupe.Handle
---@field report fun(): table Of all spans so far.
---@field interval fun(): table The report of the time since its last call.

---Makes a source's handle of channels.
---@param channels lupe.Channel[]
---@param describe fun(growth: lupe.Growth, seconds: number): table Makes a report.
---@return lupe.Tally
function tally.handle(channels, describe)
  local place, clock, marks = {}, 2 * #channels + 1, {} -- each channel has a total and a time
  for i, channel in ipairs(channels) do
    place[channel] = 2 * i
  end
  local function sample(totals)
    totals[clock] = core.system.now()
    for i, channel in ipairs(channels) do
      local total, detail = channel.read()
      totals[2 * i - 1], totals[2 * i] = total or 0, total and detail or core.system.now()
      channel.problem = channel.problem or not total and detail or nil
    end
  end
  local function report_of(sums)
    return describe(
      function(channel) return judge(channel, sums[place[channel] - 1], sums[place[channel]]) end,
      sums[clock]
    )
  end
  local spans = sources.handle(
    clock,
    sample,
    function(sums) return sums end,
    function() tally.close(channels) end
  )
  local handle = { start = spans.start, stop = spans.stop, close = spans.close }
  function handle.report() return report_of(spans:read {}) end
  function handle.interval()
    local growth = {}
    for i, sum in
      ipairs(spans:read {} --[[@as number[] ]])
    do
      growth[i], marks[i] = sum - (marks[i] or 0), sum
    end
    return report_of(growth)
  end
  function handle.read(_, counts)
    local report = handle.report()
    handle.missing, handle.devices = report.missing, report.devices
    for name in pairs(report.missing) do
      counts[name] = nil
    end
    for name, count in pairs(report.total) do
      counts[name] = count
    end
    return report.quality
  end
  return handle
end

---Makes a source's session of such a handle.
---@param handle lupe.Tally
---@return lupe.Session
function tally.session(handle)
  local stopped = false
  local function after(give)
    return function(_, outcome)
      if not outcome.running and not stopped then
        stopped = true
        handle:stop()
      end
      return give()
    end
  end
  return {
    attach = handle.start,
    sample = after(handle.interval),
    collect = after(handle.report),
    close = handle.close,
  }
end

return tally

-- The core clock, timed right after the work while the CPU still runs at its working speed.
local core = require "lupe.core"

local probe = { summary = "a timed chain of dependent instructions", cost = 2, observes = true }

function probe.offers(name) return name == "clock" end

---@param cpus? integer[]
---@return lupe.Report
local function measure(cpus)
  local rows = {}
  for i = 1, cpus and #cpus or 1 do
    local hertz, problem = core.probe.clock(cpus and cpus[i])
    if not hertz then
      return { missing = { clock = { reason = "the clock cannot be timed here: " .. problem } } }
    end
    -- The timer's resolution is good for a megahertz.
    rows[i] = { cpu = cpus and cpus[i], counts = { clock = math.floor(hertz / 1e6 + 0.5) * 1e6 } }
  end
  return cpus and { rows = rows } or { total = rows[1].counts }
end

function probe.prepare(request)
  local function collect() return measure(request.cpus) end
  -- A probe takes CPU time from the work, so a timeline has one for each sample only if the clock is its subject.
  local function sample()
    return request.required[1] and collect()
      or { missing = { clock = { reason = "only the CLOCK group probes the clock in each interval" } } }
  end
  return { collect = collect, sample = sample, counters = not request.required[1] and function() end or nil }
end

function probe.open()
  local function nothing() end
  local handle, clock = { start = nothing, close = nothing }, nil
  function handle.stop() clock = nil end
  -- The first read after a span takes the probe's time. Later ones must not add it to the work.
  function handle.read(_, counts)
    if not clock then
      local report = measure()
      clock, handle.missing = report.total and report.total.clock, report.missing
    end
    counts.clock = clock
  end
  return handle
end

return probe --[[@as lupe.Source]]

-- What Lua adds to a counter's read, and whether many measurements leak.
local bench = require "support.bench"
local lupe = require "lupe"

local READS = 20000

local function from_c(kind)
  return function()
    local output = assert(io.popen(("build/tests/bench/counter_read %s %d"):format(kind, READS)))
    local seconds = output:read "*n"
    output:close()
    return seconds
  end
end

local function from_lua(handle)
  local counts = {}
  return function()
    for _ = 1, READS do
      handle:read(counts)
    end
  end
end

local function compare(title, kind, handle)
  handle:start()
  local times = bench.compare(
    title,
    { { "from C", fn = from_c(kind) }, { "from Lua", fn = from_lua(handle), per = READS } },
    31
  )
  bench.target("nanoseconds more from Lua", 1e9 * (times[2].min - times[1].min), 150)
  handle:close()
end

compare("lupe.counters on accounting", "accounting", lupe.counters { "cpu_time", "page_faults" })
local task_clock = lupe.perf.software("task-clock", 1)
if lupe.perf.can_count(task_clock) then
  compare("A perf event's handle", "perf", lupe.perf.handle { lupe.perf.item("cpu_time", task_clock) })
end

local function state()
  for _ = 1, 9 do
    collectgarbage()
  end
  local resident = tonumber(lupe.files.read("/proc/self/status"):match "VmRSS:%s*(%d+)")
  return resident, #lupe.files.list "/proc/self/fd"
end

local function leak(title, count, options)
  for _ = 1, count / 10 do
    lupe.measure(options)
  end
  local resident, descriptors = state()
  local start = bench.now()
  for _ = 1, count do
    lupe.measure(options)
  end
  print(
    ("\n%d measurements of %s, %s each"):format(count, title, bench.duration((bench.now() - start) / count))
  )
  local resident_after, descriptors_after = state()
  bench.target("more resident memory [KiB]", resident_after - resident, 1024)
  bench.target("more descriptors", descriptors_after - descriptors, 0)
end

leak("a function", 100000, { "OS", fn = function() end })
leak("a command", 5000, { "OS", run = { "true" } })

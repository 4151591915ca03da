-- The report of likwid-bench. Its rates are means over the whole run, so that the lines agree with each other.
local dashes = require("lupe.likwid").dashes

---@param result lupe.BenchResult
---@param add fun(format: string, ...)
local function add_threads(result, add)
  local kernel, global = assert(result.kernel), 0
  add("%s\nLIKWID MICRO BENCHMARK\nTest: %s\n%s", dashes, result.test, dashes)
  add("Using %d work groups\nUsing %d threads\n%s\n%s", #result.workgroups, result.threads, dashes, dashes)
  for number, group in ipairs(result.workgroups) do
    local length = group.size / group.threads / kernel.streams / kernel.element_bytes
    for thread, cpu in ipairs(group.cpus) do
      local line = "Group: %d Thread %d Global Thread %d running on hwthread %d - Vector length %d Offset %d"
      add(line, number - 1, thread - 1, global, cpu, length, (thread - 1) * length)
      global = global + 1
    end
  end
  add(dashes)
end

---@param result lupe.BenchResult
---@param options table
---@return string
local function txt(result, options)
  if not result.workgroups then return require("lupe.bench.views").txt(result, options) end
  local lines, kernel, counts = {}, assert(result.kernel), assert(result.counts)
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local function line(label, format, value)
    add(
      "%s:%s%s",
      label,
      ("\t"):rep(math.max(1, 3 - math.floor((#label + 1) / 8))),
      value and format:format(value) or "-"
    )
  end
  add_threads(result, add)
  local cycles, first = result.clock and result.time * result.clock, result.workgroups[1]
  local per_thread = first.size / first.threads
  line("Cycles", "%.0f", cycles)
  line("CPU Clock", "%.0f", result.clock)
  line("Cycle Clock", "%.0f", result.clock)
  line("Time", "%e sec", result.time)
  line("Iterations", "%.0f", result.iterations * result.threads)
  line("Iterations per thread", "%.0f", result.iterations)
  line(
    "Inner loop executions",
    "%.0f",
    per_thread / kernel.streams / kernel.element_bytes / kernel.loop_elements
  )
  line("Size (Byte)", "%.0f", result.size)
  line("Size per thread", "%.0f", per_thread)
  line("Number of Flops", "%.0f", counts.flops)
  line("MFlops/s", "%.2f", counts.flops / result.time / 1e6)
  line("Data volume (Byte)", "%.0f", counts.bytes)
  line("MByte/s", "%.2f", counts.bytes / result.time / 1e6)
  line("Cycles per update", "%f", cycles and cycles / counts.updates)
  line("Cycles per cacheline", "%f", cycles and cycles / counts.updates * 64 / kernel.element_bytes)
  line("Loads per update", "%g", kernel.loads)
  line("Stores per update", "%g", kernel.stores)
  line("Load bytes per element", "%g", kernel.load_bytes)
  line("Store bytes per elem.", "%g", kernel.store_bytes)
  if (kernel.loads or 0) > 0 and (kernel.stores or 0) > 0 then
    line("Load/store ratio", "%.2f", kernel.loads / kernel.stores)
  end
  line("Instructions", "%.0f", counts.instructions)
  line("UOPs", "%.0f", counts.uops)
  line("Spread (%)", "%.2f", result.spread and 100 * result.spread)
  add(dashes)
  return table.concat(lines, "\n") .. "\n"
end

return { txt = txt }

-- What the benchmarks share: interleaved runs beside peers, and targets.
local lupe = require "lupe"

local bench = {}

bench.lupe = lupe.paths.prefix .. "/bin/lupe"
bench.now = lupe.core.system.now

-- Whether a peer's program is installed. If not, says that it is skipped.
function bench.has(program)
  local found = pcall(lupe.command.resolve, { program })
  if not found then print(("(%s is not installed, so it is skipped)"):format(program)) end
  return found
end

local null = assert(io.open("/dev/null", "r+"))

-- Keeps a row for the table in docs/performance.md.
local function record(...)
  local file = os.getenv "FIGURES" and assert(io.open(os.getenv "FIGURES", "a"))
  if not file then return end
  file:write(table.concat({ ... }, "\t"), "\n")
  file:close()
end

-- Gives the function that makes one run of a case and returns its seconds.
local function runner(case)
  if case.fn then
    return function()
      local start = bench.now()
      local own = case.fn()
      return own or (bench.now() - start) / (case.per or 1)
    end
  end
  local launch = lupe.command.resolve(case.run, case.env)
  launch.stdout, launch.stderr, launch.cpus = null, null, case.cpus
  return function()
    launch.stdin = case.stdin and assert(io.open(case.stdin)) or null
    local outcome = lupe.command.run(launch)
    if case.stdin then launch.stdin:close() end
    assert(outcome.status == 0, ("%s ended with status %d"):format(case[1], outcome.status))
    return outcome.time
  end
end

function bench.duration(seconds)
  for _, unit in ipairs { { 1, "s" }, { 1e-3, "ms" }, { 1e-6, "us" } } do
    if math.abs(seconds) >= unit[1] then return ("%.3g %s"):format(seconds / unit[1], unit[2]) end
  end
  return ("%.3g ns"):format(seconds * 1e9)
end

-- Runs the cases in turn, `runs` times each after one warm-up, and prints a table. The first case is the baseline.
-- A case is { "label", run = { ... }, env =, stdin =, cpus = } or { "label", fn = function, per = operations };
-- a function that returns a number gives its own seconds. Returns { median, min, spread } by label and by index.
-- The spread is the interquartile range over the median.
function bench.compare(title, cases, runs)
  local runners, times = {}, {}
  for i, case in ipairs(cases) do
    runners[i], times[i] = runner(case), {}
  end
  for round = 0, runs or 11 do
    for turn = 1, #cases do
      local i = (turn + round) % #cases + 1 -- no case is always first
      times[i][math.max(round, 1)] = runners[i]()
    end
  end
  local results, rows = {}, { header = { title, "Median", "Min", "Spread", "Ratio" }, align = "lrrrr" }
  for i, sorted in ipairs(times) do
    table.sort(sorted)
    local function quantile(share) return sorted[math.floor(share * (#sorted - 1) + 1.5)] end
    local result =
      { median = quantile(0.5), min = sorted[1], spread = (quantile(0.75) - quantile(0.25)) / quantile(0.5) }
    results[i], results[cases[i][1]] = result, result
    rows[i] = {
      cases[i][1],
      bench.duration(result.median),
      bench.duration(result.min),
      ("%.1f%%"):format(100 * result.spread),
      ("%.2f"):format(result.median / results[1].median),
    }
  end
  local medians = {}
  for i, row in ipairs(rows) do
    medians[i] = ("%s: %s"):format(row[1], row[2])
  end
  record(title, table.concat(medians, "; "), "")
  io.stdout:write("\n", lupe.tables.text(rows))
  io.stdout:flush()
  return results
end

-- Prints whether a figure is within its limit. A miss does not fail the run, since a busy machine can cause one.
function bench.target(what, value, limit)
  record(what, ("%.3g"):format(value), ("%.4g%s"):format(limit, value <= limit and "" or ", **missed**"))
  print(("%s  %s: %.3g, at most %.3g"):format(value <= limit and "met   " or "MISSED", what, value, limit))
end

return bench

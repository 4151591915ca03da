local lupe = require "lupe"

local count = lupe.options.whole

local function share(word)
  local percent = tonumber(word:match "^%s*%+?([%d.]+)%s*%%%s*$")
  return percent and percent / 100, "a percentage, such as 2%"
end

local function limit(word)
  local name, percent = word:match "^%s*(.*%S)%s*=(.*)$"
  local allowed = name and share(percent)
  return allowed and { name, allowed }, "a name and a percentage, such as instructions=2%"
end

---@param limits? [string, number][]
local function by_name(limits)
  local map = {}
  for _, pair in ipairs(limits or {}) do
    map[pair[1]] = math.min(map[pair[1]] or math.huge, pair[2])
  end
  return map
end

---@type lupe.Tool
return {
  summary = "Say whether commands, builds or machines really differ",
  description = [[The commands run in turn until the intervals are tight or the time is over. The first is the
    baseline. A word that ends in .json is a stored result or comparison. The status is 1 if a gate fails, 2 if a
    run does, and 125 if Lupe does.]],
  failure = 125,
  usage = "[OPTIONS] 'COMMAND'|RESULT.json ...",
  options = {
    {
      "-g --group",
      key = "groups",
      value = "GROUP",
      many = true,
      help = "Compare this group's metrics; repeatable",
    },
    {
      "--fail-above",
      value = "NAME=P%",
      many = true,
      convert = limit,
      help = "Fail if this grows by more; repeatable",
    },
    {
      "--fail-below",
      value = "NAME=P%",
      many = true,
      convert = limit,
      help = "Fail if this shrinks by more",
    },
    { "-n --name", key = "names", value = "TEXT", many = true, help = "Name the commands, in order" },
    { "-w --warmup", value = "N", convert = count, help = "Runs of each that are not counted (1)" },
    { "-r --runs", value = "N", convert = count, help = "Make exactly this many runs of each" },
    { "--min-runs", value = "N", convert = count, help = "Make at least this many (3)" },
    { "--max-runs", value = "N", convert = count, help = "Make at most this many (10000)" },
    {
      "-t --budget",
      key = "seconds",
      value = "TIME",
      convert = lupe.options.duration,
      help = "Start no round after this (3s a command)",
    },
    { "--precision", value = "P%", convert = share, help = "Stop when the intervals are this tight (1%)" },
    { "--confidence", value = "P%", convert = share, help = "The chance of no false alarm (95%)" },
    { "-p --prepare", value = "COMMAND", help = "Run this before each run, unmeasured" },
    { "--shell", help = "Have sh read the commands, for pipes and redirections" },
    { "--input", key = "stdin", value = "FILE", help = "Give each run this file to read" },
    { "--show-output", help = "Do not discard the commands' output" },
    { "-C --pin", key = "cpus", value = "LIST", help = "Pin the threads to these CPUs in order" },
    { "--source", value = "NAME", help = "Force a source, such as hardware or exact" },
    { "--native-time", help = "Time translated commands in a second, native run" },
    { "-q --quiet", help = "Show no progress" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv, .json, .md or .html file" },
    lupe.formats.options.csv,
    lupe.formats.options.json,
  },
  examples = {
    { "lupe compare './old input' './new input'", "See whether the new build is faster." },
    {
      "lupe compare -g FLOPS_DP -o here.json ./a.out; lupe compare there.json here.json",
      "Compare two machines.",
    },
    {
      "lupe compare --source exact --fail-above instructions=2% base.json ./a.out",
      "Guard against regressions.",
    },
  },
  main = function(options, operands, tool)
    if #operands == 0 then lupe.options.refuse(tool, "there is nothing to compare") end
    local renderers = require "lupe.compare.formats"
    local deliver = lupe.formats.output(options, renderers)
    local request = table.move(operands, 1, #operands, 1, { wrapper = true })
    for key, value in pairs(options) do
      request[key] = key ~= "output" and key ~= "csv" and key ~= "json" and value or nil
    end
    request.fail_above, request.fail_below = by_name(options.fail_above), by_name(options.fail_below)
    local comparison = lupe.compare(request)
    deliver(comparison)
    if options.output and comparison.exit ~= 0 then io.stderr:write(renderers.txt(comparison)) end
    return comparison.exit
  end,
}

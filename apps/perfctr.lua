local lupe = require "lupe"

local duration = lupe.options.duration

---@param digits string
---@return fun(word: string): integer?, string
local function one_of(digits)
  return function(word)
    return tonumber(word:match("^[" .. digits .. "]$")), ("0 to %s"):format(digits:sub(-1))
  end
end

---@param request lupe.MeasureOptions
---@param options table
---@return lupe.Result
local function measure_and_report(request, options)
  local deliver = lupe.formats.output(options)
  local result = lupe.measure(request)
  deliver(result)
  return result
end

---@type lupe.Tool
return {
  summary = "Count what a command does, by performance group",
  description = [[The command runs once. Counts follow its threads and children, and come from the cheapest
    source that gives the very quantity named.]],
  usage = "[OPTIONS] -g GROUP [COMMAND [ARGUMENTS...]]",
  wrapper = true,
  options = {
    {
      "-g --group",
      value = "GROUP",
      many = true,
      help = "A group's name or file, or quantities and events joined by commas; repeatable",
    },
    { "-C --pin", value = "LIST", help = "Pin the threads to these CPUs in order, with a column for each" },
    { "-m --marker", help = "Report the regions that the command marks" },
    { "-c --cpus", value = "LIST", help = "Count all that runs on these CPUs, not just the command" },
    { "--system-wide", help = "Count all that runs on every CPU, or on those of -C" },
    { "-p --perfpid --pid", value = "PID", convert = lupe.options.pid, help = "Count a running process" },
    { "-S --stethoscope", value = "TIME", convert = duration, help = "Count whole CPUs for this long" },
    { "-t --timeline", value = "TIME", convert = duration, help = "Write a sample after each such interval" },
    { "-T --rotate", value = "TIME", convert = duration, help = "Count one group at a time, each this long" },
    { "--per-thread", help = "Give each thread a column, whatever that costs" },
    { "--execpid", help = "With -c, count only the command on those CPUs" },
    { "--outprefix", value = "TEXT" }, -- starts each line of LIKWID's timeline
    { "-s --skip", value = "HEX", help = "With bit i set, the i-th new thread is not pinned" },
    {
      "-W --cudagroup",
      value = "GROUP",
      many = true,
      help = "A GPU group, such as ENERGY or FLOPS; repeatable",
    },
    { "-G --gpus", value = "LIST", help = "The GPUs of those groups; the default is all" },
    { "--source", value = "NAME", help = "Force a source, such as hardware, exact or model" },
    { "--machine", value = "FILE", help = "Model the caches of the machine in this file of hwloc's XML" },
    {
      "--native-time",
      help = "Run a translated command once more, natively, for its time, cycles and faults",
    },
    lupe.formats.options.output,
    lupe.formats.options.csv,
    lupe.formats.options.json,
    { "-a --list", help = "List the groups" },
    { "-e --events", help = "List the events" },
    { "-E --search", value = "WORD", help = "List the events whose names hold this word" },
    { "-i --info", help = "Show the CPU, its family and its PMUs" },
    { "-H --explain", help = "Show the counts and formulas of the -g groups" },
    {
      "-V --verbose",
      value = "LEVEL",
      convert = one_of "0123",
      help = "Say how the counts came about, in 1 to 3 levels",
    },
    -- LIKWID's scripts pass these. The kernel shares the counters, so there is nothing to force and one way to them.
    { "-f --force" },
    { "-M", key = "access", value = "MODE", convert = one_of "01" },
    { "-P", key = "print_groups" },
    { "--stats" }, -- LIKWID's tables then have statistics for one CPU too
    { "-Z", key = "zero" }, -- and 0 for what is missing
  },
  examples = {
    { "lupe perfctr -C 0-1 -g FLOPS_DP ./a.out", "Count double-precision operations on two CPUs." },
    {
      "lupe perfctr -g FLOPS_DP -g OS --native-time -o run.json ./a.out",
      "Add a native run, and store the result.",
    },
    { "lupe perfctr -g MEM -c S0 -S 2s", "Listen to the first socket for two seconds." },
    { "lupe perfctr -g OS -t 100ms -o run.csv ./a.out", "Write a timeline." },
    { "lupe perfctr -H -g BRANCH", "See what a group computes." },
  },
  main = function(options, command, tool)
    if options.list then
      local list = tool.likwid and require("lupe.likwid.perfctr").list_groups or lupe.views.groups
      io.stdout:write(list(lupe.views.supports { source = options.source }))
      return 0
    end
    if options.events or options.search or options.info then
      io.stdout:write(lupe.events.report(options, tool.likwid))
      return 0
    end
    if options.cudagroup or options.gpus then options.group = lupe.gpu.add_groups(options) end
    local request = options.group
      or lupe.errors.raise("no group is given", "Name one with -g, before the command; -a lists them.")
    if options.explain then
      for i, name in ipairs(request) do
        print((i > 1 and "\n" or "") .. tostring(lupe.group.find(name)))
      end
      return 0
    end
    local stands_alone = options.stethoscope or options.pid or options.system_wide or options.cpus
    if #command == 0 and not stands_alone and not options.timeline then
      lupe.options.refuse(tool, "no command is given")
    end
    request.source, request.native_time = options.source, options.native_time
    request.cpus, request.skip =
      options.pin and lupe.cpus(options.pin, { logical = tool.likwid }), options.skip
    request.wrapper, request.gpus, request.machine = true, options.gpus, options.machine
    request.run, request.markers = command[1] and command, options.marker
    if stands_alone or options.timeline or options.rotate or options.per_thread then
      lupe.modes.read_options(request, options, tool.likwid)
    end
    options.likwid, options.output = tool.likwid, options.output and lupe.formats.fill_in(options.output)
    if request.every then return lupe.timeline.record(request, options).exit end
    local result = (tool.likwid and require("lupe.likwid.perfctr").measure_and_report or measure_and_report)(
      request,
      options
    )
    if options.verbose then lupe.errors.tell(lupe.provenance(result, options.verbose)) end
    return result.exit
  end,
}

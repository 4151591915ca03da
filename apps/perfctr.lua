local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Count what a command does, by performance group",
  description = [[The command runs once. Counts follow its threads and children, and come from the cheapest
    source that gives the very quantity named.]],
  usage = "[OPTIONS] -g GROUP COMMAND [ARGUMENTS...]",
  wrapper = true,
  options = {
    {
      "-g --group",
      value = "GROUP",
      many = true,
      help = "A group's name or file, or quantities joined by commas; repeatable",
    },
    { "-C --pin", value = "LIST", help = "Pin the threads to these CPUs in order, with a column for each" },
    { "-s --skip", value = "HEX", help = "With bit i set, the i-th new thread is not pinned" },
    {
      "-W --cudagroup",
      value = "GROUP",
      many = true,
      help = "A GPU group, such as ENERGY or FLOPS; repeatable",
    },
    { "-G --gpus", value = "LIST", help = "The GPUs of those groups; the default is all" },
    { "--source", value = "NAME", help = "Force a source, such as hardware or exact" },
    {
      "--native-time",
      help = "Run a translated command once more, natively, for its time, cycles and faults",
    },
    lupe.formats.options.output,
    lupe.formats.options.csv,
    lupe.formats.options.json,
    { "-a --list", help = "List the groups" },
    { "-H --explain", help = "Show the counts and formulas of the -g groups" },
    { "-f --force" }, -- LIKWID's scripts pass it; the kernel shares the counters, so there is nothing to force
  },
  examples = {
    { "lupe perfctr -C 0-1 -g FLOPS_DP ./a.out", "Count double-precision operations on two CPUs." },
    {
      "lupe perfctr -g FLOPS_DP -g OS --native-time -o run.json ./a.out",
      "Add a native run, and store the result.",
    },
    { "lupe perfctr -H -g BRANCH", "See what a group computes." },
  },
  main = function(options, command, tool)
    if options.list then
      io.stdout:write(lupe.views.groups(lupe.views.supports { source = options.source }))
      return 0
    end
    if options.cudagroup or options.gpus then options.group = lupe.gpu.add_groups(options) end
    local request = options.group
      or lupe.errors.raise("no group is given", "Name one with -g; -a lists them.")
    if options.explain then
      for i, name in ipairs(request) do
        print((i > 1 and "\n" or "") .. tostring(lupe.group.find(name)))
      end
      return 0
    end
    if #command == 0 then
      lupe.errors.raise("no command is given", ("Usage: %s %s"):format(tool.command, tool.usage))
    end
    local deliver = lupe.formats.output(options)
    request.run, request.source, request.native_time = command, options.source, options.native_time
    request.cpus, request.skip =
      options.pin and lupe.cpus(options.pin, { logical = tool.likwid }), options.skip
    request.wrapper, request.gpus = true, options.gpus
    local result = lupe.measure(request)
    deliver(result)
    return result.exit
  end,
}

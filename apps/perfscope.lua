local lupe = require "lupe"

local function dump(at, label, value)
  io.stdout:write(lupe.tables.csv_line { math.floor(at * 1e6) / 1e6, label, value or false })
  io.stdout:flush()
end

---@type lupe.Tool
return {
  summary = "Plot a group's timeline live in the terminal",
  description = [[It follows a command or a running process, or with neither it shows whole CPUs until Ctrl-C.
    The command's output scrolls above the plot.]],
  usage = "[OPTIONS] -g GROUP [COMMAND [ARGUMENTS...]]",
  wrapper = true,
  options = {
    {
      "-g --group",
      value = "GROUP",
      many = true,
      help = "A group, whose first metric is plotted; repeatable",
    },
    { "-m --metric", value = "NAME", many = true, help = "Plot this count or metric instead; repeatable" },
    { "-C --pin", value = "LIST", help = "Pin the threads to these CPUs in order, with a line for each" },
    { "-c --cpus", value = "LIST", help = "Count all that runs on these CPUs" },
    { "--pid", value = "PID", convert = lupe.options.pid, help = "Count a running process" },
    {
      "-S --stethoscope",
      value = "TIME",
      convert = lupe.options.duration,
      help = "With no command, end after this",
    },
    {
      "-t --timeline --time",
      value = "TIME",
      convert = lupe.options.duration,
      help = "The time between samples (1s)",
    },
    { "-r --range", value = "N", convert = lupe.options.whole, help = "Show the latest N samples (100)" },
    { "-d --dump", help = "Also print each value, as CSV" },
    { "-o --output", value = "FILE", help = "Save the first plot as .svg, .html or .txt" },
    { "--source", value = "NAME", help = "Force a source, such as hardware or exact" },
    { "-a --list --all", help = "List the groups" },
    { "-f --force" },
    { "-V --verbose", value = "LEVEL" },
  },
  examples = {
    { "lupe perfscope -g FLOPS_DP -t 100ms ./a.out", "Watch a program's FLOP rate." },
    { "lupe perfscope -g MEM -c S0", "Watch the first socket's memory bandwidth." },
  },
  main = function(options, command, tool)
    if options.all then
      io.stdout:write(lupe.views.groups(lupe.views.supports { source = options.source }))
      return 0
    end
    local request = options.group
      or lupe.errors.raise("no group is given", "Name one with -g, before the command; -a lists them.")
    lupe.formats.output(options, { svg = tostring, html = tostring, txt = tostring }) -- refuses a bad name now
    request.run, request.source, request.wrapper = command[1] and command, options.source, true
    request.cpus = options.pin and lupe.cpus(options.pin, { logical = tool.likwid })
    lupe.modes.read_options(request, options, tool.likwid)
    request.every = options.time or 1
    local result, plots = lupe.scope.run(
      request,
      { metrics = options.metric, range = options.range, each = options.dump and dump }
    )
    if options.output and not plots[1] then lupe.errors.raise "there is no plot to save" end
    if options.output then plots[1]:save(options.output) end
    return result.exit
  end,
}

local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Show what each process of a command did",
  description = [[The command runs once. Every process and thread is followed, however short-lived, with no
    privilege. Each subtree has its totals, and by default IPC and top-down where the hardware counts them.]],
  usage = "[OPTIONS] COMMAND [ARGUMENTS...]",
  wrapper = true,
  options = {
    {
      "-g --group",
      value = "GROUP",
      many = true,
      help = "Give each subtree this group's metrics; repeatable",
    },
    {
      "-s --select",
      value = "NAME",
      many = true,
      help = "Keep only subtrees of this name, with * and ?; repeatable",
    },
    { "-a --all", help = "Do not fold look-alike siblings" },
    { "--threads", help = "Give threads lines of their own" },
    { "-w --wait", help = "Also wait for the processes that outlive the command" },
    { "-p --plot", help = "Plot the CPUs and the metrics over time, above a Gantt chart" },
    {
      "-t --timeline",
      value = "TIME",
      convert = lupe.options.duration,
      help = "The same, with this time between samples (100ms)",
    },
    { "-C --cpus", value = "LIST", help = "Confine the command to these CPUs" },
    { "--source", value = "NAME", help = "Force a source, such as hardware or exact" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv, .json, .html or .trace file" },
    lupe.formats.options.csv,
    lupe.formats.options.json,
    { "--trace", value = "FILE", help = "Also write Chrome's trace format, for Perfetto" },
  },
  examples = {
    { "lupe tree make -j8", "See where a build's time goes." },
    { "lupe tree -g TMA_L2 -g MEM -s 'bench*' ./run-suite", "Characterize each benchmark of a suite." },
    { "lupe tree -o run.html --trace run.json make", "Get a page with plots, and a trace." },
  },
  main = function(options, command, tool)
    if #command == 0 then lupe.options.refuse(tool, "no command is given") end
    if options.trace and options.trace == options.output then
      lupe.errors.raise "-o and --trace name the same file"
    end
    local renderers = require "lupe.tree.formats"
    options.plot = options.plot or options.timeline ~= nil
    local deliver = lupe.formats.output(options, renderers)
    local deliver_trace = options.trace
      and lupe.formats.output({ output = options.trace, format = "trace" }, renderers)
    local request = options.group or {}
    request.run, request.select, request.wait, request.wrapper = command, options.select, options.wait, true
    request.every, request.cpus, request.source = options.timeline, options.cpus, options.source
    local tree = lupe.tree(request)
    deliver(tree)
    if deliver_trace then deliver_trace(tree) end
    return tree.exit
  end,
}

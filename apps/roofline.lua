local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Measure this machine's ceilings, and place a program under them",
  description = [[The ceilings are cached. A command runs once counted, and once natively for its time. A PMU or
    else the model adds a run for its traffic. The program, its marker regions and its hottest loops each get a point.]],
  usage = "[OPTIONS] [COMMAND [ARGUMENTS...]]",
  wrapper = true,
  options = {
    { "-C --pin", value = "LIST", help = "Measure the ceilings of these CPUs, and pin the command to them" },
    {
      "-n --loops",
      value = "N",
      convert = lupe.options.whole,
      help = "Place so many loops; the default is 5",
    },
    {
      "--source",
      value = "NAME",
      help = "Force a source, such as hardware, or exact to do without the model",
    },
    { "--refresh", help = "Measure the ceilings even if they are cached" },
    {
      "-s --runtime",
      value = "TIME",
      convert = lupe.options.duration,
      help = "Time each kernel for so long, such as 100ms",
    },
    { "-q --quiet", help = "Show no progress" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv, .json, .html or .svg file" },
    lupe.formats.options.csv,
    lupe.formats.options.json,
  },
  examples = {
    { "lupe roofline", "Peak FLOPs and the bandwidth of each level, on one core and on all." },
    { "lupe roofline -o roof.html ./a.out", "Where a program and its loops stand." },
  },
  main = function(options, command)
    local deliver = lupe.formats.output(options, require "lupe.roofline.views")
    local roofline = lupe.roofline {
      run = command[1] and command,
      cpus = options.pin,
      loops = options.loops,
      source = options.source,
      refresh = options.refresh,
      seconds = options.runtime,
      progress = not options.quiet,
      wrapper = true,
    }
    deliver(roofline)
    return roofline.exit
  end,
}

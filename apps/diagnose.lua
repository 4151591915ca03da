local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Say why a command is slow, and what to try",
  description = [[The command runs once, under the model source, and many times slower. Each finding has its evidence,
    its function and line, and an estimate of its cost. Compile with -g to get lines.]],
  usage = "[OPTIONS] COMMAND [ARGUMENTS...]",
  wrapper = true,
  options = {
    {
      "-C --pin",
      value = "LIST",
      help = "Pin the threads to these CPUs in order, and expect all to be used",
    },
    { "--machine", value = "FILE", help = "Model the caches of the machine in this file of hwloc's XML" },
    { "--native-time", help = "With a PMU, run once more, natively, and start from the top-down tree" },
    lupe.formats.options.output,
    lupe.formats.options.csv,
    lupe.formats.options.json,
  },
  examples = {
    { "lupe diagnose ./a.out", "See the costliest faults." },
    { "lupe edit rules/cache_misses", "Change a rule." },
  },
  main = function(options, command, tool)
    if #command == 0 then lupe.options.refuse(tool, "no command is given") end
    local deliver = lupe.formats.output(options, require "lupe.diagnose.formats")
    local diagnosis = lupe.diagnose {
      run = command,
      cpus = options.pin,
      machine = options.machine,
      native_time = options.native_time,
      wrapper = true,
    }
    deliver(diagnosis)
    return diagnosis.exit
  end,
}

local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Show the machine's cores, caches, memory nodes and GPUs",
  options = {
    { "-c --caches", help = "List each cache, with the CPUs that share it" },
    { "-C --clock", help = "Measure the core clock" },
    { "-g --draw", help = "Draw the cores and what they share" },
    { "-G --gpus", help = "Ask the GPUs' driver for their memory and clocks" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv, .json or .svg file" },
    lupe.formats.options.csv,
    lupe.formats.options.json,
    { "--save", value = "FILE", help = "Save the topology as hwloc's XML, and show nothing" },
    { "-i --input", value = "FILE", help = "Show a saved topology" },
    { "-V --verbose", value = "LEVEL" }, -- LIKWID's scripts pass it
  },
  examples = {
    { "lupe topology -g", "Draw this machine." },
    { "lupe topology -i node17.xml -o node17.svg", "Make a picture of another." },
  },
  main = function(options, operands)
    lupe.options.no_operands(operands)
    if options.save then
      if options.input or options.output then lupe.errors.raise "--save goes with neither -i nor -o" end
      lupe.topology.save(options.save)
      return 0
    end
    local deliver = lupe.formats.output(options, require "lupe.topology.views")
    deliver(lupe.topology { file = options.input, clock = options.clock, drivers = options.gpus })
  end,
}

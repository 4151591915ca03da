local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Say what this machine can measure and set, and what makes its timings noisy",
  description = "It changes nothing. Where a command would mend something, it prints that command.",
  usage = "[OPTIONS] [CHECK...]",
  options = {
    { "-a --list", help = "List the checks" },
    { "--validate", help = "Count kernels of known work with the hardware and exact sources, and compare" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt or .json file" },
    lupe.formats.options.json,
  },
  examples = {
    { "lupe doctor", "Run every check." },
    { "lupe doctor --json counters", "Run one, for a script." },
    { "lupe doctor --validate", "See whether this machine's counters count right." },
  },
  main = function(options, checks)
    if options.list then
      print(table.concat((lupe.paths.list "checks"), "\n"))
      return 0
    end
    if options.validate then
      if checks[1] then lupe.errors.raise "--validate runs no checks" end
      local write = lupe.formats.output(options, { txt = lupe.validation.text, json = lupe.validation.json })
      local validation = lupe.validation.run()
      write(validation)
      return validation.failed > 0 and 1 or 0
    end
    local deliver = lupe.formats.output(options, { txt = lupe.doctor.text, json = lupe.doctor.json })
    deliver(lupe.doctor(checks[1] and checks))
  end,
}

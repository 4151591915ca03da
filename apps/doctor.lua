local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Say what this machine can measure and set, and what makes its timings noisy",
  description = "It changes nothing. Where a command would mend something, it prints that command.",
  usage = "[OPTIONS] [CHECK...]",
  options = {
    { "-a --list", help = "List the checks" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt or .json file" },
    lupe.formats.options.json,
  },
  examples = {
    { "lupe doctor", "Run every check." },
    { "lupe doctor --json counters", "Run one, for a script." },
  },
  main = function(options, checks)
    if options.list then
      print(table.concat((lupe.paths.list "checks"), "\n"))
      return 0
    end
    local deliver = lupe.formats.output(options, { txt = lupe.doctor.text, json = lupe.doctor.json })
    deliver(lupe.doctor(checks[1] and checks))
  end,
}

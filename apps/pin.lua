local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Run a command with each of its threads on a CPU of its own",
  description = "The main thread gets the list's first entry, and each new thread the next.",
  usage = "[OPTIONS] COMMAND [ARGUMENTS...]",
  wrapper = true,
  options = {
    {
      "-c -C --cpus",
      value = "LIST",
      help = "Such as 0,2-3, S0:0-3, E:N:4:1:2 or M:scatter; the default is N",
    },
    { "-p --print", help = "Print the CPUs of -c, or else every domain, and run nothing" },
    { "-d --delimiter", value = "TEXT", help = "What -p puts between CPUs" },
    { "-s --skip", value = "HEX", help = "With bit i set, the i-th new thread is not pinned" },
    { "-i --interleave", help = "Take memory from each NUMA node of the list in turn" },
    { "-m --membind", help = "Take memory only from the NUMA nodes of the list" },
    { "-S --sweep", help = "Sweep those nodes first, as memsweeper does" },
    { "--report", help = "Show afterwards where each thread really was" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv or .json file" },
    { "-O --csv", help = "Print the report as CSV" },
    { "--json", help = "Print the report as JSON" },
    { "-q --quiet", help = "Print no notices" },
    { "-V --verbose", value = "LEVEL" }, -- LIKWID's scripts pass these two
    { "-t --threading", value = "KIND" },
  },
  examples = {
    { "lupe pin -c S0:0-3 ./a.out", "Use four cores of the first socket." },
    { "lupe pin -c M:scatter:8 -i --report ./a.out", "Spread threads and memory over the nodes, and check." },
    { "lupe pin -p", "List the domains." },
  },
  main = function(options, request, tool)
    local list = options.cpus and lupe.cpus(options.cpus, { logical = tool.likwid })
    if options.print then
      local deliver = lupe.formats.output(options, require "lupe.pin.listing")
      return deliver(list and { cpus = list } or { domains = lupe.domains.all() })
    elseif #request == 0 then
      lupe.options.refuse(tool, "no command is given")
    elseif options.interleave and options.membind then
      lupe.errors.raise "-i and -m exclude each other"
    end
    ---@cast request lupe.PinRequest
    request.report = (options.report or options.output or options.csv or options.json) and true
    local deliver = request.report and lupe.formats.output(options, require("lupe.pin.placement").views)
    request.cpus, request.skip, request.sweep, request.quiet =
      list, options.skip, options.sweep, options.quiet
    request.memory, request.wrapper = options.interleave and "interleave" or options.membind and "bind", true
    local placement = lupe.pin.run(request) -- without a report it never returns
    if deliver then deliver(placement) end
    return placement.exit
  end,
}

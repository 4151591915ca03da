local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Show, switch and hold prefetchers, turbo, SMT, NUMA balancing and huge pages",
  description = [[Each change is read back, and if one fails all are undone. With a command, the changes last for
    that command only.]],
  usage = "[OPTIONS] [COMMAND [ARGUMENTS...]]",
  wrapper = true,
  options = {
    { "-l --list", help = "Show the state of each feature" },
    { "-a --all", help = "Also name the features of other CPU models" },
    { "-c --cpus", value = "LIST", help = "The CPUs; the default is all" },
    { "-e --enable", value = "NAMES", many = true, help = "Turn these on, or to a mode: HUGE_PAGES=madvise" },
    { "-d --disable", value = "NAMES", many = true, help = "Turn these off" },
    lupe.settings.options.restore,
    lupe.formats.options.json,
  },
  examples = {
    {
      "lupe features -d HW_PREFETCHER,CL_PREFETCHER -- ./a.out",
      "Run a program without the L2 prefetchers.",
    },
    { "lupe features -d SMT,NUMA_BALANCING", "Turn two features off until --restore." },
  },
  main = function(options, command, tool)
    local wanted = lupe.features.parse(options.enable, options.disable)
    local changing = next(wanted) ~= nil
    if options.restore then
      return lupe.settings.answer_restore("features", options, changing or command[1])
    end
    if command[1] and not changing then
      lupe.errors.raise "a command is given, but no feature to hold for it"
    end
    wanted.cpus = options.cpus and lupe.cpus(options.cpus, { logical = tool.likwid })
    local deliver = lupe.formats.output(options, require "lupe.features.views")
    local function show()
      -- Without SMT, some of the listed CPUs are gone.
      local found = lupe.features.read(wanted.SMT ~= false and wanted.cpus or nil)
      local any = options.all
      for _, feature in ipairs(found) do
        any = any or feature.state
      end
      if not any then lupe.errors.raise("no feature can be read here: " .. found[1].missing.reason) end
      deliver(found)
    end
    if command[1] then
      return lupe.settings.run(
        "features",
        lupe.features.changes(wanted),
        command,
        (options.list or options.json) and show
      )
    end
    if changing then lupe.features.set(wanted) end
    show()
  end,
}

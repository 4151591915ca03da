local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Clear NUMA nodes of page cache, and flush their last-level caches",
  description = "It stays within what the node and the cgroup can spare.",
  options = {
    { "-c --nodes", value = "LIST", help = "Node ids, such as 0,2-3; the default is all" },
    {
      "--limit",
      value = "SIZE",
      convert = lupe.options.size,
      help = "Take at most this much memory, such as 8GiB",
    },
    { "-n --dry-run", help = "Only say what would be done" },
    { "-q --quiet", help = "Show no progress" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv or .json file" },
    lupe.formats.options.csv,
    lupe.formats.options.json,
  },
  examples = { { "lupe memsweeper -c 0-1", "Sweep two nodes before a benchmark." } },
  main = function(options, operands)
    lupe.options.no_operands(operands)
    local deliver = lupe.formats.output(options, require "lupe.sweep.views")
    deliver(lupe.sweep {
      nodes = options.nodes,
      limit = options.limit,
      dry_run = options.dry_run,
      progress = not options.quiet,
    })
  end,
}

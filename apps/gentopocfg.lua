local lupe = require "lupe"

---@type lupe.Tool
return {
  summary = "Save the topology, so that later runs on this host start sooner",
  description = "The copy is used while the processor, the kernel and the online CPUs and nodes stay the same.",
  options = {
    { "-o --output", value = "FILE", help = "Save it here; later runs find it through $LUPE_TOPOLOGY" },
  },
  examples = { { "lupe gentopocfg", "Save it in your state folder." } },
  main = function(options, operands)
    lupe.options.no_operands(operands)
    print("Saved the topology in " .. lupe.topology.save(options.output))
  end,
}

return {
  summary = "Top-down analysis: what became of the issue slots",
  description = [[Each slot retires an operation, is wasted on a wrong path, or stays empty because of the
    front end or the back end. AMD sets apart those that the sibling thread took. A CPU that counts no slots
    shows its stalled cycles, marked as a substitute.]],
  include = { "CLOCK" },
  counts = { "slots_frontend", "slots_bad_speculation", "slots_retiring", "slots_backend" },
  metrics = {
    { "IPC", function(c) return c.instructions / c.cycles end },
    { "Total Slots", function(c) return c.slots end },
    { "Front End [%]", function(c) return 100 * c.slots_frontend / c.slots end },
    { "Speculation [%]", function(c) return 100 * c.slots_bad_speculation / c.slots end },
    { "Retiring [%]", function(c) return 100 * c.slots_retiring / c.slots end },
    { "Back End [%]", function(c) return 100 * c.slots_backend / c.slots end },
    { "SMT contention [%]", function(c) return 100 * c.slots_smt / c.slots end },
  },
}

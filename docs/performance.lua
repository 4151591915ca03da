-- Rewrites the last section of docs/performance.md, from what the benchmarks left in build/figures.
local lupe = require "lupe"

local PAGE, FOLDER, HEADING = "docs/performance.md", "build/figures", "## Figures\n"

local topology, machine = lupe.topology(), require("lupe.machine").describe()
local lines = {
  ("Measured on %s (%s) with %d hardware threads, under Linux %s.\n"):format(
    topology.name,
    machine.cpu,
    #topology.cpus,
    machine.kernel:match "^%d+%.%d+"
  ),
  "| Benchmark | What | Measured | At most |\n|---|---|---|---|",
}
for _, name in ipairs(lupe.files.list(FOLDER)) do
  local label = "`" .. name .. "`"
  for row in io.lines(FOLDER .. "/" .. name) do
    lines[#lines + 1] = ("| %s | %s |"):format(label, row:gsub("|", "\\|"):gsub("\t", " | "))
    label = ""
  end
end
local page = assert(lupe.files.read(PAGE))
lupe.files.write(
  PAGE,
  page:sub(1, page:find(HEADING, 1, true) - 1) .. HEADING .. "\n" .. table.concat(lines, "\n") .. "\n"
)

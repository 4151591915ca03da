-- Prints docs/support.md, from what `lupe groups --cpu` says of each family. `make format` runs it.
local lupe = require "lupe"

local INTRODUCTION = [[
# Support matrix

This page is generated from `lupe groups --cpu KEY`, which also lists each group's events and the metrics that it lacks.
It shows the source that a command gets by default, where the kernel offers every PMU of the CPU and the user may open
them. `lupe groups` says what holds on the machine at hand.

| Mark | Meaning |
|---|---|
| H | `hardware` counts the very quantities. |
| S | `hardware` counts a near substitute for one of the group's own quantities, and the report marks it. |
| E | `exact` counts them, since the CPU has no such event or only a substitute. |
| M | `model` simulates them. |
| - | No source has them. |

The groups that read no counter of the CPU are left out. The memory groups of Neoverse V2 need Grace's fabric PMU.

**No family has been run on its real CPU.** The last row of each table says what has been verified instead, in the ways
that [CPU families](cpus.md#verification) describes:

| Letter | Check |
|---|---|
| v | Each encoding agrees with the vendor's event list, or is a stated exception. |
| l | Each encoding that libpfm4 4.13 knows agrees with it, or is a stated exception. |
| p | Raw counts that others published for this family reproduce the metrics published with them. |
]]

local TABLES = {
  {
    "Intel Xeon",
    [[sandy_bridge_ep:vl ivy_bridge_ep:vl haswell_ep:vl broadwell_ep:vl skylake_sp:vlp ice_lake_sp:vl
    sapphire_rapids:vl granite_rapids:vp sierra_forest:v]],
  },
  {
    "Intel Core",
    "sandy_bridge:vl ivy_bridge:vl haswell:vl broadwell:vl skylake:vlp ice_lake:vlp tiger_lake:vl alder_lake:v gracemont:v",
  },
  {
    "AMD, Arm and others",
    "zen1:vl zen2:vlp zen3:vl zen4:vlp zen5:vp neoverse_n1:v neoverse_n2:v neoverse_v1:v neoverse_v2:v generic:",
  },
}
local MARKS = { hardware = "H", exact = "E", model = "M" }

local function mark(group, id)
  local covered, marks = lupe.coverage.of(group, id), {}
  for source in (covered.source or ""):gmatch "%w+" do
    marks[#marks + 1] = MARKS[source]
  end
  local text = table.concat(marks, "+")
  for _, count in ipairs(group.counts) do
    if covered.substitutes[count] then text = text:gsub("H", "S") end
  end
  return text == "" and "-" or text
end

local groups, folder = {}, lupe.paths.built_in "groups"
for _, file in ipairs(lupe.files.list(folder)) do
  local group, counted = file:find "%.lua$" and lupe.group.load(folder .. "/" .. file), nil
  for _, count in ipairs(group and group.counts or {}) do
    counted = counted or lupe.quantities[count].pmu
  end
  groups[#groups + 1] = counted and group or nil
end

io.write(INTRODUCTION)
for _, section in ipairs(TABLES) do
  local rows = { { "Group" }, { "---" }, [#groups + 3] = { "Verified" } }
  for id, checks in section[2]:gmatch "(%S+):(%a*)" do
    table.insert(rows[1], (id:gsub("_", " ")))
    table.insert(rows[2], ":-:")
    for i, group in ipairs(groups) do
      rows[i + 2] = rows[i + 2] or { group.name }
      table.insert(rows[i + 2], mark(group, id))
    end
    table.insert(rows[#groups + 3], checks == "" and "-" or checks)
  end
  io.write("\n## ", section[1], "\n\n")
  for _, row in ipairs(rows) do
    io.write("| ", table.concat(row, " | "), " |\n")
  end
end

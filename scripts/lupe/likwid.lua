---What changes when a tool is called by its LIKWID name, and the pieces that LIKWID's layouts share.
local likwid = {}

---The release whose interface the `likwid-*` names follow.
likwid.version = "5.5.1"

---The two rules of LIKWID's reports.
likwid.dashes, likwid.stars = ("-"):rep(80), ("*"):rep(80)

---Makes a tool answer to a LIKWID name: from now on lupe/likwid/TOOL.lua, if there is one, lays out its reports.
---@param tool lupe.Tool
---@param name string Its app, such as "pin".
---@param called_as string Such as "likwid-pin".
function likwid.adopt(tool, name, called_as)
  tool.command, tool.likwid = called_as, true
  if require("lupe.files").exists(("%s/likwid/%s.lua"):format(require("lupe.paths").library, name)) then
    require("lupe.formats").layout = "lupe.likwid." .. name
  end
end

---LIKWID's CSV: commas pad every row to the widest, and nothing is quoted.
---@param rows (string|number)[][]
---@return string
function likwid.csv(rows)
  local width, lines = 0, {}
  for _, row in ipairs(rows) do
    width = math.max(width, #row)
  end
  for r, row in ipairs(rows) do
    local cells = {}
    for c = 1, width do
      -- Without quotes, a comma or a line end would start a new cell, and a leading = or @ a formula.
      cells[c] = tostring(row[c] or ""):gsub("[,%c]", " "):gsub("^[=@+]", "'%0")
    end
    lines[r] = table.concat(cells, ",") .. "\n"
  end
  return table.concat(lines)
end

return likwid

-- The reports of likwid-mpirun: the tables of likwid-perfctr, under headings of their own.
local perfctr = require "lupe.likwid.perfctr"

---@param section lupe.LikwidSection
---@return string
local function heading(section)
  local region = section.region and "Region: " .. require("lupe.text").printable(section.region) .. "\n"
  return ("%sGroup: %d\n"):format(region or "", section.number)
end

return {
  txt = function(result, options) return perfctr.txt(result, options, heading) end,
  csv = perfctr.csv,
}

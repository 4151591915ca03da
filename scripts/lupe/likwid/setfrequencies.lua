-- likwid-setFrequencies' layout.
local views = require "lupe.frequency.views"

---@param value? number
---@return string
local function gigahertz(value) return value and ("%.6f"):format(value):gsub("(%.%d-%d)0*$", "%1") or "-" end

---@param lines string[]
---@param found lupe.Frequencies
local function add_settings(lines, found)
  lines[#lines + 1] = "Current CPU frequencies:"
  for _, cpu in ipairs(views.by_cpu(found)) do
    local policy = cpu.policy
    lines[#lines + 1] = ("HWThread %d: governor %12s min/cur/max %s/%s/%s GHz Turbo %s"):format(
      cpu.id,
      policy.governor,
      gigahertz(policy.min),
      gigahertz(policy.current),
      gigahertz(policy.max),
      policy.turbo == nil and "-" or policy.turbo and "1" or "0"
    )
  end
  lines[#lines + 1] = found.uncore[1] and "\nCurrent Uncore frequencies:"
    or "\nNo support for Uncore frequencies"
  for _, part in ipairs(found.uncore) do
    lines[#lines + 1] = ("Socket %d: min/max %s/%s GHz"):format(
      part.socket,
      gigahertz(part.min),
      gigahertz(part.max)
    )
  end
end

---@param policy lupe.Policy
---@return string
local function frequencies(policy)
  if not policy.frequencies[1] then
    return ("Minimal CPU frequency %s\nMaximal CPU frequency %s"):format(
      gigahertz(policy.lowest),
      gigahertz(policy.highest)
    )
  end
  local words = {}
  for i, step in ipairs(policy.frequencies) do
    words[i] = gigahertz(step)
  end
  return "Available frequencies:\n" .. table.concat(words, " ")
end

return {
  txt = function(found, options)
    local lines, first = {}, found.policies[1]
    if options.governors and first then
      lines[1] = "Available governors:\n" .. table.concat(first.governors, " ")
    end
    if options.list and first then lines[#lines + 1] = frequencies(first) end
    if options.print then add_settings(lines, found) end
    lines[#lines + 1] = ""
    return table.concat(lines, "\n")
  end,
}

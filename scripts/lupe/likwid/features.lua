-- likwid-features' layout. What cannot be read here is left out.

---@param found lupe.Features
---@return string[]
local function states(found)
  local lines = { ("%-22s"):format "Feature" }
  for _, cpu in ipairs(found.cpus) do
    lines[1] = ("%sHWThread %d\t"):format(lines[1], cpu)
  end
  for _, feature in ipairs(found) do
    local cells = {}
    for i, cpu in ipairs(found.cpus) do
      cells[i] = (feature.states[cpu] or "-") .. "\t"
    end
    local name = feature.name == "TURBO" and "TURBO_MODE" or feature.name
    lines[#lines + 1] = feature.state and ("%-22s%s"):format(name, table.concat(cells))
  end
  return lines
end

---@param found lupe.Features
---@return string[]
local function names(found)
  local lines = { "Available features:" }
  for _, feature in ipairs(found) do
    lines[#lines + 1] = ("\t%s%s"):format(feature.name, feature.state and "*" or "")
  end
  lines[#lines + 1] = "Modifiable features are marked with *"
  return lines
end

---@param found lupe.Features
---@param changed table<string, boolean|string>
---@return string[]
local function changes(found, changed)
  local lines = {}
  for _, feature in ipairs(found) do
    for _, cpu in ipairs(changed[feature.name] ~= nil and found.cpus or {}) do
      local verb = feature.states[cpu] == "off" and "Disabled" or "Enabled"
      lines[#lines + 1] = feature.states[cpu] and ("%s %s for HWThread %d"):format(verb, feature.name, cpu)
    end
  end
  return lines
end

return {
  txt = function(found, options)
    local changed = not options.list and (options.enable or options.disable)
    local lines = options.all and names(found)
      or changed and changes(found, require("lupe.features").parse(options.enable, options.disable))
      or states(found)
    return table.concat(lines, "\n") .. "\n"
  end,
}

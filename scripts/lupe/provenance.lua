-- How a result's counts came about, for `perfctr -V`.
local text = require "lupe.text"

local SOURCES, EVENTS, CODES = 1, 2, 3

---@param lines string[]
---@param name string
---@param level integer
local function add_events(lines, name, level)
  local recipe = require("lupe.families").recipe(name, {})
  for _, event in ipairs(recipe and recipe.events or {}) do
    local terms = require("lupe.events.report").terms(event.terms)
    lines[#lines + 1] = ("    event %s: %s/%s/"):format(event.name, event.pmu, terms)
    for _, code in ipairs(level >= CODES and require("lupe.pmu").encode(event) or {}) do
      local config = (code.config_high or 0) > 0 and ("%x%08x"):format(code.config_high, code.config)
      lines[#lines + 1] = ("      on %s: type %d, config 0x%s"):format(
        code.pmu.name,
        code.type,
        config or ("%x"):format(code.config)
      )
    end
  end
end

---@param result lupe.Result
---@param level integer 1 names the sources, 2 adds formulas and events, and 3 the events' codes.
---@return string
return function(result, level)
  local lines = {}
  for _, entry in ipairs(level >= SOURCES and result.results or {}) do
    if entry.region then break end
    lines[#lines + 1] = ("group %s, with %s time"):format(entry.group, entry.time_source)
    local counted = next(result.regions) and result.regions[text.keys(result.regions)[1]].sources or {}
    for _, name in ipairs(entry.count_names) do
      local source = entry.sources[name] or counted[name]
      lines[#lines + 1] = ("  %s: %s"):format(
        name,
        source and "the " .. source .. " source" or entry.missing[name]
      )
      if level >= EVENTS and source == "hardware" then
        add_events(lines, (entry.events or {})[name] or name, level)
      end
    end
    for _, label in ipairs(level >= EVENTS and entry.metric_names or {}) do
      lines[#lines + 1] = ("  %s = %s"):format(label, (entry.formulas[label] or "?"):gsub("%s+", " "))
    end
  end
  for i, line in ipairs(lines) do
    lines[i] = "lupe: " .. text.printable(line) .. "\n"
  end
  return table.concat(lines)
end

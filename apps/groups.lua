local lupe = require "lupe"

local function list_quantities(options)
  local quantities = lupe.views.quantities()
  local rows = { header = { "Quantity", "Source", "Meaning" } }
  for i, quantity in ipairs(quantities) do
    rows[i] = { quantity.name, quantity.source or "-", quantity.meaning }
    quantities[i] = lupe.json.object(quantity, { "name", "source", "meaning" })
  end
  return options.json and lupe.json.encode { quantities = quantities } or lupe.tables.text(rows)
end

local function list_groups(options, names)
  local supports = names[1] and {} or lupe.views.supports { source = options.source }
  for i, name in ipairs(names) do
    supports[i] = lupe.views.support(lupe.group.find(name), { source = options.source })
  end
  if not options.json then return lupe.views.groups(supports) end
  local groups = {}
  for i, support in ipairs(supports) do
    groups[i] = lupe.json.object(support, { "name", "source", "summary", "file" })
  end
  return lupe.json.encode { groups = groups }
end

---@type lupe.Tool
return {
  summary = "List the performance groups, each with its source on this machine",
  description = "A group that has no source here, or whose file is broken, says why.",
  usage = "[OPTIONS] [GROUP...]",
  options = {
    { "--quantities", help = "List what formulas can read instead" },
    {
      "--cpu",
      value = "KEY",
      help = "Show what they would do on this CPU, such as GenuineIntel-6-8F-8 or zen4",
    },
    { "--check", help = "Say whether the files named, Lupe's or LIKWID's, are sound groups" },
    { "--source", value = "NAME", help = "Show what the groups would do with this source forced" },
    lupe.formats.options.json,
  },
  examples = {
    { "lupe groups", "See what can be measured here." },
    { "lupe groups --quantities", "See the names for a group of your own." },
    { "lupe groups --cpu GenuineIntel-6-8F-8 MEM_DP", "See the events of a group on Sapphire Rapids." },
  },
  main = function(options, names)
    if options.check then
      local report, ok = lupe.coverage.check(options, names)
      io.stdout:write(report)
      return ok and 0 or 1
    end
    if options.cpu then
      if options.quantities then lupe.errors.raise "--cpu and --quantities exclude each other" end
      io.stdout:write(lupe.coverage.report(options, names))
      return 0
    end
    io.stdout:write(options.quantities and list_quantities(options) or list_groups(options, names))
  end,
}

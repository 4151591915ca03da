local errors = require "lupe.errors"
local group = require "lupe.group"
local plan = require "lupe.plan"
local quantities = require "lupe.quantities"
local tables = require "lupe.tables"
local text = require "lupe.text"

---Text for people about groups and quantities.
local views = {}

---What a group would do on this machine.
---@class lupe.Support
---@field name string
---@field summary? string
---@field file? string
---@field source? string The sources of its own counts, joined by `+`.
---@field problem? string Why it has none.
---@field remedy? string

---@param name string|lupe.Group
---@param options? lupe.PlanOptions
---@return lupe.Support
---@return lupe.Plan?
function views.support(name, options)
  local support = { name = type(name) == "string" and name or name.name }
  local ok, planned = pcall(function()
    local found = group.find(name)
    support.summary, support.file = found.summary, found.file
    return plan.make({ found }, options or {})
  end)
  if not ok then
    local problem = planned --[[@as lupe.Error]]
    local unsupported = errors.is(problem) and problem.cause:match "^cannot measure .-: (.*)"
    support.problem, support.remedy =
      unsupported or errors.cause(problem), errors.is(problem) and problem.hint or nil
    return support
  end
  local names = {}
  for _, request in ipairs(planned.requests) do
    local is_new = #request.required > 0 and request.source.name ~= names[#names]
    names[#names + 1] = is_new and request.source.name or nil
  end
  support.source = #names > 0 and table.concat(names, "+") or "timer"
  return support, planned
end

---Each known group with its source here, or why it has none. One that is broken does not hide the others.
---@param options? lupe.PlanOptions
---@return lupe.Support[]
function views.supports(options)
  if options and options.source then require("lupe.sources").find(options.source) end
  local list = {}
  for i, name in ipairs(group.names()) do
    list[i] = views.support(name, options)
  end
  return list
end

---Such a list as a table.
---@param supports lupe.Support[]
---@return string
function views.groups(supports)
  local rows, problems, names_with = { header = { "Group", "Source", "Summary" } }, {}, {}
  for i, support in ipairs(supports) do
    rows[i] = { support.name, support.source or "-", support.summary or "(broken)" }
    local problem = support.problem and ("%s. %s"):format(support.problem, support.remedy or "")
    if problem then
      problems[#problems + 1] = not names_with[problem] and problem or nil
      names_with[problem] = (names_with[problem] and names_with[problem] .. ", " or "") .. support.name
    end
  end
  for i, problem in ipairs(problems) do
    problems[i] = text.wrap(text.printable(names_with[problem] .. ": " .. problem), 100, "  ") .. "\n"
  end
  return tables.text(rows) .. (problems[1] and "\n" or "") .. table.concat(problems)
end

---Every quantity with its source here, and its meaning.
---@return { name: string, source?: string, meaning: string }[]
function views.quantities()
  local list = {}
  for i, name in ipairs(text.keys(quantities)) do
    list[i] = {
      name = name,
      source = views.support(group.new { counts = { name } }).source,
      meaning = quantities[name][1],
    }
  end
  return list
end

---A group's long help: its counts with their sources here, and its formulas.
---@param found lupe.Group
---@return string
function views.group(found)
  local support, planned = views.support(found)
  local parts = { found.name .. (found.summary ~= "" and ": " .. found.summary or "") .. "\n" }
  parts[#parts + 1] = found.description and text.wrap(found.description, 100, "") .. "\n"
  parts[#parts + 1] = support.problem
    and ("Not supported here: %s. %s\n"):format(support.problem, support.remedy or "")
  local counts, formulas = { header = { "Count", "Source", "Meaning" } }, { header = { "Metric", "Formula" } }
  for i, name in ipairs(found.counts) do
    local source = planned and planned.source_of[found.events[name] or name]
    counts[i] = { name, source and source.name or "-", found.events[name] or quantities[name][1] }
  end
  for i, metric in ipairs((found:expand())) do
    formulas[i] = { metric.label, require("lupe.code").of_formula(metric.formula) }
  end
  parts[#parts + 1] = counts[1] and tables.text(counts)
  parts[#parts + 1] = formulas[1] and tables.text(formulas)
  parts[#parts + 1] = found.file and "File: " .. found.file .. "\n"
  return (table.concat(parts, "\n"):gsub("\n$", ""))
end

return views

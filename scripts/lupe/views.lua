local cpus = require "lupe.cpus"
local errors = require "lupe.errors"
local group = require "lupe.group"
local plan = require "lupe.plan"
local quantities = require "lupe.quantities"
local tables = require "lupe.tables"
local text = require "lupe.text"

---Text for people about groups, quantities and the machine.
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
  local rows, problems = { header = { "Group", "Source", "Summary" } }, {}
  for i, support in ipairs(supports) do
    rows[i] = { support.name, support.source or "-", support.summary or "(broken)" }
    if support.problem then
      local sentence = ("%s: %s. %s"):format(support.name, support.problem, support.remedy or "")
      problems[#problems + 1] = text.wrap(text.printable(sentence), 100, "  ") .. "\n"
    end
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

---@param bytes number
---@return string
local function size(bytes)
  local units, unit = { "B", "KiB", "MiB", "GiB", "TiB" }, 1
  while bytes >= 1024 and unit < #units do
    bytes, unit = bytes / 1024, unit + 1
  end
  return ("%.4g %s"):format(bytes, units[unit])
end

---A topology as tables.
---@param machine lupe.Topology
---@return string
function views.topology(machine)
  local threads = { header = { "CPU", "Thread", "Core", "Die", "Socket", "NUMA", "Allowed" } }
  for i, cpu in ipairs(machine.cpus) do
    threads[i] =
      { cpu.id, cpu.thread, cpu.core, cpu.die, cpu.socket, cpu.numa or false, cpu.allowed and "yes" or "no" }
  end
  local caches, rows = { header = { "Cache", "Size", "Ways", "Line", "CPUs each", "Number" } }, {}
  for _, cache in ipairs(machine.caches) do
    local key = ("%d %d %d"):format(cache.level, cache.size, #cache.cpus)
    if not rows[key] then
      rows[key] =
        { "L" .. cache.level, size(cache.size), cache.ways or false, cache.line_size, #cache.cpus, 0 }
      caches[#caches + 1] = rows[key]
    end
    rows[key][6] = rows[key][6] + 1
  end
  local nodes = { header = { "NUMA", "Memory", "CPUs" } }
  for i, node in ipairs(machine.numa) do
    local sorted = { unpack(node.cpus) }
    table.sort(sorted)
    nodes[i] = { node.id, size(node.size), cpus.format(sorted) }
  end
  local title = ("%s: sockets %d, cores %d, hardware threads %d\n"):format(
    machine.name,
    machine.sockets,
    machine.cores,
    #machine.cpus
  )
  return table
    .concat({ title, tables.text(threads), tables.text(caches), tables.text(nodes) }, "\n")
    :sub(1, -2)
end

return views

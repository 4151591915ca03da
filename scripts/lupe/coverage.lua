local errors = require "lupe.errors"
local families = require "lupe.families"
local group = require "lupe.group"
local json = require "lupe.json"
local tables = require "lupe.tables"
local text = require "lupe.text"
local views = require "lupe.views"

---What the groups would do on another CPU, and whether group files are sound: the rest of `lupe groups`.
local coverage = {}

---@class lupe.Coverage : lupe.Support
---@field events lupe.Event[] What the hardware source would open.
---@field substitutes table<string, string> What it would count in place of a quantity.
---@field missing string[] The metrics that would have no value.

---What a group would do for a command on a CPU whose kernel offers every PMU, with the rights to use them.
---@param name string|lupe.Group
---@param key string A CPU's key, or a family's name.
---@param source? string A source to force.
---@return lupe.Coverage
function coverage.of(name, key, source)
  families.find(key)
  local support, planned = views.support(name, { key = key, source = source })
  ---@cast support lupe.Coverage
  support.events, support.substitutes, support.missing = {}, {}, {}
  if not planned then return support end
  local seen, member = {}, planned.groups[1]
  for _, request in ipairs(planned.requests) do
    for _, count in ipairs(request.source.name == "hardware" and request.names or {}) do
      local recipe = families.recipe(count, { key = key }) or { events = {} } -- energy has none
      support.substitutes[count] = recipe.substitute
      for _, event in ipairs(recipe.events) do
        support.events[#support.events + 1], seen[event] = not seen[event] and event or nil, true
      end
    end
  end
  for _, metric in ipairs(member.metrics) do
    for _, count in ipairs(metric.reads) do
      if planned.missing[member.events[count] or count] then
        support.missing[#support.missing + 1] = metric.label
        break
      end
    end
  end
  return support
end

---@param list lupe.Coverage[]
---@param key string
---@return string
local function as_json(list, key)
  local groups = {}
  for i, covered in ipairs(list) do
    local events = {}
    for e, event in ipairs(covered.events) do
      events[e] = json.in_one_line(json.object(event, { "name", "pmu", "terms" }, true))
    end
    covered.events, covered.substitutes = events, json.object(covered.substitutes)
    groups[i] = json.object(covered, { "name", "source", "summary", "events" })
  end
  local document = { cpu = key, family = families.find(key).name, groups = groups }
  return json.encode(json.object(document, { "cpu", "family", "groups" }))
end

---@param covered lupe.Coverage
---@return string
local function details(covered)
  local rows, parts = { header = { covered.name, "PMU", "Terms" } }, {}
  for i, event in ipairs(covered.events) do
    rows[i] = { event.name, event.pmu, require("lupe.events.report").terms(event.terms) }
  end
  parts[1] = rows[1] and tables.text(rows)
  for _, name in ipairs(text.keys(covered.substitutes)) do
    parts[#parts + 1] = ("In place of %s it counts %s.\n"):format(name, covered.substitutes[name])
  end
  local missing = ("%s would lack: %s."):format(covered.name, table.concat(covered.missing, ", "))
  parts[#parts + 1] = covered.missing[1] and text.wrap(missing, 100, "  ") .. "\n"
  return parts[1] and "\n" .. table.concat(parts) or ""
end

---The report of `lupe groups --cpu`. Groups that are named show their events too.
---@param options { cpu: string, source?: string, json?: boolean }
---@param names string[]
---@return string
function coverage.report(options, names)
  local list, parts = {}, {}
  if options.source then require("lupe.sources").find(options.source) end
  for i, name in ipairs(names[1] and names or group.names()) do
    list[i] = coverage.of(names[1] and group.find(name) or name, options.cpu, options.source)
    parts[i] = names[1] and details(list[i]) or ""
  end
  if options.json then return as_json(list, options.cpu) end
  local title = ("%s: %s\n\n"):format(text.printable(options.cpu), families.find(options.cpu).name)
  return title .. views.groups(list) .. table.concat(parts)
end

---@param path string
---@return string[]
local function problems_of(path)
  local ok, found = pcall(function()
    if not path:find "%.lua$" then return require("lupe.likwid_groups").check(path) end
    group.load(path):expand()
    return {}
  end)
  return ok and found or { errors.cause(found) }
end

---The report of `lupe groups --check`, for Lupe's group files and LIKWID's.
---@param options { json?: boolean }
---@param paths string[]
---@return string report
---@return boolean ok Whether no file has a problem.
function coverage.check(options, paths)
  if #paths == 0 then errors.raise("--check needs files", "Usage: lupe groups --check FILE...") end
  local files, lines, all_ok = {}, {}, true
  for i, path in ipairs(paths) do
    local problems = problems_of(path)
    files[i] = json.object(
      { file = path, ok = #problems == 0, problems = problems },
      { "file", "ok", "problems" }
    )
    all_ok = all_ok and #problems == 0
    for _, problem in ipairs(problems[1] and problems or { "ok" }) do
      lines[#lines + 1] = text.printable(path .. ": " .. problem) .. "\n"
    end
  end
  return options.json and json.encode { files = files } or table.concat(lines), all_ok
end

return coverage

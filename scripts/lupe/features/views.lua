-- Features by format.
local cpus = require "lupe.cpus"
local json = require "lupe.json"
local tables = require "lupe.tables"
local text = require "lupe.text"

local views = {}

---@param feature lupe.Feature
---@param list integer[]
---@return string
local function state_of(feature, list)
  if not feature.state then return "-" end
  if feature.state ~= "mixed" and not feature.missing then return feature.state end
  local members, parts = {}, {}
  for _, cpu in ipairs(list) do
    local state = feature.states[cpu]
    if state then
      members[state] = members[state] or {}
      table.insert(members[state], cpu)
    end
  end
  for i, state in ipairs(text.keys(members)) do
    parts[i] = ("%s (CPUs %s)"):format(state, cpus.format(members[state]))
  end
  return table.concat(parts, ", ")
end

---@param found lupe.Features
---@param options { all?: boolean }
---@return string
function views.txt(found, options)
  local rows, reasons, names = { header = { "Feature", "State", "Scope", "Meaning" } }, {}, {}
  for _, feature in ipairs(found) do
    local refusal = feature.missing
    if feature.state or options.all or not (refusal and refusal.lacking) then
      rows[#rows + 1] = {
        feature.name,
        state_of(feature, found.cpus),
        feature.by_cpu and "core" or "machine",
        feature.summary,
      }
      if refusal and not feature.state then
        local sentence = ("%s. %s"):format(refusal.reason, refusal.remedy or "")
        reasons[#reasons + 1] = not names[sentence] and sentence or nil
        names[sentence] = (names[sentence] and names[sentence] .. ", " or "") .. feature.name
      end
    end
  end
  for i, sentence in ipairs(reasons) do
    reasons[i] = text.wrap(names[sentence] .. ": " .. text.printable(sentence), 100, "  ") .. "\n"
  end
  return tables.text(rows) .. (reasons[1] and "\n" or "") .. table.concat(reasons)
end

---@param found lupe.Features
---@return string
function views.json(found)
  local list = {}
  for i, feature in ipairs(found) do
    local states, refusal = {}, feature.missing or {}
    for place, cpu in ipairs(found.cpus) do
      states[place] = feature.states[cpu] or json.null
    end
    list[i] = json.object({
      name = feature.name,
      summary = feature.summary,
      scope = feature.by_cpu and "core" or "machine",
      state = feature.state,
      states = states,
      missing = refusal.reason,
      remedy = refusal.remedy,
    }, { "name", "summary", "scope", "state", "states", "missing", "remedy" })
  end
  return json.encode(
    json.object({ format = 1, cpus = found.cpus, features = list }, { "format", "cpus", "features" })
  )
end

return views

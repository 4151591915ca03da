-- Applies the rules to a study, and ranks what they find.
local errors = require "lupe.errors"
local paths = require "lupe.paths"

local findings = {}

---@class lupe.DiagnosisFinding
---@field kind string The name of its rule.
---@field title string
---@field cost number The estimated share of the run's time that mending it could save, from 0 to 1.
---@field function string
---@field library string
---@field file? string
---@field line? integer
---@field evidence string
---@field advice string

---A rule is the file rules/KIND.lua. It has `place` or `run`, either of which returns nothing if all is well.
---@class lupe.DiagnosisRule
---@field title string
---@field advice string
---@field blame? string The count that picks the line within a function. Without it, a loop's own line stands.
---@field branch? string The branch of the top-down tree that bounds its cost.
---@field place? fun(place: lupe.Place, study: lupe.Study): number?, string? The cycles lost there, and the evidence.
---@field run? fun(study: lupe.Study): number?, string?, lupe.Place? The share of the time lost, the evidence, and where.

local KEYS = {
  title = "string",
  advice = "string",
  blame = "string",
  branch = "string",
  place = "function",
  run = "function",
}

-- Below these, a finding is not worth anyone's time.
local LEAST_COST, LEAST_CYCLES = 0.1, 1e7

---@return table<string, lupe.DiagnosisRule>
function findings.rules()
  local rules, _, files = {}, paths.list "rules"
  for kind, path in pairs(files) do
    local ran, rule = pcall(paths.compile(path))
    if not ran then errors.raise(tostring(rule)) end
    if
      type(rule) ~= "table"
      or type(rule.place or rule.run) ~= "function"
      or not (rule.title and rule.advice)
    then
      errors.raise(
        path .. " is not a rule",
        "It must return a table with title, advice, and a function place or run."
      )
    end
    errors.check_keys("a rule", rule, KEYS, function(word) return require("lupe.code").locate(path, word) end)
    rules[kind] = rule
  end
  return rules
end

---@param study lupe.Study
---@param place lupe.Place
---@param blame? string
---@return { file?: string, line?: integer }
local function position_of(study, place, blame)
  local best
  for _, line in ipairs(blame and study.lines or {}) do
    local count = line.function_id == place.owner.id and line.file and line.counts[blame] or 0
    if count > (best and best.counts[blame] or 0) then best = line end
  end
  return best or place.loop or place.owner
end

---The places of one function make one finding, with the evidence of the worst.
---@param study lupe.Study
---@param rule lupe.DiagnosisRule
---@return { cost: number, evidence: string, place: lupe.Place }[]
local function apply(study, rule)
  if rule.run then
    local cost, evidence, place = rule.run(study)
    return { cost and place and { cost = cost, evidence = evidence, place = place } or nil }
  end
  local list, by_owner = {}, {}
  for _, place in ipairs(study.places) do
    local cycles, evidence = rule.place(place, study)
    if cycles then
      local owner = place.owner
      local found = by_owner[owner] or { cost = 0, most = -1 }
      list[#list + 1], by_owner[owner] = not by_owner[owner] and found or nil, found
      found.cost = found.cost + cycles / study.cycles
      if cycles > found.most then
        found.most, found.evidence, found.place = cycles, evidence, place
      end
    end
  end
  return list
end

---@param study lupe.Study
---@param rules table<string, lupe.DiagnosisRule>
---@return lupe.DiagnosisFinding[]
function findings.of(study, rules)
  local list = {}
  for kind, rule in pairs(rules) do
    for _, found in ipairs(apply(study, rule)) do
      local cost = math.min(found.cost, study.top_down and study.top_down[rule.branch] or 1)
      if cost >= LEAST_COST and cost * study.cycles >= LEAST_CYCLES then
        local owner, position = found.place.owner, position_of(study, found.place, rule.blame)
        list[#list + 1] = {
          kind = kind,
          title = rule.title,
          cost = cost,
          ["function"] = owner.name,
          library = owner.library,
          file = position.file,
          line = position.line,
          evidence = found.evidence,
          advice = (rule.advice:gsub("%s+", " ")),
        }
      end
    end
  end
  table.sort(list, function(a, b) return a.cost > b.cost or a.cost == b.cost and a.kind < b.kind end)
  return list
end

return findings

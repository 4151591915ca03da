local errors = require "lupe.errors"
local statistics = require "lupe.statistics"
local text = require "lupe.text"

---From a comparison's runs to its ratios, verdicts and gates.
local analysis = {}

---@class lupe.Gate
---@field name string
---@field side "above"|"below"
---@field limit number A share of the baseline's value.
---@field command integer Its index.
---@field change? number The ratio less 1.
---@field passed? boolean
---@field reason? string Why, if the change alone does not say.

local DECIDING_SHARE = 0.7 -- of the chance of a false alarm; the other values divide the rest
local TICK = 0.004 -- seconds; the kernel splits CPU time into user and system time by its timer

---@param options lupe.CompareOptions
---@param commands lupe.Compared[]
---@return lupe.Gate[]
function analysis.gates(options, commands)
  local gates = {}
  for _, side in ipairs { "above", "below" } do
    local limits = options["fail_" .. side] or {}
    for _, name in ipairs(text.keys(limits)) do
      local limit, before = limits[name], #gates
      if type(name) ~= "string" or type(limit) ~= "number" or limit ~= limit or limit < 0 then
        errors.raise(("fail_%s takes shares by name, such as { instructions = 0.02 }"):format(side))
      end
      for i, subject in ipairs(commands) do
        gates[#gates + 1] = (subject.baseline or subject.unmatched)
          and { name = name, side = side, limit = limit, command = i }
      end
      if #gates == before then errors.raise("a gate needs a baseline and something to compare with it") end
    end
  end
  return gates
end

---The quantity of the wait loops that are left out of a value, if all that have the value counted them.
---@param commands lupe.Compared[]
---@param name string
---@return string?
local function spins_of(commands, name)
  local region = name == "instructions" and "" or name:match "^(.*: )instructions$"
  for _, subject in ipairs(region and commands or {}) do
    local run = subject.runs[1]
    if run and run[name] and not run[region .. "spin_instructions"] then return nil end
  end
  return region and region .. "spin_instructions"
end

---@param subject lupe.Compared
---@param name string
---@param less? string
---@return number[] values
---@return table<integer, number> by_round
local function values_of(subject, name, less)
  local values, by_round = {}, {}
  for _, run in ipairs(subject.runs) do
    local value = run[name] and run[name] - (run[less] or 0)
    values[#values + 1], by_round[run.round] = value, value
  end
  return values, by_round
end

---The resolution of a count that varies from run to run.
---@param subject lupe.Compared
---@param name string
---@param typical number
---@return number?
local function step_of(subject, name, typical)
  local source = subject.sources[name]
  if source ~= "kernel" and source ~= "hardware" then return nil end
  if name:find "user_time$" or name:find "system_time$" then return math.min(TICK, typical) end
  return typical % 1 == 0 and 1 or nil
end

---Runs of one round are compared with each other, so that a drift of the machine cancels.
---@param commands lupe.Compared[]
---@param subject lupe.Compared
---@param name string
---@param alpha number
---@return lupe.Ratio?
local function ratio_of(commands, subject, name, alpha)
  local base, less = commands[subject.baseline], spins_of(commands, name)
  if (subject.sources[name] == "translated") ~= (base.sources[name] == "translated") then return nil end
  local values, by_round = values_of(subject, name, less)
  local base_values, base_by_round = values_of(base, name, less)
  if not values[1] or not base_values[1] then return nil end
  local own, other, step = {}, {}, step_of(subject, name, math.max(values[1], base_values[1]))
  for _, run in ipairs(subject.file == base.file and subject.machine == base.machine and subject.runs or {}) do
    if by_round[run.round] and base_by_round[run.round] then
      own[#own + 1], other[#other + 1] = by_round[run.round], base_by_round[run.round]
    end
  end
  if own[2] and subject.runs ~= base.runs then return statistics.ratio(own, other, alpha, true, step) end
  return statistics.ratio(values, base_values, alpha, false, step)
end

---@param commands lupe.Compared[]
---@return string[]
local function names_of(commands)
  local names, seen = {}, {}
  for _, subject in ipairs(commands) do
    for _, name in ipairs(subject.names) do
      names[#names + 1], seen[name] = not seen[name] and name or nil, true
    end
  end
  return names
end

---The values that a comparison is about: those with a gate, or else time, or under a translator its counts.
---@param comparison lupe.Comparison
---@return string[]
function analysis.deciding(comparison)
  local names, seen, last = {}, {}, comparison.commands[#comparison.commands]
  for _, gate in ipairs(comparison.gates) do
    names[#names + 1], seen[gate.name] = not seen[gate.name] and gate.name or nil, true
  end
  if names[1] then return names end
  if last.sources.time ~= "translated" and not last.missing.time then return { "time" } end
  for _, name in ipairs(last.names) do
    local source = last.sources[name]
    if (source == "exact" or source == "model") and not name:find "spin_instructions$" then
      return { name }
    end
  end
  return { "time" }
end

---The chance of a false alarm that each deciding ratio may have, and each other one.
---@param comparison lupe.Comparison
---@param alpha number For all together.
---@param deciding string[]
---@return number
---@return number
local function divide(comparison, alpha, deciding)
  local pairs_count = 0
  for _, subject in ipairs(comparison.commands) do
    pairs_count = pairs_count + (subject.baseline and 1 or 0)
  end
  local each, others = alpha / math.max(pairs_count, 1), #names_of(comparison.commands) - #deciding
  if others < 1 then return each / #deciding, each / #deciding end
  return each * DECIDING_SHARE / #deciding, each * (1 - DECIDING_SHARE) / others
end

---Whether each deciding interval is within `precision` of its ratio, or of its mean where there is no baseline.
---@param comparison lupe.Comparison
---@param alpha number
---@param precision number
---@return boolean
function analysis.is_tight(comparison, alpha, precision)
  local commands, deciding = comparison.commands, analysis.deciding(comparison)
  alpha = divide(comparison, alpha, deciding)
  for _, name in ipairs(deciding) do
    for _, subject in ipairs(commands) do
      local values = values_of(subject, name, spins_of(commands, name))
      local base = commands[subject.baseline]
      local ratio = base and not base.file and not subject.file and ratio_of(commands, subject, name, alpha)
      if ratio and ratio.ratio then
        if not ratio.low or ratio.high - ratio.low > 2 * precision * math.abs(ratio.ratio) then
          return false
        end
      elseif not subject.file and values[2] and (base or not commands[2] or commands[2].file) then
        local mean = statistics.describe(values).mean
        if statistics.margin(values, alpha) > precision * math.abs(mean) then return false end
      end
    end
  end
  return true
end

---@param gate lupe.Gate
---@param commands lupe.Compared[]
local function judge(gate, commands)
  local subject = commands[gate.command]
  local value, base = subject.metrics[gate.name], commands[subject.baseline]
  if not base then
    gate.passed, gate.reason = false, "it has no baseline"
    return
  end
  if not (value and value.verdict) then
    local lacking = value and base or subject
    gate.passed = false
    gate.reason = value and base.metrics[gate.name] and "only one of the two was timed in a translated run"
      or ("%s has no such value"):format(lacking.file or lacking.name)
    return
  end
  local sign = gate.side == "above" and 1 or -1
  gate.change = value.ratio and value.ratio - 1
  local growth = value.mean - base.metrics[gate.name].mean
  local beyond = gate.change and sign * gate.change > gate.limit + 1e-12
    or not gate.change and sign * growth > 0
  gate.passed = not beyond or value.verdict == "noise"
  gate.reason = beyond
      and (gate.passed and "the change is within the noise" or not gate.change and "the baseline's is 0")
    or nil
end

---@param comparison lupe.Comparison
---@param name string
local function note_sources(comparison, name)
  local first
  for _, subject in ipairs(comparison.commands) do
    local source = subject.metrics[name] and (subject.sources[name] or "native")
    first = first or source
    if source and source ~= first then
      local notice = "%s comes from different sources, %s and %s"
      return table.insert(comparison.notices, notice:format(name, first, source))
    end
  end
end

---Says why a command has no ratio, where nothing else does.
---@param comparison lupe.Comparison
local function note_gaps(comparison)
  local lacking
  for _, subject in ipairs(comparison.commands) do
    if subject.unmatched then
      local notice = "%s has no baseline, since no earlier file has its name or its command line"
      table.insert(comparison.notices, notice:format(subject.name))
    end
    local base = comparison.commands[subject.baseline]
    for _, name in ipairs(base and base.file and not subject.file and subject.runs[1] and base.names or {}) do
      local asked = subject.metrics[name] or subject.missing[name]
      lacking = lacking or base.metrics[name] and not asked and { base.file, name }
    end
  end
  if lacking then
    local notice = "%s has values that this run did not measure, such as %s; give the same -g and --source"
    table.insert(comparison.notices, notice:format(unpack(lacking)))
  end
end

---Refuses a gate on a name that nothing has.
---@param comparison lupe.Comparison
---@param names string[]
---@param hint? string In place of a list of the names.
function analysis.check_gates(comparison, names, hint)
  local known = {}
  for _, name in ipairs(names) do
    known[name] = true
  end
  for _, gate in ipairs(names[1] and comparison.gates or {}) do
    if not known[gate.name] then errors.unknown("count or metric", gate.name, names, { otherwise = hint }) end
  end
end

---Gives each command its `metrics`, and each gate its outcome.
---@param comparison lupe.Comparison
---@param alpha number The chance that any verdict is a false alarm.
function analysis.conclude(comparison, alpha)
  local commands, deciding, alphas = comparison.commands, analysis.deciding(comparison), {}
  local deciding_alpha, other_alpha = divide(comparison, alpha, deciding)
  for _, name in ipairs(deciding) do
    alphas[name] = deciding_alpha
  end
  comparison.names = names_of(commands)
  if not comparison.stopped then analysis.check_gates(comparison, comparison.names) end
  for _, subject in ipairs(commands) do
    subject.metrics = {}
    for _, name in ipairs(comparison.names) do
      local values = values_of(subject, name, spins_of(commands, name))
      local value = values[1] and statistics.describe(values) --[[@as lupe.ComparedValue?]]
      local ratio = value
        and subject.baseline
        and ratio_of(commands, subject, name, alphas[name] or other_alpha)
      for key, item in pairs(ratio or {}) do
        value[key] = item
      end
      subject.metrics[name] = value
    end
  end
  for _, name in ipairs(comparison.names) do
    note_sources(comparison, name)
    local spins = commands[1].metrics[spins_of(commands, name)]
    if spins and name == "instructions" then
      table.insert(comparison.notices, "instructions are without those of spin loops")
    end
  end
  note_gaps(comparison)
  for _, gate in ipairs(comparison.gates) do
    judge(gate, commands)
  end
end

return analysis

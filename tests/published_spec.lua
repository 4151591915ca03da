-- Raw counts that others published, put through a family's recipes and a group's formulas, give their metrics.
local events = require "lupe.events"
local families = require "lupe.families"
local formula = require "lupe.formula"
local group = require "lupe.group"
local json = require "lupe.json"
local quantities = require "lupe.quantities"
local support = require "support"
local synonyms = require "lupe.events.synonyms"

local function published(name)
  local text = support.read(support.root .. "/../shared/data/published/" .. name .. ".json")
  if not text then pending "the published counts are not at hand" end
  return json.decode(text)
end

local function sum(values)
  local total = 0
  for _, value in ipairs(type(values) == "table" and values or { values }) do
    total = total + value
  end
  return total
end

-- The quantities that the published events give on a CPU. An event that they lack must be named in `absent`.
local function counts_of(key, raw, absent)
  local by_event, counts = {}, {}
  for name, value in pairs(raw) do
    local parts = synonyms.parts(name)
    local recipe = parts and not next(parts, next(parts)) and families.recipe(next(parts), { key = key })
    local spelled = name:gsub("^CAS_COUNT", "UNC_M_%0"):gsub("^slots$", "TOPDOWN.SLOTS")
    spelled = spelled:gsub("^INT_MISC.RECOVERY_CYCLES:cmask=1:edge$", "INT_MISC.CLEARS_COUNT")
    local event = (recipe and recipe.events or events.resolve(spelled, { key = key }) or {})[1]
    if event then by_event[event] = sum(value) end
    if parts and not quantities[next(parts)].pmu then counts[next(parts)] = value end
  end
  for name, quantity in pairs(quantities) do
    local recipe = quantity.pmu and families.recipe(name, { key = key })
    for _, event in ipairs(recipe and recipe.events or {}) do
      recipe = (by_event[event] or absent and event.name:find(absent)) and recipe
    end
    counts[name] = recipe and recipe.combine(by_event) or counts[name]
  end
  return counts
end

local function metrics_of(name, counts, time)
  local values = {}
  for _, metric in ipairs((group.find(name):expand())) do
    values[metric.label] = formula.apply(metric, counts, time)
  end
  return values
end

-- Labels that LIKWID has changed since, or that the author of a custom group chose.
local LABELS = {
  ["Vectorization ratio"] = "Vectorization ratio [%]",
  ["Operational intensity"] = "Operational intensity [FLOP/Byte]",
  ["L3 load BW [MBytes/s]"] = "L3 load bandwidth [MBytes/s]",
  ["L3 evict BW [MBytes/s]"] = "L3 evict bandwidth [MBytes/s]",
  ["L3 total BW [MBytes/s]"] = "L3 bandwidth [MBytes/s]",
}

describe("LIKWID's published run", function()
  local function check(case, document, pick)
    local raw = {}
    for name, value in pairs(document.events) do
      raw[name] = pick(value)
    end
    raw.ACTUAL_CPU_CLOCK = nil -- a second count of cycles, from a register that counts the kernel too
    local counts = counts_of(case.key, raw, case.absent)
    local values = metrics_of(case.group, counts, pick(document.runtime_s))
    for label, expected in pairs(document.metrics) do
      if label == "Clock [MHz]" and counts.ref_cycles then
        stub(require "lupe.machine", "nominal_clock", document.nominal_ghz * 1e9)
        local clock = quantities.clock.formula(counts)
        require("lupe.machine").nominal_clock:revert()
        assert.near(pick(expected), clock / 1e6, 0.003 * pick(expected)) -- the nominal clock has three digits
      elseif label ~= "Clock [MHz]" and not label:find " sum$" then
        local ours = assert(values[LABELS[label] or label], label)
        assert.near(pick(expected), ours, (case.tolerance or 2e-4) * pick(expected), label)
      end
    end
  end

  for _, case in ipairs {
    { "clx_flops_dp", key = "GenuineIntel-6-55-7", group = "FLOPS_DP" },
    { "clx_flops_sp_3threads", key = "GenuineIntel-6-55-7", group = "FLOPS_SP", threads = 3 },
    { "skx_mem_dp", key = "GenuineIntel-6-55-4", group = "MEM_DP" },
    { "skl_l2", key = "GenuineIntel-6-5E-3", group = "L2", tolerance = 0.03 }, -- its time has two digits
    { "icl_l3", key = "GenuineIntel-6-7E-5", group = "L3" },
    { "icl_energy", key = "GenuineIntel-6-7E-5", group = "ENERGY" },
    { "zen2_flops_dp", key = "AuthenticAMD-23-31-0", group = "FLOPS_DP" },
    { "zen2_mem", key = "AuthenticAMD-23-31-0", group = "MEM", absent = "controller_[2-7]" },
  } do
    it(case[1] .. " is reproduced", function()
      local document = published("likwid_" .. case[1])
      for thread = 1, case.threads or 1 do
        check(case, document, function(value) return case.threads and value[thread] or value end)
      end
    end)
  end
end)

describe("perf's published top-down", function()
  local NAMES = {
    frontend_bound = "Front End",
    backend_bound = "Back End",
    bad_speculation = "Speculation",
    smt_contention = "SMT contention",
  }
  for _, case in ipairs {
    { "gnr_topdown_l2", key = "GenuineIntel-6-AD-1", absent = "UOP_DROPPING" },
    { "icelake_class_topdown", key = "GenuineIntel-6-7E-5", absent = "UOP_DROPPING" },
    { "zen4_pipeline_l1", key = "AuthenticAMD-25-11-1" },
    { "zen5_pipeline_l1", key = "AuthenticAMD-26-2-1" },
  } do
    it(case[1] .. " is reproduced to a tenth of a point", function()
      for _, run in ipairs(published("perf_" .. case[1]).runs) do
        local values = metrics_of("TMA_L2", counts_of(case.key, run.events, case.absent), 1)
        for name, expected in pairs(run.percent) do
          local label = (NAMES[name] or name:gsub("_", " "):gsub("^.", string.upper)) .. " [%]"
          assert.near(expected, assert(values[label], label), 0.1, label)
        end
      end
    end)
  end
end)

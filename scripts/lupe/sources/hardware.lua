-- The processor's own counters. The CPU's family says which events make a quantity, and lupe.perf counts them.
local hardware = { summary = "the processor's counters", cost = 1, observes = true }

---@type table<string, { [1]: lupe.Recipe?, [2]: lupe.Refusal? }>
local known = {}

---@param name string
---@param cpus? integer[] The work stays on these.
---@param cpu? string The key of another CPU.
---@return lupe.Recipe?
---@return lupe.Refusal?
local function recipe_of(name, cpus, cpu)
  local quantity = require("lupe.quantities")[name]
  if quantity and not quantity.pmu then return nil end
  if cpu then return require("lupe.families").recipe(name, { key = cpu }) end
  if quantity and not require("lupe.pmu").find("cpu")[1] then
    return nil, require("lupe.pmu").absence "cpu"
  end
  local key = cpus and name .. " " .. table.concat(cpus, ",") or name
  known[key] = known[key] or { require("lupe.families").recipe(name, { cpus = cpus }) }
  return known[key][1], known[key][2]
end

---Whether another source could count the very quantity in this measurement.
---@param name string
---@param context lupe.Context
---@return boolean
local function has_better_source(name, context)
  local mode = context.mode or {}
  if (context.source or ""):lower() == "hardware" or mode.scope or mode.unpinned then return false end
  local parts = require("lupe.quantities")[name].parts or { [name] = 1 }
  for _, source in ipairs(require("lupe.sources").all()) do
    local usable = source.distorts == "translated"
      and (not context.in_process or source.active and source.active(context))
    if
      usable
      and (
        source.offers(name, context) or source.offers(next(parts) --[[@as string]], context)
      )
    then
      return true
    end
  end
  return false
end

---The clock follows from cycles and reference cycles, if those have a counter of their own and cost the groups none.
---@param context lupe.Context
---@return lupe.Refusal?
local function clock_refusal(context)
  local recipe, refusal = recipe_of("ref_cycles", context.cpus, context.key)
  if not recipe then return refusal end
  if recipe.events[1].width == 0 and (context.key or require("lupe.machine").nominal_clock()) then
    return nil
  end
  return { reason = "this CPU has no fixed counter of reference cycles" }
end

function hardware.offers(name, context)
  if name == "clock" then return false, clock_refusal(context) end
  local recipe, refusal = recipe_of(name, context.cpus, context.key)
  if not recipe then return false, refusal end
  if recipe.substitute and has_better_source(name, context) then
    return false, { reason = ("in place of %s, this CPU counts %s"):format(name, recipe.substitute) }
  end
  if context.explaining or context.key then return true end
  local offered, refused = require("lupe.perf").can_count(recipe, context.mode)
  if offered or require("lupe.quantities")[name] then return offered, refused end
  -- A register may be closed to a user who can count the quantity that it means. No refusal has the plan ask for that.
  local meant = recipe.events[1].pmu == "msr" and next(require("lupe.events.synonyms").parts(name) or {})
  return false, not (meant and hardware.offers(meant, context)) and refused or nil
end

---@param request lupe.Request
---@return lupe.PerfItem[]
local function items_for(request)
  local items = {}
  for i, name in ipairs(request.names) do
    items[i] = require("lupe.perf").item(name, (assert(recipe_of(name, request.cpus))))
  end
  return items
end

function hardware.prepare(request) return require("lupe.perf").session(items_for(request), request, true) end

function hardware.mark(request, orders) return require "lupe.markers.events"(items_for(request), orders, true) end

function hardware.open(request) return require("lupe.perf").handle(items_for(request)) end

return hardware --[[@as lupe.Source]]

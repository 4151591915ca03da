local core = require "lupe.core"
local exact = require "lupe.sources.exact"

---Simulates the caches, the data TLB and a branch predictor on what the translator sees. The same run gives all that
---the exact source counts.
---@type lupe.Source
---@diagnostic disable-next-line: missing-fields
local model = {
  summary = "cache traffic, sharing, TLB misses and mispredictions, simulated on the translated program",
  cost = 20,
  distorts = "modelled",
  last_resort = true,
}

local OF_THIRD_LEVEL = { l3_requests = true, l3_misses = true, l3_load_bytes = true, l3_evict_bytes = true }

function model.offers(name, context)
  if jit.arch ~= "x64" and core.tally.kinds[name] then
    return false, { reason = "the model source is available on x86-64 only" }
  end
  if not core.tally.modelled[name] then
    return not context.explaining and exact.offers(name, context) == true
  end
  if context.explaining or context.key or context.in_process then return true end
  local machine, problem = require("lupe.model.machine").find(context.machine)
  if not machine then
    local remedy = not context.machine and "--machine FILE models another machine's caches." or nil
    return false, { reason = problem, remedy = remedy }
  end
  if OF_THIRD_LEVEL[name] and machine.levels < 3 then
    return false, { reason = "the modelled machine has no third cache level" }
  end
  return true
end

function model.prepare(request, launch)
  local machine = assert(require("lupe.model.machine").find(request.machine))
  local session = exact.prepare(request, launch) --[[@as lupe.ExactSession]]
  local described, problem = session.tally:describe(machine)
  if not described then
    session:close()
    require("lupe.errors").raise(("cannot model the caches of %s: %s"):format(machine.name, problem))
  end
  session.warning = ("these counts come from a model of %s, under which the program runs many times slower"):format(
    machine.name
  )
  return session
end

model.mark = exact.mark

return model

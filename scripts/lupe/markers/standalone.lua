-- Writes the orders for a program that measures itself by LIKWID's variables. Its board is standard input.
local errors = require "lupe.errors"

local function write_orders()
  local groups = {}
  for name in (os.getenv "LIKWID_EVENTS" or ""):gmatch "[^|]+" do
    groups[#groups + 1] = require("lupe.group").find(name)
  end
  if #groups == 0 then errors.raise "LIKWID_EVENTS names no group" end
  local cpus = require("lupe.cpus").numbers(os.getenv "LIKWID_THREADS" or "")
  local plan = require("lupe.plan").make(groups, { in_process = true })
  require("lupe.markers.orders").new(plan, plan.requests, { cpus = cpus, standalone = true }):open(0)
end

return function()
  local done, problem = pcall(write_orders)
  if done then return end
  errors.notice("the markers are off: " .. errors.cause(problem):gsub("^%(command line%):1: ", ""))
  errors.notice "`lupe perfctr -m` has every source"
end

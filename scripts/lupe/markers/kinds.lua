-- The translator's counts in regions. Translated code adds straight to totals that the markers read.
local core = require "lupe.core"

local UNTRANSLATED = { ["*"] = { incomplete = "some marked process ran outside the translator" } }

---@param request lupe.Request
---@param orders lupe.MarkerOrders
---@return lupe.RegionReader
return function(request, orders)
  request.running_totals = true
  for _, name in ipairs(request.names) do
    orders.kinds[#orders.kinds + 1] = core.tally.kinds[name] - 1
    orders:define(name, { { slot = orders:reserve(1), weight = 1 } })
  end
  return {
    read = function(spans, state)
      return { rows = orders:rows(request.names, spans), quality = state.untranslated and UNTRANSLATED or nil }
    end,
  }
end

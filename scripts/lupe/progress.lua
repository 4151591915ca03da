local system = require("lupe.core").system

---Shows on standard error how far long work has come. Short work stays silent.
local progress = {}

local PATIENCE = { terminal = 0.5, log = 3 } -- seconds before the first word, and between lines of a log

---@alias lupe.Progress fun(share: number)

---Does work that reports its share done, from 0 to 1.
---@generic T
---@param label string|false False shows nothing.
---@param work fun(report: lupe.Progress): T?
---@return T
function progress.during(label, work)
  local in_place, shown = system.terminal(2) ~= nil, nil
  local due = system.now() + PATIENCE[in_place and "terminal" or "log"]
  local function report(share)
    local percent = math.floor(100 * math.min(share, 1))
    if not label or system.now() < due or percent <= (shown or -1) then return end
    require("lupe.errors").tell(
      (in_place and "\rlupe: %s: %d%%" or "lupe: %s: %d%%\n"):format(label, percent)
    )
    shown, due = percent, in_place and due or system.now() + PATIENCE.log
  end
  return require("lupe.errors").ensure(function() return work(report) end, function()
    if shown and in_place then io.stderr:write "\r\27[K" end
  end)
end

---The report for one of several equal parts of the work.
---@param report? lupe.Progress
---@param index integer From 1.
---@param count integer
---@return lupe.Progress
function progress.part(report, index, count)
  return function(share)
    if report then report((index - 1 + math.min(share, 1)) / count) end
  end
end

return progress

local errors = require "lupe.errors"
local marker = require("lupe.core").marker

---Marker regions in a script that runs under `lupe perfctr -m`; without it they do nothing. Calling the module
---marks a function: `lupe.region("solve", solve, ...)`.
---@class lupe.region
---@overload fun(name: string, fn: function, ...: any): ...
local region = {}

---Opens a region.
---@param name string
---@return boolean? done
---@return string? problem
function region.start(name) return marker.start(name) end

---Closes a region. Closing one that is not open is a failure, and is reported.
---@param name string
---@return boolean? done
---@return string? problem
function region.stop(name)
  local done, problem = marker.stop(name)
  return done, problem and "the region is not open"
end

---Forgets what a closed region has counted.
---@param name string
---@return boolean? done
---@return string? problem
function region.reset(name)
  local done, problem = marker.reset(name)
  return done, problem and "the region is unknown or open"
end

---Moves on to the next group of the measurement.
function region.switch() marker.switch() end

---The finished calls of a region: `time`, `calls`, and the group's counts in order, with `false` for a missing one.
---@param name string
---@return table?
function region.get(name) return (marker.get(name)) end

---@param name string
---@param ok boolean
---@return any ...
local function finish(name, ok, ...)
  marker.stop(name)
  if not ok then error((...), 0) end
  return ...
end

---Calls a function inside a region, and passes on what it returns or raises.
---
---```lua
---print(lupe.region("join", table.concat, { "a", "b" }))
---```
---@param name string
---@param fn function
---@param ... any Its arguments.
---@return any ...
function region.call(name, fn, ...)
  if type(name) ~= "string" or type(fn) ~= "function" then
    errors.raise("lupe.region takes a name and a function", 'Write lupe.region("solve", function() ... end).')
  end
  marker.start(name)
  return finish(name, pcall(fn, ...))
end

return setmetatable(region --[[@as table]], { __call = function(_, ...) return region.call(...) end }) --[[@as lupe.region]]

local core = require "lupe.core"
local errors = require "lupe.errors"
local intervals = require "lupe.intervals"
local result = require "lupe.result"

---Counters on whole CPUs, or on one process there, that the caller starts, reads and stops.
local watch = {}

---@type any
local NO_COMMAND = nil

---@class lupe.CpuCounters
---@field plan lupe.Plan
---@field cpus integer[]
---@field sum? lupe.Folded All spans so far.
---@field last? lupe.Folded The span that the latest read or stop ended.
---@field since? number While it runs, when that was.
---@field package sessions? lupe.Session[]
---@field package sample fun(): lupe.Folded
local Watch = {}
Watch.__index = Watch

---Plans the counting, and takes no counter yet.
---@param group lupe.Group
---@param cpus integer[]
---@param pid? integer
---@return lupe.CpuCounters
function watch.new(group, cpus, pid)
  local options = { pid = pid, system_wide = not pid or nil, every = 1 }
  local mode = require("lupe.modes").new(options, function(list)
    return list --[[@as integer[]? ]]
  end, cpus)
  local plan = require("lupe.plan").make({ group }, { cpus = cpus, mode = mode })
  mode:adopt(plan)
  return setmetatable({ plan = plan, cpus = cpus }, Watch)
end

---Frees the counters, and keeps the counts.
function Watch:close()
  for _, session in ipairs(self.sessions or {}) do
    if session.close then session:close() end
  end
  self.sessions, self.since = nil, nil
end

---Takes the counters.
function Watch:open()
  if self.sessions then return end
  local sessions = {}
  self.sessions = sessions
  local opened, problem = pcall(function()
    for i, request in ipairs(self.plan.requests) do
      sessions[i] = request.source.prepare(request, NO_COMMAND)
      if sessions[i].attach then sessions[i]:attach(NO_COMMAND) end
      if sessions[i].begin then sessions[i]:begin() end
    end
  end)
  if not opened then
    self:close()
    error(problem, 0)
  end
  local read, origin = intervals.reader(self.plan, sessions, self.cpus), core.system.now()
  local before, so_far = origin, { running = true }
  function self.sample()
    local now = core.system.now()
    so_far.time = now - origin
    local folded = read(so_far, now - before)
    before, self.since = now, now
    return folded
  end
end

function Watch:start()
  if self.since then errors.raise "the counters are running already" end
  self:open()
  self.sample()
end

function Watch:read()
  if not self.since then return end
  self.last = self.sample()
  self.sum = intervals.add(self.sum, self.last)
end

function Watch:stop()
  if not self.since then errors.raise "the counters are not running" end
  self:read()
  self.since = nil
end

---@param folded? lupe.Folded The default is all spans.
---@return lupe.Result
function Watch:result(folded)
  folded = folded or self.sum or errors.raise "the counters have not been read yet"
  return result.of_run(self.plan, folded, { scope = "cpus" })
end

return watch

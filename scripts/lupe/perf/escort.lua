local core = require "lupe.core"

---Totals for each thread by tracing the command, where the kernel writes no record when a thread ends.
local escort = {}

---A command can have only one tracer, so the sources of a measurement share it.
---@class lupe.Escort
---@field package mode lupe.Mode
---@field package requests table[]
---@field package offsets table<lupe.Bank, integer> Where each bank's numbers start in a thread's readings.
---@field package helper? lupe.core.Escort
---@field package problem? string
---@field package following? boolean
---@field package finished? boolean
local Escort = {}
Escort.__index = Escort

---@type table<lupe.Mode, lupe.Escort>
local by_mode = {}

local KEYS = { "type", "user_only", "kernel_only" }
for _, word in ipairs { "config", "config1", "config2" } do
  table.move({ word, word .. "_high" }, 1, 2, #KEYS + 1, KEYS)
end

---Adds a bank's groups to the measurement's escort. The command must not have been started yet.
---@param mode lupe.Mode
---@param bank lupe.Bank
---@return lupe.Escort
function escort.enlist(mode, bank)
  local self = by_mode[mode] or setmetatable({ mode = mode, requests = {}, offsets = {} }, Escort)
  by_mode[mode], self.offsets[bank] = self, 3 * #self.requests
  for _, group in ipairs(bank:task_groups()) do
    for i, spec in ipairs(group) do
      local request = { cpu = -1, member = i > 1 }
      for _, key in ipairs(KEYS) do
        request[key] = spec.request[key]
      end
      self.requests[#self.requests + 1] = request
    end
  end
  if self.helper then self.helper:close() end
  self.helper, self.problem = core.escort.start(self.requests)
  return self
end

---@param pid integer A command that waits for its exec.
---@return string? problem
function Escort:follow(pid)
  if not self.problem and not self.following then
    self.following, self.problem = self.helper:follow(pid)
  end
  return self.problem
end

---Hands the threads to the banks.
---@return string? incomplete What was not counted.
function Escort:finish()
  if self.finished then return self.problem end
  local threads, problem = self.helper:finish()
  if not threads then
    return require("lupe.errors").raise("the counts of the threads are lost: " .. problem)
  end
  self.finished = true
  table.sort(threads, function(a, b) return a.pid < b.pid or a.pid == b.pid and a.tid < b.tid end)
  for _, thread in ipairs(threads) do
    self.problem = self.problem or thread.problem and ("a thread got no counters (%s)"):format(thread.problem)
    for bank, offset in pairs(thread.problem and {} or self.offsets) do
      bank:adopt({ pid = thread.pid, tid = thread.tid }, thread, offset)
    end
  end
  return self.problem
end

function Escort:close()
  if self.helper then self.helper:close() end
  by_mode[self.mode] = nil
end

return escort

local machine = require "lupe.machine"

---The limits that this process's control group, and those above it, put on memory and CPU time.
local cgroup = {}

local UNLIMITED = 2 ^ 62 -- version 1 writes a huge number for none

---@param list string Words joined by commas.
---@param word string
---@return boolean
local function includes(list, word) return ("," .. list .. ","):find("," .. word .. ",", 1, true) ~= nil end

---The folders of this process's group and of its ancestors, as far up as they are mounted.
---@param controller string
---@return string[] folders
---@return boolean unified Whether they are of version 2.
local function folders_of(controller)
  local own, unified
  for controllers, path in (machine.read "/proc/self/cgroup" or ""):gmatch "%d+:([^:\n]*):([^\n]*)" do
    if includes(controllers, controller) or controllers == "" and not own then
      own, unified = path, controllers == ""
    end
  end
  local mounts = own and machine.read "/proc/self/mountinfo" or ""
  for line in mounts:gmatch "[^\n]+" do
    local kind, flags = line:match " %- (cgroup2?) %S+ (%S+)"
    if kind and (unified and kind == "cgroup2" or not unified and includes(flags, controller)) then
      local root, folder = line:match "^%S+ %S+ %S+ (%S+) (%S+)"
      root = root:gsub("\\(%d%d%d)", function(code) return string.char(tonumber(code, 8)) end):gsub("/$", "")
      if (own .. "/"):sub(1, #root + 1) == root .. "/" then
        local folders = { folder }
        for name in own:sub(#root + 1):gmatch "[^/]+" do
          table.insert(folders, 1, folders[1] .. "/" .. name)
        end
        return folders, unified
      end
    end
  end
  return {}, false
end

---@param path string
---@return table<string, number>
local function statistics(path)
  local values = {}
  for name, value in (machine.read(path) or ""):gmatch "(%S+) (%d+)" do
    values[name] = tonumber(value)
  end
  return values
end

---Each of a group's memory limits, with the file that tells its use.
---@param folder string
---@param unified boolean
---@return [number?, string][]
local function memory_limits(folder, unified)
  local function number(name) return machine.number(folder .. "/memory." .. name) end
  if unified then return { { number "max", "current" }, { number "high", "current" } } end
  local stat = statistics(folder .. "/memory.stat") -- it knows of ancestors that are not mounted
  return {
    { stat.hierarchical_memory_limit or number "limit_in_bytes", "usage_in_bytes" },
    { stat.hierarchical_memsw_limit, "memsw.usage_in_bytes" },
  }
end

---The page cache that the kernel can take from a group at once.
---@param folder string
---@param unified boolean
---@return number
local function clean_cache(folder, unified)
  local stat = statistics(folder .. "/memory.stat")
  local function get(name, older) return stat[unified and name or "total_" .. (older or name)] or 0 end
  local busy = get("file_dirty", "dirty")
    + get("file_writeback", "writeback")
    + get("file_mapped", "mapped_file")
  return math.max(0, get "active_file" + get "inactive_file" - busy)
end

---The memory that other groups are promised, which the kernel would kill for rather than reclaim.
---@return number bytes
function cgroup.protected_memory()
  local folders, unified = folders_of "memory"
  local top, sum = folders[#folders], 0
  for _, name in ipairs(unified and machine.list(top) or {}) do
    local promise = machine.read(("%s/%s/memory.min"):format(top, name))
    local used = promise and promise ~= "0" and machine.number(("%s/%s/memory.current"):format(top, name))
    sum = sum + math.min(tonumber(promise) or math.huge, used or 0)
  end
  return sum
end

---@alias lupe.MemoryLimit { limit: number, room: number }

---@param folders string[]
---@param unified boolean
---@return lupe.MemoryLimit?
local function tightest_memory(folders, unified)
  local least, room = UNLIMITED, math.huge
  for _, folder in ipairs(folders) do
    for _, entry in ipairs(memory_limits(folder, unified)) do
      local limit = entry[1]
      if limit and limit < UNLIMITED then
        local used = machine.number(folder .. "/memory." .. entry[2]) or limit
        least, room = math.min(least, limit), math.min(room, limit - used + clean_cache(folder, unified))
      end
    end
  end
  return least < UNLIMITED and { limit = least, room = math.max(room, 0) } or nil
end

---Gives a function that does what `memory` does, without looking for the group again.
---@return fun(): lupe.MemoryLimit?
function cgroup.memory_gauge()
  local folders, unified = folders_of "memory"
  return function() return tightest_memory(folders, unified) end
end

---The tightest memory limit, if there is one. `room` is what can still be taken, at the cost of page cache.
---@return lupe.MemoryLimit?
function cgroup.memory() return cgroup.memory_gauge()() end

---The tightest quota of CPU time, in CPUs, if there is one.
---@return number?
function cgroup.cpu_quota()
  local folders, unified = folders_of "cpu"
  local least
  for _, folder in ipairs(folders) do
    local quota, period
    if unified then
      quota, period = (machine.read(folder .. "/cpu.max") or ""):match "^(%d+) (%d+)"
    else
      quota, period =
        machine.number(folder .. "/cpu.cfs_quota_us"), machine.number(folder .. "/cpu.cfs_period_us")
    end
    if quota and period and tonumber(quota) > 0 then least = math.min(least or math.huge, quota / period) end
  end
  return least
end

return cgroup

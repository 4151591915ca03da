-- Makes the plain files of $LUPE_SYSROOT behave as cpufreq's do, within one process. Limits are requests, which
-- take effect a moment later and within what turbo allows; a minimum above the maximum is refused, as by old
-- kernels; the boost switch forgets the maximum; and the performance governor imposes its energy preference.
-- Returns the requested limits by file, and `refuse`, a pattern of paths whose writes fail.
local CPU = os.getenv "LUPE_SYSROOT" .. "/sys/devices/system/cpu/"
local BASE, HIGHEST, DELAY = 2000000, 3000000, 0.01
local open, now = io.open, require("lupe.core").system.now
local kernel, due = { requests = {} }, nil

local function get(path)
  local file = open(path)
  if not file then return nil end
  local word = file:read "*l"
  file:close()
  return tonumber(word) or word
end

local function put(path, word)
  local file = assert(open(path, "w"))
  file:write(word, "\n")
  file:close()
end

local function each_policy(fn)
  for cpu = 0, 7 do
    fn(("%scpufreq/policy%d/"):format(CPU, cpu))
  end
end

local function settle()
  local turbo = get(CPU .. "intel_pstate/no_turbo") == 0 or get(CPU .. "cpufreq/boost") == 1
  each_policy(function(policy)
    local max = math.min(kernel.requests[policy .. "scaling_max_freq"], turbo and HIGHEST or BASE)
    put(policy .. "scaling_max_freq", max)
    put(policy .. "scaling_min_freq", math.min(kernel.requests[policy .. "scaling_min_freq"], max))
  end)
  due = nil
end

local function store(path, word)
  local policy, name = path:match "^(.*/)(.*)$"
  if kernel.refuse and path:find(kernel.refuse) then return "Invalid argument" end
  due = now() + DELAY
  if kernel.requests[path] then
    local limits = { [name] = tonumber(word) }
    local function limit(file) return limits[file] or kernel.requests[policy .. file] end
    if limit "scaling_min_freq" > limit "scaling_max_freq" then return "Invalid argument" end
    kernel.requests[path] = tonumber(word)
    return nil
  elseif name == "energy_performance_preference" and get(policy .. "scaling_governor") == "performance" then
    return word ~= "performance" and "Device or resource busy" or nil
  elseif
    name == "scaling_governor"
    and word == "performance"
    and get(policy .. "energy_performance_preference")
  then
    put(policy .. "energy_performance_preference", "performance")
  elseif path == CPU .. "cpufreq/boost" then
    each_policy(
      function(each) kernel.requests[each .. "scaling_max_freq"] = word == "1" and HIGHEST or BASE end
    )
  end
  put(path, word == "default" and "balance_performance" or word)
end

local function intercept(path, mode)
  if path:sub(1, #CPU) ~= CPU then return open(path, mode) end
  if due and now() > due then settle() end
  if not mode:find "w" then return open(path, mode) end
  local text = ""
  return {
    write = function(_, word) text = word end,
    close = function()
      local problem = store(path, text)
      return not problem or nil, problem
    end,
  }
end

each_policy(function(policy)
  for _, name in ipairs { "scaling_min_freq", "scaling_max_freq" } do
    kernel.requests[policy .. name] = get(policy .. name)
  end
end)
settle()
rawset(io, "open", intercept)

-- A policy's file, once all requests have taken effect.
function kernel.value(cpu, name)
  settle()
  return get(("%scpufreq/policy%d/%s"):format(CPU, cpu, name))
end

return kernel

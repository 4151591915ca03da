local text = require "lupe.text"

---Gives a profile's hottest loops their part of a native run's time, and the cores on which they ran.
local loops = {}

local LEAST_SAMPLES, LEAST_SHARE = 5, 0.02

---How many cores so much CPU time keeps busy.
---@param cpu_time number
---@param elapsed number
---@return integer
function loops.cores(cpu_time, elapsed) return math.max(1, math.ceil(cpu_time / elapsed - 0.1)) end

---The native CPU time that the shares are shares of. Samples cover page faults, but not system calls, nor the
---kernel's work at a process's start and end.
---@param profile lupe.Profile
---@return number
local function sampled_time(profile)
  local counts, summary = profile.counts, profile.summary
  return math.max(
    counts.user_time or 0,
    math.min(counts.cpu_time - summary.kernel_time, summary.program_time)
  )
end

---The cores of the code that only first threads ran, and of the rest. The rest has the time that the former leaves.
---@param profile lupe.Profile
---@param whole number
---@return integer first
---@return integer later
local function cores_by_thread(profile, whole)
  local shared = 0
  for _, owner in ipairs(profile.functions) do
    shared = shared + (owner.in_later_threads and owner.time_share * whole or 0)
  end
  local first, mean =
    loops.cores(whole - shared, profile.time), loops.cores(profile.counts.cpu_time, profile.time)
  if first > 1 or mean == 1 then return first, mean end
  local left = profile.time - (profile.counts.cpu_time - shared)
  return 1,
    math.min(#profile.columns, left > 0 and math.max(mean, math.floor(shared / left + 0.5)) or math.huge)
end

---@param profile lupe.Profile With native times.
---@param most integer
---@param cpus integer How many it could use.
---@return lupe.RooflinePoint[]
function loops.points(profile, most, cpus)
  local points, samples = {}, profile.summary.samples
  if not (profile.counts.cpu_time and profile.summary.program_time) then return points end
  local whole = sampled_time(profile)
  local first, later = cores_by_thread(profile, whole)
  for _, loop in ipairs(profile.loops) do
    local share = loop.time_share
    if #points == most or share < LEAST_SHARE or share * samples < LEAST_SAMPLES then break end
    local cores = math.min(cpus, loop.in_later_threads and later or first)
    points[#points + 1] = loop.flops > 0
        and {
          kind = "loop",
          name = "loop " .. text.shorten(loop.function_name, 60) .. loop.name:sub(#loop.function_name + 1),
          counts = loop.counts,
          time = share * whole / cores,
          cores = cores,
          error = math.sqrt((1 - share) / (share * samples)),
        }
      or nil
  end
  return points
end

return loops

local errors = require "lupe.errors"
local progress = require "lupe.progress"
local timing = require "lupe.bench.timing"
local workgroups = require "lupe.bench.workgroups"

---Repeats a benchmark over sizes, threads or strides, or once in each level of the memory hierarchy.
local sweeps = {}

local MAX_POINTS = 1000
local FLAT = 1.4 -- a plateau has no figure that is worse than its best by more than this factor

---@class lupe.bench.Point
---@field group lupe.bench.Workgroup
---@field stride? integer
---@field level? string

---@class lupe.bench.Subject What is swept.
---@field run fun(groups: lupe.bench.Workgroup[], stride: integer?, effort: lupe.bench.Effort): lupe.BenchResult
---@field least_size integer For one thread.
---@field least_stride integer
---@field figure "bandwidth"|"latency"

---@param base lupe.bench.Workgroup
---@param changes { cpus?: integer[], size?: number }
---@return lupe.bench.Workgroup
local function varied(base, changes)
  return { cpus = changes.cpus or base.cpus, size = changes.size or base.size, streams = base.streams }
end

---@type table<string, fun(base: lupe.bench.Workgroup, subject: lupe.bench.Subject, values?: any[]): lupe.bench.Point[]>
local axes = {}

function axes.level(base, _, values)
  if values then errors.raise "a sweep over the levels takes no values" end
  local points = {}
  for i, level in ipairs(workgroups.levels(base.cpus)) do
    points[i] = { group = varied(base, { size = level.size }), level = level.name }
  end
  return points
end

function axes.size(base, subject, values)
  local sizes, points = values or {}, {}
  for half_octave = 24, values and 0 or 104 do
    local size = 2 ^ math.floor(half_octave / 2) * (half_octave % 2 == 1 and 1.5 or 1) * #base.cpus
    if size >= subject.least_size * #base.cpus and size < 0.9 * base.size then sizes[#sizes + 1] = size end
  end
  if not values then sizes[#sizes + 1] = base.size end
  for i, size in ipairs(sizes) do
    points[i] = { group = varied(base, { size = workgroups.bytes(size) }) }
  end
  return points
end

function axes.threads(base, _, values)
  local counts, points = values or {}, {}
  for count = 1, values and 0 or #base.cpus do
    if count <= 8 or count % math.ceil(#base.cpus / 16) == 0 or count == #base.cpus then
      counts[#counts + 1] = count
    end
  end
  for i, count in ipairs(counts) do
    points[i] = { group = varied(base, { cpus = workgroups.take(base.cpus, count) }) }
  end
  return points
end

function axes.stride(base, subject, values)
  local strides, points = values or {}, {}
  for power = 2, values and 0 or 13 do
    local fits = 2 ^ power / subject.least_stride * subject.least_size * #base.cpus <= base.size
    if 2 ^ power >= subject.least_stride and (fits or #strides == 0) then
      strides[#strides + 1] = 2 ^ power
    end
  end
  for i, stride in ipairs(strides) do
    points[i] = { group = base, stride = workgroups.bytes(tonumber(stride) or stride) }
  end
  return points
end

---Of the sizes well inside a level, those on its plateau. Others may hold part of a shared cache, which then ends
---before its capacity.
---@param rows lupe.BenchResult[]
---@param above number The capacity of the levels above.
---@param capacity? number
---@param figure string
---@return lupe.BenchResult[]
local function flat_part(rows, above, capacity, figure)
  local inside, flat, least = {}, {}, math.huge
  ---@return number
  local function cost(row) return figure == "latency" and row[figure] or 1 / row[figure] end
  for _, row in ipairs(rows) do
    if row.size >= (capacity and 1.8 or 3) * above and row.size <= 0.75 * (capacity or math.huge) then
      inside[#inside + 1], least = row, math.min(least, cost(row))
    end
  end
  for _, row in ipairs(inside) do
    if not capacity or cost(row) <= FLAT * least then flat[#flat + 1] = row end
  end
  return flat
end

---The middle figure of each level's plateau, and the sizes that it spans.
---@param rows lupe.BenchResult[]
---@param levels lupe.bench.Level[]
---@param figure string
---@return table[]
function sweeps.plateaus(rows, levels, figure)
  local list, above = {}, 0
  for index, level in ipairs(levels) do
    local values, from, to = {}, nil, nil
    for i, row in ipairs(flat_part(rows, above, level.capacity, figure)) do
      local size = assert(row.size)
      values[i], from, to = row[figure], math.min(from or size, size), math.max(to or 0, size)
    end
    list[index] = {
      level = level.name,
      capacity = level.capacity,
      from = from,
      to = to,
      [figure] = timing.median(values),
    }
    above = above + (level.capacity or 0)
  end
  return list
end

---@param subject lupe.bench.Subject
---@param base lupe.bench.Workgroup
---@param options { sweep: string, values?: any[], stride?: integer, force?: boolean }
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
function sweeps.run(subject, base, options, effort)
  local axis = axes[options.sweep]
    or errors.unknown("sweep", options.sweep, { "level", "size", "stride", "threads" })
  if options.values and (#options.values < 1 or #options.values > MAX_POINTS) then
    errors.raise(("a sweep takes 1 to %d values"):format(MAX_POINTS))
  end
  local points, rows = axis(base, subject, options.values), {}
  for _, point in ipairs(points) do -- refuse before any time is spent
    workgroups.members({ point.group }, options.force)
    workgroups.check_room(point.group.size)
  end
  for index, point in ipairs(points) do
    local each = {
      seconds = effort.seconds,
      iterations = effort.iterations,
      least_iterations = 3,
      markers = effort.markers,
    }
    each.progress = progress.part(effort.progress, index, #points)
    local row = subject.run({ point.group }, point.stride or options.stride, each)
    rows[index], row.level, row.stride, row.workgroups = row, point.level, point.stride or row.stride, nil
  end
  local plateaus = options.sweep == "size"
      and sweeps.plateaus(rows, workgroups.levels(base.cpus), subject.figure)
    or nil
  return { sweep = options.sweep, cpus = base.cpus, rows = rows, plateaus = plateaus }
end

return sweeps

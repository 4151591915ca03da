-- Turns sums of the translator's kinds into the figures of a profile's entry.
local quantities = require "lupe.quantities"

local figures = {}

local ALWAYS = { "instructions", "flops_dp", "flops_sp", "loads", "stores", "load_bytes", "store_bytes" }
local WHERE_USED = { "flops_hp", "flops_bf16", "flops_x87" }
local TO_JUDGE_LOOPS = { "fp_instructions", "int_ops", "vector_int_ops", "spin_instructions" }
local WIDTHS = { 128, 256, 512 }

-- For each kind that holds FLOPs: how many one count is, and the bits of its vectors.
local LANES, BITS = { flops_bf16 = 1, flops_x87 = 1 }, { flops_bf16 = 0, flops_x87 = 0 }
for _, precision in ipairs { "dp", "sp", "hp" } do
  for _, width in ipairs { "scalar", unpack(WIDTHS) } do
    local kind = ("fp_%s_%s"):format(precision, width)
    LANES[kind], BITS[kind] = quantities["flops_" .. precision].parts[kind], tonumber(width) or 0
    table.insert(WHERE_USED, kind)
  end
end

---What every profile counts.
---@return lupe.Group
function figures.group()
  local counts = {}
  for _, names in ipairs { ALWAYS, WHERE_USED, TO_JUDGE_LOOPS } do
    table.move(names, 1, #names, #counts + 1, counts)
  end
  return require "lupe.group" { name = "PROFILE", counts = counts, metrics = {} }
end

---The first of the groups' own counts that needs the model.
---@param groups (string|lupe.Group)[]
---@return string?
function figures.first_modelled(groups)
  local modelled = require("lupe.core").tally.modelled
  for _, group in ipairs(groups) do
    for _, name in ipairs(require("lupe.group").find(group).counts) do
      local parts = quantities[name] and quantities[name].parts
      if modelled[parts and next(parts) or name] then return name end
    end
  end
end

---The counts that each entry gets: the usual ones, the kinds of FLOP that the run had, and the further groups'.
---@param result lupe.Result
---@return string[]
function figures.count_names(result)
  local names, seen = {}, {}
  local function add(name)
    names[#names + 1], seen[name] = not seen[name] and name or nil, true
  end
  for _, name in ipairs(ALWAYS) do
    add(name)
  end
  for _, name in ipairs(WHERE_USED) do
    if result.counts[name] ~= 0 then add(name) end
  end
  for i = 2, #result.results do
    for _, name in ipairs(result.results[i].count_names) do
      if result.sources[name] == result.sources.instructions and quantities[name] then add(name) end
    end
  end
  return names
end

---@param sums table<string, number>
---@param name string
---@return number
function figures.quantity(sums, name)
  local parts = quantities[name].parts
  if not parts then return sums[name] or 0 end
  local total = 0
  for part, weight in pairs(parts) do
    total = total + (sums[part] or 0) * weight
  end
  return total
end

---@param amount_128 number
---@param amount_256 number
---@param amount_512 number
---@return integer
local function commonest_width(amount_128, amount_256, amount_512)
  return amount_512 >= math.max(amount_128, amount_256) and 512 or amount_256 >= amount_128 and 256 or 128
end

---@param sums table<string, number>
---@return boolean
local function computes_in_vectors(sums) return (sums.vector_int_ops or 0) > (sums.int_ops or 0) end

---Code without FLOPs is judged by its loads and stores, and by its integer arithmetic.
---@param sums table<string, number>
---@return integer bits
local function width_without_flops(sums)
  local narrow, middle, wide = sums.moves_128 or 0, sums.moves_256 or 0, sums.moves_512 or 0
  local moves = narrow + middle + wide
  local mostly_vectors = 2 * moves > (sums.loads or 0) + (sums.stores or 0)
    or moves > 0 and computes_in_vectors(sums)
  return mostly_vectors and commonest_width(narrow, middle, wide) or 0
end

---@param sums table<string, number>
---@return number flops
---@return number? vector_share
---@return integer vector_bits
local function arithmetic(sums)
  if not sums.fp_instructions then return 0, nil, width_without_flops(sums) end
  local by_width = { [0] = 0, [128] = 0, [256] = 0, [512] = 0 }
  for kind, lanes in pairs(LANES) do
    local bits = kind == "flops_bf16" and width_without_flops(sums) or BITS[kind]
    by_width[bits] = by_width[bits] + (sums[kind] or 0) * lanes
  end
  local packed = by_width[128] + by_width[256] + by_width[512]
  local flops = packed + by_width[0]
  local bits = packed > by_width[0] and commonest_width(by_width[128], by_width[256], by_width[512]) or 0
  return flops, flops > 0 and packed / flops or nil, bits
end

---Integer vectors that never leave the registers have no known width, and make a loop vectorized all the same.
---@param entry lupe.ProfileEntry
---@param sums table<string, number>
---@return boolean
function figures.is_vectorized(entry, sums)
  return entry.vector_bits > 0 or entry.flops == 0 and computes_in_vectors(sums)
end

---@class lupe.ProfileScale
---@field count_names string[]
---@field period number Seconds.
---@field periods? number Of the whole program.
---@field samples integer The interrupts that stand for those.
---@field ranked_by? string The count that stands in for time in the order of the lists.

---Stores an entry's figures.
---@param entry table
---@param sums table<string, number> The kinds that are not zero.
---@param scale lupe.ProfileScale
---@return table entry
function figures.fill(entry, sums, scale)
  local counts = {}
  for _, name in ipairs(scale.count_names) do
    counts[name] = figures.quantity(sums, name)
  end
  entry.counts, entry.bytes = counts, counts.load_bytes + counts.store_bytes
  entry.flops, entry.vector_share, entry.vector_bits = arithmetic(sums)
  entry.repeated_faults, entry.in_later_threads = sums.repeated_faults, sums.later_thread_samples and true
  entry.flop_per_byte = entry.bytes > 0 and entry.flops / entry.bytes or nil
  if scale.periods > 0 then
    entry.time, entry.time_share = (sums.periods or 0) * scale.period, (sums.periods or 0) / scale.periods
  end
  return entry
end

return figures

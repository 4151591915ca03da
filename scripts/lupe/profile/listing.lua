-- Adds up each file's spots into the lists of a profile.
local figures = require "lupe.profile.figures"
local names = require "lupe.profile.names"

local listing = {}

local LISTS = { "libraries", "functions", "inlined", "loops", "lines" }
local HOT_SHARE, HOT_SAMPLES = 0.01, 3

---An entry in the making.
---@class lupe.ProfileItem
---@field entry table
---@field sums table<string, number>
---@field owner? lupe.ProfileItem A function's library, or the function of anything smaller.
---@field outer? lupe.ProfileItem The loop around a loop.
---@field parts? table<any, lupe.ProfileItem> A function's lines.
---@field inlined? table<string, lupe.ProfileItem>

---@class lupe.ProfileListing
---@field items table<string, lupe.ProfileItem[]>
---@field changed string[] The files that could not be read.
local Listing = {}
Listing.__index = Listing

---@return lupe.ProfileListing
function listing.new()
  local self = setmetatable({ items = {}, changed = {} }, Listing)
  for _, list in ipairs(LISTS) do
    self.items[list] = {}
  end
  return self
end

---@param list lupe.ProfileItem[]
---@param entry table
---@param owner? lupe.ProfileItem
---@return lupe.ProfileItem
local function add_item(list, entry, owner)
  list[#list + 1] = { entry = entry, sums = {}, owner = owner }
  return list[#list]
end

---@param sums table<string, number>
---@param counts table<string, number>
local function add_counts(sums, counts)
  for kind, count in pairs(counts) do
    sums[kind] = (sums[kind] or 0) + count
  end
end

---@param address number
local function hexadecimal(address) return ("0x%x"):format(address) end

---The compiler's copies and pieces of a function join it.
---@param self lupe.ProfileListing
---@param file lupe.core.CodeFile
---@param library lupe.ProfileItem
---@return lupe.ProfileItem[] by_index
local function add_functions(self, file, library)
  local items, named, copies = {}, {}, {}
  local function add(index, name)
    local code = file.functions[index]
    local address = hexadecimal(code.address)
    items[index] = add_item(self.items.functions, {
      name = name or library.entry.name .. "+" .. address,
      symbol = code.symbol,
      address = address,
      file = code.file,
      line = code.line,
      calls = code.calls,
    }, library)
    if name then named[name .. "\0" .. (code.file or "")] = items[index] end
  end
  for index, code in ipairs(file.functions) do
    local name, is_copy = code.source_name, false
    if code.symbol then
      name, is_copy = names.readable(code.symbol, code)
    end
    if is_copy then
      local is_piece = code.symbol:find "%.cold" and 2 or code.symbol:find "%.part%." and 1 or 0
      copies[#copies + 1] = { index = index, name = name, rank = is_piece * #file.functions + index }
    else
      add(index, name)
    end
  end
  table.sort(copies, function(a, b) return a.rank < b.rank end)
  for _, copy in ipairs(copies) do
    local code = file.functions[copy.index]
    local whole = named[copy.name .. "\0" .. (code.file or "")]
    items[copy.index] = whole
    if not whole then
      add(copy.index, copy.name)
    elseif copy.rank <= #file.functions then
      whole.entry.calls = whole.entry.calls + code.calls
    end
  end
  return items
end

-- A compiler's own headers are known by their folders, wherever it is installed and however it spells the way there.
local SYSTEM_FOLDERS = { "^/usr/include/", "^/usr/lib", "/include/c%+%+/", "/lib%d*/gcc/", "/lib%d*/clang/" }

local is_system_path = setmetatable({}, {
  __index = function(known, path)
    known[path] = false
    for _, folder in ipairs(SYSTEM_FOLDERS) do
      known[path] = known[path] or path:find(folder) ~= nil
    end
    return known[path]
  end,
})

---@param path? string
local function is_system_header(path) return not path or is_system_path[path] end

---What was inlined from the system's headers, such as an intrinsic, counts at the line that called it.
---@param position lupe.core.CodePosition
---@param scopes lupe.core.CodeScope[]
---@return string? file
---@return integer? line
---@return lupe.core.CodeScope? scope The inlined function that holds that line.
local function source_of(position, scopes)
  local path, line, scope = position.file, position.line, scopes[position.scope]
  while scope and is_system_header(path) do
    path, line, scope = scope.file, scope.line, scopes[scope.parent]
  end
  if not is_system_header(path) then return path, line, scope end
  return position.file, position.line, scopes[position.scope]
end

---@param scope lupe.core.CodeScope|{ name?: string }
---@return string
local function scope_name(scope)
  scope.name = scope.name or scope.symbol and names.readable(scope.symbol, {}) or "(unnamed)"
  return scope.name
end

---@param self lupe.ProfileListing
---@param file lupe.core.CodeFile
---@param functions lupe.ProfileItem[]
---@return lupe.ProfileItem[] by_index
local function add_loops(self, file, functions)
  local items = {}
  for index, code in ipairs(file.loops) do
    local owner, outer, address =
      functions[code.function_index], items[code.parent], hexadecimal(code.address)
    local path, line, scope = source_of(code, file.scopes)
    items[index] = add_item(self.items.loops, {
      name = ("%s at %s"):format(owner.entry.name, path and names.base(path) .. ":" .. line or address),
      file = path,
      line = line,
      inlined_from = scope and scope_name(scope),
      address = address,
      depth = outer and outer.entry.depth + 1 or 1,
      entries = code.entries,
      iterations = code.iterations,
      trips = code.entries and code.iterations / code.entries,
    }, owner)
    items[index].outer = outer
  end
  return items
end

---Code that has no lines is listed by the address of its loop or function.
---@param self lupe.ProfileListing
---@param owner lupe.ProfileItem
---@param loop? lupe.ProfileItem
---@param path? string
---@param line? integer
---@return lupe.ProfileItem
local function line_item(self, owner, loop, path, line)
  local key = path and path .. ":" .. line or loop or owner
  owner.parts = owner.parts or {}
  if not owner.parts[key] then
    local name = path and names.base(key --[[@as string]])
      or owner.owner.entry.name .. "+" .. (loop or owner).entry.address
    owner.parts[key] = add_item(self.items.lines, { name = name, file = path, line = line }, owner)
  end
  return owner.parts[key]
end

---A spot counts for each inlined function around it, but once for one that was inlined into itself.
---@param self lupe.ProfileListing
---@param owner lupe.ProfileItem
---@param spot lupe.core.CodeSpot
---@param scopes lupe.core.CodeScope[]
local function add_inlined(self, owner, spot, scopes)
  local scope = scopes[spot.scope]
  while scope do
    local name = scope_name(scope)
    owner.inlined = owner.inlined or {}
    local item = owner.inlined[name] --[[@as lupe.ProfileItem|{ last: table }]]
      or add_item(self.items.inlined, { name = name, file = scope.file, line = scope.line }, owner)
    if item.last ~= spot.counts then add_counts(item.sums, spot.counts) end
    owner.inlined[name], item.last, scope = item, spot.counts, scopes[scope.parent]
  end
end

---@param file lupe.core.CodeFile
function Listing:add(file)
  local library = add_item(
    self.items.libraries,
    { name = file.path and names.base(file.path) or "[jit]", path = file.path }
  )
  local functions = add_functions(self, file, library)
  local loops = add_loops(self, file, functions)
  for _, spot in ipairs(file.spots) do
    local owner, loop = functions[spot.function_index], loops[spot.loop]
    add_counts(line_item(self, owner, loop, source_of(spot, file.scopes)).sums, spot.counts)
    add_counts(owner.sums, spot.counts)
    add_counts(library.sums, spot.counts)
    if loop then add_counts(loop.sums, spot.counts) end
    add_inlined(self, owner, spot, file.scopes)
  end
  self.changed[#self.changed + 1] = file.has_changed and file.path or nil
end

---Call while each loop still comes before its inner ones.
---@param loops lupe.ProfileItem[]
---@param scale lupe.ProfileScale
local function add_inner_loops(loops, scale)
  local nests = {}
  for i = #loops, 1, -1 do
    local loop = loops[i]
    local sums = nests[loop] or loop.sums
    if nests[loop] then
      add_counts(sums, loop.sums)
      loop.entry.with_inner = figures.fill({}, sums, scale)
    end
    if loop.outer then
      nests[loop.outer] = nests[loop.outer] or {}
      add_counts(nests[loop.outer], sums)
    end
  end
end

---@param items lupe.ProfileItem[]
---@param scale lupe.ProfileScale
---@return table[] entries
local function ranked(items, scale)
  local periods, instructions, order, entries = {}, {}, {}, {}
  for i, item in ipairs(items) do
    periods[i], instructions[i], order[i] = item.sums.periods or 0, item.sums.instructions or 0, i
    if scale.ranked_by then periods[i] = figures.quantity(item.sums, scale.ranked_by) end
  end
  table.sort(order, function(a, b)
    if periods[a] ~= periods[b] then return periods[a] > periods[b] end
    if instructions[a] ~= instructions[b] then return instructions[a] > instructions[b] end
    return a < b
  end)
  for id, index in ipairs(order) do
    local item = items[index]
    local entry, owner = figures.fill(item.entry, item.sums, scale), item.owner and item.owner.entry
    entries[id], entry.id = entry, id
    if owner and owner.library then
      entry.library, entry.function_name, entry.function_id = owner.library, owner.name, owner.id
    elseif owner then
      entry.library, entry.library_id = owner.name, owner.id
    end
  end
  return entries
end

---A sample or two may hit any loop, and a short run's may miss a hot one. There the instructions decide.
---@param entry lupe.ProfileEntry
---@param whole lupe.ProfileEntry
---@param samples integer
---@return boolean
local function is_hot(entry, whole, samples)
  local share = entry.time_share or 0
  if share * samples >= HOT_SAMPLES then return share >= HOT_SHARE end
  return HOT_SHARE * samples < HOT_SAMPLES
    and entry.counts.instructions >= HOT_SHARE * whole.counts.instructions
end

---Wait loops cannot be vectorized, and a loop around vectorized ones need not be.
---@param loop lupe.ProfileItem
---@param whole lupe.ProfileEntry
---@param samples integer
---@return boolean
local function is_hot_and_scalar(loop, whole, samples)
  local entry = loop.entry
  local waits = 2 * (loop.sums.spin_instructions or 0) > entry.counts.instructions
  return is_hot(entry, whole, samples)
    and not entry.vectorized
    and not waits
    and (entry.with_inner or entry).vector_bits == 0
end

---@param loops lupe.ProfileItem[]
---@param whole lupe.ProfileEntry
---@param scale lupe.ProfileScale
---@return lupe.ProfileSummary
local function summarize(loops, whole, scale)
  local hot, in_loops, in_vectorized = {}, 0, 0
  for _, loop in ipairs(loops) do
    local entry, periods = loop.entry, loop.sums.periods or 0
    entry.parent, entry.vectorized =
      loop.outer and loop.outer.entry.id, figures.is_vectorized(entry, loop.sums)
    in_loops, in_vectorized = in_loops + periods, in_vectorized + (entry.vectorized and periods or 0)
    hot[#hot + 1] = is_hot_and_scalar(loop, whole, scale.samples) and { id = entry.id, name = entry.name }
      or nil
  end
  table.sort(hot, function(a, b) return a.id < b.id end)
  return {
    count_names = scale.count_names,
    samples = scale.samples,
    program_time = whole.time,
    loop_share = whole.time and in_loops / scale.periods,
    vectorized_share = whole.time and in_vectorized / scale.periods,
    vector_share = whole.vector_share,
    hot_scalar_loops = hot,
    missing = not whole.time and "the run was too short for a timer sample" or nil,
  }
end

---Stores the lists and the summary.
---@param profile table
---@param scale lupe.ProfileScale It gets its `periods` here.
function Listing:finish(profile, scale)
  local total = {}
  for _, library in ipairs(self.items.libraries) do
    add_counts(total, library.sums)
  end
  scale.periods = total.periods or 0
  add_inner_loops(self.items.loops, scale)
  for _, list in ipairs(LISTS) do
    profile[list] = ranked(self.items[list], scale)
  end
  profile.summary = summarize(self.items.loops, figures.fill({}, total, scale), scale)
end

return listing

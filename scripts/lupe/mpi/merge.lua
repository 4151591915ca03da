local errors = require "lupe.errors"
local fold = require "lupe.fold"
local quantities = require "lupe.quantities"
local result = require "lupe.result"
local text = require "lupe.text"

---The results of a job's ranks as one.
local merge = {}

---One rank's values of one group and region.
---@class lupe.Member : lupe.PartEntry
---@field part lupe.RankPart
---@field yielded? table<string, true> The shared counts that it has left to another rank.

---What a merged result says of its job.
---@class lupe.Job
---@field size integer The ranks that were started.
---@field hosts integer
---@field launcher? string
---@field ranks { rank: integer, host: string, exit?: integer, cpus?: integer[], stopped?: boolean }[] Those that reported.
---@field lost integer[] Those that did not.

local DISTORTION = { native = 1, translated = 2, modelled = 3 }
local MAPS = { "formulas", "reads", "missing", "missing_in_columns", "remedies", "events" }
local EXACT_LIMIT, MOST_RANGES = 2 ^ 53, 60

---Ranks for a sentence: "rank 3" or "ranks 0-7,12".
---@param ranks integer[] Ascending.
---@return string
function merge.name_ranks(ranks)
  local list = require("lupe.cpus").format(ranks)
  if #list > MOST_RANGES then
    return ("%d ranks (%s...)"):format(#ranks, list:sub(1, MOST_RANGES):match "^.*,")
  end
  return (ranks[2] and "ranks " or "rank ") .. list
end

---A stored formula as a function, if it is plain arithmetic. A result is data, so no other text is run.
---@param source string
---@return function?
local function arithmetic(source)
  local rest = source:gsub('%f[%w_]c%["[^"\\]*"%]', " "):gsub("%f[%w_]c%.[%a_][%w_]*", " ")
  local chunk = not rest:gsub("%d[eE]", " "):find "[^%d%s.+*/^%%()-]"
    and not source:find "%-%-"
    and load("local c = ... return " .. source, "=formula", "t", {})
  return chunk or nil
end

---Gives the function that finds the formula behind a metric: in a group whose text agrees, or else in that text.
---@param groups lupe.Group[]
---@return fun(entry: lupe.Entry, label: string): lupe.Metric?
local function formula_finder(groups)
  local known, tried = {}, {}
  local function learn(group)
    for _, metric in ipairs((group:expand())) do
      known[metric.label .. "\0" .. require("lupe.code").of_formula(metric.formula)] = metric.formula
    end
  end
  for _, group in ipairs(groups) do
    learn(group)
  end
  return function(entry, label)
    local source = entry.formulas[label] or ""
    local key = label .. "\0" .. source
    if not known[key] and not tried[entry.group] and entry.group:find "^[%w_]+$" then
      tried[entry.group] = true
      pcall(function() learn(require("lupe.group").find(entry.group)) end)
    end
    known[key] = known[key] or source ~= "" and arithmetic(source) or nil
    return known[key] and { label = label, formula = known[key], reads = entry.reads[label] or {} }
  end
end

---@param list string[]
---@param more? string[]
local function unite(list, more)
  local seen = require("lupe.cpus").set(list --[[@as any]])
  for _, item in ipairs(more or {}) do
    list[#list + 1], seen[item] = not seen[item] and item or nil, true
  end
end

---An entry with the names, formulas and reasons of all ranks, and no values yet.
---@param members lupe.Member[]
---@return lupe.Entry
local function outline(members)
  local first, seen, sources = members[1], {}, {}
  local entry =
    { group = first.shape.group, region = first.region, parent = first.parent, time_source = "native" }
  entry.count_names, entry.metric_names, entry.sources, entry.warnings = {}, {}, {}, {}
  for _, member in ipairs(members) do
    local shape = member.shape
    if member.parent ~= entry.parent then entry.parent = nil end
    if member.warnings and #entry.warnings < 3 then unite(entry.warnings, member.warnings) end
    if not seen[shape] then
      seen[shape] = true
      unite(entry.count_names, shape.count_names)
      unite(entry.metric_names, shape.metric_names)
      if (DISTORTION[shape.time_source] or 0) > DISTORTION[entry.time_source] then
        entry.time_source = shape.time_source
      end
      for _, map in ipairs(MAPS) do
        entry[map] = entry[map] or (shape[map] or map ~= "events") and {} or nil
        for key, value in pairs(shape[map] or {}) do
          entry[map][key] = entry[map][key] or value
        end
      end
      for name, source in pairs(shape.sources) do
        sources[name] = sources[name] or {}
        sources[name][source] = true
      end
    end
  end
  for name, set in pairs(sources) do
    entry.sources[name] = table.concat(text.keys(set), "+")
  end
  for name, remedy in pairs(entry.remedies) do -- the ranks of a job cannot run twice
    local rest = remedy:gsub(" ?%-%-native%-time[^.]*%.", ""):gsub("^ ", "")
    entry.remedies[name] = rest ~= "" and rest or nil
  end
  entry.warnings = entry.warnings[1] and entry.warnings
  return entry
end

---Adds up one count. A sum that lacks a rank's share is no sum.
---@param entry lupe.Entry
---@param members lupe.Member[]
---@param name string
local function add_up(entry, members, name)
  local sum, count, lacking = 0, 0, nil
  for i = 1, #members do
    local member = members[i]
    local value = member.total.counts[name]
    if value then
      sum, count = sum + value, count + 1
    elseif not (member.yielded and member.yielded[name]) then
      lacking = lacking or member
    end
  end
  if lacking and count > 0 then
    local reason = lacking.shape.missing[name] or "it was not counted"
    entry.missing[name] = ("on rank %d (%s), %s"):format(lacking.part.rank, lacking.part.host, reason)
  elseif count > 0 then
    local is_mean = quantities[name] and quantities[name].mean
    entry.total.counts[name], entry.missing[name] = is_mean and sum / count or sum, nil
    if name == "clock" then entry.total.counts[name] = math.floor(sum / count + 0.5) end
    if sum > EXACT_LIMIT and not is_mean then fold.mark(entry.total, name, { rounded = true }) end
  end
end

---@param total lupe.Column
---@param own lupe.Column
local function mark_counts(total, own)
  for name, marks in pairs(own.quality) do
    if own.counts[name] then fold.mark(total, name, marks) end
  end
end

---Lists the columns and the ranks' totals, and takes the longest time.
---@param entry lupe.Entry
---@param members lupe.Member[]
local function gather(entry, members)
  local total, ranks, columns, timed = { time = 0, calls = 0, counts = {}, metrics = {} }, {}, {}, true
  for i, member in ipairs(members) do
    local own, part = member.total, member.part
    ranks[i], own.host, own.rank = own, part.host, part.rank
    for _, column in ipairs(member.columns) do
      columns[#columns + 1], column.host, column.rank = column, part.host, part.rank
    end
    if not member.columns[1] then columns[#columns + 1] = own end
    if columns[#columns] ~= own then entry.ranks = ranks end
    total.time, total.calls = math.max(total.time, own.time or 0), total.calls + (own.calls or 1)
    timed = timed and (own.time ~= nil or own.calls == 0)
    if own.quality then mark_counts(total, own) end
  end
  total.time = timed and total.time > 0 and total.time or nil
  total.calls = entry.region and total.calls or 1
  entry.total, entry.columns = total, columns
end

local NO_FORMULA = "its formula is neither plain arithmetic nor that of a group on this machine"

---@param members lupe.Member[] In the order of ranks.
---@param find_formula fun(entry: lupe.Entry, label: string): lupe.Metric?
---@param incomplete? string
---@return lupe.Entry
local function merge_entry(members, find_formula, incomplete)
  local entry = outline(members)
  local changed = require("lupe.mpi.sharing").count_once(entry, members)
  gather(entry, members)
  for _, name in ipairs(entry.count_names) do
    add_up(entry, members, name)
    if incomplete and entry.total.counts[name] and not (quantities[name] and quantities[name].mean) then
      fold.mark(entry.total, name, { incomplete = incomplete })
    end
  end
  for _, label in ipairs(entry.metric_names) do
    local metric, reason = find_formula(entry, label), entry.missing[label]
    entry.missing[label] = not metric and (reason or NO_FORMULA) or nil
    if metric then result.evaluate(entry, metric, entry.total, entry.missing) end
    if reason and entry.total.metrics[label] then entry.missing_in_columns[label] = reason end
    for column in pairs(changed) do
      column.metrics[label] = nil
      if metric then result.evaluate(entry, metric, column, entry.missing_in_columns) end
    end
  end
  return entry
end

---The members of each group and region: those of the whole run first, and otherwise in order of appearance.
---@param parts lupe.RankPart[]
---@return lupe.Member[][]
local function by_entry(parts)
  local whole, regional, known = {}, {}, {}
  for _, part in ipairs(parts) do
    for _, member in ipairs(part.entries) do
      ---@cast member lupe.Member
      local region, group = member.region or whole, member.shape.group
      known[region] = known[region] or {}
      ---@type table
      local lists = known[region]
      while lists[group] and lists[group][#lists[group]].part == part do -- several groups may have one name
        group = group .. "\0"
      end
      if not lists[group] then
        lists[group] = {}
        table.insert(member.region and regional or whole, lists[group])
      end
      lists[group][#lists[group] + 1], member.part = member, part
    end
  end
  return table.move(regional, 1, #regional, #whole + 1, whole)
end

---Each notice once, with the ranks that gave it.
---@param parts lupe.RankPart[]
---@param size integer
---@return string[]
local function notices_of(parts, size)
  local list, ranks_of = {}, {}
  for _, part in ipairs(parts) do
    for _, notice in ipairs(part.notices or {}) do
      if not ranks_of[notice] then
        list[#list + 1], ranks_of[notice] = notice, {}
      end
      table.insert(ranks_of[notice], part.rank)
    end
  end
  local most, all = 20, #list
  list = table.move(list, 1, math.min(all, most), 1, {})
  for i, notice in ipairs(list) do
    if #ranks_of[notice] < size then
      list[i] = ("%s: %s"):format(merge.name_ranks(ranks_of[notice]), notice)
    end
  end
  list[#list + 1] = all > most and ("the ranks gave %d more notices"):format(all - most) or nil
  return list
end

---@param parts lupe.RankPart[] In the order of ranks.
---@param size integer
---@return lupe.Job
---@return string? incomplete
local function describe(parts, size)
  local job, present, hosts, stopped = { size = size, ranks = {}, lost = {} }, {}, {}, {}
  for i, part in ipairs(parts) do
    job.ranks[i] =
      { rank = part.rank, host = part.host, exit = part.exit, cpus = part.cpus, stopped = part.stopped }
    present[part.rank], hosts[part.host] = not part.failure, true
    stopped[#stopped + 1] = part.stopped and part.rank or nil
  end
  for rank = 0, size - 1 do
    job.lost[#job.lost + 1] = not present[rank] and rank or nil
  end
  job.hosts = #text.keys(hosts)
  return job,
    job.lost[1] and "there is no result of " .. merge.name_ranks(job.lost)
      or stopped[1] and ("the job's end cut %s short"):format(merge.name_ranks(stopped))
end

---Merges the parts of one job, and uses them up.
---@param parts lupe.RankPart[] At least one.
---@param size integer The ranks that were started.
---@param groups? lupe.Group[] Those that were measured, if they are at hand.
---@return lupe.Result
function merge.parts(parts, size, groups)
  table.sort(parts, function(a, b) return a.rank < b.rank end)
  local job, incomplete = describe(parts, size)
  local document = { job = job, results = {}, notices = notices_of(parts, size), exit = 0 }
  if job.lost[1] then table.insert(document.notices, incomplete) end
  for _, part in ipairs(parts) do
    document.machine, document.command = document.machine or part.machine, document.command or part.command
    document.switched = document.switched or part.switched
    if document.exit == 0 and not part.stopped then document.exit = part.exit or 0 end
  end
  local find_formula = formula_finder(groups or {})
  for i, members in ipairs(by_entry(parts)) do
    local partial = not members[1].region and #members < #parts and "not every rank measured this group"
    document.results[i] = merge_entry(members, find_formula, incomplete or partial or nil)
  end
  return result.new(document)
end

local MAX_RANKS = 2 ^ 24

---Merges the stored results of a job's ranks.
---@param paths string[]
---@return lupe.Result
function merge.files(paths)
  local read, parts, by_rank, size = require("lupe.mpi.parts").reader(), {}, {}, 0
  for i, path in ipairs(paths) do
    local part = read(path)
    local twin, first = by_rank[part.rank], parts[1] or part
    if twin or part.size ~= first.size then
      local cause = twin and ("both are rank %d"):format(part.rank) or "their numbers of ranks differ"
      errors.raise(("%s and %s are not of one job: %s"):format((twin or first).origin, path, cause))
    end
    size = math.max(size, part.size or 0, part.rank + 1)
    if size > MAX_RANKS or part.rank < 0 or part.rank % 1 ~= 0 then
      errors.raise(("%s is not a valid result: ranks are numbered from 0 to %d"):format(path, MAX_RANKS - 1))
    end
    parts[i], by_rank[part.rank] = part, part
  end
  return merge.parts(parts, size)
end

return merge

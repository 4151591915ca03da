local errors = require "lupe.errors"
local fold = require "lupe.fold"
local formula = require "lupe.formula"
local machine = require "lupe.machine"

---Results. Each is a document of format 1, with shortcuts to its values.
local result = {}

---What a measurement gave. The shortcuts from `time` on cover all its groups.
---@class lupe.Result
---@field format integer
---@field command? string[]
---@field exit? integer The command's exit status, or 128 plus its signal.
---@field machine table<string, string>
---@field notices? string[]
---@field switched? boolean Whether a marked program gave the groups turns.
---@field job? lupe.Job Of an [MPI job](mpi.md).
---@field mpi? table Of one rank of such a job.
---@field results lupe.Entry[] One for each group and region.
---@field time? number Elapsed seconds.
---@field calls? integer Of a region, over all its threads.
---@field parent? string Of a region, the one that it always lies in.
---@field counts table<string, number> By quantity.
---@field metrics table<string, number> By label.
---@field missing table<string, string> Why a count or metric is nil.
---@field sources table<string, string> The source of each count.
---@field quality table<string, lupe.Quality> The values that are less than they seem.
---@field columns lupe.Column[] One for each CPU if the command was pinned, else for each thread that a source saw.
---@field gpus lupe.Column[] One for each GPU that a GPU group measured.
---@field regions table<string, lupe.Result> The marker regions, by name.
local Result = {}
Result.__index = Result

---One group's values for the whole run or for one region.
---@class lupe.Entry
---@field group string
---@field region? string
---@field parent? string The region that it always lies in.
---@field warnings? string[] What is amiss with the region.
---@field time_source "native"|"translated"|"modelled"
---@field count_names string[] In the order of the report, with the missing ones.
---@field events? table<string, string> The event behind each count that is not a quantity.
---@field metric_names string[]
---@field formulas table<string, string>
---@field reads table<string, string[]> What each formula reads.
---@field sources table<string, string>
---@field missing table<string, string> Why the total lacks a value.
---@field missing_in_columns table<string, string> Why a column lacks a value that the total has.
---@field remedies table<string, string> What would mend either.
---@field total lupe.Column
---@field columns lupe.Column[]
---@field ranks? lupe.Column[] Each rank's total, in an MPI job whose ranks have several columns.

---@class lupe.Column
---@field host? string
---@field rank? integer
---@field cpu? integer
---@field gpu? integer
---@field pid? integer
---@field tid? integer
---@field time? number
---@field calls? integer
---@field counts table<string, number>
---@field metrics? table<string, number>
---@field quality? table<string, lupe.Quality>

---The keys of a result that are not part of its document.
result.shortcuts = {
  time = true,
  calls = true,
  parent = true,
  counts = true,
  metrics = true,
  missing = true,
  sources = true,
  quality = true,
  columns = true,
  gpus = true,
  regions = true,
}

---@param entry lupe.Entry
---@param reasons table<string, string>
---@param name string
---@param reason? string
---@param remedy? string
local function explain(entry, reasons, name, reason, remedy)
  if not reasons[name] then
    reasons[name], entry.remedies[name] = reason, remedy
  end
end

---@param entry lupe.Entry
---@param metric lupe.Metric
---@param column lupe.Column
---@param reasons table<string, string>
local function evaluate(entry, metric, column, reasons)
  local value, absent, reason = formula.apply(metric, column.counts, column.time)
  column.metrics[metric.label] = value
  if absent then
    -- A count that is absent only because its companion cannot be had is not the reason.
    for _, name in ipairs(reasons[absent] and {} or metric.reads) do
      if reasons[name] and not reasons[absent] then absent = name end
    end
    explain(
      entry,
      reasons,
      metric.label,
      reasons[absent] or entry.missing[absent] or absent .. " was not counted",
      entry.remedies[absent]
    )
  elseif reason then
    explain(entry, reasons, metric.label, reason)
  elseif column.quality then
    for _, name in ipairs(metric.reads) do
      fold.mark(column, metric.label, column.quality[name])
    end
  end
end

result.evaluate = evaluate

---@param entry lupe.Entry
---@param metric lupe.Metric
local function add_metric(entry, metric)
  local label = metric.label
  if not (entry.reads[label] or entry.total.metrics[label] or entry.missing[label]) then
    table.insert(entry.metric_names, label)
  end
  entry.reads[label], entry.missing[label], entry.missing_in_columns[label] = metric.reads, nil, nil
  evaluate(entry, metric, entry.total, entry.missing)
  for _, column in ipairs(entry.columns) do
    evaluate(entry, metric, column, entry.missing[label] and {} or entry.missing_in_columns)
  end
  for _, rank in ipairs(entry.ranks or {}) do
    evaluate(entry, metric, rank, {})
  end
end

---@param column lupe.Column
---@param names string[]
---@param events table<string, string>
---@return lupe.Column
local function select_counts(column, names, events)
  local own = {
    cpu = column.cpu,
    gpu = column.gpu,
    pid = column.pid,
    tid = column.tid,
    time = column.time,
    calls = column.calls or 1,
    counts = {},
    metrics = {},
  }
  for i = 1, #names do
    local key = events[names[i]] or names[i]
    own.counts[names[i]] = column.counts[key]
    if column.quality then fold.mark(own, names[i], column.quality[key]) end
  end
  return own
end

---A group's own counts, and those that its formulas read and the run has.
---@param planned lupe.PlannedGroup
---@param folded lupe.Folded
---@return string[] shown
---@return string[] all
local function count_names(planned, folded)
  local shown, all, seen = {}, {}, {}
  local function add(names, always)
    for _, name in ipairs(names) do
      if not seen[name] then
        seen[name], all[#all + 1] = true, name
        if always or folded.total.counts[planned.events[name] or name] then shown[#shown + 1] = name end
      end
    end
  end
  add(planned.group.counts, true)
  for _, metric in ipairs(planned.metrics) do
    add(metric.reads)
    add(metric.may_read)
  end
  return shown, all
end

---@type table<lupe.Metric, string>
local formula_texts = setmetatable({}, { __mode = "k" }) -- thousands of regions share them

---Finding the formulas' text takes time that a table in the terminal does not need.
---@param entry table
---@param metrics lupe.Metric[]
local function find_formulas_later(entry, metrics)
  setmetatable(entry, {
    __index = function(_, key)
      if key ~= "formulas" then return nil end
      entry.formulas = {}
      for _, metric in ipairs(metrics) do
        formula_texts[metric] = formula_texts[metric] or require("lupe.code").of_formula(metric.formula)
        entry.formulas[metric.label] = formula_texts[metric]
      end
      return entry.formulas
    end,
  })
end

---Applies one group to folded counts.
---@param planned lupe.PlannedGroup
---@param plan lupe.Plan
---@param folded lupe.Folded
---@return lupe.Entry
function result.entry(planned, plan, folded)
  local shown, all = count_names(planned, folded)
  local entry = {
    group = planned.group.name,
    time_source = folded.time_source,
    count_names = shown,
    events = next(planned.events) and planned.events or nil,
    metric_names = {},
    reads = {},
    sources = {},
    missing = {},
    missing_in_columns = {},
    remedies = {},
    total = select_counts(folded.total, shown, planned.events),
    columns = {},
  }
  local by_gpu = folded.devices and require("lupe.gpu").owns(planned.group)
  for i, column in ipairs(by_gpu and folded.devices or folded.columns) do
    entry.columns[i] = select_counts(column, shown, planned.events)
  end
  for _, name in ipairs(all) do
    local key, has = planned.events[name] or name, entry.total.counts[name]
    local refusal = (has and (by_gpu and {} or folded.missing_in_columns) or folded.missing)[key]
    local shown_anywhere = has
    for _, column in ipairs(has and {} or entry.columns) do
      shown_anywhere = shown_anywhere or column.counts[name]
    end
    if shown_anywhere then entry.sources[name] = plan.source_of[key].name end
    if refusal then
      explain(entry, has and entry.missing_in_columns or entry.missing, name, refusal.reason, refusal.remedy)
    end
  end
  for _, metric in ipairs(planned.metrics) do
    add_metric(entry, metric)
  end
  find_formulas_later(entry, planned.metrics)
  return entry
end

---@param holders table[]
---@param key string
---@return table
local function merged(holders, key)
  if #holders == 1 then return holders[1][key] or {} end
  local all = {}
  for i = #holders, 1, -1 do
    for name, value in pairs(holders[i][key] or {}) do
      all[name] = value
    end
  end
  return all
end

---@param columns lupe.Column[] The same column in each group.
---@return lupe.Column
local function merged_column(columns)
  if #columns == 1 then return columns[1] end
  local all = {}
  for key, value in pairs(columns[1]) do
    all[key] = value
  end
  all.counts, all.metrics, all.quality =
    merged(columns, "counts"), merged(columns, "metrics"), merged(columns, "quality")
  if not next(all.quality) then all.quality = nil end
  return all
end

---@param entries lupe.Entry[]
---@return lupe.Column[]
local function merged_columns(entries)
  local columns = {}
  for index = 1, entries[1] and #entries[1].columns or 0 do
    local same = {}
    for _, entry in ipairs(entries) do
      same[#same + 1] = entry.columns[index]
    end
    columns[index] = merged_column(same)
  end
  return columns
end

---@param self lupe.Result
---@param entries lupe.Entry[]
local function set_shortcuts(self, entries)
  local totals, of_cpus, of_gpus = {}, {}, {}
  for i, entry in ipairs(entries) do
    totals[i] = entry.total
    table.insert(entry.columns[1] and entry.columns[1].gpu and of_gpus or of_cpus, entry)
  end
  self.columns, self.gpus = merged_columns(of_cpus), merged_columns(of_gpus)
  self.time = totals[1] and totals[1].time
  if entries[1] and entries[1].region then
    self.calls, self.parent = totals[1].calls, entries[1].parent
  end
  self.counts, self.metrics, self.quality =
    merged(totals, "counts"), merged(totals, "metrics"), merged(totals, "quality")
  self.missing, self.sources = merged(entries, "missing"), merged(entries, "sources")
end

---The results that are one region of another.
local regional = setmetatable({}, { __mode = "k" })

---Makes a result of a document, such as one that was read from a file. A tool may add keys of its own.
---@param document table It needs `results`; `format` and `machine` default to this run's.
---@return lupe.Result
function result.new(document)
  local self = setmetatable(document, Result)
  self.format, self.machine, self.regions = 1, self.machine or machine.describe(), {}
  local whole_run, own_region = {}, self.results[1] and regional[self] and self.results[1].region
  for _, entry in ipairs(self.results) do
    local name = entry.region ~= own_region and entry.region
    if name and not self.regions[name] then
      self.regions[name] =
        setmetatable({ format = 1, machine = self.machine, results = {}, regions = {} }, Result)
    end
    table.insert(name and self.regions[name].results or whole_run, entry)
  end
  local first = next(self.regions)
  local is_saved_region = not whole_run[1] and first and not next(self.regions, first)
  set_shortcuts(self, is_saved_region and self.results or whole_run)
  for _, region in pairs(self.regions) do
    regional[region] = true
    set_shortcuts(region, region.results)
  end
  return self
end

---Makes the result of one run.
---@param plan lupe.Plan
---@param folded lupe.Folded
---@param document table The keys that go beside `results`.
---@return lupe.Result
function result.of_run(plan, folded, document)
  document.results = {}
  for i, planned in ipairs(plan.groups) do
    document.results[i] = result.entry(planned, plan, folded)
  end
  return result.new(document)
end

function Result:__tostring() return (require("lupe.formats").render(self, "txt"):gsub("\n$", "")) end

---@param self any
---@param method string
local function check_self(self, method)
  if getmetatable(self) ~= Result then errors.raise(("write result:%s(...), with a colon"):format(method)) end
end

---Says how a value came about: its formula, and each quantity with its value and source, or why it is missing.
---
---```lua
---print(lupe.measure({ "OS", run = { "true" } }):explain "CPU utilization [%]")
---```
---@param name string A metric's label, or a quantity.
---@return string
function Result:explain(name)
  check_self(self, "explain")
  return require("lupe.inquiry").explain(self, name)
end

---Derives a new metric from the kept counts, for the total, each column and each region. Nothing runs again.
---
---```lua
---local r = lupe.measure { "OS", run = { "true" } }
---print(r:metric("Microseconds per fault", function(c) return 1e6 * c.cpu_time / c.page_faults end))
---```
---@param label string A metric with this label is replaced.
---@param fn fun(c: table<string, number>): number?
---@return number? value Of the total.
---@return string? reason Why it is missing.
function Result:metric(label, fn)
  check_self(self, "metric")
  local metric, entries = require("lupe.inquiry").place_metric(self, label, fn)
  for _, entry in ipairs(entries) do
    entry.formulas[label] = require("lupe.code").of_formula(fn)
    add_metric(entry, metric)
  end
  result.new(self)
  if self.metrics[label] then return self.metrics[label] end
  return nil, self.missing[label]
end

---Writes the result in the format that the file's suffix names: .txt, .csv, .json or .html.
---@param path string
function Result:save(path)
  check_self(self, "save")
  if type(path) ~= "string" then
    errors.raise("save takes the name of a file", 'Write result:save "FILE.json".')
  end
  local formats = require "lupe.formats"
  formats.output({ output = path }, formats.own(self))(self)
end

return result

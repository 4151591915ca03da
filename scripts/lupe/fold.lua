local quantities = require "lupe.quantities"

---Folds the sources' rows into a total and columns: by CPU when the work is pinned, else by thread.
local fold = {}

---@class lupe.Folded
---@field total lupe.Column
---@field columns lupe.Column[]
---@field devices? lupe.Column[] One for each GPU.
---@field missing table<string, lupe.Refusal>
---@field missing_in_columns table<string, lupe.Refusal>
---@field time_source "native"|"translated"|"modelled"

---@class lupe.Delivery
---@field request lupe.SourceRequest
---@field report lupe.Report
---@field other_run? boolean Its threads are not those of the columns.

local IDLE = { reason = "the CPU ran nothing in user mode" }
local EXACT_LIMIT = 2 ^ 53

---Adds marks to a value of a column. Of two shares or errors the worse stays.
---@param column lupe.Column
---@param name string
---@param marks? lupe.Quality
function fold.mark(column, name, marks)
  if not marks then return end
  column.quality = column.quality or {}
  local own = column.quality[name] or {}
  column.quality[name] = own
  for kind, mark in pairs(marks) do
    local worse = kind == "running_share" and math.min or kind == "error" and math.max
    own[kind] = worse and own[kind] and worse(own[kind], mark) or own[kind] or mark
  end
end

---@param column lupe.Column
---@param name string
---@param qualities? lupe.Qualities
local function mark_from(column, name, qualities)
  if not qualities then return end
  fold.mark(column, name, qualities[name])
  fold.mark(column, name, qualities["*"])
end

---Gives the function that finds a row's column, and makes it on first sight.
---@param self lupe.Folded
---@param cpus? integer[]
---@param time? number
---@return fun(row: lupe.Row): lupe.Column?
local function column_finder(self, cpus, time)
  local by_key, columns = {}, self.columns
  local function add(key, column)
    by_key[key], columns[#columns + 1] = column, column
    return column
  end
  for _, cpu in ipairs(cpus or {}) do
    add(cpu, { cpu = cpu, time = time, counts = {} })
  end
  if cpus then
    return function(row)
      return row.cpu and (by_key[row.cpu] or add(row.cpu, { cpu = row.cpu, time = time, counts = {} }))
    end
  end
  return function(row)
    if not row.tid then return nil end
    ---@type number|string
    local key = (row.pid or 0) * 2 ^ 23 + row.tid -- thread ids have 22 bits
    if row.namesakes then key = ("%d %d"):format(key, row.namesakes) end
    local column = by_key[key] or add(key, { pid = row.pid, tid = row.tid, counts = {} })
    if row.time and self.time_source ~= "modelled" then column.time = (column.time or 0) + row.time end
    return column
  end
end

---@param self lupe.Folded
---@param delivery lupe.Delivery
---@param column_of fun(row: lupe.Row): lupe.Column?
---@return table<string, boolean> unplaced The quantities with work that no column holds.
local function fold_rows(self, delivery, column_of)
  local names, sums, rows_with, unplaced = delivery.request.names, {}, {}, {}
  for _, row in ipairs(delivery.report.rows or {}) do
    local column = (row.cpu or not delivery.other_run) and column_of(row)
    for i = 1, #names do
      local name = names[i]
      local count = not self.missing[name] and row.counts[name]
      if count then
        sums[name], rows_with[name] = (sums[name] or 0) + count, (rows_with[name] or 0) + 1
        mark_from(self.total, name, row.quality)
        if column then
          column.counts[name] = (column.counts[name] or 0) + count
          mark_from(column, name, row.quality)
        elseif count ~= 0 then
          unplaced[name] = true
        end
      end
    end
  end
  for _, name in ipairs(names) do
    local count = sums[name]
    if count and quantities[name] and quantities[name].mean then
      count = math.floor(count / rows_with[name] + 0.5)
    end
    if not self.missing[name] then self.total.counts[name] = (delivery.report.total or {})[name] or count end
    unplaced[name] = unplaced[name] or sums[name] and false
  end
  return unplaced
end

---Settles what the rows left open, once all columns are known.
---@param self lupe.Folded
---@param delivery lupe.Delivery
---@param unplaced table<string, boolean>
local function complete(self, delivery, unplaced)
  local report, source = delivery.report, delivery.request.source.name
  local of_threads = report.rows and report.rows[1] and report.rows[1].tid
  for _, name in ipairs(delivery.request.names) do
    local total = self.total.counts[name]
    if not total then
      self.missing[name] = self.missing[name] or { reason = ("the %s source gave no count"):format(source) }
    end
    local step = total and report.steps and report.steps[name]
    if total then mark_from(self.total, name, report.quality) end
    if total then mark_from(self.total, name, report.total_quality) end
    if step then fold.mark(self.total, name, { error = step / math.max(total, step) }) end
    for _, column in ipairs(total and self.columns or {}) do
      if #self.columns == 1 then
        column.counts[name] = total
        mark_from(column, name, self.total.quality)
      elseif unplaced[name] then
        column.counts[name] = nil
      elseif column.cpu and of_threads and unplaced[name] == false then
        column.counts[name] = column.counts[name] or 0 -- no thread ran there
      end
      if column.counts[name] then
        mark_from(column, name, report.quality)
        if step then fold.mark(column, name, { error = step / math.max(column.counts[name], step) }) end
      else
        self.missing_in_columns[name] = self.missing_in_columns[name]
          or (report.missing_in_columns or {})[name]
          or { reason = ("the %s source gives it only for the whole run"):format(source) }
      end
    end
  end
end

---Sums a quantity from its parts, if they are all there.
---@param counts table<string, number>
---@param name string
---@param parts table<string, number>
---@return number? sum
---@return string? absent
function fold.sum(counts, name, parts)
  local sum = 0
  for part, weight in pairs(parts) do
    if not counts[part] then return nil, part end
    sum = sum + weight * counts[part]
  end
  local formula = quantities[name] and quantities[name].formula
  if formula then return formula(counts) end
  return sum
end

---@param column lupe.Column
---@param plan lupe.Plan
---@param missing table<string, lupe.Refusal>
---@param everywhere? lupe.Quality
local function finish_column(column, plan, missing, everywhere)
  for name, parts in pairs(plan.sums) do
    local sum, absent = fold.sum(column.counts, name, parts)
    column.counts[name] = sum
    if not sum then missing[name] = missing[name] or not absent and IDLE or missing[absent] end
    for part in pairs(sum and column.quality and parts or {}) do
      fold.mark(column, name, column.quality[part])
    end
  end
  for name, count in pairs(column.counts) do
    if count > EXACT_LIMIT then fold.mark(column, name, { rounded = true }) end
    if everywhere and not (quantities[name] and quantities[name].mean) then
      fold.mark(column, name, everywhere)
    end
  end
end

---@param plan lupe.Plan
---@param deliveries lupe.Delivery[]
---@param run { time: number, cpus?: integer[], quality?: lupe.Quality } `quality` applies to every count.
---@return lupe.Folded
function fold.run(plan, deliveries, run)
  local time = not plan.missing.time and run.time or nil
  local self = {
    total = { time = time, counts = {} },
    columns = {},
    missing = setmetatable({}, { __index = plan.missing }),
    missing_in_columns = {},
    time_source = plan.translator and not plan.native_time and plan.translator.distorts or "native",
  }
  local column_of, unplaced = column_finder(self, run.cpus, time), {}
  for i, delivery in ipairs(deliveries) do
    for name, refusal in pairs(delivery.report.missing or {}) do
      self.missing[name] = refusal
    end
    unplaced[i] = fold_rows(self, delivery, column_of)
    for _, device in ipairs(delivery.report.devices or {}) do
      device.time, self.devices = time, delivery.report.devices
    end
  end
  for i, delivery in ipairs(deliveries) do
    complete(self, delivery, unplaced[i])
  end
  finish_column(self.total, plan, self.missing, run.quality)
  for _, column in ipairs(self.columns) do
    -- A thread's own time is that of the translated run.
    if not column.time or plan.native_time or #self.columns == 1 then column.time = time end
    finish_column(column, plan, self.missing_in_columns, run.quality)
  end
  return self
end

return fold

local errors = require "lupe.errors"
local quantities = require "lupe.quantities"
local sources = require "lupe.sources"

---Chooses the source of each quantity, once a run and over all its groups.
local plan = {}

local REMEDY_IN_PROCESS =
  "Start Lupe as `lupe --source %s`, or a program of your own under `lupe perfctr` with the same group."

---@class lupe.Plan
---@field groups lupe.PlannedGroup[]
---@field requests lupe.SourceRequest[] The cheapest source first.
---@field translator? lupe.Source The source that distorts the run, if any.
---@field native_time boolean Whether a second, untranslated run supplies time and the other sources.
---@field source_of table<string, lupe.Source> By quantity or event.
---@field sums table<string, table<string, number>> The quantities that are summed from their parts.
---@field missing table<string, lupe.Refusal>

---@class lupe.PlannedGroup
---@field group lupe.Group
---@field metrics lupe.Metric[] With those that it includes.
---@field events table<string, string>

---@class lupe.SourceRequest : lupe.Request
---@field source lupe.Source
---@field prepare? fun(request: lupe.Request, launch: lupe.Launch): lupe.Session Stands in for the source's.

---@class lupe.PlanOptions : lupe.Context
---@field native_time? boolean
---@field once? boolean

---@class lupe.Planner : lupe.Plan
---@field options lupe.PlanOptions
---@field forced? lupe.Source
---@field preference lupe.Source[]

---@param name string A quantity or an event.
---@return table<string, number>?
local function parts_of(name)
  if quantities[name] then return quantities[name].parts end
  return require("lupe.events.synonyms").parts(name)
end

---Whether a source gives a quantity, whole or as its parts.
---@param source lupe.Source
---@param name string
---@param context lupe.Context
---@return boolean
---@return lupe.Refusal?
---@return table<string, number>? parts
local function ask(source, name, context)
  if context.mode and (context.mode.scope or context.mode.unpinned) and not source.observes then
    local reason = ("the %s source counts only the whole of a command that it starts"):format(source.name)
    local remedy = ("The %s source counts it in a command that Lupe starts, without -c, -S or -p."):format(
      source.name
    )
    return false, ask(source, name, { explaining = true }) and { reason = reason, remedy = remedy } or nil
  end
  local offered, refusal = source.offers(name, context)
  local parts = not offered and not refusal and parts_of(name) or nil
  for part in pairs(parts or {}) do
    offered, refusal = source.offers(part, context)
    if not offered then break end
  end
  if not offered or not context.in_process then return offered, refusal, parts end
  if source.open and (not source.distorts or source.active and source.active(context)) then
    return true, nil, parts
  end
  return false,
    {
      reason = ("the %s source cannot count inside a process that it did not start"):format(source.name),
      remedy = source.reexecute and REMEDY_IN_PROCESS:format(source.name),
    }
end

---Whether what a source says of a quantity would be about the program, in the runs that are planned.
---@param self lupe.Planner
---@param source lupe.Source
---@param name string
---@return boolean
local function is_truthful(self, source, name)
  if source.distorts or not self.translator or self.native_time then return true end
  local survives = quantities[name] and quantities[name].under_translation
  if source.name == "hardware" and name == "clock" then return false end -- it would bring the cycles along
  return survives == "true" or survives == "timed" and self.translator.distorts == "translated"
end

---@param self lupe.Planner
---@return lupe.Refusal
local function describes_translator(self)
  return {
    reason = ("under the %s source it would describe the translator, not the program"):format(
      self.translator.name
    ),
    remedy = not (self.options.in_process or self.options.once)
        and "--native-time runs the command once more to get it."
      or nil,
  }
end

---@param first? lupe.Refusal
---@param second lupe.Refusal
---@return lupe.Refusal
local function with_remedy_of(first, second)
  if not first then return second end
  local remedy = first.remedy and second.remedy and first.remedy .. " " .. second.remedy
    or first.remedy
    or second.remedy
  return { reason = first.reason, remedy = remedy }
end

---Finds the source of a quantity in the planned runs, or says why there is none.
---@param self lupe.Planner
---@param name string
---@return lupe.Source?
---@return lupe.Refusal|table<string, number>|nil refusal Or the parts, if the source gives those.
local function choose(self, name)
  local refusal
  for _, source in ipairs(self.preference) do
    local in_use, truthful = not source.distorts or source == self.translator, is_truthful(self, source, name)
    local context = setmetatable({ explaining = not (in_use and truthful) }, { __index = self.options })
    local offered, refused, parts = ask(source, name, context)
    if offered and in_use and truthful then return source, parts end
    if offered and not in_use then
      refused = {
        reason = ("only the %s source gives %s here"):format(source.name, name),
        remedy = ("--source %s counts it, more slowly."):format(source.name),
      }
    elseif offered then
      refused = describes_translator(self)
    end
    if refused then refusal = with_remedy_of(refusal, refused) end
  end
  return nil, refusal or { reason = ("no source gives %s on this machine"):format(name) }
end

---The distorting source that a required quantity calls for, if no other gives it.
---@param self lupe.Planner
---@param name string
---@return lupe.Source?
local function translator_for(self, name)
  local candidate
  for _, source in ipairs(sources.all()) do
    candidate = candidate or source.distorts and ask(source, name, self.options) and source
  end
  for _, source in ipairs(candidate and sources.all() or {}) do
    if source == candidate then return candidate end
    local offered, refusal = ask(source, name, self.options)
    if offered or candidate.last_resort and refusal and refusal.denied then return nil end
  end
end

---@param self lupe.Planner
---@return lupe.Source?
local function choose_translator(self)
  local translator = self.forced and self.forced.distorts and self.forced or nil
  for _, source in ipairs(sources.all()) do
    if source.active and source.active(self.options) then translator = translator or source end
  end
  if self.forced then return translator end
  for _, planned in ipairs(self.groups) do
    for _, name in ipairs(planned.group.counts) do
      local needed = translator_for(self, planned.events[name] or name)
      if needed and (not translator or needed.cost > translator.cost) then translator = needed end
    end
  end
  return translator
end

---The forced source comes first, and then the translator, which counts what it can in the one run.
---@param self lupe.Planner
---@return lupe.Source[]
local function order_of_preference(self)
  local list = { self.forced }
  if self.translator ~= self.forced then list[#list + 1] = self.translator end
  for _, source in ipairs(sources.all()) do
    if source ~= self.forced and source ~= self.translator then list[#list + 1] = source end
  end
  return list
end

---@param self lupe.Planner
---@param name string
---@return boolean available
local function settle(self, name)
  if name == "time" then return not self.missing.time end
  if not self.source_of[name] and not self.missing[name] then
    local source, detail = choose(self, name)
    self.source_of[name] = source;
    (source and self.sums or self.missing)[name] = detail
  end
  return self.source_of[name] ~= nil
end

---Asks for the groups' own counts, and for what each formula reads if all of that can be had.
---@param self lupe.Planner
local function make_requests(self)
  local requests, asked = {}, {}
  local function add(name, list)
    local source = self.source_of[name]
    if not source then return end
    requests[source] = requests[source]
      or {
        source = source,
        required = {},
        wanted = {},
        names = {},
        cpus = self.options.cpus,
        gpus = self.options.gpus,
        mode = self.options.mode,
        machine = self.options.machine,
        missing = self.missing,
      }
    asked[source] = asked[source] or {}
    for _, part in ipairs(self.sums[name] and require("lupe.text").keys(self.sums[name]) or { name }) do
      if not asked[source][part] then
        asked[source][part] = true
        table.insert(requests[source][list], part)
        table.insert(requests[source].names, part)
      end
    end
  end
  for _, planned in ipairs(self.groups) do
    for _, name in ipairs(planned.group.counts) do
      if settle(self, planned.events[name] or name) then add(planned.events[name] or name, "required") end
    end
  end
  for _, planned in ipairs(self.groups) do
    for _, metric in ipairs(planned.metrics) do
      local possible = true
      for _, name in ipairs(metric.reads) do
        possible = settle(self, planned.events[name] or name) and possible
      end
      for _, names in ipairs(possible and { metric.reads, metric.may_read } or {}) do
        for _, name in ipairs(names) do
          if settle(self, planned.events[name] or name) then add(planned.events[name] or name, "wanted") end
        end
      end
    end
  end
  for _, source in ipairs(sources.all()) do
    self.requests[#self.requests + 1] = requests[source]
  end
end

---Raises an error for a group that would show none of its own counts, or a forced source that gives none.
---@param self lupe.Planner
local function check(self)
  local forced_is_used, forced_refusal = not self.forced, nil
  for _, planned in ipairs(self.groups) do
    local counts, supported = planned.group.counts, false
    for _, name in ipairs(counts) do
      name = planned.events[name] or name
      supported = supported or self.source_of[name] ~= nil
      forced_is_used = forced_is_used or (self.source_of[name] or {}).name == self.forced.name
      if not forced_is_used then
        forced_refusal = forced_refusal or select(2, ask(self.forced, name, self.options))
      end
    end
    if #counts > 0 and not supported and not (forced_refusal and not forced_is_used) then
      local refusal = self.missing[planned.events[counts[1]] or counts[1]]
      local name = planned.group.name == "Custom" and table.concat(counts, ", ") or planned.group.name
      errors.raise(("cannot measure %s: %s"):format(name, refusal.reason), refusal.remedy)
    end
  end
  if forced_is_used then return end
  local cause = ("the %s source gives none of these counts"):format(self.forced.name)
  errors.raise(
    forced_refusal and cause .. ": " .. forced_refusal.reason or cause,
    forced_refusal and forced_refusal.remedy or "`lupe groups` shows the source of each group."
  )
end

---The quantities, parts and events that one group needs.
---@param self lupe.Plan
---@param planned lupe.PlannedGroup
---@return table<string, true>
function plan.names_of(self, planned)
  local names, lists = {}, { planned.group.counts }
  for _, metric in ipairs(planned.metrics) do
    lists[#lists + 1], lists[#lists + 2] = metric.reads, metric.may_read
  end
  for _, list in ipairs(lists) do
    for _, name in ipairs(list) do
      name = planned.events[name] or name
      names[name] = true
      for part in pairs(self.sums[name] or {}) do
        names[part] = true
      end
    end
  end
  return names
end

---Plans a measurement, or raises an error that says why it cannot be made.
---@param groups lupe.Group[]
---@param options lupe.PlanOptions
---@return lupe.Plan
function plan.make(groups, options)
  local self = { options = options, groups = {}, requests = {}, source_of = {}, sums = {}, missing = {} }
  for i, group in ipairs(groups) do
    local metrics, events = group:expand()
    self.groups[i] = { group = group, metrics = metrics, events = events }
  end
  self.forced = options.source and sources.find(options.source)
  self.translator = choose_translator(self)
  self.native_time = self.translator ~= nil and options.native_time == true
  if self.native_time and self.translator.active and self.translator.active(options) then
    errors.raise(
      ("there is no native time here, since Lupe itself runs under the %s source"):format(
        self.translator.name
      )
    )
  end
  if self.translator and self.translator.distorts == "modelled" and not self.native_time then
    self.missing.time = describes_translator(self)
  end
  self.preference = order_of_preference(self)
  make_requests(self)
  check(self)
  return self
end

return plan

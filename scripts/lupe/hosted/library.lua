-- The functions of lupe.h.
local errors = require "lupe.errors"

local library = {}

---Open counters, by the number that is their handle in C.
---@type table<integer, { counters: lupe.Counters|lupe.CpuCounters, group: lupe.Group, result?: lupe.Result }>
local handles = {}
local last_id = 0

---@param text? string
---@param what string
---@return string
local function given(text, what) return text or errors.raise(("no %s is given"):format(what)) end

---@param id integer
local function handle(id) return handles[id] or errors.raise "these are no open counters" end

---@return number[] fields In the order that lupe_topology unpacks.
---@return string name
function library.topology()
  local machine = require "lupe.topology" { devices = false }
  local fields =
    { #machine.cpus, #machine.caches, machine.cores, machine.dies, machine.sockets, #machine.numa }
  local function add(...) table.move({ ... }, 1, select("#", ...), #fields + 1, fields) end
  for _, cpu in ipairs(machine.cpus) do
    add(cpu.id, cpu.thread, cpu.core, cpu.die, cpu.socket, cpu.numa or -1, cpu.allowed and 1 or 0)
  end
  for _, cache in ipairs(machine.caches) do
    add(cache.level, cache.type == "unified" and 1 or 0, cache.inclusive and 1 or 0, cache.line_size or 0)
    add(cache.ways or 0, cache.sets or 0, cache.cpus[1] or 0, #cache.cpus, cache.size or 0)
  end
  return fields, machine.name
end

function library.cpus(list) return require "lupe.cpus"(given(list, "CPU list")) end

function library.pin(list) return #require "lupe.pin"(given(list, "CPU list")) end

function library.open(name, ...)
  local group = require("lupe.group").find(given(name, "group"))
  local counters = ... and require("lupe.hosted.watch").new(group, { ... })
    or require "lupe.counters" { group }
  if ... then
    (counters --[[@as lupe.CpuCounters]]):open()
  end
  last_id = last_id + 1
  handles[last_id] = { counters = counters, group = group }
  return last_id
end

function library.close(_, id)
  handle(id).counters:close()
  handles[id] = nil
  return 0
end

function library.start(_, id)
  handle(id).counters:start()
  return 0
end

for _, method in ipairs { "read", "stop" } do
  library[method] = function(_, id)
    local own = handle(id)
    own.counters[method](own.counters)
    own.result = own.counters:result()
    return 0
  end
end

---@param id integer
---@return lupe.Result
local function result_of(id)
  return handle(id).result or errors.raise "the counters have not been read or stopped yet"
end

---@param name? string
---@param id integer
---@param index integer
---@return lupe.Entry
---@return lupe.Column
local function place_of(name, id, index)
  local entry = result_of(id).results[1]
  if
    given(name, "name") ~= "time" and not (entry.sources[name] or entry.reads[name] or entry.missing[name])
  then
    local known = { "time", unpack(entry.count_names) }
    errors.unknown(
      "count or metric",
      name,
      table.move(entry.metric_names, 1, #entry.metric_names, #known + 1, known)
    )
  end
  return entry,
    index == -1 and entry.total or entry.columns[index + 1] or errors.raise("there is no column " .. index)
end

function library.value(name, id, index)
  local entry, column = place_of(name, id, index)
  local value = name == "time" and column.time or column.counts[name] or column.metrics[name]
  return value, not value and require("lupe.notes").absence(entry, name) or nil
end

function library.quality(name, id, index)
  local notes, entry, column = require "lupe.notes", place_of(name, id, index)
  local parts = { notes.is_translated(entry, name) and "timed in a translated run" or nil }
  parts[#parts + 1] = notes.quality(column, name)
  return nil, table.concat(parts, "; ")
end

function library.count_name(_, id, index) return nil, handle(id).group.counts[index + 1] end

function library.metric_name(_, id, index) return nil, (handle(id).group:expand()[index + 1] or {}).label end

local FORMATS = { "txt", "csv", "json", "html" }

function library.report(format, id)
  for _, suffix in ipairs(FORMATS) do
    if suffix == format then return nil, require("lupe.formats").render(result_of(id), suffix) end
  end
  return errors.unknown("format", given(format, "format"), FORMATS)
end

return library

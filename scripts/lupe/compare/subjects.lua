local errors = require "lupe.errors"
local text = require "lupe.text"

---What a comparison compares: commands, and stored results.
local subjects = {}

---@class lupe.Compared
---@field name string
---@field command? string[]
---@field env? table<string, string> The variables that its string began with.
---@field file? string Where it was stored; "(result)" for one given in Lua.
---@field machine? table<string, string> Of a stored one.
---@field baseline? integer The index of the one that its ratios are over.
---@field unmatched? boolean Others have a counterpart in an earlier file, and it has none.
---@field runs table<string, number>[] The values of each run that succeeded, and its `round`.
---@field failures { round: integer, exit: integer }[] The runs that did not. Round 0 is a warm-up.
---@field names string[] What it has, in order.
---@field sources table<string, string> "translated" for what rests on the time of a translated run.
---@field missing table<string, string> Why it lacks a value.
---@field remarks table<string, string> How a value is less than it seems.
---@field metrics table<string, lupe.ComparedValue> By the name of a count or metric.

---@class lupe.ComparedValue : lupe.RunSpread, lupe.Ratio

local MOST_SUBJECTS = 1000

---@param line string
---@param at integer At an opening quote.
---@return string quoted
---@return integer after
local function unquote(line, at)
  local quote, parts = line:sub(at, at), {}
  at = at + 1
  while line:sub(at, at) ~= quote do
    if at > #line then errors.raise(("a quote is not closed in: %s"):format(text.printable(line))) end
    if quote == '"' and line:find('^\\["\\$`]', at) then
      at = at + 1
    elseif quote == '"' and line:find("^[$`]", at) then
      return "", -at
    end
    parts[#parts + 1], at = line:sub(at, at), at + 1
  end
  return table.concat(parts), at + 1
end

---Splits a string into words by a shell's quoting, and refuses what only a shell could do.
---@param line string
---@return string[] words
---@return table<string, string> env The assignments before them.
function subjects.split(line)
  local words, env, at = {}, {}, line:find "%S"
  while at do
    local name = not words[1] and line:match("^([%a_][%w_]*)=", at)
    local parts, first = {}, at
    at = name and at + #name + 1 or at
    while line:find("^%S", at) do
      local piece, after = line:sub(at, at), at + 1
      if piece == "'" or piece == '"' then
        piece, after = unquote(line, at)
      elseif piece == "\\" then
        piece, after = line:sub(after, after), after + 1
      elseif piece:find "[|&;<>()$`*?]" or at == first and piece:find "[~#]" then
        after = -at
      end
      if after < 0 then
        errors.raise(
          ("only a shell can read the %s in: %s"):format(line:sub(-after, -after), text.printable(line)),
          "Quote it, or add --shell, which then is part of what is measured."
        )
      end
      parts[#parts + 1], at = piece, after
    end
    if name then
      env[name] = table.concat(parts)
    else
      words[#words + 1] = table.concat(parts)
    end
    at = line:find("%S", at)
  end
  return words, env
end

---@param given string|(string|number)[]
---@param shell? boolean
---@return string[] words
---@return table<string, string>? env
function subjects.words(given, shell)
  if type(given) == "string" then
    if shell then return { "sh", "-c", given } end
    return subjects.split(given)
  end
  local words = {}
  for i, word in ipairs(given) do
    words[i] = type(word) == "number" and text.exact_number(word) or word
  end
  return words
end

---@param fields table
---@return lupe.Compared
local function new(fields)
  for _, key in ipairs { "runs", "failures", "names", "sources", "missing", "remarks" } do
    fields[key] = fields[key] or {}
  end
  return fields
end

---Adds a result's values to a subject, as one run.
---@param subject lupe.Compared
---@param result lupe.Result
---@param round integer
function subjects.add_result(subject, result, round)
  local notes, run, listed = require "lupe.notes", { round = round }, {}
  for _, name in ipairs(subject.names) do
    listed[name] = true
  end
  local function add(entry, name, value, source)
    local key = entry.region and entry.region .. ": " .. name or name
    if not listed[key] then
      listed[key], subject.names[#subject.names + 1] = true, key
    end
    run[key], subject.sources[key] = value, notes.is_translated(entry, name) and "translated" or source
    subject.missing[key] = not value and notes.absence(entry, name) or nil
    subject.remarks[key] = subject.remarks[key] or value and notes.quality(entry.total, name) or nil
  end
  for _, entry in ipairs(result.results) do
    add(entry, "time", entry.total.time)
    for _, name in ipairs(entry.count_names) do
      add(entry, name, entry.total.counts[name], entry.sources[name])
    end
    for _, label in ipairs(entry.metric_names) do
      local reads = entry.reads[label] or {}
      if #reads ~= 1 or reads[1] ~= "time" then add(entry, label, entry.total.metrics[label]) end
    end
  end
  table.insert(subject.runs, run)
end

---@param list lupe.Compared[]
---@param stored table A result or a comparison.
---@param file string
local function add_stored(list, stored, file)
  for _, old in ipairs(stored.commands or {}) do
    local copy = { file = file, machine = old.machine or stored.machine, name = old.name }
    for _, key in ipairs { "command", "env", "runs", "failures", "names", "sources", "missing", "remarks" } do
      copy[key] = old[key]
    end
    list[#list + 1] = new(copy)
  end
  if (stored.commands or {})[1] then return end
  if not (stored.results or {})[1] then errors.raise(("%s holds no counts to compare"):format(file)) end
  local subject = new { file = file, machine = stored.machine, command = stored.command }
  subject.name = stored.command and text.command_line(stored.command) or "result"
  if (stored.exit or 0) == 0 then
    subjects.add_result(subject, stored, 1)
  else
    subject.failures[1] = { round = 1, exit = stored.exit }
  end
  list[#list + 1] = subject
end

---@param subject lupe.Compared
---@return string
local function line_of(subject)
  local words = {}
  for i, name in ipairs(text.keys(subject.env or {})) do
    words[i] = name .. "=" .. subject.env[name]
  end
  return subject.command and table.concat(words, "\0") .. "\0" .. table.concat(subject.command, "\0")
    or subject.name
end

---Where an operand brings several commands, each later one is compared with the first of its name, or else of its
---command line. If none has such a counterpart, all are compared with the first.
---@param list lupe.Compared[]
---@param operand_of integer[]
local function choose_baselines(list, operand_of)
  local named, run_as, paired = {}, {}, false
  for i, subject in ipairs(operand_of[#list] < #list and list or {}) do
    local line = line_of(subject)
    local first = named[subject.name] or run_as[line]
    subject.baseline = first and operand_of[first] ~= operand_of[i] and first or nil
    named[subject.name], run_as[line] = named[subject.name] or subject.baseline or i, run_as[line] or i
    paired = paired or subject.baseline ~= nil and list[first].file ~= nil
  end
  for i, subject in ipairs(list) do
    subject.unmatched = paired and not subject.baseline and operand_of[i] > 1 or nil
    if not paired then subject.baseline = i > 1 and 1 or nil end
  end
end

---The commands of a file that holds several keep their names.
---@param list lupe.Compared[]
---@param operand_of integer[]
---@param names string[]
local function give_names(list, operand_of, names)
  local taken = 0
  for i, subject in ipairs(list) do
    if names[taken + 1] and operand_of[i] ~= operand_of[i - 1] and operand_of[i] ~= operand_of[i + 1] then
      subject.name, taken = tostring(names[taken + 1]), taken + 1
    end
  end
  if taken < #names then
    errors.raise(
      "there are more names than commands",
      operand_of[#list] < #list and "Those of a file that holds several keep their names." or nil
    )
  end
end

---@param options lupe.CompareOptions
---@return lupe.Compared[]
function subjects.of(options)
  local list, operand_of = {}, {}
  for i, given in ipairs(options) do
    local kind = type(given)
    if kind == "table" and given.format then
      add_stored(list, given, "(result)")
    elseif
      kind == "string"
      and given:lower():find "%.json$"
      and (not given:find "%s" or require("lupe.files").exists(given))
    then
      add_stored(list, require "lupe.load"(given), given)
    elseif kind == "string" or kind == "table" then
      local words, env = subjects.words(given, options.shell)
      local name = kind == "string" and given or text.command_line(words)
      list[#list + 1] = new { name = name, command = words, env = env and next(env) and env or nil }
    else
      errors.raise(("entry %d is a %s, not a command or a result"):format(i, kind))
    end
    for index = #operand_of + 1, #list do
      operand_of[index] = i
    end
  end
  if #list > MOST_SUBJECTS then
    errors.raise(("a comparison takes at most %d commands"):format(MOST_SUBJECTS))
  end
  give_names(list, operand_of, options.names or {})
  choose_baselines(list, operand_of)
  return list
end

return subjects

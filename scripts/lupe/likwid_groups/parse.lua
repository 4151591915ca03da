local spelling = require "lupe.events.spelling"

-- The text of one of LIKWID's group files, taken apart.

---@class lupe.LikwidFile
---@field summary? string
---@field description? string
---@field needs_no_smt? boolean
---@field events { counter: string, spelled: string, line: integer }[] `counter` has its options.
---@field metrics { label: string, formula: string, line: integer }[]
---@field problems { line?: integer, text: string, fatal?: boolean, metric?: boolean }[] A fatal one leaves nothing to run.

local MAX_LABEL = 1000
local SECTIONS = { EVENTSET = true, METRICS = true, LONG = true, LUA = true }

---@param file lupe.LikwidFile
---@param line string
---@param number integer
local function read_event(file, line, number)
  local counter, name = line:gsub("%s+#.*", ""):match "^(%w[%w_:=]*)%s+([%w_.:=-]+)$"
  if not counter then
    table.insert(
      file.problems,
      { line = number, text = "an event's line is a counter and a name, as in 'PMC0 L1D_REPLACEMENT'" }
    )
  elseif counter:find "^GPU%d" then
    file.problems[1] =
      { line = number, text = "it is a group of GPU events, which Lupe does not count", fatal = true }
  elseif not spelling.is_counter(counter:match "^[^:]*") then
    table.insert(
      file.problems,
      { line = number, text = ("'%s' is not the name of a counter"):format(counter) }
    )
  else
    local event, options = name:match "^([^:]*)(.*)$"
    table.insert(
      file.events,
      { counter = counter:upper(), spelled = event .. ":" .. counter .. options, line = number }
    )
  end
end

---Whether a space has cut a formula in two, so that its start has become part of the label.
---@param label string
---@param formula string
---@return any
local function is_split(label, formula)
  return (" " .. label):find " [-+*/^]$"
    or label:gsub("%b()", ""):find "%(.*[-+*/^(]$"
    or formula:find "^[+*/^]"
    or label:find "C%d+%)*[-+*/^]$"
    or label:find "C%d+%)*$" and formula:find "^%-"
end

---@param file lupe.LikwidFile
---@param line string
---@param number integer
local function read_metric(file, line, number)
  local formula = line:reverse():match("^%S+"):reverse()
  local label = line:sub(1, -#formula - 2)
  if label == "" or #label > MAX_LABEL then
    table.insert(file.problems, { line = number, text = "a metric's line is a short name and a formula" })
  elseif is_split(label, formula) then
    -- The last word alone may be a sound formula, and would give a wrong number.
    table.insert(file.metrics, { label = label, formula = " " .. formula, line = number })
  else
    table.insert(file.metrics, { label = label, formula = formula, line = number })
  end
end

---@param text string
---@return lupe.LikwidFile
return function(text)
  local file, section, long, number = { events = {}, metrics = {}, problems = {} }, nil, {}, 0
  text = require("lupe.text").plain(text)
  for raw in (text .. "\n"):gmatch "([^\n]*)\n" do
    local line = raw:gsub("%s+", " "):gsub("^ ", ""):gsub(" $", "")
    local word = line:upper()
    number = number + 1
    if SECTIONS[section == "LONG" and line or word] then
      section = word
    elseif section == "LONG" then
      long[#long + 1] = line
    elseif line:find "^LONG%s" and section ~= "METRICS" or line:find "^LONG%s+Formulas" then
      section, long[1] = "LONG", line:match "^LONG%s+(.*)"
    elseif (line .. " "):find "^SHORT%s" or not section and word:find "^SHORT%s" then
      file.summary = line:sub(6):match "%S.*"
    elseif word == "REQUIRE_NOHT" then
      file.needs_no_smt = true
    elseif line ~= "" and not line:find "^#" then
      local read = section == "EVENTSET" and read_event or section == "METRICS" and read_metric
      if read then read(file, line, number) end
    end
  end
  file.description = table.concat(long, "\n"):match "%S.*%S"
  if #file.events == 0 and not (file.problems[1] or {}).fatal then
    table.insert(file.problems, { text = "it lists no events under EVENTSET", fatal = true })
  end
  return file
end

local json = require "lupe.json"
local tables = require "lupe.tables"
local text = require "lupe.text"

---The renderers of a comparison, by suffix.
local formats = {}

local VERDICTS = { noise = "within the noise", equal = "equal", unknown = "no spread is known" }
local STOPPED = {
  precision = "The runs ended when the intervals were tight.",
  budget = "The runs ended with the time budget.",
  interrupted = "The runs were interrupted.",
}
local UNITS = { { 1, "s" }, { 1e-3, "ms" }, { 1e-6, "us" } }

---A, B and so on.
---@param index integer
---@return string
local function letter(index) return index <= 26 and string.char(64 + index) or "#" .. index end

---Gives the function that writes the values of one name, all in the same unit.
---@param comparison lupe.Comparison
---@param name string
---@return fun(value: number?): string
local function writer(comparison, name)
  local largest = 0
  for _, subject in ipairs(comparison.commands) do
    largest = math.max(largest, math.abs((subject.metrics[name] or {}).mean or 0))
  end
  if not name:find "%f[%a]time$" then
    return function(value)
      return value and largest >= 1000 and ("%.0f"):format(value) or value and ("%.5g"):format(value) or "-"
    end
  end
  local unit = largest >= 1 and UNITS[1] or largest >= 1e-3 and UNITS[2] or UNITS[3]
  return function(value) return value and ("%.3f %s"):format(value / unit[1], unit[2]) or "-" end
end

---@param share number
---@return string
local function percent(share) return (math.abs(share) >= 10 and "%.0f%%" or "%.3g%%"):format(100 * share) end

---@param value lupe.ComparedValue
---@return string
local function verdict_of(value)
  if value.verdict ~= "higher" and value.verdict ~= "lower" then return VERDICTS[value.verdict] or "" end
  return value.ratio and percent(math.abs(value.ratio - 1)) .. " " .. value.verdict or value.verdict
end

---@param value lupe.ComparedValue
---@return string ratio
---@return string interval
local function ratio_cells(value)
  if not value.ratio then return value.verdict and "-" or "", "" end
  local form = math.abs(value.ratio - 1) < 0.005 and value.ratio ~= 1 and "%.6f"
    or value.ratio < 0.1 and "%.3g"
    or "%.3f"
  local interval = value.low and value.high and (form .. " to " .. form):format(value.low, value.high)
  return form:format(value.ratio), interval or "-"
end

---@param subject lupe.Compared
---@return string
local function failures_of(subject)
  local counts, parts = {}, {}
  for _, failure in ipairs(subject.failures) do
    counts[failure.exit] = (counts[failure.exit] or 0) + 1
  end
  for i, status in ipairs(text.keys(counts)) do
    parts[i] = ("%d with status %d"):format(counts[status], status)
  end
  return parts[1] and table.concat(parts, ", ") or "0"
end

---@param comparison lupe.Comparison
---@return lupe.Table
local function commands_table(comparison)
  local rows = { header = { "", "Command", "Runs", "Failed" }, align = "llrllll" }
  for i, subject in ipairs(comparison.commands) do
    rows[i] = { letter(i), subject.name, #subject.runs, failures_of(subject) }
    if subject.file then table.move({ "From", "Host", "CPU" }, 1, 3, 5, rows.header) end
  end
  for i, subject in ipairs(rows.header[5] and comparison.commands or {}) do
    local machine = subject.machine or comparison.machine
    local origin = { subject.file or "this run", machine.host or "-", machine.cpu_name or machine.cpu or "-" }
    table.move(origin, 1, 3, 5, rows[i])
  end
  return rows
end

---@param comparison lupe.Comparison
---@param name string
---@return boolean
local function is_known(comparison, name)
  for _, subject in ipairs(comparison.commands) do
    if subject.metrics[name] then return true end
  end
  return false
end

---@param comparison lupe.Comparison
---@return lupe.Table
local function values_table(comparison)
  local rows = { align = "llrrrrrrl" }
  rows.header = { "Metric", "", "Mean", "Deviation", "Min", "Max", "Ratio", "Interval", "Verdict" }
  for _, name in ipairs(comparison.names) do
    local write = writer(comparison, name)
    for i, subject in ipairs(is_known(comparison, name) and comparison.commands or {}) do
      local value = subject.metrics[name] or {}
      local marked = value.mean and (subject.remarks[name] or subject.sources[name] == "translated")
      local ratio, interval = ratio_cells(value)
      rows[#rows + 1] = {
        i == 1 and name or "",
        letter(i) .. ((subject.baseline or 1) > 1 and "/" .. letter(subject.baseline) or ""),
        write(value.mean) .. (marked and "*" or ""),
        write(value.deviation),
        write(value.min),
        write(value.max),
        ratio,
        interval,
        verdict_of(value),
      }
    end
  end
  return rows
end

---@param gate lupe.Gate
---@return string
local function gate_sentence(gate)
  local change = gate.change and (gate.change >= 0 and "+" or "") .. percent(gate.change) or "not known"
  return ("%s: the change of %s in %s is %s, and the limit %s%s%s."):format(
    gate.passed and "Passed" or "FAILED",
    gate.name,
    letter(gate.command),
    change,
    gate.side == "above" and "+" or "-",
    percent(gate.limit),
    gate.reason and "; " .. gate.reason or ""
  )
end

---What is missing or marked, with the names that each remark is about.
---@param comparison lupe.Comparison
---@param sentences string[]
local function add_remarks(comparison, sentences)
  local order, names, seen = {}, {}, {}
  for _, name in ipairs(comparison.names) do
    for _, subject in ipairs(comparison.commands) do
      local remark = not subject.metrics[name]
          and subject.missing[name]
          and "Missing: " .. subject.missing[name]
        or subject.remarks[name] and "* The value is " .. subject.remarks[name] .. "."
        or subject.sources[name] == "translated" and "* " .. require("lupe.notes").translated
      if remark and not seen[name .. remark] then
        order[#order + 1] = not names[remark] and remark or nil
        seen[name .. remark], names[remark] = true, (names[remark] and names[remark] .. ", " or "") .. name
      end
    end
  end
  for _, remark in ipairs(order) do
    sentences[#sentences + 1] = ("%s (%s)"):format(remark, names[remark])
  end
end

---@param comparison lupe.Comparison
---@return string[]
local function sentences_of(comparison)
  local sentences, failed = {}, false
  sentences[1] = comparison.commands[2]
    and ("Ratios are of means, over the baseline's. The intervals hold together with %s confidence."):format(
      ("%g%%"):format(100 * comparison.confidence)
    )
  sentences[#sentences + 1] = STOPPED[comparison.stopped]
  for _, subject in ipairs(comparison.commands) do
    failed = failed or subject.failures[1] ~= nil
  end
  if failed then
    sentences[#sentences + 1] = "Runs that failed are left out; --show-output shows why they did."
  end
  add_remarks(comparison, sentences)
  for _, notice in ipairs(comparison.notices) do
    sentences[#sentences + 1] = "Note: " .. notice .. "."
  end
  for _, gate in ipairs(comparison.gates) do
    sentences[#sentences + 1] = gate_sentence(gate)
  end
  return sentences
end

---@param comparison lupe.Comparison
---@return string
function formats.txt(comparison)
  local values, sentences = values_table(comparison), sentences_of(comparison)
  for i, sentence in ipairs(sentences) do
    sentences[i] = text.wrap(text.printable(sentence), 120, "  ") .. "\n"
  end
  local parts = { tables.text(commands_table(comparison)), values[1] and tables.text(values) }
  parts[#parts + 1] = sentences[1] and table.concat(sentences)
  return table.concat(parts, "\n")
end

---@param comparison lupe.Comparison
---@return string
function formats.md(comparison)
  local parts = { tables.markdown(commands_table(comparison)), tables.markdown(values_table(comparison)) }
  for _, sentence in ipairs(sentences_of(comparison)) do
    parts[#parts + 1] = tables.markdown_text(sentence) .. "\n"
  end
  return table.concat(parts, "\n")
end

---The runs of the first value in their order, which shows drift and outliers, and the means.
---@param comparison lupe.Comparison
---@return string html
local function plots_of(comparison)
  local name, plot = require("lupe.compare.analysis").deciding(comparison)[1], require "lupe.plot"
  if not is_known(comparison, name) then return "" end
  local runs = { title = name .. " of each run", kind = "scatter", x_label = "Round" }
  local means = { title = "Mean " .. name, kind = "bar", x = {}, y = {} }
  for i, subject in ipairs(comparison.commands) do
    means.x[i], means.y[i] = letter(i) .. ": " .. subject.name, (subject.metrics[name] or {}).mean or false
    runs[i] = { name = letter(i), x = {}, y = {} }
    for r, run in ipairs(subject.runs) do
      runs[i].x[r], runs[i].y[r] = run.round, run[name] or false
    end
  end
  if name:find "%f[%a]time$" then
    runs.y_label, means.y_label = "Seconds", "Seconds"
  end
  local size = { width = 600, height = 200 }
  return '<section><div class="plots">'
    .. plot(means):svg(size)
    .. plot(runs):svg(size)
    .. "</div></section>\n"
end

---@param comparison lupe.Comparison
---@return string
function formats.html(comparison)
  local markup = require "lupe.markup"
  local parts = {
    "<style>.commands td, .commands th { text-align: left }</style>\n",
    markup.facts { machine = comparison.machine, results = {} },
    '<section class="commands">' .. markup.plain_table(commands_table(comparison)) .. "</section>\n",
    plots_of(comparison),
    "<section>" .. markup.plain_table(values_table(comparison)) .. "</section>\n",
  }
  for _, sentence in ipairs(sentences_of(comparison)) do
    local class = sentence:find "^FAILED" and "notice" or "faint"
    parts[#parts + 1] = ('<p class="%s">%s</p>\n'):format(class, markup.escape(sentence))
  end
  return markup.page("Comparison", table.concat(parts))
end

local VALUE_KEYS = { "runs", "mean", "deviation", "median", "min", "max", "ratio", "low", "high", "verdict" }

---@param comparison lupe.Comparison
---@return string
function formats.csv(comparison)
  local rows = { header = { "command", "file", "failed", "name", unpack(VALUE_KEYS) } }
  table.move({ "source", "note" }, 1, 2, #rows.header + 1, rows.header)
  for _, subject in ipairs(comparison.commands) do
    for _, name in ipairs(comparison.names[1] and comparison.names or { "time" }) do
      local value = subject.metrics[name]
      local row = { subject.name, subject.file or "", #subject.failures, name } ---@type (string|number|false)[]
      for i, key in ipairs(VALUE_KEYS) do
        row[4 + i] = value and value[key] or false
      end
      local absence = subject.missing[name] or subject.failures[1] and "runs failed: " .. failures_of(subject)
      row[#row + 1] = subject.sources[name] or ""
      row[#row + 1] = value and (subject.remarks[name] or "")
        or "missing: " .. (absence or "it was not counted")
      rows[#rows + 1] = row
    end
  end
  return tables.csv(rows)
end

local KEYS = { "format", "machine", "exit", "confidence", "stopped", "names", "commands", "gates", "notices" }
local COMMAND_KEYS =
  { "name", "command", "env", "file", "machine", "baseline", "metrics", "failures", "names" }
table.move({ "sources", "missing", "remarks", "runs" }, 1, 4, #COMMAND_KEYS + 1, COMMAND_KEYS)

---@param comparison lupe.Comparison
---@return string
function formats.json(comparison)
  local commands = {}
  for i, subject in ipairs(comparison.commands) do
    local view, metrics = setmetatable({}, { __index = subject }), {}
    for name, value in pairs(subject.metrics) do
      metrics[name] = json.object(value, VALUE_KEYS)
    end
    for _, key in ipairs { "sources", "missing", "remarks" } do
      view[key] = json.object(subject[key])
    end
    view.metrics = json.object(metrics, comparison.names)
    commands[i] = json.object(view, COMMAND_KEYS, true)
  end
  return json.encode(json.object(setmetatable({ commands = commands }, { __index = comparison }), KEYS, true))
end

return formats

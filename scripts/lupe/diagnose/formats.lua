-- A diagnosis's renderers, by suffix.
local names = require "lupe.profile.names"
local text = require "lupe.text"

---@type table<string, fun(diagnosis: lupe.Diagnosis): string>
local formats = {}

local KEYS = { "kind", "title", "cost", "function", "library", "file", "line", "evidence", "advice" }
local TOP_DOWN = "Top-down: %.0f%% of the slots retired, %.0f%% waited for the back end, "
  .. "%.0f%% for the front end, and %.0f%% went to wrong paths."
local WIDTH, NAME_WIDTH = 100, 70

---@param diagnosis lupe.Diagnosis
---@return string[]
local function remarks(diagnosis)
  local list, tree = {}, diagnosis.top_down
  if diagnosis.exit ~= 0 then list[1] = ("The command ended with status %d."):format(diagnosis.exit) end
  list[#list + 1] = tree
    and TOP_DOWN:format(
      100 * tree.retiring,
      100 * tree.backend,
      100 * tree.frontend,
      100 * tree.bad_speculation
    )
  list[#list + 1] = diagnosis.findings[1]
      and "Misses and mispredictions come from a model. A cost is a rough estimate of the time that mending could save."
    or "No findings: by the model, none of the known faults costs a tenth of the time."
  return list
end

---@param finding lupe.DiagnosisFinding
---@return string
local function heading(finding)
  local where = finding.file and finding.line and ("at %s:%d"):format(names.base(finding.file), finding.line)
    or "of " .. finding.library
  local line = "%s (about %.0f%% of the time) in %s %s"
  return text.printable(
    line:format(finding.title, 100 * finding.cost, names.short(finding["function"], NAME_WIDTH), where)
  )
end

function formats.txt(diagnosis)
  local lines = { "Command: " .. text.command_line(diagnosis.command), "" }
  for i, finding in ipairs(diagnosis.findings) do
    lines[#lines + 1] = ("%d. %s\n   %s\n   %s\n"):format(
      i,
      heading(finding),
      text.wrap(finding.evidence, WIDTH, "   "),
      text.wrap("Try: " .. finding.advice, WIDTH, "   ")
    )
  end
  for _, sentence in ipairs(remarks(diagnosis)) do
    lines[#lines + 1] = text.wrap(sentence, WIDTH, "")
  end
  return table.concat(lines, "\n") .. "\n"
end

function formats.html(diagnosis)
  local markup, parts = require "lupe.markup", {}
  local escape, section = markup.escape, "<section><h2>%s</h2>\n<p>%s</p>\n<p>Try: %s</p></section>\n"
  for i, finding in ipairs(diagnosis.findings) do
    parts[i] = section:format(escape(heading(finding)), escape(finding.evidence), escape(finding.advice))
  end
  parts[#parts + 1] = '<p class="faint">' .. escape(table.concat(remarks(diagnosis), " ")) .. "</p>\n"
  return markup.page(text.command_line(diagnosis.command), table.concat(parts))
end

function formats.csv(diagnosis)
  local rows = { header = KEYS }
  for i, finding in ipairs(diagnosis.findings) do
    rows[i] = {}
    for column, key in ipairs(KEYS) do
      rows[i][column] = finding[key] or false
    end
  end
  return require("lupe.tables").csv(rows)
end

function formats.json(diagnosis)
  local view = {}
  for key, value in pairs(diagnosis) do
    view[key] = value
  end
  view.findings = {}
  for i, finding in ipairs(diagnosis.findings) do
    view.findings[i] = require("lupe.json").object(finding, KEYS)
  end
  return require "lupe.formats.json"(view)
end

return formats

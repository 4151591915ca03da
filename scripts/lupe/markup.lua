local text = require "lupe.text"

---HTML pages that need no other file, no script and no network, for every tool.
local markup = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---Any bytes as the text of an element or the value of an attribute, in HTML or SVG.
---@param value string
---@return string
function markup.escape(value)
  local valid = text.valid_utf8(text.printable(value), "�"):gsub("\239\191[\190\191]", "�") -- XML forbids these two
  return (valid:gsub("[&<>\"']", ENTITIES))
end

---A number with its digits set in threes. The gaps are not characters, so a copied number is still one.
---@param value number?
---@return string html
function markup.number(value)
  if not value then return '<span class="faint">–</span>' end
  local shown = text.number(value)
  local sign, whole, rest = shown:match "^(%-?)(%d%d%d%d%d+)(.*)$"
  if whole then
    local head = (#whole - 1) % 3 + 1
    shown = sign .. whole:sub(1, head) .. whole:sub(head + 1):gsub("...", "<i>%0</i>") .. rest
  end
  return ('<data value="%s">%s</data>'):format(text.exact_number(value), shown)
end

---A table that scrolls sideways where it is too wide. The first cell of each row is its heading.
---@param header string[] Plain text.
---@param bodies string[][][] Blocks of rows of cells, in HTML.
---@return string html
function markup.table(header, bodies)
  local parts = { '<div class="scroll"><table><thead><tr>' }
  for _, heading in ipairs(header) do
    parts[#parts + 1] = '<th scope="col">' .. markup.escape(heading) .. "</th>"
  end
  parts[#parts + 1] = "</tr></thead>\n"
  for _, rows in ipairs(bodies) do
    parts[#parts + 1] = "<tbody>"
    for _, row in ipairs(rows) do
      local cells = row[2] and "<td>" .. table.concat(row, "</td><td>", 2) .. "</td>" or ""
      parts[#parts + 1] = '<tr><th scope="row">' .. row[1] .. "</th>" .. cells .. "</tr>\n"
    end
    parts[#parts + 1] = "</tbody>"
  end
  return table.concat(parts) .. "</table></div>\n"
end

---A lupe.Table, whose cells are plain text and numbers.
---@param rows lupe.Table
---@return string html
function markup.plain_table(rows)
  local body = {}
  for r, row in ipairs(rows) do
    body[r] = {}
    for c, cell in ipairs(row) do
      body[r][c] = type(cell) == "string" and markup.escape(cell) or markup.number(tonumber(cell))
    end
  end
  return markup.table(rows.header, { body })
end

---The line of facts under a result's heading.
---@param result lupe.Result|{ machine: table, results: table }
---@return string
function markup.facts(result)
  local machine, items, first = result.machine, {}, result.results[1]
  local translated = first and require("lupe.notes").is_translated(first, "time") and " (translated run)"
    or ""
  for _, fact in ipairs {
    { "Elapsed", result.time and text.number(result.time) .. " s" .. translated },
    { "Exit status", result.exit },
    { "CPU", machine.cpu_name or machine.cpu },
    result.job and require("lupe.mpi.views").facts(result)[1] or { "Host", machine.host },
    { "Kernel", machine.kernel },
    { "Lupe", machine.lupe },
  } do
    items[#items + 1] = fact[2]
      and ("<div><dt>%s</dt><dd>%s</dd></div>"):format(fact[1], markup.escape(tostring(fact[2])))
  end
  return '<dl class="facts">' .. table.concat(items) .. "</dl>\n"
end

local STYLE = [[
:root { color-scheme: light dark; --page: #f4f6f8; --paper: #fff; --ink: #1c2128; --faint: #59636e;
  --rule: #dde2e7; --accent: #1a62b0; --hover: #f0f5fb; --warning: #8a4b00; --warning-paper: #fff4e0 }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --paper: #161b22; --ink: #e6edf3; --faint: #9ba7b4;
  --rule: #30363d; --accent: #6cb1f7; --hover: #1d2530; --warning: #f5c069; --warning-paper: #2d2312 } }
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.5 system-ui, sans-serif }
main { max-width: 1280px; margin: auto; padding: 28px 16px 48px }
h1, code { font-family: ui-monospace, monospace; overflow-wrap: anywhere }
h1 { font-size: 20px; line-height: 1.35; margin: 0 0 14px }
h2 { font-size: 17px; margin: 0 0 10px; overflow-wrap: anywhere }
a { color: var(--accent); text-decoration: none }
a:hover { text-decoration: underline }
.faint, dt, small { color: var(--faint); font-weight: normal }
dl.facts { display: flex; flex-wrap: wrap; gap: 8px 32px; margin: 0 0 18px }
dl.facts dt { font-size: 12px }
dd { margin: 0; overflow-wrap: anywhere }
nav { display: flex; flex-wrap: wrap; gap: 6px; margin-bottom: 18px }
nav a { padding: 2px 12px; border: 1px solid var(--rule); border-radius: 14px; background: var(--paper);
  overflow-wrap: anywhere }
.notice { padding: 8px 14px; border-radius: 6px; color: var(--warning); background: var(--warning-paper);
  overflow-wrap: anywhere }
section { margin-bottom: 18px; padding: 18px 20px; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--paper) }
.scroll { overflow-x: auto }
table { border-collapse: collapse; min-width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: 3px 10px; text-align: right; white-space: nowrap; font-weight: normal }
th:first-child { position: sticky; left: 0; padding-left: 0; text-align: left; background: var(--paper) }
thead th { color: var(--faint); font-size: 12px }
tbody { border-top: 1px solid var(--rule) }
tbody tr:hover > * { background: var(--hover) }
.totals td:first-of-type { font-weight: 600 }
.star { display: inline-block; width: 0 }
data i { margin-left: .25em; font-style: normal }
small { margin-left: 6px; font-size: 11px }
sup { margin-left: 4px; line-height: 0 }
ol { margin: 12px 0 0; padding-left: 22px; color: var(--faint); font-size: 13px; overflow-wrap: anywhere }
li:target { color: var(--ink) }
details { margin-top: 12px }
summary { color: var(--accent); cursor: pointer; font-size: 13px }
details dl { margin: 8px 0 0; font-size: 13px }
details dd { margin: 0 0 6px 16px }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 460px), 1fr)); gap: 4px 12px;
  margin: 0 -14px; align-content: start }
.beside { display: flex; flex-wrap: wrap; gap: 10px 48px }
.beside > .plots { flex: 1 1 500px }
.totals { min-width: min(100%, 520px) }
.totals ol { width: 0; min-width: 100% }
.plots:only-child { margin-block: -10px }
svg { display: block; max-width: 100%; height: auto }
@media (max-width: 600px) { section { padding: 14px } th:first-child { min-width: 9em; white-space: normal } }
@media print { body { background: none } section { break-inside: avoid } nav { display: none } }
]]

---The start of every page, by which Lupe knows one of its own.
markup.signature =
  '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="Lupe">'

local PAGE = [[
%s
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s</title>
<style>
%s</style></head>
<body><main><h1>%s</h1>
%s
</main></body></html>
]]

---A whole page, light or dark as the reader prefers.
---@param title string Plain text.
---@param body string HTML; each `section` is set as a card.
---@return string html
function markup.page(title, body)
  local heading = markup.escape(title)
  return PAGE:format(markup.signature, heading, STYLE, heading, body)
end

return markup

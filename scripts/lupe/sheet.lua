local tables = require "lupe.tables"
local text = require "lupe.text"

---A report of tables, sentences and a plot, laid out for the terminal, as a page or as a picture.
local sheet = {}

---@class lupe.Sheet
---@field title string
---@field tables lupe.Table[] Of text.
---@field notes string[]
---@field plot? lupe.Plot

---A measured value with three or four digits that matter.
---@param value number?
---@param unit? number What one of the shown unit is.
---@return string
function sheet.figure(value, unit)
  if not value then return "-" end
  value = value / (unit or 1)
  if value ~= 0 and value < 0.1 then return ("%.2g"):format(value) end
  return (value >= 1000 and "%.0f" or value >= 100 and "%.1f" or "%.2f"):format(value)
end

---@param content lupe.Sheet
---@param options? { output?: string }
---@return string
local function txt(content, options)
  local parts = { text.printable(content.title) .. "\n" }
  if content.plot then
    parts[2] = content.plot:text(options and options.output and { width = 100, color = false } or nil) .. "\n"
  end
  for _, rows in ipairs(content.tables) do
    parts[#parts + 1] = tables.text(rows)
  end
  local notes = {}
  for i, note in ipairs(content.notes) do
    notes[i] = text.wrap(text.printable(note), 100, "  ") .. "\n"
  end
  parts[#parts + 1] = notes[1] and table.concat(notes)
  return table.concat(parts, "\n")
end

---@param content lupe.Sheet
---@return string
local function html(content)
  local markup = require "lupe.markup"
  local parts =
    { content.plot and "<section>" .. content.plot:svg { width = 960, height = 440 } .. "</section>" }
  parts[#parts + 1] = content.notes[1] and "<section>" or nil
  for index, note in ipairs(content.notes) do
    parts[#parts + 1] = "<p>"
      .. markup.escape(note)
      .. (content.notes[index + 1] and "</p>" or "</p></section>")
  end
  for _, rows in ipairs(content.tables) do
    local body = {}
    for r, row in ipairs(rows) do
      body[r] = {}
      for c, cell in ipairs(row) do
        body[r][c] = markup.escape(tostring(cell))
      end
    end
    parts[#parts + 1] = "<section>" .. markup.table(rows.header or {}, { body }) .. "</section>"
  end
  return markup.page(content.title, table.concat(parts, "\n"))
end

---Renderers by suffix, for lupe.formats.output. JSON is the value itself.
---@param lay_out fun(value: any, suffix: string): lupe.Sheet
---@param records fun(value: any): table[], string[] The rows of its CSV, and their keys.
---@return table<string, fun(value: any, options?: table): string>
function sheet.renderers(lay_out, records)
  return {
    txt = function(value, options) return txt(lay_out(value, "txt"), options) end,
    html = function(value) return html(lay_out(value, "html")) end,
    svg = function(value) return assert(lay_out(value, "svg").plot):svg { width = 860, height = 420 } end,
    json = function(value)
      local json, document = require "lupe.json", { format = 1 }
      for key, member in pairs(value) do
        document[key] = member
      end
      return json.encode(json.object(document, { "format" }))
    end,
    csv = function(value)
      local list, keys = records(value)
      local rows = { header = keys }
      for r, record in ipairs(list) do
        rows[r] = {}
        for c, key in ipairs(keys) do
          rows[r][c] = record[key] or false
        end
      end
      return tables.csv(rows)
    end,
  }
end

return sheet

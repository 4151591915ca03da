-- A profile's renderers, by suffix.
local sheets = require "lupe.profile.sheets"
local tables = require "lupe.tables"
local text = require "lupe.text"

---@type table<string, fun(profile: lupe.Profile, view?: lupe.ProfileView): string>
local formats = {}

local TERMINAL_ROWS, PAGE_ROWS = 10, 100
local PAGE_WIDTH, LEAST_NAME_WIDTH, PAGE_NAME_WIDTH = 140, 28, 80

-- The keys of each list's entries, in the order of JSON and CSV.
local FIGURES = { "time", "time_share", "flops", "bytes", "flop_per_byte", "vector_bits", "vector_share" }
local PART = "id name library function_id function_name file line"
local KEYS = {
  libraries = "id name path",
  functions = "id name library library_id symbol address file line calls",
  inlined = PART,
  loops = PART .. " inlined_from address parent depth entries iterations trips vectorized",
  lines = PART,
}
local SUMMARY_KEYS =
  [[count_names samples program_time kernel_time translator_time loop_share vectorized_share
  vector_share hot_scalar_loops]]

---@param sentence string
---@param more? string[]
---@return string[]
local function words(sentence, more)
  local list = {}
  for word in sentence:gmatch "%S+" do
    list[#list + 1] = word
  end
  return more and table.move(more, 1, #more, #list + 1, list) or list
end

---Shortens the two columns of names so that the rows fit the page.
---@param sheet lupe.ProfileSheet
---@param page integer
local function fit(sheet, page)
  local short, last, used = require("lupe.profile.names").short, #sheet.header, 0
  for column = 1, last - 1 do
    local width = #sheet.header[column]
    for _, row in ipairs(sheet) do
      if column == last - 1 then row[column] = short(row[column], LEAST_NAME_WIDTH) end
      width = math.max(width, text.width(row[column]))
    end
    used = used + width + 2
  end
  for _, row in ipairs(sheet) do
    row[last] = short(row[last], math.max(page - used, LEAST_NAME_WIDTH))
  end
end

function formats.txt(profile, view)
  local page = require("lupe.core").system.terminal(1) or PAGE_WIDTH
  local banner = { { "Command:", text.command_line(profile.command or {}) } }
  if profile.exit and profile.exit ~= 0 then banner[2] = { "Exit status:", tostring(profile.exit) } end
  for _, fact in ipairs(sheets.summary(profile)) do
    banner[#banner + 1] = { fact[1] .. ":", fact[2] }
  end
  local parts = { tables.text(banner) }
  for _, sheet in ipairs(sheets.tables(profile, view or {}, TERMINAL_ROWS)) do
    fit(sheet, page)
    parts[#parts + 1] = sheet.title .. "\n" .. tables.text(sheet)
  end
  parts[#parts + 1] = text.wrap(text.printable(table.concat(sheets.caveats(profile), " ")), page, "") .. "\n"
  return table.concat(parts, "\n")
end

---A row for the page, which has the names first.
---@param row string[]
---@param show fun(cell: string, is_name: boolean): string
---@return string[]
local function names_first(row, show)
  local cells = { show(row[#row], true), show(row[#row - 1], true) }
  for i = 1, #row - 2 do
    cells[i + 2] = show(row[i], false)
  end
  return cells
end

function formats.html(profile, view)
  local markup, short = require "lupe.markup", require("lupe.profile.names").short
  local escape, parts = markup.escape, { '<dl class="facts">' }
  local function cell(word, is_name)
    local shown = is_name and short(word, PAGE_NAME_WIDTH) or word
    return shown == word and escape(word)
      or ('<span title="%s">%s</span>'):format(escape(word), escape(shown))
  end
  for _, fact in ipairs(sheets.summary(profile)) do
    parts[#parts + 1] = ("<div><dt>%s</dt><dd>%s</dd></div>"):format(fact[1], escape(fact[2]))
  end
  parts[#parts + 1] = "</dl>\n"
  local function warn(sentence) parts[#parts + 1] = '<p class="notice">' .. escape(sentence) .. "</p>\n" end
  if profile.exit and profile.exit ~= 0 then
    warn(("The command ended with status %d."):format(profile.exit))
  end
  for _, notice in ipairs(profile.notices or {}) do
    if not notice:find " ended with status %d+$" then warn("Note: " .. notice .. ".") end
  end
  parts[#parts + 1] = '<p class="faint">' .. escape(table.concat(sheets.caveats(profile), " ")) .. "</p>\n"
  for _, sheet in ipairs(sheets.tables(profile, view or {}, PAGE_ROWS)) do
    local rows = {}
    for i, row in ipairs(sheet) do
      rows[i] = names_first(row, cell)
    end
    local html = markup.table(names_first(sheet.header, tostring), { rows })
    parts[#parts + 1] = ("<section><h2>%s</h2>\n%s</section>\n"):format(escape(sheet.title), html)
  end
  return markup.page(
    profile.command and text.command_line(profile.command) or "Lupe profile",
    table.concat(parts)
  )
end

function formats.csv(profile, view)
  local keys, count_names = words(KEYS.loops .. " calls", FIGURES), profile.summary.count_names
  local lines = { tables.csv_line(words("list " .. table.concat(keys, " "), count_names)) }
  for _, list in ipairs(view and view.by or sheets.lists) do
    for id = 1, math.min(#profile[list], view and view.top or math.huge) do
      local entry, row = profile[list][id], { list } ---@type table, (string|number|false)[]
      for i, key in ipairs(keys) do
        row[i + 1] = type(entry[key]) == "boolean" and tostring(entry[key]) or entry[key] or false
      end
      for _, name in ipairs(count_names) do
        row[#row + 1] = entry.counts[name] or false
      end
      lines[#lines + 1] = tables.csv_line(row)
    end
  end
  return table.concat(lines)
end

function formats.json(profile)
  local json, document = require "lupe.json", {}
  local count_names, inner_keys = profile.summary.count_names, words("counts", FIGURES)
  local function view_of(entry, keys)
    local own = { counts = json.object(entry.counts, count_names, true) }
    own.with_inner = entry.with_inner and view_of(entry.with_inner, inner_keys)
    return json.in_one_line(json.object(setmetatable(own, { __index = entry }), keys, true))
  end
  for key, value in pairs(profile) do
    document[key] = value
  end
  document.summary = json.object(profile.summary, words(SUMMARY_KEYS))
  for list, own_keys in pairs(KEYS) do
    local keys = words(own_keys, FIGURES)
    table.move({ "counts", list == "loops" and "with_inner" or nil }, 1, 2, #keys + 1, keys)
    document[list] = {}
    for id, entry in ipairs(profile[list]) do
      document[list][id] = view_of(entry, keys)
    end
  end
  return require "lupe.formats.json"(document)
end

function formats.callgrind(profile) return require "lupe.profile.callgrind"(profile) end

return formats

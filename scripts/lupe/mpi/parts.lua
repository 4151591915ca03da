local errors = require "lupe.errors"
local files = require "lupe.files"
local json = require "lupe.json"

---One rank's share of a job's result, from a message or from a file. Ranks and regions repeat the same names and
---formulas thousands of times, so each such **shape** is read only once.
local parts = {}

---@class lupe.RankPart : lupe.RankIdentity
---@field host string
---@field exit? integer
---@field stopped? boolean It was ended because another rank failed.
---@field fault? "aborted"|"unfinished" It asked for the job's end, with `exit`, or ended well without MPI_Finalize.
---@field failure? string Why its program never ran.
---@field hint? string
---@field room? lupe.Room Its answer, if it was asked for its host's room.
---@field machine? table<string, string>
---@field command? string[]
---@field notices? string[]
---@field switched? boolean
---@field origin? string Its file.
---@field entries lupe.PartEntry[]

---@class lupe.PartEntry
---@field shape lupe.Entry Without values.
---@field region? string
---@field parent? string
---@field warnings? string[]
---@field total lupe.Column The one column, if there is just one.
---@field columns lupe.Column[]

local VALUES = { total = true, columns = true, region = true, parent = true, warnings = true }
local NONE = {}
local FIELDS = { "cpu", "gpu", "pid", "tid", "time", "calls", "quality" }

---@param columns lupe.Column[]
---@return lupe.Column?
local function only_column(columns)
  return not columns[2] and columns[1] and not columns[1].gpu and columns[1] or nil
end

---@param entry lupe.Entry
---@param column lupe.Column
---@return any[]
local function pack_column(entry, column)
  local row = {}
  for i, field in ipairs(FIELDS) do
    row[i] = column[field] or false
  end
  for _, name in ipairs(entry.count_names) do
    row[#row + 1] = column.counts[name] or false
  end
  for _, label in ipairs(entry.metric_names) do
    row[#row + 1] = column.metrics[label] or false
  end
  return row
end

---@param shape lupe.Entry
---@param row any[]
---@return lupe.Column
local function unpack_column(shape, row)
  local new, count_names, metric_names = require "table.new", shape.count_names, shape.metric_names
  local counts, metrics, column = new(0, #count_names), new(0, #metric_names), new(0, 8)
  for i = 1, #FIELDS do
    if row[i] then column[FIELDS[i]] = row[i] end
  end
  for i = 1, #count_names do
    counts[count_names[i]] = row[#FIELDS + i] or nil
  end
  for i = 1, #metric_names do
    metrics[metric_names[i]] = row[#FIELDS + #count_names + i] or nil
  end
  column.counts, column.metrics = counts, metrics
  return column
end

---@param result lupe.Result
---@return lupe.RankPart
local function head_of(result)
  local mpi = result.mpi or {}
  return {
    rank = mpi.rank,
    size = mpi.size,
    cpus = mpi.cpus,
    shared = mpi.shared,
    host = result.machine.host or "",
    exit = result.exit,
    machine = result.machine,
    command = result.command,
    notices = result.notices,
    switched = result.switched,
    entries = {},
  }
end

---A rank's result in few bytes.
---@param result lupe.Result
---@return table message
function parts.pack(result)
  local index_of, formulas = {}, {}
  ---@type any
  local message = head_of(result)
  message.shapes = {}
  for i, entry in ipairs(result.results) do
    local labels = entry.group .. "\0" .. table.concat(entry.metric_names, "\0")
    formulas[labels] = not entry.region and entry.formulas or formulas[labels] or entry.formulas
    local shape, rows = { formulas = formulas[labels] }, {}
    for key, value in pairs(entry) do
      if not VALUES[key] then shape[key] = value end
    end
    local text = json.encode(shape):gsub("\n *", "")
    if not index_of[text] then
      message.shapes[#message.shapes + 1], index_of[text] = text, #message.shapes + 1
    end
    for c, column in ipairs(entry.columns) do
      rows[c] = pack_column(entry, column)
    end
    local total = not only_column(entry.columns) and pack_column(entry, entry.total)
    message.entries[i] =
      { index_of[text], entry.region or false, entry.parent or false, entry.warnings or false, total, rows }
  end
  return message
end

---Turns a message into a part.
---@param message table
---@param shapes table<string, lupe.Entry> Those of earlier messages.
---@return lupe.RankPart
function parts.unpack(message, shapes)
  local own = {}
  for i, text in ipairs(message.shapes or {}) do
    shapes[text] = shapes[text] or json.decode(text)
    own[i] = shapes[text]
  end
  message.entries, message.shapes = message.entries or {}, nil
  for i, row in ipairs(message.entries) do
    local shape, columns = own[row[1]], row[6]
    for c = 1, #columns do
      columns[c] = unpack_column(shape, columns[c])
    end
    message.entries[i] = {
      shape = shape,
      region = row[2] or nil,
      parent = row[3] or nil,
      warnings = row[4] or nil,
      total = row[5] and unpack_column(shape, row[5]) or columns[1],
      columns = columns,
    }
  end
  return message
end

---@param shape lupe.Entry
---@param total? lupe.Column
---@param columns lupe.Column[]
---@return lupe.PartEntry
local function entry_of(shape, total, columns)
  total = only_column(columns) or total
  return {
    shape = shape,
    region = shape.region,
    parent = shape.parent,
    warnings = shape.warnings,
    total = total,
    columns = columns,
  }
end

---@param values table
---@param null any
local function keep_numbers(values, null)
  for name, value in pairs(values) do
    if value == null then
      values[name] = nil
    elseif type(value) ~= "number" then
      error "not a number"
    end
  end
end

---Raises an error for all but the plainest column, which leaves the rest to lupe.load.
---@param column table
---@param null any
---@return lupe.Column
local function checked(column, null)
  local counts, metrics, quality = column.counts, column.metrics, column.quality
  column.counts, column.metrics, column.quality = nil, nil, nil
  keep_numbers(column, null)
  keep_numbers(counts, null)
  keep_numbers(metrics, null)
  for _, marks in pairs(quality or NONE) do
    assert(type(marks.running_share or 0) == "number" and type(marks.error or 0) == "number" and next(marks))
  end
  column.counts, column.metrics, column.quality = counts, metrics, quality
  return column
end

-- Where Lupe's own writer breaks its lines. No string can hold these, since JSON escapes a line end.
local RESULTS, ENTRY, ENTRY_END, RESULTS_END = '\n  "results": [', "\n    {", "\n    }", "\n  ]"
local TOTAL, COLUMNS, COLUMNS_END = '\n      "total": ', ',\n      "columns": ', "\n      ]"

---Reads a file that is laid out as Lupe writes it, decoding only its values. For any other it raises an error.
---@param path string
---@param source string
---@param shapes table<string, lupe.Entry>
---@param cjson table
---@return lupe.RankPart
local function read_own_layout(path, source, shapes, cjson)
  local load, entries = require "lupe.load", {}
  local function find(what, from) return (assert(source:find(what, from, true))) end
  local list = find(RESULTS, 1) + #RESULTS
  local at = list
  repeat
    assert(source:sub(at, at + #ENTRY - 1) == ENTRY)
    local total = find(TOTAL, at) + #TOTAL
    local first = find(COLUMNS, total) + #COLUMNS
    local last = source:sub(first, first + 1) == "[]" and first + 1
      or find(COLUMNS_END, first) + #COLUMNS_END - 1
    local stop = find(ENTRY_END, last) + #ENTRY_END
    local before, after = source:sub(at, total - 1), source:sub(last + 1, stop - 1)
    shapes[before] = shapes[before] or {}
    local shape = shapes[before][after]
      or load(
        path,
        '{"format": 1, "machine": {}, "results": [' .. before .. '{"counts": {}}' .. after .. "]}"
      ).results[1]
    shapes[before][after] = shape
    assert(shape.count_names[1] or shape.metric_names[1])
    local columns = cjson.decode(source:sub(first, last))
    for i = 1, #columns do
      checked(columns[i], cjson.null)
    end
    local sum = not only_column(columns)
      and checked(cjson.decode(source:sub(total, first - #COLUMNS - 1)), cjson.null)
    entries[#entries + 1] = entry_of(shape, sum or nil, columns)
    at = stop + 1
  until source:sub(stop, stop) ~= ","
  assert(source:sub(at - 1, at - 2 + #RESULTS_END) == RESULTS_END)
  local part = head_of(load(path, source:sub(1, list - 1) .. source:sub(at - 1)))
  part.entries = entries
  return part
end

---Gives the function that reads one rank's stored result.
---@return fun(path: string): lupe.RankPart
function parts.reader()
  local shapes, cjson = {}, require("cjson").new()
  cjson.decode_invalid_numbers(false)
  return function(path)
    local file = require("lupe.core").system.kind(path) == "file" and files.open(path, "r")
    local size = file and file:read(1) == "{" and file:seek "end"
    local source = file and size and file:seek "set" and file:read(size)
    if file then file:close() end
    local quick, part = pcall(read_own_layout, path, source, shapes, cjson)
    if not quick then
      local result = require "lupe.load"(path)
      part = head_of(result)
      for i, entry in ipairs(result.results) do
        part.entries[i] = entry_of(entry, entry.total, entry.columns)
      end
    end
    if not part.rank then
      errors.raise(
        ("%s is not the result of one MPI rank"):format(path),
        "Only those are merged, as from `mpirun ... lupe perfctr -o out_%r.json ...`."
      )
    end
    part.origin = path
    return part
  end
end

return parts

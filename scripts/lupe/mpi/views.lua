local spread = require "lupe.mpi.spread"
local text = require "lupe.text"

---What the formats add for the result of a job.
local views = {}

local MOST_SIDE_BY_SIDE, MOST_OUTLIERS = 4, 5
local FIELD_LABELS = { time = "Time [s]", calls = "Region calls" }

---The lines about the job in a report's head.
---@param result lupe.Result
---@return [string, string][]
function views.facts(result)
  local job, name_ranks, failed = assert(result.job), require("lupe.mpi.merge").name_ranks, {}
  for _, rank in ipairs(job.ranks) do
    failed[#failed + 1] = (rank.exit or 0) ~= 0 and not rank.stopped and rank.rank or nil
  end
  local facts =
    { { "Job", ("%s on %s"):format(text.counted(job.size, "rank"), text.counted(job.hosts, "host")) } }
  facts[#facts + 1] = failed[1] and { "Failed", name_ranks(failed) }
  facts[#facts + 1] = job.lost[1] and { "No result", name_ranks(job.lost) }
  return facts
end

---@param line lupe.RankSpread
---@param field string
---@return string
local function statistic(line, field)
  local value = line[field]
  if value and field == "imbalance" then return ("%.1f"):format(value) end
  return text.number(value and line.kind == "counts" and value >= 1000 and math.floor(value + 0.5) or value)
end

---The ranks that stand out, the furthest first, each by the value in which it is furthest from the median.
---@param entry lupe.Entry
---@param lines lupe.RankSpread[]
---@return string[] sentences
local function outliers(entry, lines)
  local by_rank, found, columns = {}, {}, {}
  for _, line in ipairs(lines) do
    if line.outliers[1] and not next(columns) then
      for _, column in ipairs(spread.ranks(entry)) do
        columns[column.rank] = column
      end
    end
    for _, rank in ipairs(line.outliers) do
      local value, own =
        spread.value(columns[rank], line), by_rank[rank] or { rank = rank, count = 0, far = -1 }
      local far = line.median ~= 0 and math.abs(value / line.median - 1) or 0
      found[#found + 1], by_rank[rank], own.count = own.count == 0 and own or nil, own, own.count + 1
      if far > own.far * 1.001 then
        own.far, own.line, own.value = far, line, value
      end
    end
  end
  table.sort(found, function(a, b) return a.far > b.far or a.far == b.far and a.rank < b.rank end)
  local sentences = {}
  for i = 1, math.min(#found, MOST_OUTLIERS) do
    local own = found[i]
    sentences[i] = ("Outlier: rank %d on %s, with %s = %s against a median of %s%s."):format(
      own.rank,
      columns[own.rank].host,
      FIELD_LABELS[not own.line.kind and own.line.name] or own.line.name,
      text.number(own.value),
      statistic(own.line, "median"),
      own.count > 1 and (" (and %s)"):format(text.counted(own.count - 1, "more value")) or ""
    )
  end
  sentences[#sentences + 1] = #found > MOST_OUTLIERS
      and ("JSON lists all %d ranks that are outliers."):format(#found)
    or nil
  return sentences
end

---One entry's table: the total, a few ranks, and the statistics over all.
---@param entry lupe.Entry
---@return string[] headings
---@return lupe.TextLine[] lines With no notes yet, and with `field` for the time and the calls.
---@return string[] outliers
function views.table(entry)
  local ranks, spreads = spread.ranks(entry), spread.of(entry)
  local shown, headings, lines = { entry.total }, { "Total" }, {}
  for i, column in ipairs(#ranks > 1 and #ranks <= MOST_SIDE_BY_SIDE and ranks or {}) do
    shown[i + 1], headings[i + 1] = column, text.printable(("%s:%d"):format(column.host, column.rank))
  end
  local fields = #ranks > 1 and spread.fields or {}
  for _, field in ipairs(fields) do
    headings[#headings + 1] = field[2]
  end
  for i, line in ipairs(spreads) do
    local cells = {}
    for c, column in ipairs(shown) do
      local value = spread.value(column, line)
      cells[c] = text.number(value) .. (value and column.quality and column.quality[line.name] and "*" or "")
    end
    for _, field in ipairs(fields) do
      cells[#cells + 1] = statistic(line, field[1])
    end
    lines[i] = {
      name = line.kind and line.name or FIELD_LABELS[line.name],
      field = not line.kind and line.name or nil,
      kind = line.kind or "counts",
      source = line.kind == "counts" and entry.sources[line.name] or "",
      notes = "",
      cells = cells,
    }
  end
  return headings, lines, outliers(entry, spreads)
end

---An entry's statistics as JSON.
---@param entry lupe.Entry
---@return table
function views.json(entry)
  local json, by_name, order = require "lupe.json", {}, {}
  local keys = { "min", "p25", "median", "p75", "max", "mean", "imbalance", "outliers" }
  for i, line in ipairs(spread.of(entry)) do
    order[i], by_name[line.name] = line.name, json.object(line, keys, true)
  end
  return json.object(by_name, order)
end

---The columns, and then the total of each rank that has several.
---@param entry lupe.Entry
---@return lupe.Column[]
function views.columns_and_ranks(entry)
  local list = table.move(entry.columns, 1, #entry.columns, 1, {})
  for _, rank in ipairs(entry.ranks or {}) do
    list[#list + 1] = not (rank.cpu or rank.tid) and rank or nil
  end
  return list
end

---An entry's statistics as lines of CSV.
---@param entry lupe.Entry
---@return string
function views.csv(entry)
  local rows, spreads = {}, spread.of(entry)
  for _, field in ipairs(spread.fields) do
    for _, line in ipairs(spreads) do
      local note = require("lupe.notes").is_translated(entry, line.name) and "translated time" or ""
      local value = line[field[1]]
      rows[#rows + 1] = value and { entry.group, entry.region or "", field[2], line.name, value, "", note }
    end
  end
  return require("lupe.tables").csv(rows)
end

---An entry's statistics for a page.
---@param entry lupe.Entry
---@return string
function views.html(entry)
  local markup, rows = require "lupe.markup", {}
  local headings, lines, sentences = views.table(entry)
  if not headings[2] then return "" end
  for i, line in ipairs(lines) do
    rows[i] = { markup.escape(line.name), unpack(line.cells, 2) }
  end
  for i, sentence in ipairs(sentences) do
    sentences[i] = '<p class="notice">' .. markup.escape(sentence) .. "</p>\n"
  end
  headings[1] = "Over " .. text.counted(#spread.ranks(entry), "rank")
  return markup.table(headings, { rows }) .. table.concat(sentences)
end

return views

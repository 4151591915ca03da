local cpus = require "lupe.cpus"
local sheet = require "lupe.sheet"
local text = require "lupe.text"

-- A benchmark's result in each format, by suffix.

local figure = sheet.figure

---@param unit? number
---@return fun(value: number?): string
local function scaled(unit)
  return function(value) return figure(value, unit) end
end

---Every column that a row may have, in order: its key, its heading, and how it is shown. Some are only for CSV.
local COLUMNS = {
  { "name", "", tostring },
  { "level", "Level", tostring },
  { "from" },
  { "to" },
  { "access" },
  { "width" },
  { "alignment" },
  { "size", "Size", text.bytes },
  { "threads", "Threads", tostring },
  { "stride", "Stride", text.bytes },
  { "bandwidth", "GB/s", scaled(1e9) },
  { "best_bandwidth", "Best", scaled(1e9) },
  { "flop_rate", "GFLOP/s", scaled(1e9) },
  { "best_flop_rate" },
  { "latency", "ns", scaled(1e-9) },
  { "best_latency", "Best", scaled(1e-9) },
  { "per_cycle" },
  { "spread", "Spread", function(share) return ("%.1f%%"):format(100 * share) end },
  { "cycles", "Cycles", scaled() },
  { "instructions_per_cycle", "Instructions/cycle", scaled() },
  { "bytes_per_cycle", "B/cycle", scaled() },
  { "flops_per_cycle", "FLOP/cycle", scaled() },
  { "cycles_per_update", "Cycles/update", scaled() },
  { "clock", "GHz", scaled(1e9) },
  { "clock_source" },
  { "iterations" },
  { "time" },
  { "rounds" },
  { "disturbed" },
  { "brief" },
  { "missing" },
}

---@param result lupe.BenchResult
---@return table[]
local function rows_of(result)
  if result.rows or not (result.workgroups and result.workgroups[2]) then return result.rows or { result } end
  local rows = {}
  for i, group in ipairs(result.workgroups) do
    rows[i] = setmetatable({ name = "CPU " .. cpus.format(group.cpus) }, { __index = group })
  end
  rows[#rows + 1] = setmetatable({ name = "Together" }, { __index = result })
  return rows
end

---@param rows table[]
---@param key string
---@return boolean
local function any(rows, key)
  for _, row in ipairs(rows) do
    if row[key] and row[key] ~= 0 then return true end
  end
  return false
end

---@param rows table[]
---@return lupe.Table
local function plain_table(rows)
  local grid = { header = {}, align = "" }
  for _, column in ipairs(COLUMNS) do
    if column[2] and any(rows, column[1]) then
      table.insert(grid.header, column[2])
      grid.align = grid.align .. ((column[1] == "name" or column[1] == "level") and "l" or "r")
      for r, row in ipairs(rows) do
        grid[r] = grid[r] or {}
        table.insert(grid[r], row[column[1]] and column[3](row[column[1]]) or "-")
      end
    end
  end
  return grid
end

---A table with one cell for each row of the result.
---@param corner string
---@param rows table[]
---@param place fun(row: table): string, string, string The cell's line, its column, and its text.
---@return lupe.Table
local function cross_table(corner, rows, place)
  local grid, lines, columns = { header = { corner } }, {}, {}
  for _, row in ipairs(rows) do
    local line, column, cell = place(row)
    if not lines[line] then
      grid[#grid + 1] = { line }
      lines[line] = grid[#grid]
    end
    if not columns[column] then
      table.insert(grid.header, column)
      columns[column] = #grid.header
    end
    lines[line][columns[column]] = cell
  end
  for _, line in ipairs(grid) do
    for c = 2, #grid.header do
      line[c] = line[c] or ""
    end
  end
  grid.align = "l" .. ("r"):rep(#grid.header - 1)
  return grid
end

---What the figures rest on, and what is missing.
---@param result lupe.BenchResult
---@param with_spread? boolean The tables do not show it.
---@return string[]
local function notes_of(result, with_spread)
  local notes, rounds, disturbed, spreads, source, seen = {}, 0, 0, {}, nil, {}
  for _, row in ipairs(result.rows or { result }) do
    rounds, disturbed = rounds + (row.rounds or 0), disturbed + (row.disturbed or 0)
    spreads[#spreads + 1], source = row.spread, source or row.clock_source
    local note = row.missing and ("%s: %s."):format(row.name or row.width, row.missing)
    if note and not seen[note] then
      notes[#notes + 1], seen[note] = note, true
    end
  end
  notes[#notes + 1] = ("Medians of %s%s. %s"):format(
    text.counted(rounds, "round"),
    result.rows and " in all" or "",
    source and ("Cycles are one core's, from the %s source."):format(source)
      or "The core clock cannot be timed here."
  )
  if with_spread and spreads[1] then
    local middle = require("lupe.bench.timing").median(spreads)
    notes[#notes + 1] = ("The spread is %.1f%% as a rule, and %.1f%% at most."):format(
      100 * middle,
      100 * spreads[#spreads]
    )
  end
  notes[#notes + 1] = any(result.rows or { result }, "brief")
      and "The rounds were so short that the figures include the cost of timing them. Ask for more iterations or time."
    or nil
  notes[#notes + 1] = disturbed > rounds / 10
      and ("The machine is busy: in %d of the rounds a thread lost its CPU."):format(disturbed)
    or nil
  return notes
end

local AXES = { size = "Bytes", threads = "Threads", stride = "Stride [bytes]" }

---@param result lupe.BenchResult
---@return lupe.Plot
local function plot_of(result)
  local rows, axis = rows_of(result), AXES[result.sweep] and result.sweep
  local key = any(rows, "per_cycle") and "per_cycle" or any(rows, "latency") and "latency" or "bandwidth"
  local unit = key == "latency" and 1e-9 or key == "bandwidth" and 1e9 or 1
  local plot = { x = {}, y = {}, marks = {}, x_label = AXES[axis] }
  plot.y_label = key == "latency" and "ns" or key == "bandwidth" and "GB/s" or "Per cycle"
  for i, row in ipairs(rows) do
    plot.y[i] = row[key] and row[key] / unit or false
    plot.x[i] = axis and row[axis]
      or row.from and row.from .. " to " .. row.to
      or row.access and ("%s %s, %s"):format(row.width, row.access, row.alignment)
      or row.level
      or row.name
      or result.test
    if i == 1000 then break end
  end
  for _, plateau in ipairs(result.plateaus or {}) do
    plot.marks[#plot.marks + 1] = plateau.capacity
      and { x = plateau.capacity, label = plateau.level .. " full" }
    plot.marks[#plot.marks + 1] = plateau[key]
      and {
        x = math.sqrt(plateau.from * plateau.to),
        y = plateau[key] / unit,
        label = figure(plateau[key], unit),
      }
  end
  plot.log = axis and axis ~= "threads" and (key == "latency" and "xy" or "x") or nil
  return require "lupe.plot"(plot)
end

---@type table<string, fun(result: lupe.BenchResult): lupe.Table[], string[]>
local special = {}

function special.core_to_core(result)
  local grid = cross_table(
    "One way [ns]",
    result.rows,
    function(row) return "CPU " .. row.from, tostring(row.to), figure(row.latency, 1e-9) end
  )
  return { grid }, notes_of(result, true)
end

function special.access(result)
  local grids = {}
  for i, kind in ipairs { "load", "store" } do
    local rows = {}
    for _, row in ipairs(result.rows) do
      if row.access == kind then rows[#rows + 1] = row end
    end
    grids[i] = cross_table(
      kind:gsub("^.", string.upper) .. "s per cycle",
      rows,
      function(row) return row.width, row.alignment, figure(row.per_cycle) end
    )
  end
  return grids, notes_of(result, true)
end

function special.snippet(result)
  local typed, renamed = result.rows[1], result.rows[2]
  local notes = notes_of(result)
  local meaning = ("Latency is one copy's time when repeated as typed, and throughput with %s in turn."):format(
    text.counted(renamed.register_sets, "set") .. " of registers"
  )
  table.insert(notes, 1, meaning)
  if typed.latency < 1.1 * renamed.latency then
    table.insert(
      notes,
      2,
      "The two agree. Unless each copy reads what the last one wrote, both are throughputs. "
        .. "If they depend on each other through flags, memory or a register that is not named first, both are latencies."
    )
  end
  return { plain_table(result.rows) }, notes
end

---@param result lupe.BenchResult
---@return lupe.Sheet
local function lay_out(result)
  local about = result.snippet
    or result.kernel and result.kernel.summary
    or require("lupe.bench").tests[result.test]
  local content = {
    title = ("%s on CPU %s: %s"):format(
      result.test,
      cpus.format(result.cpus),
      text.shorten(about:gsub("\r?\n", "; "), 100)
    ),
  }
  if special[result.test] and not result.kernel then
    content.tables, content.notes = special[result.test](result)
  else
    content.tables, content.notes = { plain_table(rows_of(result)) }, notes_of(result)
  end
  if result.plateaus then
    local key = result.kernel and "bandwidth" or "latency"
    local grid =
      { header = { "Plateau", "Capacity", "From", "To", result.kernel and "GB/s" or "ns" }, align = "lrrrr" }
    local function bytes(size) return size and text.bytes(size) or "-" end
    for i, plateau in ipairs(result.plateaus) do
      local value = figure(plateau[key], result.kernel and 1e9 or 1e-9)
      grid[i] = { plateau.level, bytes(plateau.capacity), bytes(plateau.from), bytes(plateau.to), value }
    end
    table.insert(content.tables, grid)
  end
  content.plot = AXES[result.sweep] and plot_of(result) or nil
  return content
end

---@param result lupe.BenchResult
---@return table[]
---@return string[]
local function records(result)
  local rows, keys = rows_of(result), {}
  for _, column in ipairs(COLUMNS) do
    for _, row in ipairs(rows) do
      if row[column[1]] and keys[#keys] ~= column[1] then keys[#keys + 1] = column[1] end
    end
  end
  return rows, keys
end

local views = sheet.renderers(lay_out, records)

function views.svg(result) return plot_of(result):svg() end

return views

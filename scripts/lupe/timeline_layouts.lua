local text = require "lupe.text"

---How a timeline is written: a function for each format, which makes a lupe.TimelineLayout.
local layouts = {}

local CELL_WIDTH = 12

---@param seconds? number
---@return number? seconds To the nanosecond.
local function rounded(seconds) return seconds and math.floor(seconds * 1e9 + 0.5) / 1e9 end

---A count keeps every digit. For a real number, the buffer's own 14 digits are plenty and cost a third.
---@param value number
---@return string|number
local function number(value) return value % 1 == 0 and value >= 1e14 and text.exact_number(value) or value end

---@param group lupe.TimelineGroup
---@param interval lupe.Interval
---@return lupe.Column[]
local function columns_of(group, interval)
  return group.by_gpu and interval.folded.devices or interval.folded.columns
end

---@param column lupe.Column
---@return string
local function name_of(column) return column.gpu and "GPU " .. column.gpu or "CPU " .. column.cpu end

---Calls `put` for the total, and for each CPU or GPU if there are several.
---@param group lupe.TimelineGroup
---@param interval lupe.Interval
---@param put fun(column: lupe.Column, is_total: boolean)
local function each_column(group, interval, put)
  local columns = columns_of(group, interval)
  put(interval.folded.total, true)
  for i = 1, #columns > 1 and #columns or 0 do
    put(columns[i], false)
  end
end

---The metrics that can be had, or the counts if there are none. A line has its time already.
---@param group lupe.TimelineGroup
---@return integer[] indices Into its names.
local function shown_of(group)
  local shown = {}
  for n = group.counts + 1, #group.names do
    shown[#shown + 1] = group.possible[n] and group.names[n] ~= "Runtime (RDTSC) [s]" and n or nil
  end
  for n = 1, shown[1] and 0 or group.counts do
    shown[n] = n
  end
  return shown
end

---@type fun(width: integer): table<string, string>
local function cell_formats(width)
  return setmetatable({}, {
    __index = function(formats, conversion)
      formats[conversion] = "  %" .. width .. conversion
      return formats[conversion]
    end,
  })
end

---@return lupe.TimelineLayout
function layouts.txt()
  local cells, line, conversion = {}, nil, text.conversion
  local function start(out, groups, interval)
    local width, split = 0, false
    for _, group in ipairs(groups) do
      width = math.min(math.max(width, #group.name), 60)
      split = split or columns_of(group, interval)[2] ~= nil
    end
    local lead = (#groups > 1 and "  %-" .. width .. "s" or "%.0s") .. (split and "  %5s" or "%.0s")
    line = "%10.4f" .. lead
    for i, group in ipairs(groups) do
      group.wanted, cells[i] = shown_of(group), {}
      out:putf("%10s" .. lead, "Time [s]", group.name, group.by_gpu and "GPU" or "CPU")
      for at, n in ipairs(group.wanted) do
        local heading = text.printable(group.names[n])
        cells[i][at] = cell_formats(math.min(math.max(text.width(heading), CELL_WIDTH), 99))
        out:putf(cells[i][at].s, heading)
      end
      out:put "\n"
    end
  end
  local function sample(out, group, interval, evaluate)
    local columns, values, places, forms =
      columns_of(group, interval), group.values, group.wanted, cells[group.index]
    for i = 0, columns[2] and #columns or 0 do
      local column = columns[i] or interval.folded.total
      evaluate(group, column)
      out:putf(line, interval.at, group.name, i == 0 and "all" or column.gpu or column.cpu)
      for at = 1, #places do
        local value = values[places[at]]
        if group.quality and group.quality[group.names[places[at]]] then
          out:putf(forms[at].s, text.number(value or nil) .. "*")
        else
          out:putf(forms[at][value and conversion(value) or "s"], value or "-")
        end
      end
      out:put "\n"
    end
  end
  return {
    start = start,
    sample = sample,
    finish = function(out, result) out:put("\n", tostring(result), "\n") end,
  }
end

---@param group lupe.TimelineGroup
---@param interval lupe.Interval
---@return string
local function csv_note(group, interval)
  local parts = { interval.folded.time_source == "translated" and "translated time" or nil }
  for _, name in ipairs(group.quality and group.names or {}) do
    local words = require("lupe.notes").quality(group --[[@as lupe.Column]], name)
    parts[#parts + 1] = words and name .. " is " .. words
  end
  return parts[1] and require("lupe.tables").csv_line { table.concat(parts, "; ") } or "\n"
end

---One line for each interval, group and column, and one field for each name of any group.
---@return lupe.TimelineLayout
function layouts.csv()
  local names, places, leads, csv_line = {}, {}, {}, require("lupe.tables").csv_line
  local function start(out, groups)
    local known = {}
    for i, group in ipairs(groups) do
      places[i], leads[i] = {}, "," .. csv_line({ group.name }):sub(1, -2) .. ","
      for n, name in ipairs(group.names) do
        names[#names + 1] = not known[name] and name or nil
        known[name] = known[name] or #names
        places[i][known[name]] = n
      end
    end
    out:put("at,time,group,column,", csv_line(names):sub(1, -2), ",note\n")
  end
  local function sample(out, group, interval, evaluate)
    each_column(group, interval, function(column, is_total)
      evaluate(group, column)
      out:put(rounded(interval.at), ",", rounded(column.time) or "", leads[group.index])
      out:put(is_total and "Total" or name_of(column), ",")
      for field = 1, #names do
        local value = group.values[places[group.index][field]]
        out:put(value and number(value) or "", ",")
      end
      out:put(csv_note(group, interval))
    end)
  end
  return { start = start, sample = sample }
end

---A result of format 1, with the list `timeline` first.
---@return lupe.TimelineLayout
function layouts.json()
  local json, keys, gap = require "lupe.json", {}, "\n"
  local function inline(value) return (json.encode(value):gsub("\n%s*", "")) end
  local function start(out, groups)
    for i, group in ipairs(groups) do
      keys[i] = { group = inline(group.name) }
      for n, name in ipairs(group.names) do
        keys[i][n] = (n > 1 and n ~= group.counts + 1 and ", " or "") .. inline(name) .. ": "
      end
    end
    out:put '{\n  "timeline": ['
  end
  local function put_values(out, group, first, last)
    for n = first, last do
      out:put(keys[group.index][n], group.values[n] and number(group.values[n]) or "null")
    end
  end
  local function put_column(out, group, column, evaluate)
    evaluate(group, column)
    out:put("{", column.cpu and '"cpu": ' .. column.cpu .. ", " or "")
    if column.gpu then out:put('"gpu": ', column.gpu, ", ") end
    out:put('"time": ', rounded(column.time) or "null", ', "counts": {')
    put_values(out, group, 1, group.counts)
    out:put '}, "metrics": {'
    put_values(out, group, group.counts + 1, #group.names)
    out:put("}", group.quality and ', "quality": ' .. inline(group.quality) or "", "}")
  end
  local function sample(out, group, interval, evaluate)
    out:put(gap, '    {"at": ', rounded(interval.at), ', "group": ', keys[group.index].group, ', "total": ')
    put_column(out, group, interval.folded.total, evaluate)
    out:put ', "columns": ['
    for i, column in ipairs(columns_of(group, interval)) do
      put_column(out:put(i > 1 and ", " or ""), group, column, evaluate)
    end
    out:put "]}"
    gap = ",\n"
  end
  local function finish(out, result) out:put("\n  ],", require("lupe.formats").render(result, "json"):sub(2)) end
  return { start = start, sample = sample, finish = finish }
end

---LIKWID's: headings on standard output, and on standard error each metric's value for each CPU.
---@param options { csv?: boolean, outprefix?: string }
---@return lupe.TimelineLayout
function layouts.likwid(options)
  local gap, prefix = options.csv and "," or " ", options.outprefix or ""
  local function first_of(group) return #group.names > group.counts and group.counts + 1 or 1 end
  local function or_total(columns, interval) return columns[1] and columns or { interval.folded.total } end
  local function start(_, groups, interval)
    local cpus = {}
    for i, column in ipairs(or_total(interval.folded.columns, interval)) do
      cpus[i] = column.cpu or "all"
    end
    io.stdout:write(prefix, "# HWThreads: ", table.concat(cpus, "|"), "\n")
    for _, group in ipairs(groups) do
      local kind = #group.names > group.counts and "Metrics" or "Event"
      io.stdout:write(prefix, "# GID|", kind, "Count|CpuCount|Total runtime [s]|")
      io.stdout:write(table.concat(group.names, "|", first_of(group)), "\n")
    end
    io.stdout:flush()
  end
  local function sample(out, group, interval, evaluate)
    local columns, first, cells = or_total(columns_of(group, interval), interval), first_of(group), {}
    for i, column in ipairs(columns) do
      evaluate(group, column)
      for n = first, #group.names do
        cells[(n - first) * #columns + i] = group.values[n] and number(group.values[n]) or "-"
      end
    end
    out:put(prefix, group.index, gap, #group.names - first + 1, gap, #columns, gap, rounded(interval.at), gap)
    out:put(table.concat(cells, gap), "\n")
  end
  return { start = start, sample = sample, stream = io.stderr }
end

return layouts

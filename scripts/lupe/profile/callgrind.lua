-- A profile in Callgrind's format, for KCachegrind and callgrind_annotate. It has no call graph.
local buffer = require "string.buffer"
local quantities = require "lupe.quantities"
local text = require "lupe.text"

local UNKNOWN = "???"

---Gives the function that writes a name once, and then only its number.
---@return fun(name: string): string
local function abbreviator()
  local numbers, count = {}, 0
  return function(name)
    if numbers[name] then return numbers[name] end
    count = count + 1
    numbers[name] = ("(%d)"):format(count)
    return numbers[name] .. " " .. text.printable(name)
  end
end

---@param profile lupe.Profile
---@return string[] names
---@return fun(entry: lupe.ProfileEntry, name: string): number
local function events_of(profile)
  local events = { unpack(profile.summary.count_names) }
  table.insert(events, 2, "flops")
  if profile.summary.program_time then table.insert(events, 1, "time_us") end
  return events,
    function(entry, name)
      if name == "time_us" then return math.floor((entry.time or 0) * 1e6 + 0.5) end
      return name == "flops" and entry.flops or entry.counts[name] or 0
    end
end

local MEANINGS =
  { time_us = { "sampled microseconds on a CPU" }, flops = { "operations in every precision" } }

---@param profile lupe.Profile
---@return string
return function(profile)
  local events, value_of = events_of(profile)
  local body, totals, lines_of = buffer.new(), {}, {}
  local object_name, file_name, function_name = abbreviator(), abbreviator(), abbreviator()
  for _, line in ipairs(profile.lines) do
    lines_of[line.function_id] = lines_of[line.function_id] or {}
    table.insert(lines_of[line.function_id], line)
  end
  for _, entry in ipairs(profile.functions) do
    local library, file = profile.libraries[entry.library_id] or {}, entry.file or UNKNOWN
    body:put("\nob=", object_name(library.path or entry.library), "\nfl=", file_name(file))
    body:put("\nfn=", function_name(entry.name), "\n")
    for _, line in ipairs(lines_of[entry.id] or {}) do
      if (line.file or UNKNOWN) ~= file then
        file = line.file or UNKNOWN
        body:put("fi=", file_name(file), "\n")
      end
      body:put(line.line or 0)
      for i, name in ipairs(events) do
        totals[i] = (totals[i] or 0) + value_of(line, name)
        body:putf(" %d", value_of(line, name))
      end
      body:put "\n"
    end
  end
  local head = buffer.new():put "# callgrind format\nversion: 1\n"
  head:put("creator: lupe-", text.printable(tostring(profile.machine.lupe)), "\n")
  head:put("cmd: ", text.command_line(profile.command or {}), "\npositions: line\n")
  for i, name in ipairs(events) do
    local meaning = MEANINGS[name] or quantities[name]
    if meaning then head:put("event: ", name, " : ", meaning[1], "\n") end
    totals[i] = text.exact_number(totals[i] or 0)
  end
  head:put(
    "events: ",
    text.printable(table.concat(events, " ")),
    "\nsummary: ",
    table.concat(totals, " "),
    "\n"
  )
  return head:put(body):tostring()
end

local lupe = require "lupe"

local LISTS =
  { library = "libraries", ["function"] = "functions", inlined = "inlined", loop = "loops", line = "lines" }

---@param word string
local function lists(word)
  local chosen = {}
  for name in (word:lower() .. ","):gmatch "%s*(.-)%s*," do
    local list = LISTS[name:gsub("ies$", "y"):gsub("s$", "")]
    if not list then return nil, "library, function, inlined, loop or line, joined by commas" end
    chosen[#chosen + 1] = list
  end
  return chosen
end

---@param word string
local function rows(word)
  return word == "all" and math.huge or tonumber(word:match "^[1-9]%d*$" or ""), "a number above 0, or all"
end

---@type lupe.Tool
return {
  summary = "Show where a command's work and time are, by function, loop and line",
  description = [[The command runs once, under the exact source, with its threads and children. Counts and trip
    counts are exact, and time is sampled. Compile with -g to get lines.]],
  usage = "[OPTIONS] COMMAND [ARGUMENTS...]",
  wrapper = true,
  options = {
    {
      "--by",
      value = "LIST",
      convert = lists,
      help = "Show only these: library, function, inlined, loop, line",
    },
    { "-n --top", value = "N", convert = rows, help = "Show this many rows of each table, or all" },
    {
      "-g --group",
      value = "GROUP",
      many = true,
      help = "Add the counts of a group, or of quantities joined by commas",
    },
    { "--machine", value = "FILE", help = "Model the caches of the machine in this file of hwloc's XML" },
    { "-C --pin", value = "LIST", help = "Pin the threads to these CPUs in order" },
    {
      "-o --output",
      value = "FILE",
      help = "Write the report to a .txt, .csv, .json, .html or .callgrind file",
    },
    lupe.formats.options.csv,
    lupe.formats.options.json,
    { "--callgrind", value = "FILE", help = "Also write Callgrind's format, for KCachegrind" },
  },
  examples = {
    { "lupe profile ./a.out", "See the hottest functions, loops and lines." },
    { "lupe profile --by loop -n 30 ./a.out", "See thirty loops." },
    {
      "lupe profile --callgrind callgrind.out ./a.out",
      "Keep the lines for KCachegrind or callgrind_annotate.",
    },
  },
  main = function(options, command, tool)
    if #command == 0 then lupe.options.refuse(tool, "no command is given") end
    local renderers = require "lupe.profile.formats"
    local deliver = lupe.formats.output(options, renderers)
    if options.callgrind then lupe.files.check_writable(options.callgrind) end
    local request = options.group or {}
    request.run, request.cpus, request.wrapper = command, options.pin, true
    request.machine = options.machine
    local profile = lupe.profile(request)
    deliver(profile)
    if options.callgrind then lupe.files.write_or_print(options.callgrind, renderers.callgrind(profile)) end
    return profile.exit
  end,
}

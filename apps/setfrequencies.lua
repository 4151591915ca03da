local lupe = require "lupe"

local function clock(spellings, key, help)
  return { spellings, key = key, value = "GHZ", convert = lupe.frequency.parse, help = help }
end

local function switch(word) return ({ ["0"] = false, ["1"] = true, off = false, on = true })[word:lower()] end

local SETTINGS = { "governor", "frequency", "min", "max", "turbo", "preference", "reset" }
table.move({ "uncore_min", "uncore_max", "uncore_reset" }, 1, 3, #SETTINGS + 1, SETTINGS)

---@type lupe.Tool
return {
  summary = "Show, set and hold the clocks of cores and uncore",
  description = [[Each change is read back, and if one fails all are undone. With a command, the settings last
    for that command only.]],
  usage = "[OPTIONS] [COMMAND [ARGUMENTS...]]",
  wrapper = true,
  options = {
    { "-c --cpus", value = "LIST", help = "The CPUs; the default is all" },
    { "-p --print", help = "Show the settings in force" },
    { "-l --list", help = "List the frequencies" },
    { "-m --governors", help = "List the governors and energy preferences" },
    { "-g --governor", value = "NAME", help = "Set the governor" },
    clock("-f --freq", "frequency", "Fix the frequency: set both limits"),
    clock("-x --min", "min", "Set the lowest frequency"),
    clock("-y --max", "max", "Set the highest frequency"),
    { "-t --turbo", value = "0|1", convert = switch, help = "Turn turbo off or on" },
    { "--epp --preference", value = "NAME", help = "Set the energy preference, by name or from 0 to 255" },
    clock("--umin", "uncore_min", "Set the uncore's lowest frequency"),
    clock("--umax", "uncore_max", "Set the uncore's highest frequency"),
    { "--reset", help = "Set the performance governor and the full range, and turn turbo off" },
    { "--ureset", key = "uncore_reset", help = "Give the uncore its full range" },
    lupe.settings.options.restore,
    lupe.formats.options.json,
    { "-V --verbose", value = "LEVEL" },
  },
  examples = {
    { "lupe setfrequencies -f 2.0 -t 0 -- ./a.out", "Run a program at 2 GHz without turbo." },
    { "lupe setfrequencies -c S0 -g performance", "Change the governor of one socket until --restore." },
  },
  main = function(options, command, tool)
    local wanted = {}
    for _, key in ipairs(SETTINGS) do
      wanted[key] = options[key]
    end
    local changing = next(wanted) ~= nil
    if options.restore then
      return lupe.settings.answer_restore("setfrequencies", options, changing or command[1])
    end
    if command[1] and not changing then
      lupe.errors.raise "a command is given, but no setting to hold for it"
    end
    wanted.cpus = options.cpus and lupe.cpus(options.cpus, { logical = tool.likwid })
    local views = require "lupe.frequency.views"
    local deliver = lupe.formats.output(options, { txt = views.txt, json = views.json })
    local function show() deliver(lupe.frequency.read(wanted.cpus)) end
    if command[1] then
      local shows = options.print or options.list or options.governors or options.json
      return lupe.settings.run("setfrequencies", lupe.frequency.changes(wanted), command, shows and show)
    end
    if changing then lupe.frequency.set(wanted) end
    options.print = options.print or not (changing or options.list or options.governors)
    show()
  end,
}

local lupe = require "lupe"

local DEFAULT_SECONDS = 2

local function socket_list(word)
  local ok, list = pcall(lupe.cpus.numbers, (word:gsub("[Ss]", "")))
  return ok and list or nil, "socket numbers, such as 0,1"
end

---With -p, the ENERGY group adds the clock and the cycles per instruction.
local function count(options, command)
  if options.sockets or options.gpus or options.info or options.temperatures or options.fahrenheit then
    lupe.errors.raise("-p goes only with a command or -s", "`lupe perfctr -g ENERGY` has more options.")
  end
  local deliver = lupe.formats.output(options)
  local seconds = not command[1] and (options.seconds or DEFAULT_SECONDS) or nil
  local result = lupe.measure { "ENERGY", run = command[1] and command, seconds = seconds, wrapper = true }
  deliver(result)
  return result.exit
end

---@type lupe.Tool
return {
  summary = "Measure energy and power by socket, domain and GPU",
  description = [[It measures while a command runs, or for a span of time. The values include all that runs on the
    machine.]],
  usage = "[OPTIONS] [COMMAND [ARGUMENTS...]]",
  wrapper = true,
  options = {
    {
      "-s --seconds",
      value = "TIME",
      convert = lupe.options.duration,
      help = "Measure for so long; the default is 2s",
    },
    { "-c --sockets", value = "LIST", convert = socket_list, help = "The sockets; the default is all" },
    { "-G --gpus", value = "LIST", help = "The GPUs; the default is all" },
    { "-i --info", help = "Show clock ranges, turbo steps and power limits" },
    { "-t --temperatures", help = "Show the temperatures" },
    { "-f --fahrenheit", help = "Show them in Fahrenheit" },
    { "-p --perfctr", help = "Measure the group ENERGY, which adds the clock and CPI" },
    { "-o --output", value = "FILE", help = "Write the report to a .txt or .json file" },
    lupe.formats.options.json,
    { "-M --mode", value = "MODE" },
    { "-V --verbose", value = "LEVEL" },
  },
  examples = {
    { "lupe powermeter ./a.out", "Measure the energy that a program's run takes." },
    { "lupe powermeter -c 1 -s 500ms", "Measure the second socket for half a second." },
  },
  main = function(options, command)
    if command[1] and options.seconds then lupe.errors.raise "-s and a command exclude each other" end
    if options.perfctr then return count(options, command) end
    local views = require "lupe.power.views"
    local deliver = lupe.formats.output(options, { txt = views.txt, json = views.json })
    local parts, warm =
      { sockets = options.sockets, gpus = options.gpus }, options.temperatures or options.fahrenheit
    local report = { limits = options.info and lupe.power.limits(parts) }
    report.temperatures = warm and lupe.power.temperatures(parts) -- so that a run does not end in its error
    if not (command[1] or options.seconds) and (options.info or warm) then return deliver(report) end
    parts.run, parts.wrapper = command[1] and command, true
    parts.seconds = not command[1] and (options.seconds or DEFAULT_SECONDS) or nil
    report.measured = lupe.power.measure(parts)
    report.temperatures = warm and lupe.power.temperatures(parts)
    local status = report.measured.exit or 0
    for _, domain in ipairs(report.measured.domains) do
      if domain.energy then
        deliver(report)
        return status
      end
    end
    local reason = report.measured.domains[1].missing
    lupe.errors.raise(
      "no domain gave any energy: " .. reason,
      nil,
      { status = status ~= 0 and status or nil }
    )
  end,
}

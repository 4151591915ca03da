-- Inside the emulated machine: runs Lupe, and prints one line with the case's name, status and output, as JSON.
local lupe = require "lupe"

-- `program` are words that take the place of lupe.
return function(name, words, program)
  local argv = { unpack(program or { "/lupe/bin/lupe" }) }
  local env = { PATH = "/lupe/bin:/usr/bin:/bin", HOME = "/tmp" }
  local launch = lupe.command.resolve(table.move(words, 1, #words, #argv + 1, argv), env)
  launch.stdout, launch.stderr = assert(io.open("/out", "w")), assert(io.open("/err", "w"))
  local status = lupe.command.run(launch).status
  local record = { name = name, status = status, out = lupe.files.read "/out", err = lupe.files.read "/err" }
  print("CASE " .. lupe.json.encode(record):gsub("\n%s*", " "))
end

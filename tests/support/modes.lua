-- What the specs of live measurements share.
local cjson = require "cjson"
local now = require("lupe.core").system.now
local support = require "support"

local modes = {
  LOAD = support.program "os_load", -- two tasks, each with twice its faults, its sleeps and its milliseconds
  DENIED = { through = { support.program "deny_perf" } },
}

function modes.between(low, value, high)
  assert(
    type(value) == "number" and low <= value and value <= high,
    ("%s is not in %g..%g"):format(value, low, high)
  )
end

function modes.lines(text)
  local list = {}
  for line in text:gmatch "[^\n]+" do
    list[#list + 1] = line
  end
  return list
end

function modes.sum(timeline, name)
  local total = 0
  for _, sample in ipairs(timeline) do
    total = total + sample.total.counts[name]
  end
  return total
end

-- The machine may be busy, so a script waits for events, and never for a time. It has FIFOs named go and done.
local WAITS = [[
# Until a process sleeps.
asleep() { until read -r _ _ state _ </proc/$1/stat && [ $state = S ]; do sleep 0.01; done; }
# Until a Lupe with no command has taken over its signals, has begun, and waits.
counting() { until ls -l /proc/$1/fd 2>/dev/null | grep -q eventfd; do sleep 0.01; done; asleep $1; }
# Until the file `out` has so many more lines. It starts no process, which would fault.
count_lines() { lines=0; while read -r _; do lines=$((lines + 1)); done <out; }
more() { count_lines; goal=$((lines + $1)); while [ $lines -lt $goal ]; do count_lines; done; }
]]
local waits = support.write(support.folder() .. "/waits.sh", WAITS)

-- Runs a script whose $0 is Lupe. Returns the run, with the `time` that it took, and the text of the file `out`.
function modes.shell(script, ...)
  local folder, start = support.folder(), now()
  local argv = { "sh", "-c", 'mkfifo go done; . "$WAITS"; ' .. script, support.lupe_path, ... }
  local run = support.run(argv, { cwd = folder, env = { WAITS = waits, LOAD = modes.LOAD } })
  run.time = now() - start
  return run, support.read(folder .. "/out")
end

-- Runs `lupe perfctr ARGUMENTS --json` on a script, which sees the report grow in `out`.
function modes.watched(arguments, script, through)
  local run, out = modes.shell(
    ('%s "$0" perfctr %s --json sh -c "$1" >out'):format(through or "", arguments),
    '. "$WAITS"; ' .. script
  )
  assert(out ~= "", run.err)
  return cjson.decode(out), run
end

return modes

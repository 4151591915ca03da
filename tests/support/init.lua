-- What the specs share: running programs, scratch folders, and reading errors.
local lfs = require "lfs"

local support = {}

support.root = lfs.currentdir()
support.lupe_path = support.root .. "/build/bin/lupe"

function support.quote(word) return "'" .. tostring(word):gsub("'", "'\\''") .. "'" end

function support.words(line)
  local list = {}
  for word in line:gmatch "%S+" do
    list[#list + 1] = word
  end
  return list
end

-- One field of each entry of a list.
function support.column(list, key)
  local values = {}
  for i, entry in ipairs(list) do
    values[i] = entry[key]
  end
  return values
end

function support.read(path)
  local file = io.open(path, "rb")
  if not file then return nil end
  local text = file:read "*a"
  file:close()
  return text
end

-- Makes the file's folders too.
function support.write(path, text)
  os.execute("mkdir -p " .. support.quote(path:match "^(.*)/"))
  local file = assert(io.open(path, "wb"))
  file:write(text)
  file:close()
  return path
end

local scratch = io.popen("mktemp -d"):read "*l"
os.execute("chmod 755 " .. support.quote(scratch))
support.sweeper = newproxy(true)
getmetatable(support.sweeper).__gc = function() os.execute("rm -rf " .. support.quote(scratch)) end

-- A new empty folder that anyone may write to. It is removed when the tests end.
local folders = 0
function support.folder()
  folders = folders + 1
  local path = scratch .. "/" .. folders
  os.execute("mkdir -m 1777 " .. support.quote(path))
  return path
end

-- Runs an argument vector, away from the user's own configuration. Options: env, stdin (text), cwd and
-- timeout (seconds). Returns { status, out, err }.
function support.run(argv, options)
  options = options or {}
  local words = { "env -u LUPE_PATH -u OMP_NUM_THREADS" }
  local env = { XDG_CONFIG_HOME = scratch .. "/config", XDG_STATE_HOME = scratch .. "/state" }
  env.XDG_CACHE_HOME = scratch .. "/cache"
  for name, value in pairs(options.env or {}) do
    env[name] = value
  end
  for name, value in pairs(env) do
    words[#words + 1] = support.quote(name .. "=" .. value)
  end
  words[#words + 1] = "timeout -s KILL " .. (options.timeout or 120)
  for _, word in ipairs(argv) do
    words[#words + 1] = support.quote(word)
  end
  local input = options.stdin and support.write(scratch .. "/in", options.stdin) or "/dev/null"
  local line = ("cd %s && %s <%s >%s/out 2>%s/err"):format(
    support.quote(options.cwd or support.root),
    table.concat(words, " "),
    input,
    scratch,
    scratch
  )
  local status = os.execute(line)
  return {
    status = status % 256 == 0 and status / 256 or 128 + status % 128,
    out = support.read(scratch .. "/out"),
    err = support.read(scratch .. "/err"),
  }
end

-- Runs `lupe ARGUMENTS`. options.through is a list of words to put before it, and options.tree another build.
function support.lupe(arguments, options)
  local argv = { unpack(options and options.through or {}) }
  argv[#argv + 1] = options and options.tree and options.tree .. "/bin/lupe" or support.lupe_path
  for _, word in ipairs(arguments) do
    argv[#argv + 1] = word
  end
  return support.run(argv, options)
end

-- Runs `lupe perfctr -o FILE.json ARGUMENTS`. Returns the decoded document, and the run.
function support.perfctr(arguments, options)
  local file = support.folder() .. "/result.json"
  local run = support.lupe({ "perfctr", "-o", file, unpack(arguments) }, options)
  return require("cjson").decode((assert(support.read(file), run.err))), run
end

-- Runs Lua code under `lupe -e`, and returns what it printed. It must succeed.
function support.lua(code, options)
  local run = support.lupe({ "-e", code }, options)
  assert(run.status == 0, run.err)
  return run.out, run
end

-- How many rounds a seeded test makes. `make test-system` asks for more.
function support.rounds(quick) return quick * tonumber(os.getenv "LUPE_TEST_EFFORT" or 1) end

function support.program(name) return support.root .. "/build/tests/programs/" .. name end

-- Shell code for a command under Lupe. It waits until Lupe's "main" thread, which takes samples, or each of the
-- "others", which read sensors, has woken so often.
function support.await_wakeups(threads, count)
  return ("%s $PPID %s %d;"):format(support.quote(support.program "await_wakeups"), threads, count)
end

function support.likwid(name) return support.root .. "/build/lib/lupe/likwid/bin/likwid-" .. name end

-- The first two CPUs that the tests may use. The second is nil on a machine with one.
function support.two_cpus() return unpack(require("lupe.pin").allowed(), 1, 2) end

-- Words that run a command as an ordinary user, and a copy of the tree that this user can read.
local public_tree
function support.ordinary_user()
  if lfs.attributes(scratch, "uid") ~= 0 then return {}, support.root .. "/build" end
  if not public_tree then
    public_tree = support.folder()
    local copy = 'cp -RLp bin lib share "$0" && cp -Rp --parents tests/programs "$0" && chmod -R a+rX "$0"'
    assert(support.run({ "sh", "-c", copy, public_tree }, { cwd = support.root .. "/build" }).status == 0)
  end
  return { "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups" }, public_tree
end

-- The text of the error that fn raises.
function support.failure(fn, ...)
  local ok, problem = pcall(fn, ...)
  assert(not ok, "expected an error")
  return tostring(problem)
end

function support.contains(text, part)
  if not text:find(part, 1, true) then error(("expected %q in:\n%s"):format(part, text), 2) end
end

-- What the kernel has accounted to this process ("self") or to its ended "children".
function support.usage(whose)
  local ffi = require "ffi"
  pcall(ffi.cdef, 'int usage_in_words(int, long *) asm("getrusage");')
  local words = ffi.new "long[18]"
  assert(ffi.C.usage_in_words(whose == "self" and 0 or -1, words) == 0)
  return {
    cpu_time = tonumber(words[0] + words[2]) + tonumber(words[1] + words[3]) / 1e6,
    faults = tonumber(words[8] + words[9]),
    sleeps = tonumber(words[16]),
  }
end

-- The seconds that fn takes, which no time inside it can exceed, and what it returns.
function support.timed(fn, ...)
  local now = require("lupe.core").system.now
  local start = now()
  local function finish(...) return now() - start, ... end
  return finish(fn(...))
end

-- For the few checks of a proportion in wall time or in samples, which a stall of the machine spoils. A fault of
-- Lupe's spoils every attempt.
function support.undisturbed(check)
  return function()
    for _ = 1, 9 do
      if pcall(check) then return end
    end
    check()
  end
end

function support.between(least, value, most)
  if not (least <= value and value <= most) then
    error(("expected from %.15g to %.15g, and got %.15g"):format(least, most, value), 2)
  end
end

return support

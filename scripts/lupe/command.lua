local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"

---Finds and runs a command as a shell would, but with no shell in between.
local command = {}

---What is about to be started.
---@class lupe.Launch : lupe.core.ProcessRequest
---@field env table<string, string|false> Changes to the environment; false removes a variable.

local ENOENT, EINVAL, SIGINT = 2, 22, 2
local NOT_EXECUTABLE, NOT_FOUND = 126, 127
local GRACE = 0.5 -- seconds that an interrupted command gets to end by itself

---@param path string
---@return boolean?
---@return string? problem
---@return integer? errno
local function is_executable(path)
  local kind, problem, errno = core.system.kind(path)
  if not kind then return nil, problem, errno end
  if kind == "folder" then return nil, "it is a folder" end
  return core.system.may(path, "execute")
end

---What to say of a name that only a shell would understand.
---@param name string
---@return string?
local function shell_hint(name)
  if name:find "^[%a_][%w_]*=" then return "No shell sets variables here: write `env NAME=VALUE PROGRAM`." end
  return name:find " " and "Give the program and each argument as a word of its own: no shell splits them."
end

---@param name string
---@param problem? string
---@param errno? integer
local function cannot_run(name, problem, errno)
  local hint = errno == ENOENT
      and (files.exists(name) and "The interpreter or loader that it names is missing." or shell_hint(name))
    or nil
  errors.raise(
    ("cannot run %s: %s"):format(name, problem),
    hint,
    { status = errno == ENOENT and NOT_FOUND or NOT_EXECUTABLE }
  )
end

---@param launch lupe.Launch
---@param problem? string
---@param errno? integer
local function cannot_start(launch, problem, errno)
  if errno ~= EINVAL or not launch.cpus then return cannot_run(launch.path, problem, errno) end
  errors.raise(
    ("cannot run on CPU %s: the kernel does not offer it"):format(require("lupe.cpus").format(launch.cpus)),
    "LUPE_SYSROOT or an HWLOC_ variable may describe another machine."
  )
end

---@param name string
---@param search string
---@return string
local function find(name, search)
  if name:find "/" then
    local found, problem, errno = is_executable(name)
    if not found then cannot_run(name, problem, errno) end
    return name
  end
  local refused
  for folder in (search .. ":"):gmatch "(.-):" do
    local path = (folder == "" and "." or folder) .. "/" .. name
    if core.system.kind(path) == "file" then
      if is_executable(path) then return path end
      refused = refused or path
    end
  end
  if refused then cannot_run(refused, "Permission denied") end
  local hint = core.system.kind(name) == "file" and ("Write ./%s for the file in this folder."):format(name)
    or shell_hint(name)
  return errors.raise(("%s: command not found"):format(name), hint or nil, { status = NOT_FOUND })
end

---@param value any
---@param what string A format that names the value, with `key`.
---@param key string|integer
---@return string
local function as_word(value, what, key)
  if type(value) == "number" then return require("lupe.text").exact_number(value) end
  if type(value) ~= "string" then errors.raise(("%s is a %s"):format(what:format(key), type(value))) end
  if value:find "%z" then errors.raise(what:format(key) .. " holds a zero byte") end
  return value
end

---Finds a command along PATH. If it cannot, the error's status is 126 or 127, as in a shell.
---@param words (string|number)[] The program and its arguments.
---@param env? table<string, string|number|false> Changes to the environment; false removes a variable.
---@return lupe.Launch
function command.resolve(words, env)
  local launch = { argv = {}, env = {} }
  for i = 1, table.maxn(words) do
    launch.argv[i] = as_word(words[i], "word %d of the command", i)
  end
  if #launch.argv == 0 then errors.raise "no command is given" end
  for name, value in pairs(env or {}) do
    if type(name) ~= "string" or not name:find "^[^=%z]+$" then
      errors.raise("the environment is a table of names and values", 'An example is { LC_ALL = "C" }.')
    end
    launch.env[name] = value and as_word(value, "the variable %s", name)
  end
  launch.path = find(launch.argv[1], launch.env.PATH or os.getenv "PATH" or "/usr/local/bin:/usr/bin:/bin")
  -- POSIX has sh run a text file that names no interpreter.
  local head = files.read(launch.path, 80)
  if head and not head:find "^#!" and not head:find "^[^\n]*%z" then
    launch.argv[1] = launch.path
    table.insert(launch.argv, 1, "/bin/sh")
    launch.path = "/bin/sh"
  end
  return launch
end

---Whether a program is a 64-bit ELF file that names no dynamic loader.
---@param path string
---@return boolean
function command.is_static(path)
  local head = files.read(path, 4096) or ""
  local function short(at) return (head:byte(at + 1) or 0) + 256 * (head:byte(at + 2) or 0) end
  if head:sub(1, 6) ~= "\127ELF\2\1" then return false end
  local PT_INTERP, table_start, entry_size, entries = 3, short(32), short(54), short(56)
  for entry = 0, entries - 1 do
    if short(table_start + entry * entry_size) == PT_INTERP then return false end
  end
  return true
end

---@class lupe.RunOptions
---@field attach? fun(pid: integer) Called while the child is held before its exec.
---@field started? fun(moment: number) Called once the command runs, with the moment from which its time counts.
---@field poll? fun(interruption?: integer): number? Called while the command runs. It may return the seconds until its next call.
---@field every? number Seconds between calls of `poll`.
---@field wrapper? boolean Leave it to the command what Ctrl-C or SIGTERM does, and return its outcome.

---@param child lupe.core.Process
---@param options lupe.RunOptions
---@return lupe.Outcome
local function await(child, options)
  local interruption, pause
  while true do
    local outcome, signal = child:wait(pause or options.every)
    interruption = signal or interruption
    if signal and not options.wrapper then
      outcome = outcome or child:wait(GRACE)
      child:kill()
      outcome = outcome or child:wait()
    end
    if outcome then
      outcome.interruption = interruption
      return outcome
    end
    if options.poll then pause = options.poll(interruption) end
  end
end

---Does what a signal that was kept during a wait asks for: SIGINT raises an error, and others end Lupe.
---@param signal? integer
function command.obey(signal)
  if not signal then return end
  if signal ~= SIGINT then core.process.raise(signal) end
  errors.interrupt(signal)
end

---Runs a command to its end. Signals sent to Lupe reach it. Unless Lupe is its wrapper, Ctrl-C also ends the
---command and all that it started, and raises an error; SIGTERM, SIGHUP and SIGQUIT do so and then end Lupe.
---
---```lua
---print(lupe.command.run(lupe.command.resolve { "sh", "-c", "exit 3" }).status)
---```
---@param launch lupe.Launch
---@param options? lupe.RunOptions
---@return lupe.Outcome
function command.run(launch, options)
  options = options or {}
  launch.gatekeeper = core.tally.translated_kinds() and core.prefix .. "/lib/lupe/lupe-gate"
  launch.hold, launch.witnessed = (options.attach or launch.gatekeeper) ~= nil, options.wrapper
  local child, problem, errno = core.process.start(launch)
  if not child then cannot_start(launch, problem, errno) end
  ---@cast child -?
  local outcome = errors.ensure(function()
    if options.attach then options.attach(child:pid()) end
    local started, failure, code = child:release()
    if not started then cannot_start(launch, failure, code) end
    if options.started then options.started(child:started()) end
    return await(child, options)
  end, function() child:close() end)
  if not options.wrapper then command.obey(outcome.interruption) end
  return outcome
end

---Waits with no command. Signals act as they do in `run`; for a wrapper they only end the wait.
---@param seconds number
---@param options? { wrapper?: boolean }
---@return integer? signal
function command.idle(seconds, options)
  local vigil = errors.must("watch for signals", core.vigil.open())
  local _, signal = vigil:wait(seconds)
  vigil:close()
  if not (options and options.wrapper) then command.obey(signal) end
  return signal
end

---Turns this process into the command. It returns only by raising an error.
---@param launch lupe.Launch
function command.replace(launch)
  if launch.cpus then require("lupe.pin").thread(launch.cpus) end
  local _, problem, errno = core.process.replace(launch)
  cannot_run(launch.path, problem, errno)
end

return command

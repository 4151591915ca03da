local core = require "lupe.core"
local errors = require "lupe.errors"
local launcher = require "lupe.usage"
local options = require "lupe.options"

local FAILURE, WRAPPER_FAILURE = 1, 125
local TOOL_HOT_LOOP = "hotloop=5000" -- most runs of a tool are over before compiled code would pay

---What is running, for the message and the status of a failure.
local running = { command = "lupe" }

---@param tool lupe.Tool
---@param values table<string, any>
---@return boolean answered
local function answer_common_options(tool, values)
  if values.help then
    io.stdout:write(options.help(tool))
  elseif values.version and tool.likwid then
    local version = require("lupe.likwid").version
    io.stdout:write(("%s -- Version %s (commit: lupe-%s)\n"):format(tool.command, version, core.version))
  elseif values.version then
    io.stdout:write("lupe ", core.version, "\n")
  end
  return values.help or values.version
end

---@param name string
---@param words string[]
---@param called_as? string A LIKWID name.
---@return integer?
local function run_tool(name, words, called_as)
  jit.opt.start(TOOL_HOT_LOOP)
  local tool = require("lupe.tools").load(name)
  if called_as then require("lupe.likwid").adopt(tool, name, called_as) end
  running = tool
  local values, operands = options.parse(tool, words)
  if answer_common_options(tool, values) then return 0 end
  return tool.main(values, operands, tool)
end

---@param name string
---@param argv string[]
local function enter_source(name, argv)
  local source = require("lupe.sources").find(name)
  if not source.reexecute or not source.active then
    errors.raise(
      ("the %s source does not translate"):format(name),
      ("Give it to a measurement: source = %q."):format(name)
    )
  elseif not source.active { in_process = true } then
    source.reexecute(core.prefix .. "/bin/lupe", { argv[0], unpack(argv) })
  end
end

---@param chunk? function
---@param problem? string
---@return function
local function compiled(chunk, problem) return chunk or error(problem, 0) end

---The last resort of `require` in the user's own code.
---@param name string
---@return function|string
local function search_current_folder(name)
  local path, tried = package.searchpath(name, "./?.lua")
  if path then require("lupe.trust").check(path, "Keep it where only root can write.") end
  return path and require("lupe.paths").compile(path) or tried or ""
end

---@param argv string[] From index 0.
---@return integer?
local function run(argv)
  local called_as = argv[0]:match "likwid%-[^/]+$"
  if called_as then return run_tool(called_as:sub(8):lower(), { unpack(argv) }, called_as) end
  local values, operands = options.parse(launcher, argv)
  if operands[1] == "help" and operands[2] then return run_tool(operands[2], { "--help" }) end
  values.help = values.help or operands[1] == "help"
  if answer_common_options(launcher, values) then
    if not values.help then return 0 end
    io.stdout:write(
      "\nTools:\n  ",
      (require("lupe.tables").text(require("lupe.tools").summaries()):gsub("\n(.)", "\n  %1"))
    )
    return 0
  end
  if values.source then enter_source(values.source, argv) end
  local first = not values.execute and table.remove(operands, 1)
  if first and not first:find "/" and not first:find "%.lua$" then return run_tool(first, operands) end

  table.insert(package.loaders, search_current_folder)
  _G.arg, operands[0] = operands, first or argv[0]
  for i, code in ipairs(values.execute or {}) do
    local name = i == 1 and "=(command line)" or ("=(command line %d)"):format(i)
    require("lupe.chunks")[name] = code
    compiled(loadstring(code, name))(unpack(operands))
  end
  if first then require("lupe.paths").compile(first)(unpack(operands)) end
  if values.interactive or not (first or values.execute) then return require("lupe.prompt").run() end
end

---@param problem any
---@return any
local function add_traceback(problem)
  if not os.getenv "LUPE_DEBUG" then return problem end
  return debug.traceback(tostring(problem), 2)
end

---Runs a command line. This is the one place that prints an error.
---@param argv string[] From index 0.
---@return integer status
return function(argv)
  if core.system.is_root() then -- after the preloads and the library's own modules
    table.insert(package.loaders, 3, function(name) require("lupe.trust").check_module(name) end)
  end
  _G.lupe = require "lupe"
  errors.expect_interruptions()
  local ok, outcome = xpcall(run, add_traceback, argv)
  local flushed, problem = core.system.flush_output()
  local status = type(outcome) == "number" and outcome or 0
  -- A wrapper has closed what it opened, and freeing its heap would show in a short run.
  if ok and flushed and running.wrapper then os.exit(status) end
  if ok and flushed then return status end
  ---@type any
  local failure = ok and "cannot write to standard output: " .. tostring(problem) or outcome
  io.stderr:write(running.command, ": ", tostring(failure), "\n")
  status = running.failure or running.wrapper and not running.likwid and WRAPPER_FAILURE or FAILURE
  return errors.is(failure) and failure.status or status
end

local chunks = require "lupe.chunks"
local core = require "lupe.core"
local errors = require "lupe.errors"
local reference = require "lupe.reference"
local show = require "lupe.show"

---The Lua prompt. From a terminal it edits lines; from a pipe it prints values and nothing else.
local prompt = {}

local MAX_ROWS = 200

---@class lupe.Prompt
---@field lines string[] The input that is not yet a whole chunk.
---@field count integer Of the chunks so far.
---@field terminal boolean
---@field remember fun(entry: string) Called before the entry runs, since it may end the process.
---@field failed? boolean
---@field done? boolean

---Gives the prompt `help`, and the library's members under their bare names.
local function preload()
  local lupe = require "lupe"
  local members = reference.members()
  local function help(...) io.stdout:write(require("lupe.help").text(...), "\n") end
  setmetatable(
    _G,
    { __index = function(_, name) return name == "help" and help or members[name] and lupe[name] or nil end }
  )
end

---A `local` at the top would end with its line, so it declares a global instead.
---@param source string
---@return string
local function without_local(source)
  if source:find "^%s*local%s+function%s" or source:find "^%s*local%s+[%w_,%s]+=" then
    return (source:gsub("local", "", 1))
  end
  return source
end

local STATEMENT_WORDS = " break do for function goto if local repeat return while "

---Tries the input as an expression, and then as statements.
---@param self lupe.Prompt
---@return function? chunk
---@return string? problem Neither is given while the input is unfinished.
local function compile(self)
  local source, name = without_local(table.concat(self.lines, "\n")), ("=input %d"):format(self.count + 1)
  local expression, not_expression = loadstring("return " .. source, name)
  local statement, not_statement = loadstring(source, name)
  chunks[name] = source
  if expression or statement then return expression or statement end
  ---@cast not_expression string
  ---@cast not_statement string
  -- If a whole expression was followed by more, as in an assignment, then statements were meant.
  local first_word = " " .. source:match "^%s*([%w_]*)" .. " "
  local statements = not_expression:find "'<eof>' expected" or STATEMENT_WORDS:find(first_word, 1, true)
  local problem = (statements or source:find "^%s*%-%-") and not_statement or not_expression
  local unfinished = problem:find "near '<eof>'$"
    and not problem:find "unfinished string"
    and not problem:find "'=' expected"
  return nil, not unfinished and problem or nil
end

---@param self lupe.Prompt
---@param ... any
local function print_values(self, ...)
  local texts, joint = {}, "\t"
  for i = 1, select("#", ...) do
    texts[i] = show.text((select(i, ...)), self.terminal and MAX_ROWS or nil)
    if texts[i]:find "\n" then joint = "\n" end
  end
  if #texts == 0 then return end
  if ... ~= nil then rawset(_G, "_", (...)) end
  io.stdout:write(table.concat(texts, joint), "\n")
end

---Adds the nearest name to Lua's message about one that is nil.
---@param problem any
---@return string
local function describe(problem)
  local message = tostring(problem)
  local kind, name = message:match "attempt to %a+ (%a+) '([%w_]+)' %(a nil value%)$"
  if kind ~= "global" and kind ~= "field" then return message end
  local text = require "lupe.text"
  local nearest = text.nearest(
    name,
    kind == "global" and require("lupe.completion").globals() or text.keys(reference.members())
  )
  return nearest and nearest ~= name and ("%s\n  Did you mean %s?"):format(message, nearest) or message
end

---@param self lupe.Prompt
---@param problem any
local function report(self, problem)
  self.failed = true
  io.stdout:flush()
  local message = describe(problem)
  io.stderr:write(message == "interrupted" and "\n" or "", message, "\n")
  collectgarbage() -- ends any command that the error has cut loose
end

---@param self lupe.Prompt
---@param work function
local function attempt(self, work)
  local ok, problem
  errors.expect_interruptions()
  if self.terminal then
    ok, problem = core.interrupt.call(errors.interrupt, work)
  else
    ok, problem = pcall(work)
    self.done = errors.is(problem) and problem.cause == "interrupted" -- as a script would end
  end
  if not ok then report(self, problem) end
  io.stdout:flush()
end

---Takes one line, and runs the input if it is whole.
---@param self lupe.Prompt
---@param line string
local function feed(self, line)
  line = line:gsub("^\239\187\191", ""):gsub("\r$", "")
  if #self.lines == 0 then
    local word = line:match "^%s*(.-)%s*$"
    local topic = word:match "^%?%s*(.*)" or word:match "^([%w_.:]+)%?$" or word == "help" and ""
    self.done = (word == "exit" or word == "quit") and rawget(_G, word) == nil
    if topic then
      self.remember(line)
      attempt(self, function() io.stdout:write(require("lupe.help").of_words(topic), "\n") end)
    end
    if topic or self.done or word == "" or word:find "^#!" then return end
  end
  table.insert(self.lines, line)
  local chunk, problem = compile(self)
  if not chunk and not problem then return end
  self.remember(table.concat(self.lines, "\n"))
  self.lines, self.count = {}, self.count + 1
  if not chunk then return report(self, problem) end
  attempt(self, function() print_values(self, chunk()) end)
end

---Tells the Ctrl-C handler where the compiled loops are.
local function watch_compiler()
  ---@type table, table
  local compiler, util = jit, require "jit.util"
  compiler.attach(function(event, trace)
    if event == "flush" then core.interrupt.forget_loops() end
    if event ~= "stop" or util.traceinfo(trace).linktype ~= "loop" or jit.arch ~= "x64" then return end
    local code, address, head = util.tracemc(trace)
    core.interrupt.note_loop(trace, address, #code, head, util.traceexitstub(0))
  end, "trace")
end

---@param self lupe.Prompt
local function converse(self)
  local complete = require("lupe.completion").complete
  core.interrupt.shield()
  -- Compiled code can be stopped only in the head of a loop, so the JIT is kept for what is measured.
  jit.flush()
  watch_compiler()
  require("lupe.counters").compile_only_while_counting()
  io.stderr:write(
    ("Lupe %s. `help` gives an overview, Tab completes, and Ctrl-D quits.\n"):format(core.version)
  )
  -- A key can be bound to type any code.
  local keys = (os.getenv "INPUTRC" or ""):match ".+" or (os.getenv "HOME" or "") .. "/.inputrc"
  local unsafe = require("lupe.files").exists(keys) and not require("lupe.trust").allows(keys)
  core.readline.start(unsafe and "/dev/null" or nil)
  self.remember = require "lupe.history"()
  while not self.done do
    local input = core.readline.read(#self.lines == 0 and "lupe> " or "  ... ", complete)
    if input == nil then return io.stderr:write "\n" end
    if not input then self.lines = {} end
    for line in (input and input .. "\n" or ""):gmatch "(.-)\n" do -- a paste may hold several
      if not self.done then feed(self, line) end
    end
  end
end

---Reads and runs Lua from standard input until it ends.
---@return integer status 1 if any input from a pipe failed.
function prompt.run()
  local self = { lines = {}, count = 0, terminal = core.system.terminal(0) ~= nil, remember = function() end }
  preload()
  if self.terminal then
    converse(self)
    return 0
  end
  for line in io.stdin:lines() do
    feed(self, line)
    if self.done then break end
  end
  if #self.lines > 0 then
    report(self, ("input %d: the input ends in the middle of this statement"):format(self.count + 1))
  end
  return self.failed and 1 or 0
end

return prompt

local errors = require "lupe.errors"
local paths = require "lupe.paths"

---Tools: the files of the `apps` folders. Each returns a lupe.Tool.
local tools = {}

---@class lupe.Tool
---@field summary? string One line without a full stop, for the list of tools.
---@field usage? string What follows the tool's name, such as "[OPTIONS] FILE...".
---@field description? string A paragraph for the help.
---@field options? lupe.Option[]
---@field examples? [string, string][] Each a command line and what it does.
---@field wrapper? boolean It runs a command: options end at the first operand, and its own failures are 125.
---@field failure? integer The status of its own failures, where 1 means something else.
---@field main fun(options: table<string, any>, operands: string[], tool: lupe.Tool): integer? Returns the status.
---@field command? string Set by Lupe: how it was called, such as "lupe perfctr".
---@field likwid? boolean Set by Lupe: it was called by its LIKWID name.

local KEYS = {
  summary = "string",
  usage = "string",
  description = "string",
  options = "table",
  examples = "table",
  wrapper = "boolean",
  failure = "number",
  main = "function",
}
local OPTION_KEYS =
  { help = "string", value = "string", many = "boolean", key = "string", convert = "function" }

---Loads a tool by its name.
---@param name string
---@return lupe.Tool
function tools.load(name)
  local path = paths.find("apps", name)
  if not path then
    local script = require("lupe.files").exists(name) and ("Write ./%s to run it as a script."):format(name)
    errors.unknown(
      "tool",
      name,
      paths.list "apps",
      { otherwise = script or "`lupe --help` lists the tools." }
    )
  end
  local tool = paths.compile(path --[[@as string]])()
  local function locate(word)
    return require("lupe.code").locate(path --[[@as string]], word)
  end
  if type(tool) ~= "table" or not tool.main then
    errors.raise("a tool's file must return a table with a function 'main'", nil, { where = locate "return" })
  end
  errors.check_keys("a tool", tool, KEYS, locate)
  for _, option in ipairs(tool.options or {}) do
    errors.check_keys("an option", option, OPTION_KEYS, locate)
    if not tostring(option[1]):find "^%-%S" then
      errors.raise(
        "an option starts with its spellings",
        'An example is { "-n --count", value = "N", help = "..." }.',
        { where = locate "options" }
      )
    end
  end
  tool.command = "lupe " .. name
  return tool
end

---Each tool's name and summary. A tool that does not load says why.
---@return [string, string][]
function tools.summaries()
  local rows = {}
  for i, name in ipairs((paths.list "apps")) do
    local ok, tool = pcall(tools.load, name)
    rows[i] = { name, ok and (tool.summary or "") or "broken: " .. errors.cause(tool) }
  end
  return rows
end

return tools

-- Reads and runs the code in the docs. docs/architecture.md gives the convention.
local support = require "support"

local snippets = {}

-- The fenced blocks of a Markdown text: { line, language, mode, argument, code }.
function snippets.parse(markdown)
  local blocks, open, number = {}, nil, 0
  for line in (markdown .. "\n"):gmatch "(.-)\r?\n" do
    number = number + 1
    local indent, info = line:match "^(%s*)```(.*)$"
    if open and info == "" then
      open.code, blocks[#blocks + 1], open = table.concat(open), open, nil
    elseif open then
      open[#open + 1] = line:sub(open.indent + 1) .. "\n"
    elseif info then
      local language, mode, argument = info:match "^(%S*)%s*(%a*)[=:]?%s*(.*)$"
      open = { line = number, indent = #indent, language = language, mode = mode, argument = argument }
    end
  end
  assert(not open, "a code fence is not closed")
  return blocks
end

-- A scratch folder like a reader's, and a function that runs an argument vector in it.
function snippets.workplace()
  local folder, build = support.folder(), support.root .. "/build"
  assert(require("lfs").link(build .. "/tests/programs/triad", folder .. "/a.out", true))
  support.write(folder .. "/Makefile", "all: a.out\n")
  local env = {
    HOME = folder,
    XDG_CONFIG_HOME = folder .. "/.config",
    XDG_CACHE_HOME = folder .. "/.cache",
    XDG_STATE_HOME = folder .. "/.local/state",
    PATH = ("%s/bin:%s/share/lupe/examples/matrix:%s"):format(build, build, os.getenv "PATH"),
    VISUAL = "true",
    EDITOR = "true",
  }
  assert(require("lfs").link(build, folder .. "/build", true))
  return folder,
    function(argv, stdin) return support.run(argv, { cwd = folder, env = env, stdin = stdin }) end
end

-- The argument vector and standard input that run a block, and the lines that it must print.
function snippets.command(block)
  if block.language == "sh" then return { "bash", "-e", "-o", "pipefail", "-c", block.code } end
  if block.language ~= "lua" then return nil end
  local argv = block.mode == "exact" and { "lupe", "--source", "exact" } or { "lupe" }
  if not block.code:find "^> " then
    argv[#argv + 1] = support.write(support.folder() .. "/snippet.lua", block.code)
    return argv
  end
  local typed, shown = {}, {}
  for line in block.code:gmatch "[^\n]*\n" do
    local entry = line:match "^>>? (.*)"
    table.insert(entry and typed or shown, entry or line)
  end
  return argv, table.concat(typed), shown
end

return snippets

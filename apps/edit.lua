local lupe = require "lupe"

---The editor's command. Blanks separate its words, and quotes keep them together.
---@return string[]
local function editor()
  local words = {}
  local line = (os.getenv "VISUAL" or ""):match "%S.*" or (os.getenv "EDITOR" or ""):match "%S.*"
  if not line then return { lupe.files.exists "/usr/bin/editor" and "editor" or "vi" } end
  if lupe.files.exists(line) and line:find "/" then return { line } end
  local shielded = line:gsub("(['\"])(.-)%1", function(_, inside) return (inside:gsub(" ", "\0")) end)
  for word in shielded:gmatch "%S+" do
    words[#words + 1] = word:gsub("%z", " ")
  end
  return words
end

---@type lupe.Tool
return {
  summary = "Edit your own copy of a group, tool, kernel or rule",
  description = [[One of Lupe's own is first copied to your configuration folder, where it takes the original's place
    until you remove it. The editor is $VISUAL or $EDITOR.]],
  usage = "[OPTIONS] NAME",
  options = { { "-p --path", help = "Print the path of your copy, and open no editor" } },
  examples = {
    { "lupe edit FLOPS_DP", "Change a group's formulas." },
    { "lupe edit apps/groups", "Name the kind as well: groups, apps, kernels or rules." },
  },
  main = function(options, names, tool)
    if #names ~= 1 then lupe.options.refuse(tool, "name one group, tool, kernel or rule") end
    local launch = not options.path and lupe.command.resolve(editor())
    local path, original = lupe.saving.own_copy(names[1])
    if original then lupe.saving.announce_override(path) end
    if not launch then return print(path) end
    table.insert(launch.argv, path)
    local status = lupe.command.run(launch, { wrapper = true }).status
    if status == 0 and (path:find "/groups/[^/]*$" or path:find "%.txt$") then
      lupe.group.load(path):expand()
    end
    if status == 0 and path:find "/apps/[^/]*$" then lupe.tools.load(path:match "([^/]*)%.lua$") end
    return status
  end,
}

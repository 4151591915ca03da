-- The prompt's history. In its file, a line that starts with a tab continues the entry before it.
local core = require "lupe.core"
local files = require "lupe.files"
local paths = require "lupe.paths"

local KEPT = 5000
local OWNER_ONLY = tonumber("600", 8)

---@param entry string
---@return string
local function encode(entry) return entry:gsub("^\t+", ""):gsub("\n", "\n\t") .. "\n" end

---@param path string
---@return string[]
local function read(path)
  local entries = {}
  for continued, line in (files.read(path) or ""):gmatch "(\t?)(.-)\n" do
    if continued ~= "" and entries[1] then line = table.remove(entries) .. "\n" .. line end
    entries[#entries + 1] = line
  end
  return entries
end

---Makes the file ready for appending, and shortens it once it has grown to twice what is kept.
---@param path string
---@param entries string[]
local function prepare(path, entries)
  if files.exists(path) and #entries < 2 * KEPT then return end
  local lines = {}
  for i = math.max(#entries - KEPT + 1, 1), #entries do
    lines[#lines + 1] = encode(entries[i])
  end
  files.write(path, table.concat(lines))
  core.system.set_mode(path, OWNER_ONLY)
end

---Loads the history into readline. Each new entry is appended at once, so several prompts can share the file.
---@return fun(entry: string) remember
return function()
  local path = paths.state() and paths.state() .. "/history"
  local entries = {}
  local ready, problem = pcall(function()
    if not path then return end
    require("lupe.trust").make_room(path)
    entries = read(path)
    prepare(path, entries)
  end)
  if not ready then
    require("lupe.errors").notice("the history is not kept: " .. require("lupe.errors").cause(problem))
  end
  for i = math.max(#entries - KEPT + 1, 1), #entries do
    core.readline.remember(entries[i])
  end
  local last = entries[#entries]
  return function(entry)
    if entry == last then return end
    last = entry
    core.readline.remember(entry)
    local file = ready and path and files.open(path, "a")
    if not file then return end
    file:write(encode(entry))
    file:close()
  end
end

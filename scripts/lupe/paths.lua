local core = require "lupe.core"

---Where tools, groups and other scripts are found: in each folder of $LUPE_PATH, then in the user's
---configuration folder, then in Lupe's own tree. Each kind is a subfolder, such as `apps` or `groups`.
local paths = {}

---The folder that holds Lupe's bin, lib and share.
paths.prefix = core.prefix

---The folder of the library's own modules.
paths.library = core.prefix .. "/share/lua/5.1/lupe"

---@param variable string
---@param default string
---@return string?
local function xdg_folder(variable, default)
  local base, home = os.getenv(variable), os.getenv "HOME"
  if base and base:sub(1, 1) == "/" then return base .. "/lupe" end
  return home and home ~= "" and home .. default .. "/lupe" or nil
end

---The user's own folder of that kind, which may not exist yet. There is none without a home folder.
---@param kind string
---@return string?
function paths.user(kind)
  local folder = xdg_folder("XDG_CONFIG_HOME", "/.config")
  return folder and folder .. "/" .. kind
end

---The folder for what Lupe remembers between runs, which may not exist yet.
---@return string?
function paths.state() return xdg_folder("XDG_STATE_HOME", "/.local/state") end

---The folder for what Lupe can make again, which may not exist yet.
---@return string?
function paths.cache() return xdg_folder("XDG_CACHE_HOME", "/.cache") end

---Lupe's own folder of that kind.
---@param kind string
---@return string
function paths.built_in(kind)
  return (
    (kind == "sources" or kind == "checks" or kind == "rules") and paths.library
    or core.prefix .. "/share/lupe"
  )
    .. "/"
    .. kind
end

---The folders of that kind, in the order of search.
---@param kind string
---@return string[]
function paths.folders(kind)
  local folders = {}
  for folder in (os.getenv "LUPE_PATH" or ""):gmatch "[^:]+" do
    folders[#folders + 1] = folder .. "/" .. kind
  end
  folders[#folders + 1] = paths.user(kind)
  folders[#folders + 1] = paths.built_in(kind)
  return folders
end

---Whether a file that a search has found may be loaded. As root, it may not if another user can write it.
---@nodoc
---@param path string
---@param kind string
---@return boolean
function paths.usable(path, kind)
  return path:match "^(.*)/" == paths.built_in(kind) or require("lupe.trust").allows(path)
end

---The first NAME.lua of that kind.
---@param kind string
---@param name string
---@return string? path
function paths.find(kind, name)
  if name:find "[/%z]" then return nil end
  for _, folder in ipairs(paths.folders(kind)) do
    local path = folder .. "/" .. name .. ".lua"
    if core.system.kind(path) == "file" and paths.usable(path, kind) then return path end
  end
end

---The names of that kind, sorted, and the file that each stands for.
---@param kind string
---@return string[] names
---@return table<string, string> files
function paths.list(kind)
  local names, files = {}, {}
  for _, folder in ipairs(paths.folders(kind)) do
    for _, entry in ipairs(core.system.list(folder) or {}) do
      local name = entry:match "^([^.].*)%.lua$"
      if name and not files[name] and paths.usable(folder .. "/" .. entry, kind) then
        names[#names + 1], files[name] = name, folder .. "/" .. entry
      end
    end
  end
  table.sort(names)
  return names, files
end

---Compiles a file of Lua, or raises an error that says where the fault is and what may lie behind it.
---@nodoc
---@param path string
---@return function
function paths.compile(path)
  local chunk, problem = loadfile(path, "t")
  return chunk or require("lupe.code").refuse(path, tostring(problem))
end

return paths

local bit = require "bit"
local core = require "lupe.core"
local files = require "lupe.files"
local paths = require "lupe.paths"
local trust = require "lupe.trust"

---What is costly to make again, kept in the user's cache folder. An entry holds its whole key, so it is never taken
---for another. It is trusted only while no other user can write it or its folder.
local store = {}

local MAX_ENTRIES = 2000 -- of one kind

---@param key string
---@return string
local function name_of(key)
  local hash = 5381
  for i = 1, #key do
    hash = bit.tobit(hash * 65599 + key:byte(i))
  end
  return bit.tohex(hash)
end

---@param key string
---@param size integer
---@return string
local function head(key, size) return ("%d %d\n"):format(#key, size) .. key end

---@param kind string A subfolder.
---@param key string All that the value depends on.
---@return string? value
function store.get(kind, key)
  local folder = paths.cache()
  local entry = folder
    and trust.allows(folder .. "/" .. kind .. "/" .. name_of(key))
    and core.private_files.read(folder .. "/" .. kind, name_of(key))
  local size = entry and tonumber(entry:match "^%d+ (%d+)\n")
  if not entry or not size or size > #entry then return nil end
  return entry:sub(1, #entry - size) == head(key, size) and entry:sub(#entry - size + 1) or nil
end

---Keeps a value, if there is a safe place for it.
---@param kind string
---@param key string
---@param value string
function store.put(kind, key, value)
  local parent = paths.cache()
  local folder = parent and pcall(trust.make_room, parent .. "/" .. kind) and parent .. "/" .. kind
  if not folder or not core.private_files.folder(folder) then return end
  local names = files.list(folder)
  for _, name in ipairs(#names >= MAX_ENTRIES and names or {}) do
    if name:find "^%x+$" then os.remove(folder .. "/" .. name) end
  end
  local path = folder .. "/" .. name_of(key)
  os.remove(path) -- it may be a link, or open to others
  if pcall(files.write, path, head(key, #value) .. value) then
    core.system.set_mode(path, tonumber("600", 8))
  end
end

return store

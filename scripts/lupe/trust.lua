local core = require "lupe.core"
local errors = require "lupe.errors"

---As root, Lupe uses no code or record that it found by itself and that another user can write.
local trust = {}

local OWN_HOME = "Give root its own home folder, as `sudo -H` does."

---Under `unshare -r` an ordinary user is called root, and gains no right by it.
---@return boolean
local function is_root_in_name_only()
  local outside = (require("lupe.files").read "/proc/self/uid_map" or ""):match "^%s*0%s+(%d+)%s+1%s*$"
  return outside ~= nil and outside ~= "0"
end

---@param path string
---@return string? objection
---@return string? spot The file or folder at fault.
local function objection(path)
  if not core.system.is_root() then return nil end
  local spot, problem = core.system.weak_spot(path)
  if spot == false or is_root_in_name_only() then return nil end
  local why = spot and "another user can write " .. (spot == path and "it" or spot) or problem
  return ("as root, Lupe does not use %s: %s"):format(path, why), spot or path
end

local told = {}

---Whether a file may be used. If not, a notice says why, once for each file or folder at fault.
---@param path string
---@return boolean
function trust.allows(path)
  local refusal, spot = objection(path)
  if spot and not told[spot] then
    told[spot] = true
    errors.notice(refusal --[[@as string]])
  end
  return not refusal
end

---Raises an error unless a file may be used. It need not exist yet.
---@param path string
---@param remedy? string The default suits a file in the home folder.
---@return string path
function trust.check(path, remedy)
  local refusal = objection(path)
  if refusal then errors.raise(refusal, remedy or OWN_HOME) end
  return path
end

---Makes the folder for a file that Lupe keeps for itself, where no other user can lead root astray.
---@param path string
function trust.make_room(path)
  require("lupe.files").make_folder(trust.check(path):match "^(.*)/" or ".")
  trust.check(path) -- in /tmp, someone may have been quicker
end

---For package.loaders, before those that search. Whoever can write Lupe's own tree can replace Lupe itself.
---@param name string
function trust.check_module(name)
  local path = package.searchpath(name, package.path)
    or package.searchpath(name, package.cpath)
    or package.searchpath(name:match "^[^.]*", package.cpath)
  local own = path
    and (path:find(core.prefix .. "/lib/", 1, true) or path:find(core.prefix .. "/share/", 1, true))
  if path and own ~= 1 then
    trust.check(path, "Unset LUA_PATH and LUA_CPATH, or keep it where only root can write.")
  end
end

return trust

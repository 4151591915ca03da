local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"
local json = require "lupe.json"
local knob = require "lupe.settings.knob"
local machine = require "lupe.machine"
local trust = require "lupe.trust"

---The record of what the settings were before Lupe changed them. It is void after a reboot, as the changes are.
local journal = {}

---A knob's former value. The oldest comes first.
---@class lupe.JournalEntry : lupe.KnobTarget
---@field tool string Whose --restore puts it back.
---@field holder? string The process that is to put it back by itself, as "PID START".
---@field hold? integer Which of that process's holds it belongs to.

local SHARED = "/run/lupe"
local REMEDY = "Remove it, or give it to root alone."
local PATIENCE, PAUSE = 10, 0.01 -- seconds to wait for another process's change
local PLACES =
  { "^/sys/devices/system/cpu/", "^/sys/kernel/mm/", "^/proc/sys/kernel/numa_balancing$", "^/dev/cpu/" }

---Root's journal is the machine's. A user who may write some settings has one of their own.
---@return string
function journal.path()
  local folder = machine.path(SHARED)
  local above = folder
  while not files.exists(above) and above:find "./" do
    above = above:match "^(.*)/"
  end
  local own = not core.system.may(above, "write") and require("lupe.paths").state()
  if not own then return folder .. "/settings.json" end
  local tree = (machine.root() or ""):gsub("%W", "_"):sub(-100)
  return ("%s/settings-%s%s.json"):format(own, core.system.identity().host, tree)
end

---@return string
local function boot() return machine.read "/proc/sys/kernel/random/boot_id" or "" end

---Names a running process so that a later one with the same number is not taken for it.
---@param pid integer|string
---@return string? holder
---@return string? parent Its parent's number.
function journal.process(pid)
  local state, parent, rest = (files.read(("/proc/%s/stat"):format(pid)) or ""):match "^.*%) (%a) (%d+) (.*)"
  if not state or state == "Z" then return nil end
  return pid .. " " .. rest:match(("%S+ "):rep(17) .. "(%d+)"), parent
end

---Whether the process that holds an entry's knob is still running.
---@param entry lupe.JournalEntry
---@return boolean
function journal.is_held(entry)
  return entry.holder ~= nil and journal.process(entry.holder:match "^%d+") == entry.holder
end

---@param entry any
---@return boolean
local function is_sound(entry)
  if type(entry) ~= "table" or type(entry.path) ~= "string" or entry.path:find "%.%." then return false end
  local placed = false
  for _, pattern in ipairs(PLACES) do
    placed = placed or entry.path:find(pattern) ~= nil
  end
  return placed
    and type(entry.value) == "string"
    and type(entry.tool) == "string"
    and (entry.holder == nil or type(entry.hold) == "number")
    and (entry.holder == nil or tostring(entry.holder):find "^%d+ %d+$" ~= nil)
    and (entry.register == nil or type(entry.register) == "number" and type(entry.bit) == "number")
end

---Whether root has changes on record that this user's journal does not show.
---@return boolean
function journal.has_foreign()
  local shared = machine.path(SHARED .. "/settings.json")
  return journal.path() ~= shared and files.exists(shared)
end

---@return lupe.JournalEntry[]
function journal.read()
  local path = journal.path()
  if not files.exists(path) then return {} end
  local text, problem = files.read(trust.check(path, REMEDY))
  local document
  if text then
    document, problem = json.decode(text)
  end
  local entries = type(document) == "table" and type(document.entries) == "table" and document.entries
  for index, entry in ipairs(entries or {}) do
    if not is_sound(entry) then problem = problem or ("entry %d is not a setting"):format(index) end
  end
  if problem or not entries then
    errors.raise(
      ("cannot read the record of changed settings, %s: %s"):format(path, problem or "it has no entries"),
      "Mend it, or remove it to forget the former values."
    )
  end
  return document.boot == boot() and entries or {}
end

local KEYS = { "tool", "holder", "hold", "path", "register", "bit", "value", "first", "always" }

---Replaces the journal. Of the entries that nobody holds, only the oldest of a tool and knob can matter.
---@param entries lupe.JournalEntry[]
function journal.write(entries)
  local kept, seen, path = {}, {}, journal.path()
  for _, entry in ipairs(entries) do
    local key, copy =
      table.concat({ entry.tool, entry.holder or "", entry.hold or "", knob.name(entry) }, " "), {}
    for _, field in ipairs(KEYS) do
      copy[field] = entry[field]
    end
    kept[#kept + 1], seen[key] = not seen[key] and copy or nil, true
  end
  if not kept[1] then
    os.remove(path)
    return
  end
  files.write(path, json.encode { boot = boot(), entries = kept })
  core.system.set_mode(path, tonumber("644", 8))
end

---Calls `fn` with the entries while no other process changes settings, and no signal can cut it short.
---@param fn fun(entries: lupe.JournalEntry[]): any
---@return any
function journal.locked(fn)
  local path = journal.path() .. ".lock"
  local folder = path:match "^(.*)/"
  if not files.exists(folder) then
    trust.make_room(path)
    core.system.set_mode(folder, tonumber("755", 8)) -- whatever the umask, since root acts on what it holds
  end
  local lock, problem = files.open(trust.check(path, REMEDY), "a")
  if not lock then errors.raise(("cannot record the former settings in %s: %s"):format(folder, problem)) end
  ---@cast lock -?
  core.system.set_mode(path, tonumber("600", 8))
  return core.setting.uninterrupted(errors.ensure, function()
    local deadline = core.system.now() + PATIENCE
    while not core.setting.try_lock(lock) do
      if core.system.now() > deadline then errors.raise(("another process keeps %s locked"):format(path)) end
      core.system.sleep(PAUSE)
    end
    return fn(journal.read())
  end, function() lock:close() end)
end

return journal

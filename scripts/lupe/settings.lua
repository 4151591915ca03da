local core = require "lupe.core"
local errors = require "lupe.errors"
local journal = require "lupe.settings.journal"
local knob = require "lupe.settings.knob"
local machine = require "lupe.machine"

---Changing the machine, and putting it back. lupe.frequency and lupe.features say what to change. Here the former
---values are recorded first, each change is read back, and a failure undoes them all.
local settings = {}

---A knob and its new value. Without a value it is only recorded, since another change may move it.
---@class lupe.Change : lupe.KnobTarget
---@field undo_first? string The `first` of the target that puts it back.
---@field hint? string What to say if the kernel refuses.

---The options of a tool that changes settings.
---@type table<"restore", lupe.Option>
settings.options = {
  restore = { "--restore", help = "Put back what this tool has changed since the boot, also after a SIGKILL" },
}

local holds = 0 -- how many calls of `with` are under way

---@generic T
---@param list T[]
---@param wanted fun(item: T, index: integer): any
---@return T[]
local function filter(list, wanted)
  local chosen = {}
  for index, item in ipairs(list) do
    if wanted(item, index) then chosen[#chosen + 1] = item end
  end
  return chosen
end

---The place of each knob's first mention.
---@param knobs lupe.Knob[]
---@return table<string, integer>
local function names_of(knobs)
  local names = {}
  for index = #knobs, 1, -1 do
    names[knob.name(knobs[index])] = index
  end
  return names
end

---Two holds that overlap would each put back the other's value. One inside the other is safe.
---@param entries lupe.JournalEntry[]
---@param names table<string, any>
---@param nested? boolean A hold of this process or of an ancestor does no harm.
local function check_free(entries, names, nested)
  local harmless, holder, parent = {}, journal.process(core.system.identity().pid)
  while nested and holder do
    harmless[holder] = true
    holder, parent = journal.process(parent --[[@as string]])
  end
  for _, entry in ipairs(entries) do
    if entry.holder and not harmless[entry.holder] and names[knob.name(entry)] then
      if journal.is_held(entry) then
        errors.raise(
          ("process %s is holding %s"):format(entry.holder:match "^%d+", knob.name(entry)),
          "It puts the former value back when it ends."
        )
      end
      harmless[entry.holder] = true
      if nested then
        errors.notice(
          ("a killed process left settings changed; `lupe %s --restore` puts them back"):format(entry.tool)
        )
      end
    end
  end
end

---@param changes lupe.Change[]
local function check_rights(changes)
  for _, change in ipairs(changes) do
    local allowed, problem = core.system.may(machine.path(change.path), "write")
    if change.value and not allowed and knob.read(change) ~= change.value then
      errors.raise(("cannot write %s: %s"):format(change.path, problem), "Changing it takes root.")
    end
  end
end

---@param tool string
---@param change lupe.Change
---@return lupe.JournalEntry
local function former(tool, change)
  local value, problem = knob.read(change)
  if not value then errors.raise(("cannot read %s: %s"):format(knob.name(change), problem)) end
  return {
    tool = tool,
    path = change.path,
    register = change.register,
    bit = change.bit,
    value = value,
    always = change.always,
    first = change.undo_first,
  }
end

---Turns knobs back and writes what is left of the journal. What fails stays there, for --restore.
---@param targets lupe.JournalEntry[]
---@param others lupe.JournalEntry[]
---@param tool string
---@return string? failure
local function put_back(targets, others, tool)
  local stuck = knob.turn(targets) --[[@as lupe.JournalEntry[] ]]
  for _, entry in ipairs(stuck) do
    entry.holder, entry.hold, entry.tool, others[#others + 1] = nil, nil, tool, entry
  end
  journal.write(others)
  return stuck[1]
    and ("cannot put %s back to %s: %s%s"):format(
      knob.name(stuck[1]),
      stuck[1].value,
      stuck[1].problem,
      stuck[2] and (" (and %d more)"):format(#stuck - 1) or ""
    )
end

---@param tool string
---@return string
local function retry(tool) return ("`lupe %s --restore` tries again."):format(tool) end

---Tells the process to run `lupe.settings.release` if it ends while it holds anything.
---@param count integer
local function set_holds(count)
  holds = count
  if holds == 0 then return core.setting.set_will() end
  local code = ("lupe.settings.release(%q)"):format(journal.process(core.system.identity().pid))
  assert(core.setting.set_will(core.prefix .. "/bin/lupe", "-e", code))
end

---@param tool string
---@param changes lupe.Change[]
---@param holder? string
---@param before lupe.JournalEntry[] Gets the former values.
local function change_all(tool, changes, holder, before)
  check_rights(changes)
  journal.locked(function(entries)
    check_free(entries, names_of(changes), true)
    local all = table.move(entries, 1, #entries, 1, {})
    for i, change in ipairs(changes) do
      before[i] = former(tool, change)
      before[i].holder, before[i].hold, all[#all + 1] = holder, holder and holds + 1, before[i]
    end
    journal.write(all)
    local failed = knob.turn(filter(changes, function(change) return change.value end))[1] --[[@as lupe.Change?]]
    if not failed then return holder and set_holds(holds + 1) end
    local cause = ("cannot set %s to %s: %s"):format(knob.name(failed), failed.value, failed.problem)
    local stuck = put_back(before, entries, tool)
    if stuck then errors.raise(cause .. "; and " .. stuck, retry(tool)) end
    return errors.raise(cause, (failed.hint and failed.hint .. " " or "") .. "All settings are as they were.")
  end)
end

---Makes changes that stay, all or none.
---@param tool string Whose --restore undoes them.
---@param changes lupe.Change[]
function settings.apply(tool, changes) change_all(tool, changes, nil, {}) end

---Undoes a process's holds, with any later change to their knobs.
---@param holder string
---@param from? integer The first of its holds to undo. The default is all.
---@return boolean found Whether the journal had them.
function settings.release(holder, from)
  return journal.locked(function(entries)
    local start = {}
    local own = filter(entries, function(entry, index)
      if entry.holder ~= holder or entry.hold < (from or 1) or start[knob.name(entry)] then return false end
      start[knob.name(entry)] = index
      return true
    end)
    local others = filter(
      entries,
      function(entry, index) return index < (start[knob.name(entry)] or math.huge) end
    )
    local stuck = own[1] and put_back(own, others, own[1].tool)
    if stuck then errors.raise(stuck, retry(own[1].tool), { where = false }) end
    return own[1] ~= nil
  end)
end

---Makes changes, calls `fn`, and undoes them: on return, on an error, on os.exit and on any signal but SIGKILL.
---@param tool string
---@param changes lupe.Change[]
---@param fn function
---@return any ... What `fn` returned.
function settings.with(tool, changes, fn)
  if type(fn) ~= "function" then
    errors.raise("the settings are held for a function, not for a " .. type(fn))
  end
  local holder, hold = assert(journal.process(core.system.identity().pid)), holds + 1
  local before = {}
  local function pack(...) return { n = select("#", ...), ... } end
  local results = errors.ensure(function()
    change_all(tool, changes, holder, before)
    return pack(fn())
  end, function()
    if holds < hold then return end
    local ok, found = pcall(settings.release, holder, hold)
    if not (ok and found) then core.setting.uninterrupted(knob.turn, before) end -- the journal may be gone
    set_holds(hold - 1)
    if not ok then error(found, 0) end
  end)
  return unpack(results, 1, results.n)
end

---Holds changes for a command, as its wrapper. The command is looked for before anything changes.
---@param tool string
---@param changes lupe.Change[]
---@param words string[]
---@param before? function Called once the changes are made.
---@return integer status
function settings.run(tool, changes, words, before)
  local command = require "lupe.command"
  local launch = command.resolve(words)
  return settings.with(tool, changes, function()
    if before then before() end
    return command.run(launch, { wrapper = true }).status
  end)
end

---Gives each knob that a tool has changed the value that it had before Lupe first changed it.
---@param tool string
---@return { setting: string, value: string }[] restored
function settings.restore(tool)
  local function of_tool(entry) return entry.tool == tool end
  if not filter(journal.read(), of_tool)[1] then
    if journal.has_foreign() then
      errors.raise("the changes on record are root's", "Only root can restore them.")
    end
    return {}
  end
  return journal.locked(function(entries)
    local names, oldest, restored = names_of(filter(entries, of_tool)), names_of(entries), {}
    check_free(entries, names)
    local targets = filter(
      entries,
      function(entry, index) return names[knob.name(entry)] and oldest[knob.name(entry)] == index end
    )
    for _, target in ipairs(targets) do
      if knob.read(target) ~= target.value then
        restored[#restored + 1] = { setting = knob.name(target), value = target.value }
      end
    end
    local stuck =
      put_back(targets, filter(entries, function(entry) return not names[knob.name(entry)] end), tool)
    if stuck then errors.raise(stuck, retry(tool)) end
    return restored
  end)
end

---A tool's answer to --restore.
---@param tool string
---@param options { json?: boolean, cpus?: string }
---@param more? any Whether the command line asks for anything else.
function settings.answer_restore(tool, options, more)
  if more or options.cpus then errors.raise "--restore takes no setting, CPU list or command" end
  local restored = settings.restore(tool)
  if options.json then
    io.stdout:write(require("lupe.json").encode { format = 1, restored = restored })
  else
    local count = require("lupe.text").counted(#restored, "setting")
    print(restored[1] and ("Restored %s."):format(count) or "Nothing had to be restored.")
  end
end

return settings

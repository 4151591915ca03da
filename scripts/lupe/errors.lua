---Errors are values with a cause and a hint. Only the launcher prints one and exits.
local errors = {}

---@class lupe.Error
---@field cause string
---@field hint? string What would mend it.
---@field where? string The file and line of the user's code that led to it.
---@field status? integer The exit status, if it is not the usual one.
local Error = {}

function Error:__tostring()
  local hint = self.hint and "\n  " .. self.hint:gsub("\n", "\n  ") or ""
  return (self.where and self.where .. ": " or "") .. self.cause .. hint
end

function Error.__concat(left, right) return tostring(left) .. tostring(right) end

local library = debug.getinfo(1, "S").source:gsub("errors%.lua$", "")
local own_tree = "@" .. require("lupe.core").prefix .. "/share/lupe/apps/"

---The file and line that called into the library, unless that was one of Lupe's own tools.
---@return string?
function errors.caller()
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "Sl")
    if not frame or frame.source:sub(1, #own_tree) == own_tree then return nil end
    if frame.currentline > 0 and frame.source:sub(1, #library) ~= library then
      return errors.place(frame.source, frame.currentline)
    end
  end
end

---@param source string A chunk's name, as debug.getinfo gives it.
---@param line integer
---@return string
function errors.place(source, line) return (source:match "^[@=](.*)" or "(string)") .. ":" .. line end

---Raises an error.
---@param cause string What is wrong, as a clause without a full stop.
---@param hint? string What would mend it, as a sentence.
---@param details? { where?: string|false, status?: integer } `where` replaces the caller's file and line.
---@return any never
function errors.raise(cause, hint, details)
  local where = details and details.where
  if where == nil then where = errors.caller() end
  error(
    setmetatable(
      { cause = cause, hint = hint, where = where or nil, status = details and details.status },
      Error
    )
  )
end

---Those of the running script or entry at the prompt. Under any other host it is nil.
---@type integer?
local interruptions

---Starts a script or an entry at the prompt, for `interrupt`.
---@nodoc
function errors.expect_interruptions() interruptions = 0 end

---Raises the error of Ctrl-C. A loop around `pcall` would swallow each one, so from the second on it is raised
---again wherever the user's code goes on. Lupe's own still cleans up.
---@nodoc
---@param signal? integer By default SIGINT.
function errors.interrupt(signal)
  local problem = setmetatable({ cause = "interrupted", status = 128 + (signal or 2) }, Error)
  local function stop_user()
    local source = debug.getinfo(2, "S").source
    if source:sub(1, #library) ~= library and source:sub(1, #own_tree) ~= own_tree then error(problem) end
  end
  interruptions = interruptions and interruptions + 1
  if interruptions and interruptions > 1 then debug.sethook(stop_user, "", 1) end
  error(problem)
end

---Passes on what a call of the system gave, or raises "cannot ACTION: its problem".
---@generic T
---@param action string
---@param value T?
---@param problem? string
---@return T
function errors.must(action, value, problem)
  return value or errors.raise(("cannot %s: %s"):format(action, problem))
end

---@param value any
---@return boolean
function errors.is(value) return getmetatable(value) == Error end

---The cause of any error, in one line, without its hint.
---@param problem any
---@return string
function errors.cause(problem)
  if not errors.is(problem) then return (tostring(problem):match "[^\n]*") end
  return (problem.where and problem.where .. ": " or "") .. problem.cause
end

---Writes to standard error. That nobody reads it does not end Lupe.
---@param text string
function errors.tell(text) require("lupe.core").system.tell(text) end

---Tells the user something on standard error.
---@param text string
function errors.notice(text) errors.tell("lupe: " .. text .. "\n") end

---Raises an error for a name that is not among the known ones, and suggests the nearest.
---@param kind string Such as "group".
---@param name any
---@param known string[]
---@param details? { where?: string|false, otherwise?: string } `otherwise` is the hint when nothing is near.
---@return any never
function errors.unknown(kind, name, known, details)
  details = details or {}
  local nearest = require("lupe.text").nearest(tostring(name), known)
  local hint = nearest and ("Did you mean %s?"):format(nearest)
    or details.otherwise
    or "Choose from " .. table.concat(known, ", ") .. "."
  return errors.raise(("unknown %s '%s'"):format(kind, tostring(name)), hint, details)
end

---Checks a table of options against the types that its keys may have. Its list part is left alone.
---@param owner string Names the function in messages.
---@param options any
---@param types table<string, string> Such as { cpus = "string|table" }.
---@param locate? fun(key: string): string? Gives the file and line of a key.
function errors.check_keys(owner, options, types, locate)
  if type(options) ~= "table" then
    errors.raise(
      ("%s takes a table, not a %s"):format(owner, type(options)),
      nil,
      { where = locate and locate "" }
    )
  end
  for key, value in pairs(options) do
    if type(key) ~= "number" and not (types[key] or ""):find(type(value), 1, true) then
      local details = { where = locate and locate(tostring(key)) }
      if not types[key] then
        errors.unknown("key of " .. owner, key, require("lupe.text").keys(types), details)
      end
      local expected = types[key]:gsub("|", " or ")
      errors.raise(
        ("'%s' of %s must be a %s, not a %s"):format(key, owner, expected, type(value)),
        nil,
        details
      )
    end
  end
end

---Calls `fn`, then `finish` whether or not `fn` failed, and passes on what `fn` returned or raised.
---@generic T
---@param fn fun(): T
---@param finish fun()
---@return T
function errors.ensure(fn, finish)
  local ok, value = pcall(fn)
  finish()
  if not ok then error(value, 0) end
  return value
end

return errors

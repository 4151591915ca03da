local errors = require "lupe.errors"
local system = require("lupe.core").system

---Reading files, and writing them whole or not at all.
local files = {}

local PIECE = 8192

---@param message string What a failed call said.
---@return string
local function reason(message) return (message:match ".*: (.*)$" or message) end

---Opens a file as io.open does, but so that no command inherits it.
---@param path string
---@param mode string
---@return file*?
---@return string? problem Without the path.
function files.open(path, mode)
  local file, problem = io.open(path, mode .. "e")
  return file, problem and reason(problem)
end

---Reads a file.
---@param path string
---@param limit? integer The most bytes to read.
---@return string? text
---@return string? problem
function files.read(path, limit)
  local file, problem = files.open(path, "r")
  if not file then return nil, problem end
  local pieces, left = {}, limit or math.huge
  repeat
    local wanted = math.min(left, PIECE)
    local piece
    piece, problem = file:read(wanted)
    pieces[#pieces + 1], left = piece, left - wanted
  until not piece or #piece < wanted or left == 0
  file:close()
  return not problem and table.concat(pieces) or nil, problem
end

---Whether anything has this name.
---@param path string
---@return boolean
function files.exists(path) return system.kind(path) ~= nil end

---Whether standard output is a terminal.
---@return boolean
function files.output_is_terminal() return system.terminal(1) ~= nil end

---The names in a folder, sorted. A folder that cannot be read has none.
---@param folder string
---@return string[]
function files.list(folder)
  local names = system.list(folder) or {}
  table.sort(names)
  return names
end

---Makes a folder and those above it.
---@param folder string
function files.make_folder(folder)
  for after in (folder .. "/"):gmatch "[^/]+()/" do
    local path = folder:sub(1, after - 1)
    local made, problem = system.make_folder(path)
    if not made and not system.kind(path) then errors.raise(("cannot make %s: %s"):format(path, problem)) end
  end
end

---A device, a pipe or an open stream is written in place. Anything else is replaced by a finished copy.
---@param path string
---@return string target
---@return string? draft
local function destination(path)
  local kind = system.kind(path)
  if kind == "folder" then errors.raise(("cannot write %s: it is a folder"):format(path)) end
  if kind then
    local allowed, problem = system.may(path, "write")
    if not allowed then errors.raise(("cannot write %s: %s"):format(path, problem)) end
    if kind ~= "file" or path:find "^/dev/std" or path:find "^/dev/fd/" or path:find "^/proc/" then
      return path
    end
  end
  local target = system.real_path(path) or path
  local identity = system.identity()
  return target, ("%s.lupe-%s-%d"):format(target:match "^.*/" or "", identity.host, identity.pid)
end

---@param path string
---@param name string
---@param mode string
---@return file*
local function open(path, name, mode)
  local file, problem = files.open(path, mode)
  if not file then errors.raise(("cannot write %s: %s"):format(name, problem)) end
  return file --[[@as file*]]
end

---Raises the error that files.write would, and leaves nothing behind.
---@param path string
function files.check_writable(path)
  if path == "" or path:find "/$" then errors.raise(("cannot write '%s': it names no file"):format(path)) end
  local _, draft = destination(path)
  if not draft then return end
  open(draft, path, "wx"):close()
  os.remove(draft)
end

---A file that is written piece by piece, and takes the place of the old one when it is finished.
---@class lupe.Draft
---@field write fun(piece: string)
---@field hidden boolean Nobody sees it before it is finished, as they would a pipe.
---@field finish fun(keep: boolean) Raises an error if any piece failed. Without `keep` the old content stays.

---Starts to write a file atomically.
---@param path string
---@return lupe.Draft
function files.create(path)
  local target, draft = destination(path)
  local file = draft and open(draft, path, "wx") or open(target, path, "a")
  local existed, mode = system.kind(target)
  if draft and existed then system.set_mode(draft, mode) end
  local problem
  local function note(done, message) problem = problem or not done and tostring(message) end
  local function finish(keep)
    note(file:close())
    if draft and keep and not problem then note(os.rename(draft, target)) end
    if draft and (problem or not keep) then os.remove(draft) end
    if keep and problem then errors.raise(("cannot write %s: %s"):format(path, reason(problem))) end
  end
  local function write(piece)
    note(file:write(piece))
    if not draft then file:flush() end -- someone may be reading the pipe
  end
  return { write = write, finish = finish, hidden = draft ~= nil }
end

---Writes a file atomically: a failure leaves the old content.
---@param path string
---@param content string
function files.write(path, content)
  local draft = files.create(path)
  draft.write(content)
  draft.finish(true)
end

return files

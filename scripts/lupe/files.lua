local core = require "lupe.core"
local errors = require "lupe.errors"

local system = core.system

---Reading files, and writing them whole or not at all.
local files = {}

local PIECE, ENOENT = 8192, 2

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

---@param path string
---@param problem? string
---@return any never
local function cannot_write(path, problem) return errors.raise(("cannot write %s: %s"):format(path, problem)) end

---A device, a pipe or an open stream is written in place. Anything else is replaced by a finished copy.
---@param path string
---@return string target
---@return lupe.core.Draft? draft
local function destination(path)
  local kind, unknown, errno = system.kind(path)
  if kind == "folder" then cannot_write(path, "it is a folder") end
  if not kind and errno ~= ENOENT then cannot_write(path, unknown) end
  if kind then
    local allowed, problem = system.may(path, "write")
    if not allowed then cannot_write(path, problem) end
    if kind ~= "file" or path:find "^/dev/std" or path:find "^/dev/fd/" or path:find "^/proc/" then
      return path
    end
  end
  local target = system.real_path(path) or path
  local draft, problem = core.draft.open(target:match "^.*/" or ".")
  return target, draft or cannot_write(path, problem)
end

---Raises the error that files.write would, and leaves nothing behind.
---@param path string
function files.check_writable(path)
  if path == "" or path:find "/$" then errors.raise(("cannot write '%s': it names no file"):format(path)) end
  local _, draft = destination(path)
  if draft then draft:close() end
end

---A temporary file. It is in memory and has no name, so it needs no folder and cannot stay behind.
---@nodoc
---@return lupe.core.Draft
function files.scratch() return errors.must("make a temporary file", core.draft.open()) end

---A file that is written piece by piece, and takes the place of the old one when it is finished.
---@class lupe.Draft
---@field write fun(piece: string|string.buffer)
---@field hidden boolean Nobody sees it before it is finished, as they would a pipe.
---@field finish fun(keep: boolean) Raises an error if any piece failed. Without `keep` the old content stays.

---Starts to write a file atomically.
---@param path string
---@param rescue? file* If the file fails, all of its content goes here.
---@return lupe.Draft
function files.create(path, rescue)
  local target, draft = destination(path)
  local stream, problem
  if not draft then
    stream, problem = files.open(target, "a")
    if not stream then return cannot_write(path, problem) end
    stream:setvbuf "no" -- someone may be reading the pipe
  end
  local file, bytes =
    draft or stream, --[[@as file*]]
    0
  local function note(done, message)
    if done then return end
    problem = reason(message)
    if rescue and draft then rescue:write(draft:read():sub(1, bytes)) end
  end
  local function write(piece)
    if draft and not problem and type(piece) ~= "string" then
      note(draft:write(piece:ref())) -- a string of each piece would be garbage as large as the file
    elseif not problem then
      note(file:write(piece))
    end
    if problem and rescue then rescue:write(piece) end
    bytes = bytes + #piece
  end
  local function finish(keep)
    if draft and keep and not problem then
      local identity = system.identity()
      note(
        draft:publish(
          target,
          ("%s.lupe-%s-%d"):format(target:match "^.*/" or "", identity.host, identity.pid)
        )
      )
    end
    file:close()
    if keep and problem then cannot_write(path, problem) end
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

---Writes a report. If that fails, it prints the report, so that the measurement is not lost, and raises the error.
---@param path string
---@param content string|fun(write: fun(piece: string|string.buffer)) A function gives it piece by piece.
function files.write_or_print(path, content)
  local produce = type(content) == "function" and content or function(write) write(content) end
  io.stdout:flush()
  local created, draft = pcall(files.create, path, io.stdout)
  local produced, problem =
    pcall(produce, created and draft.write or function(piece) io.stdout:write(piece) end)
  if not created then error(draft, 0) end
  draft.finish(produced)
  if not produced then error(problem, 0) end
end

return files

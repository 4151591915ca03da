-- Makes each command seem to have scribbled on the memory that it shares with Lupe, as its last act.
local command = require "lupe.command"
local ffi = require "ffi"
local files = require "lupe.files"

ffi.cdef [[
  long lseek(int, long, int);
  long pread(int, void *, size_t, long);
  long pwrite(int, const void *, size_t, long);
  long readlink(const char *, char *, size_t);
]]
local C, SEEK_DATA, SEEK_HOLE = ffi.C, 3, 4
local EDGES = { 0, 1, 2, 3, 8, 64, 255, 2 ^ 16, 2 ^ 26 - 1, 2 ^ 31 - 1, 2 ^ 31, 2 ^ 32 - 1 }

-- For each stretch of the sparse file, the offsets of its words that are in use.
local function stretches_of(fd)
  local stretches, at = {}, C.lseek(fd, 0, SEEK_DATA)
  while at >= 0 do
    local bytes = tonumber(C.lseek(fd, at, SEEK_HOLE) - at)
    local words, offsets = ffi.new("uint32_t[?]", bytes / 4 + 1), {}
    C.pread(fd, words, bytes, at)
    for i = 0, bytes / 4 - 1 do
      if words[i] ~= 0 then offsets[#offsets + 1] = tonumber(at) + 4 * i end
    end
    stretches[#stretches + 1], at = offsets[1] and offsets, C.lseek(fd, at + bytes, SEEK_DATA)
  end
  return stretches
end

local function pick(list) return list[math.random(#list)] end

local function scribble(fd)
  local stretches, word = stretches_of(fd), ffi.new "uint32_t[1]"
  for _ = 1, stretches[1] and 2 ^ math.random(0, 4) or 0 do
    local offsets = pick(stretches)
    local at, way = math.max(pick(offsets) + pick { 0, 0, 0, -4, 4, 8 }, 0), math.random(3)
    C.pread(fd, word, 4, way == 1 and pick(offsets) or at) -- another word's value may close a circle
    if way == 2 then word[0] = bit.bxor(word[0], bit.lshift(1, math.random(0, 31))) end
    if way == 3 then word[0] = pick(EDGES) end
    C.pwrite(fd, word, 4, at)
  end
end

return function(name)
  local run, target = command.run, ffi.new "char[256]"
  function command.run(...)
    local outcome = run(...)
    for _, fd in ipairs(files.list "/proc/self/fd") do
      local length = math.max(tonumber(C.readlink("/proc/self/fd/" .. fd, target, 256)), 0)
      if ffi.string(target, length):find("memfd:" .. name, 1, true) then scribble(tonumber(fd)) end
    end
    return outcome
  end
end

local core = require "lupe.core"
local json = require "lupe.json"

---What passes between `lupe mpirun` and its ranks. Orders go out as arguments. Messages come back through the ranks'
---standard error, which every launcher carries home, so they need neither a port nor a shared folder.
local wire = {}

-- A frame is written whole, and its size divides that of any launcher's reads, so no other output gets into it.
local FRAME = 512
local START, RETURN = "\30", 13
local DRAIN_PAUSE, DRAIN_PAUSES = 0.001, 20000

-- What launchers put before a line when asked to: Open MPI's tags and times, Hydra's ranks, and Slurm's labels.
local LABELS = { "^[%w :]*%[[%w@,%-]+%][%[%]%d,]*<stderr>: ?$", "^%[%d+%] $", "^ *%d+: $" }

---Orders as words that no launcher or remote shell would split, expand or take for its own.
---@param orders table<string, string|number|boolean|string[]>
---@return string[]
function wire.words(orders)
  local words = {}
  for _, key in ipairs(require("lupe.text").keys(orders)) do
    local value = orders[key]
    for _, item in ipairs(type(value) == "table" and value or { value or nil }) do
      local safe = tostring(item):gsub(
        "[^%w._/,:=+@-]",
        function(byte) return ("%%%02X"):format(byte:byte()) end
      )
      words[#words + 1] = key .. "=" .. safe
    end
  end
  return words
end

---@param words string[]
---@return table<string, string[]> Each key's values, in order.
function wire.orders(words)
  local orders = {}
  for _, word in ipairs(words) do
    local key, value = word:match "^([^=]*)=?(.*)$"
    orders[key] = orders[key] or {}
    table.insert(
      orders[key],
      (value:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
    )
  end
  return orders
end

---Cuts a message into frames: the job's token, the rank, how many frames are still to come, and a piece of JSON.
---@param token string
---@param rank integer
---@param message table
---@return string[]
function wire.frames(token, rank, message)
  local text, frames = json.encode(message):gsub("\n *", ""), {}
  local head = ("%s%s %d "):format(START, token, rank)
  local room = FRAME - #head - #"0000000 \n"
  local count = math.ceil(#text / room)
  for i = 1, count do
    frames[i] = ("%s%07d %s\n"):format(head, count - i, text:sub((i - 1) * room + 1, i * room))
  end
  return frames
end

---Sends a rank's one message.
---@param token string
---@param rank integer
---@param message table
function wire.send(token, rank, message)
  -- What the program left in the pipe would shift the frames against the launcher's reads.
  for _ = 1, DRAIN_PAUSES do
    if core.pipe.unread(2) == 0 then break end
    core.system.sleep(DRAIN_PAUSE)
  end
  for _, frame in ipairs(wire.frames(token, rank, message)) do
    io.stderr:write(frame)
  end
end

---@param text string What stands before a frame.
---@return string
local function without_label(text)
  local from = math.max(#text - 100, 0)
  local line = text:sub(from + 1):match "[^\n]*$"
  for _, label in ipairs(LABELS) do
    if line:find(label) then return text:sub(1, #text - #line) end
  end
  return text
end

---Gives the function that takes the launcher's standard error piece by piece, and with no piece at its end.
---@param token string
---@param pass fun(text: string) Gets all that is not a frame, at once.
---@param deliver fun(rank: integer, message: table) A message that came damaged is left out.
---@return fun(piece?: string)
function wire.receiver(token, pass, deliver)
  local mark, held, pieces_of = START .. token .. " ", "", {}
  local function take(frame)
    local rank, left, from = frame:match "^(%d+) (%d+) ()"
    if not rank then return end
    local piece = frame:sub(from, frame:byte(-1) == RETURN and -2 or -1) -- a terminal adds one
    local pieces = pieces_of[rank] or { count = tonumber(left) + 1 }
    pieces[#pieces + 1], pieces_of[rank] = piece, pieces
    if tonumber(left) > 0 then return end
    pieces_of[rank] = nil
    local message = #pieces == pieces.count and json.decode(table.concat(pieces))
    if type(message) == "table" then
      deliver(tonumber(rank) --[[@as integer]], message)
    end
  end
  return function(piece)
    if not piece then return pass(#held < #mark and held or "") end
    local text, at = held .. piece, 1
    while true do
      local start = text:find(mark, at, true)
      local stop = start and text:find("\n", start, true)
      if not stop then
        -- A frame may have begun, and even its mark may be cut short.
        start = start or text:find(START .. "%x*$", math.max(at, #text - #mark + 2)) or #text + 1
        held = text:sub(start)
        return pass(held == "" and text:sub(at) or without_label(text:sub(at, start - 1)))
      end
      if start > at then pass(without_label(text:sub(at, start - 1))) end
      take(text:sub(start + #mark, stop - 1))
      at = stop + 1
    end
  end
end

return wire

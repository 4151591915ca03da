-- Loading this keeps `pairs` and `next` out of compiled code, on a LuaJIT that miscompiles them.
-- Snapshots from before April 2022, such as Debian 12's, now and then cut the iterator's pointer to 32 bits, and
-- crash (https://github.com/LuaJIT/LuaJIT/issues/829).
if jit.arch ~= "x64" or not jit.version:find "beta" then return end

local util = require "jit.util"

local function sample(map)
  for _ in pairs(map) do -- luacheck: ignore
  end
end
local ITERATE = util.funcbc(sample, util.funcinfo(sample).bytecodes - 3) % 256

---@diagnostic disable-next-line: undefined-field
jit.attach(function(_, fn, at)
  -- Any change of a function's mode abandons the trace that is being recorded.
  if fn == next or at > 0 and util.funcbc(fn, at) % 256 == ITERATE then jit.off(sample) end
end, "record")

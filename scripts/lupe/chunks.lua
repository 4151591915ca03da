---The text of the Lua chunks that Lupe has compiled, by their name in debug.getinfo. A formula's source is looked
---up here, since the prompt has no file and a group's file may have changed since.
---@type table<string, string>
local chunks = {}

return chunks

local errors = require "lupe.errors"

---Finds out what a kernel's body does, by calling it on values that record their arithmetic.

---@class lupe.bench.Node
---@field op "load"|"constant"|"carried"|"add"|"sub"|"mul"|"div"
---@field index? integer Of the stream, the constant or the carried value.
---@field left lupe.bench.Node Only of an operation, like `right`.
---@field right lupe.bench.Node
---@field uses integer By what is stored or carried on.

---@class lupe.bench.Trace
---@field loads lupe.bench.Node[]
---@field stores { stream: integer, value: lupe.bench.Node }[]
---@field carried { name: string|integer, start: number, old: lupe.bench.Node, value: lupe.bench.Node }[]
---@field constants number[]
---@field flops integer
---@field fusable boolean Whether it adds to a product.

local MAX_OPERATIONS = 1000

---The product in a sum that a multiply-add can take in, and the other term.
---@param node lupe.bench.Node
---@return lupe.bench.Node?
---@return lupe.bench.Node?
local function fusion(node)
  if node.op ~= "add" then return nil end
  if node.right.op == "mul" and node.right.uses == 1 then return node.right, node.left end
  if node.left.op == "mul" and node.left.uses == 1 then return node.left, node.right end
end

---@param traced lupe.bench.Trace
---@return table class
---@return fun(value: any): lupe.bench.Node
local function new_algebra(traced)
  local Node, constants, operations = {}, {}, 0
  local function lift(value)
    if getmetatable(value) == Node then return value end
    if type(value) ~= "number" or value - value ~= 0 then
      errors.raise(("a kernel computes with streams and finite numbers, not with %s"):format(tostring(value)))
    end
    if not constants[value] then
      table.insert(traced.constants, value)
      constants[value] = setmetatable({ op = "constant", index = #traced.constants, uses = 0 }, Node)
    end
    return constants[value]
  end
  for _, op in ipairs { "add", "sub", "mul", "div" } do
    Node["__" .. op] = function(left, right)
      operations = operations + 1
      if operations > MAX_OPERATIONS then
        errors.raise(("a kernel may have %d operations at most"):format(MAX_OPERATIONS))
      end
      return setmetatable({ op = op, left = lift(left), right = lift(right), uses = 0 }, Node)
    end
  end
  function Node.__unm(value) return 0 - value end
  return Node, lift
end

---Counts the uses of each value, and the operations whose result is kept.
---@param traced lupe.bench.Trace
local function count(traced)
  local operations = {}
  local function use(node)
    node.uses = node.uses + 1
    if node.uses > 1 or not node.left then return end
    operations[#operations + 1] = node
    use(node.left)
    use(node.right)
  end
  for _, list in ipairs { traced.stores, traced.carried } do
    for _, entry in ipairs(list) do
      use(entry.value)
    end
  end
  traced.flops, traced.fusable = #operations, false
  for _, node in ipairs(operations) do
    traced.fusable = traced.fusable or fusion(node) ~= nil
  end
end

---@param description lupe.bench.Description
---@param form lupe.bench.Form
---@return lupe.bench.Trace
local function trace(description, form)
  local traced = { loads = {}, stores = {}, carried = {}, constants = {} }
  local Node, lift = new_algebra(traced)
  local streams, entries = {}, {}
  for index, name in ipairs(description.streams) do
    streams[name] = index
  end
  local function entry_of(name)
    if entries[name] then return entries[name] end
    if streams[name] then
      entries[name] = { stream = streams[name] }
    elseif name == "sum" or type(name) == "number" then
      local old = setmetatable({ op = "carried", index = #traced.carried + 1, uses = 0 }, Node)
      entries[name] = { name = name, start = name == "sum" and 0 or 1, old = old, value = old }
      table.insert(traced.carried, entries[name])
    else
      errors.unknown("stream", name, { "sum", unpack(description.streams) })
    end
    return entries[name]
  end
  local element = setmetatable({}, {
    __index = function(_, name)
      local entry = entry_of(name)
      if not entry.value then
        entry.value = setmetatable({ op = "load", index = entry.stream, uses = 0 }, Node)
        table.insert(traced.loads, entry.value)
      end
      return entry.value
    end,
    __newindex = function(_, name, value)
      local entry = entry_of(name)
      if entry.stream and not entry.stored then table.insert(traced.stores, entry) end
      entry.value, entry.stored = lift(value), true
    end,
  })
  local ok, problem = pcall(description.body, element, form)
  if not ok then
    if errors.is(problem) then error(problem, 0) end
    local hint =
      "A body has + - * / on one element of each stream, as in k.a = k.b * 2: no index, test or function."
    errors.raise(tostring(problem), hint, { where = false })
  end
  count(traced)
  return traced
end

return { of = trace, fusion = fusion }

---Counts in straight-line code, for the usual case that nothing needs scaling. The general way has a dozen loops of
---one trip each, which cost more than the system call.
local direct = {}

---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@return boolean
function direct.is_plain(items, bank)
  local plain = #bank.tallies == 1 and #bank.opened > 0 and not bank.layout.hybrid and not next(bank.refused)
  for _, item in ipairs(items) do
    plain = plain and not item.shared and not item.recipe.substitute
  end
  return plain
end

---@param constants any[]
---@param value any
---@return string source
local function constant(constants, value)
  constants[#constants + 1] = value
  return ("constants[%d]"):format(#constants)
end

---The source that stores each item's count in `counts`.
---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@param term fun(g: integer, open: lupe.OpenGroup, member: integer): string The source of a counter's value.
---@param constants any[] Gets what the source refers to.
---@return string
function direct.stores(items, bank, term, constants)
  local lines, terms = {}, {}
  for g, open in ipairs(bank.opened) do
    for member = 1, #open do
      local n = open.group.first + member - 1
      terms[n] = (terms[n] or "") .. " + " .. term(g, open, member)
    end
  end
  for _, item in ipairs(items) do
    local factor, sum = item.recipe.factor, nil
    for _, event in ipairs(item.recipe.events) do
      sum = "0"
      for _, n in ipairs(bank.layout.numbers[event]) do
        sum = sum .. (terms[n] or "")
      end
      lines[#lines + 1] = not factor and ("events[%s] = %s\n"):format(constant(constants, event), sum) or nil
    end
    local count = factor and ("(%s) * %.17g"):format(sum, factor)
      or constant(constants, item.recipe.combine) .. "(events)"
    if not item.real and factor ~= 1 then count = "floor(" .. count .. " + 0.5)" end
    lines[#lines + 1] = ("counts[%q] = %s\n"):format(item.name, count)
  end
  return table.concat(lines)
end

---@param parameters string
---@param body string
---@param constants any[]
---@return function
function direct.compile(parameters, body, constants)
  local source = ("local constants, events, floor = ... return function(%s) %s end"):format(parameters, body)
  return assert(loadstring(source))(constants, {}, math.floor)
end

---`offsets[g][m]` plus what member m of open group g shows is its count over all spans.
---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@param offsets number[][]
---@param general function
---@return function read
local function compile_read(items, bank, offsets, general)
  local constants, lines, values, offset = {}, { "local enabled, running\n" }, {}, {}
  for g, open in ipairs(bank.opened) do
    values[g], offset[g] = constant(constants, {}), constant(constants, offsets[g])
    lines[g + 1] = ("enabled, running = %s:read_group(%s) if enabled ~= running then return %s(self, counts) end\n"):format(
      constant(constants, open[1]),
      values[g],
      constant(constants, general)
    )
  end
  local function term(g, _, member) return ("(%s[%d] + %s[%d])"):format(values[g], member, offset[g], member) end
  return direct.compile(
    "self, counts",
    table.concat(lines) .. direct.stores(items, bank, term, constants),
    constants
  )
end

---Gives a handle a quicker `read` while it runs, where that gives the same counts.
---@param handle lupe.Handle Its `start` and `stop` read the bank.
---@param items lupe.PerfItem[]
---@param bank lupe.Bank
function direct.speed_up(handle, items, bank)
  if not direct.is_plain(items, bank) then return end
  local start, stop, general, offsets, read = handle.start, handle.stop, handle.read, {}, nil
  local function shift(sign)
    for g, open in ipairs(bank.opened) do
      offsets[g] = offsets[g] or {}
      for member = 1, #open do
        offsets[g][member] = (offsets[g][member] or 0) + sign * open.now[member]
      end
    end
  end
  local is_running = false
  function handle.start(self)
    start(self)
    shift(-1)
    is_running = true
  end
  function handle.stop(self)
    stop(self)
    shift(1)
    is_running = false
  end
  function handle.read(self, counts)
    if not is_running then return general(self, counts) end
    read = read or compile_read(items, bank, offsets, general)
    return read(self, counts)
  end
end

return direct

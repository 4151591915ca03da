-- Reads a running handle in straight-line code, for the usual case that nothing needs scaling. The general way has
-- a dozen loops of one trip each, which cost more than the system call.

---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@return boolean
local function is_plain(items, bank)
  local plain = #bank.tallies == 1 and #bank.opened > 0 and not bank.layout.hybrid and not next(bank.refused)
  for _, item in ipairs(items) do
    plain = plain and not item.shared and not item.recipe.substitute
  end
  return plain
end

---The source of a `read`. `offsets[g][m]` plus what member m of open group g shows is its count over all spans.
---@param items lupe.PerfItem[]
---@param bank lupe.Bank
---@return string
local function source_of(items, bank)
  local lines, terms = {}, {}
  local function add(line, ...) lines[#lines + 1] = line:format(...) end
  add "local items, opened, offsets, values, general, floor, events = ..."
  add "return function(self, counts) local enabled, running"
  for g, open in ipairs(bank.opened) do
    add("enabled, running = opened[%d][1]:read_group(values[%d])", g, g)
    add "if enabled ~= running then return general(self, counts) end"
    for member = 1, #open do
      local n = open.group.first + member - 1
      terms[n] = (terms[n] or "") .. (" + (values[%d][%d] + offsets[%d][%d])"):format(g, member, g, member)
    end
  end
  for i, item in ipairs(items) do
    for e, event in ipairs(item.recipe.events) do
      local sum = "0"
      for _, n in ipairs(bank.layout.numbers[event]) do
        sum = sum .. (terms[n] or "")
      end
      add("events[items[%d].recipe.events[%d]] = %s", i, e, sum)
    end
    local count = ("items[%d].recipe.combine(events)"):format(i)
    add("counts[items[%d].name] = %s", i, item.real and count or "floor(" .. count .. " + 0.5)")
  end
  add "end"
  return table.concat(lines, "\n")
end

---Gives the handle a quicker `read` while it runs, where that gives the same counts.
---@param handle lupe.Handle Its `start` and `stop` read the bank.
---@param items lupe.PerfItem[]
---@param bank lupe.Bank
return function(handle, items, bank)
  if not is_plain(items, bank) then return end
  local start, stop, general, offsets, values, direct = handle.start, handle.stop, handle.read, {}, {}, nil
  local function shift(sign)
    for g, open in ipairs(bank.opened) do
      offsets[g], values[g] = offsets[g] or {}, values[g] or {}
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
    direct = direct
      or assert(loadstring(source_of(items, bank)))(
        items,
        bank.opened,
        offsets,
        values,
        general,
        math.floor,
        {}
      )
    return direct(self, counts)
  end
end

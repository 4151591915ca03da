local cpus = require "lupe.cpus"
local text = require "lupe.text"

---Draws a machine as a panel for each socket: a column a core, and under the cores a box for all that they share.
local drawing = {}

---A box under the cores `first` to `last` of its strip.
---@alias lupe.Box { label: string, first: integer, last: integer, class: string }

---Cores that are drawn side by side.
---@alias lupe.Strip { cores: integer, [integer]: lupe.Box[] }

---@alias lupe.Panel { title: string, strips: lupe.Strip[] }

---What a row shows under each CPU, by the CPU's id. Neighbours with the same table share a box.
---@alias lupe.Layer table<integer, { label: string, class: string }>

---@param machine lupe.Topology
---@param plain? boolean
---@return lupe.Layer
local function core_layer(machine, plain)
  local layer, core = {}, {}
  for _, cpu in ipairs(machine.cpus) do
    local word = ((cpu.allowed or plain) and "%d" or "(%d)"):format(cpu.id)
    if cpu.thread == 0 then
      core = { label = word, class = "withheld" }
    else
      core.label = core.label .. " " .. word
    end
    layer[cpu.id] = core
    if cpu.allowed then core.class = "core" end
  end
  return layer
end

---@param machine lupe.Topology
---@param cache_label? fun(cache: lupe.Cache): string With it, only cores and caches are drawn.
---@return lupe.Layer[]
local function layers_of(machine, cache_label)
  local layers, level = { core_layer(machine, cache_label ~= nil) }, nil
  local function add(ids, label, class)
    local part = { label = label, class = class }
    for _, id in ipairs(ids) do
      layers[#layers][id] = part
    end
  end
  for _, cache in ipairs(machine.caches) do
    if cache.level ~= level then
      layers[#layers + 1], level = {}, cache.level
    end
    add(
      cache.cpus,
      cache_label and cache_label(cache)
        or "L" .. level .. (cache.size and " " .. text.bytes(cache.size) or ""),
      "cache"
    )
  end
  layers[#layers + 1] = {}
  for _, node in ipairs(cache_label and {} or machine.numa) do
    add(node.cpus, "NUMA " .. node.id .. (node.size and ": " .. text.bytes(node.size) or ""), "memory")
  end
  return layers
end

---@param cores lupe.Cpu[] The first thread of each.
---@param layers lupe.Layer[]
---@return lupe.Strip
local function strip_of(cores, layers)
  local strip = { cores = #cores }
  for _, layer in ipairs(layers) do
    local row, previous = {}, nil
    for column, cpu in ipairs(cores) do
      local part = layer[cpu.id]
      if part and part == previous then
        row[#row].last = column
      elseif part then
        row[#row + 1] = { label = part.label, class = part.class, first = column, last = column }
      end
      previous = part
    end
    strip[#strip + 1] = row[1] and row
  end
  return strip
end

---Moves the end of a strip back to the end of a cluster, since a cache that is cut in two looks like two.
---@param cores lupe.Cpu[]
---@param first integer
---@param last integer
---@param layers lupe.Layer[]
---@return integer last
local function after_cluster(cores, first, last, layers)
  local inner = layers[#layers - 2] or {} -- the caches before the last level
  for at = last, first, -1 do
    if inner[cores[at].id] ~= inner[cores[at + 1].id] then return at end
  end
  return last
end

---Breaks a socket's cores into strips of at most `most`: after a whole last-level cache or node if one ends in
---reach, and else into equal lengths.
---@param cores lupe.Cpu[]
---@param most number
---@param layers lupe.Layer[]
---@return lupe.Strip[]
local function strips_of(cores, most, layers)
  local strips, first = {}, 1
  while cores[first] do
    local last, at = 0, first
    while cores[at] and (at - first < most or last == 0) do
      local cpu, following = cores[at], cores[at + 1]
      if not following or following.cache ~= cpu.cache or following.numa ~= cpu.numa then last = at end
      at = at + 1
    end
    local count = last - first + 1
    if count > most then
      last = after_cluster(cores, first, first + math.ceil(count / math.ceil(count / most)) - 1, layers)
    end
    strips[#strips + 1] = strip_of(table.move(cores, first, last, 1, {}), layers)
    first = last + 1
  end
  return strips
end

---@param machine lupe.Topology
---@param most number Cores in a strip.
---@param cache_label? fun(cache: lupe.Cache): string
---@return lupe.Panel[] panels
---@return integer cell The characters across a core's box, with the gap after it.
local function panels_of(machine, most, cache_label)
  local layers, sockets, panels, cell = layers_of(machine, cache_label), {}, {}, 0
  for _, cpu in ipairs(machine.cpus) do
    sockets[cpu.socket + 1] = sockets[cpu.socket + 1] or {}
    if cpu.thread == 0 then table.insert(sockets[cpu.socket + 1], cpu) end
  end
  for index, cores in ipairs(sockets) do
    panels[index] = { title = "Socket " .. index - 1, strips = strips_of(cores, most, layers) }
    for _, strip in ipairs(panels[index].strips) do
      for _, row in ipairs(strip) do
        for _, box in ipairs(row) do
          cell = math.max(cell, math.ceil((#box.label + 5) / (box.last - box.first + 1)))
        end
      end
    end
  end
  return panels, cell
end

---The longest strips that keep a drawing within so many characters.
---@param machine lupe.Topology
---@param width integer
---@return lupe.Panel[]
---@return integer cell
local function fitted_panels(machine, width)
  local most = 16
  while true do
    local panels, cell = panels_of(machine, most)
    local fitting = math.max(1, math.floor((width - 3) / cell))
    if fitting >= most then return panels, cell end
    most = fitting
  end
end

---@param panel lupe.Panel
---@return integer
local function columns_of(panel)
  local columns = 0
  for _, strip in ipairs(panel.strips) do
    columns = math.max(columns, strip.cores)
  end
  return columns
end

-- The corners from the top left, then the horizontal and the vertical line.
local ASCII, LINES = { "+", "+", "+", "+", "-", "|" }, { "┌", "┐", "└", "┘", "─", "│" }

---@param lines string[]
---@param row lupe.Box[]
---@param columns integer
---@param cell integer
---@param pen string[]
local function draw_row(lines, row, columns, cell, pen)
  local top, middle, bottom, column = {}, {}, {}, 1
  for i, box in ipairs(row) do
    local gap, inner = (" "):rep((box.first - column) * cell + 1), (box.last - box.first + 1) * cell - 3
    local spare, edge = inner - #box.label, pen[5]:rep(inner)
    local label = (" "):rep(math.ceil(spare / 2)) .. box.label .. (" "):rep(math.floor(spare / 2))
    top[i], bottom[i] = gap .. pen[1] .. edge .. pen[2], gap .. pen[3] .. edge .. pen[4]
    middle[i], column = gap .. pen[6] .. label .. pen[6], box.last + 1
  end
  for _, parts in ipairs { top, middle, bottom } do
    lines[#lines + 1] = pen[6]
      .. table.concat(parts)
      .. (" "):rep((columns + 1 - column) * cell + 1)
      .. pen[6]
  end
end

---@param panels lupe.Panel[]
---@param cell integer
---@param pen string[]
---@return string
local function draw_panels(panels, cell, pen)
  local lines = {}
  for _, panel in ipairs(panels) do
    local columns = columns_of(panel)
    local edge = pen[5]:rep(columns * cell + 1)
    lines[#lines + 1] = panel.title .. ":\n" .. pen[1] .. edge .. pen[2]
    for index, strip in ipairs(panel.strips) do
      lines[#lines + 1] = index > 1 and pen[6] .. (" "):rep(columns * cell + 1) .. pen[6] or nil
      for _, row in ipairs(strip) do
        draw_row(lines, row, columns, cell, pen)
      end
    end
    lines[#lines + 1] = pen[3] .. edge .. pen[4]
  end
  return table.concat(lines, "\n") .. "\n"
end

---For a terminal. A CPU that this process may not use is in brackets.
---@param machine lupe.Topology
---@param width integer
---@return string
function drawing.text(machine, width)
  local panels, cell = fitted_panels(machine, width)
  return draw_panels(panels, cell, LINES)
end

---Cores and caches in ASCII, with each socket in one strip.
---@param machine lupe.Topology
---@param cache_label fun(cache: lupe.Cache): string
---@return string
function drawing.ascii(machine, cache_label)
  local panels, cell = panels_of(machine, math.huge, cache_label)
  return draw_panels(panels, cell, ASCII)
end

local CHARACTER, ROW, GAP = 7, 30, 6 -- pixels
local STYLE = "text{font:12px sans-serif;fill:#1c2430}.label{text-anchor:middle}.title{font-weight:bold}"
  .. "rect{stroke:#8a94a3}.page{fill:#fff;stroke:none}.socket{fill:#f1f3f6}.core{fill:#bcd7f5}"
  .. ".withheld{fill:#ddd;stroke-dasharray:3}.cache{fill:#fff}.memory{fill:#f6e3c2}.gpu{fill:#cde8c9}"

---What lies in no socket's panel: nodes of memory alone, and GPUs.
---@param machine lupe.Topology
---@return { label: string, class: string }[]
local function outsiders(machine)
  local list = {}
  local function add(class, name, ids)
    list[#list + 1] =
      { class = class, label = name .. (ids[1] and ", near CPUs " .. cpus.format_set(ids) or "") }
  end
  for _, node in ipairs(machine.numa) do
    local size = node.size and " " .. text.bytes(node.size) or ""
    if not node.cpus[1] then
      add("memory", ("NUMA %d:%s %s"):format(node.id, size, node.kind or "memory"), node.near)
    end
  end
  for _, gpu in ipairs(machine.gpus) do
    add("gpu", ("GPU %d: %s at %s"):format(gpu.id, gpu.name or gpu.vendor, gpu.address), gpu.cpus)
  end
  return list
end

---@param machine lupe.Topology
---@return string
function drawing.svg(machine)
  local escape = require("lupe.markup").escape
  local panels, cell = fitted_panels(machine, 200)
  local parts, pitch, y, right = {}, cell * CHARACTER, ROW, #machine.name * CHARACTER * 1.2
  local function rectangle(class, x, width, height)
    parts[#parts + 1] = ('<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="3"/>'):format(
      class,
      x,
      y,
      width,
      height
    )
    right = math.max(right, x + width)
  end
  local function words(class, x, top, label)
    parts[#parts + 1] = ('<text class="%s" x="%d" y="%d">%s</text>'):format(class, x, top + 17, escape(label))
  end
  local function draw_box(box, x, width)
    rectangle(box.class, x, width, ROW - GAP)
    words("label", x + width / 2, y, box.label)
  end
  words("title", GAP, 0, machine.name)
  for _, panel in ipairs(panels) do
    local height = ROW - GAP
    for _, strip in ipairs(panel.strips) do
      height = height + #strip * ROW + GAP
    end
    rectangle("socket", GAP, columns_of(panel) * pitch + GAP, height)
    words("title", 2 * GAP, y, panel.title)
    y = y + ROW - GAP
    for _, strip in ipairs(panel.strips) do
      for _, row in ipairs(strip) do
        for _, box in ipairs(row) do
          draw_box(box, 2 * GAP + (box.first - 1) * pitch, (box.last - box.first + 1) * pitch - GAP)
        end
        y = y + ROW
      end
      y = y + GAP
    end
    y = y + GAP
  end
  for _, box in ipairs(outsiders(machine)) do
    draw_box(box, GAP, (#box.label + 2) * CHARACTER)
    y = y + ROW
  end
  local head = '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" role="img">\n'
    .. '<title>%s</title>\n<style>%s</style>\n<rect class="page" width="100%%" height="100%%"/>\n'
  return head:format(right + GAP, y, right + GAP, y, escape(machine.name), STYLE)
    .. table.concat(parts, "\n")
    .. "\n</svg>\n"
end

return drawing

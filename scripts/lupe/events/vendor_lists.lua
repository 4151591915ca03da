local errors = require "lupe.errors"
local family_files = require "lupe.family_files"
local files = require "lupe.files"
local json = require "lupe.json"
local system = require("lupe.core").system

---Events from the folders of $LUPE_EVENTS: Intel's perfmon repository, Linux's pmu-events, or Arm's telemetry files.
local vendor_lists = {}

local MAX_FILE_SIZE = 2 ^ 26
local TERMS = {
  UMask = "umask",
  CounterMask = "cmask",
  Invert = "inv",
  EdgeDetect = "edge",
  AnyThread = "any",
  PortMask = "ch_mask",
  FCMask = "fc_mask",
  RdWrMask = "rdwrmask",
  EnAllCores = "enallcores",
  EnAllSlices = "enallslices",
  SliceId = "sliceid",
  ThreadMask = "threadmask",
}
local REGISTERS =
  { [0x1A6] = "offcore_rsp", [0x1A7] = "offcore_rsp", [0x3F6] = "ldlat", [0x3F7] = "frontend" }
local UNITS = {
  cbo = "uncore_cbox",
  sbo = "uncore_sbox",
  ["qpi ll"] = "uncore_qpi",
  ["upi ll"] = "uncore_upi",
  ncu = "uncore_clock",
  l3pmc = "amd_l3",
  dfpmc = "amd_df",
  umcpmc = "amd_umc",
  cpu_core = "cpu_core",
  cpu_atom = "cpu_atom",
}
-- Intel lists the events of its first two fixed counters under placeholders, as event 0 with these masks.
local FIXED = { [1] = 0xC0, [2] = 0x3C }

---The first number of a field, which may hold a list.
---@param value any
---@return integer
local function number(value) return tonumber((tostring(value):match "^%s*([%xXx]*)")) or 0 end

---@param item table
---@param core_pmu string
---@return lupe.CatalogEntry
local function entry_of(item, core_pmu)
  local unit = type(item.Unit) == "string" and item.Unit:lower() or nil
  local class = unit and (UNITS[unit] or ("uncore_" .. unit)) or core_pmu
  local terms = { event = number(item.EventCode) + 0x100 * number(item.ExtSel) }
  for field, term in pairs(TERMS) do
    if term == "cmask" and class:find "^uncore_" and class ~= "uncore_cbox" then term = "thresh" end
    terms[term] = number(item[field]) ~= 0 and number(item[field]) or nil
  end
  if number(item.UMaskExt) ~= 0 and not terms.ch_mask and not terms.fc_mask then
    terms.umask = (terms.umask or 0) + 0x100 * number(item.UMaskExt)
  end
  local register = REGISTERS[number(item.MSRIndex)]
  if register and number(item.MSRValue) ~= 0 then terms[register] = number(item.MSRValue) end
  if number(item.FILTER_VALUE) ~= 0 then
    terms[item.Filter == "Filter1" and "config1_high" or "config1"] = number(item.FILTER_VALUE)
  end
  if class:find "^cpu" and terms.event == 0 and FIXED[terms.umask] then
    terms.event, terms.umask = FIXED[terms.umask], nil
  elseif unit and tostring(item.Counter):upper() == "FIXED" then
    terms = { event = 0xFF }
  end
  local description = item.BriefDescription or item.PublicDescription
  return {
    name = item.EventName,
    pmu = class,
    terms = terms,
    description = description and tostring(description),
  }
end

---@param path string
---@return table
local function read(path)
  local text, problem = files.read(path, MAX_FILE_SIZE + 1)
  local document
  if text and #text > MAX_FILE_SIZE then
    problem = "it is larger than 64 MiB"
  elseif text then
    document, problem = json.decode(text)
  end
  if type(document) ~= "table" then
    errors.raise(
      ("cannot read the event list %s: %s"):format(path, problem or "it holds no list"),
      nil,
      { where = false }
    )
  end
  return document
end

---The JSON files of a folder, or the file itself.
---@param path string
---@return string[]
local function json_files(path)
  local list = { system.kind(path) == "file" and path or nil }
  for _, name in ipairs(files.list(path)) do
    list[#list + 1] = name:lower():find "^[^.].*%.json$" and path .. "/" .. name or nil
  end
  return list
end

---Linux keeps Arm's architectural events two folders above a core's, which only names them.
---@param folder string
---@return table<string, table>
local function standard_events(folder)
  local by_name = {}
  for _, path in ipairs(json_files(folder .. "/../..")) do
    for _, item in ipairs(read(path)) do
      if type(item) == "table" and item.EventName then by_name[tostring(item.EventName):upper()] = item end
    end
  end
  return by_name
end

---Arm's own files hold one core each, and say which.
---@param document table
---@param key string
---@return table[]
local function telemetry_items(document, key)
  local product, items = document.product_configuration, {}
  local own = ("^0x%02x..%03x.$"):format(number(product.implementer), number(product.part_num))
  for name, event in pairs(key:find(own) and document.events or {}) do
    items[#items + 1] = { EventName = name, EventCode = event.code, BriefDescription = event.title }
  end
  return items
end

---@param entries lupe.CatalogEntry[]
---@param path string A file or a folder.
---@param core_pmu string
---@param key string
local function add(entries, path, core_pmu, key)
  local standard
  for _, file in ipairs(json_files(path)) do
    local document = read(file)
    local items = document.product_configuration and telemetry_items(document, key)
      or document.Events
      or document
    -- Intel's two lists for a hybrid CPU tell their kind of core only by their names.
    local class = core_pmu == "hybrid" and (file:find "mont_core[^/]*$" and "cpu_atom" or "cpu_core")
      or core_pmu
    for _, item in ipairs(type(items) == "table" and items or {}) do
      if type(item) == "table" and item.ArchStdEvent then
        standard = standard or standard_events(path)
        item = standard[tostring(item.ArchStdEvent):upper()]
      end
      if type(item) == "table" and type(item.EventName) == "string" and item.CounterType ~= "FREERUN" then
        entries[#entries + 1] = entry_of(item, class)
      end
    end
  end
end

---The files and folders that a map names for a CPU.
---@param map string The text of a mapfile.csv.
---@param key string
---@return string[]
local function mapped(map, key)
  local paths = {}
  local part = key:gsub("^(0x%x%x)%x(%x%x%x%x)%x$", "%10%20") -- Linux leaves out an Arm core's revision
  for pattern, path, kind in map:gmatch "\n([^,#\r\n]+),[^,\n]*,([^,\n]+),([^,\r\n]+)" do
    local is_events = kind:find "core" or kind == "fp_arith_inst"
    if is_events and family_files.covers((pattern:gsub("^0x0*", "0x")), part) then
      paths[#paths + 1] = path
      if not path:find "%.json$" then break end -- in Linux's map the first match wins
    end
  end
  return paths
end

---The events of one folder for a CPU. A folder without a mapfile.csv is taken to be that CPU's own.
---@param folder string
---@param key string
---@param hybrid boolean
---@return lupe.CatalogEntry[]
function vendor_lists.read(folder, key, hybrid)
  if not system.kind(folder) then
    errors.raise(("LUPE_EVENTS names %s, which does not exist"):format(folder), nil, { where = false })
  end
  local entries, core_pmu = {}, hybrid and "hybrid" or "cpu"
  local architecture = key:find "^0x" and "arm64" or "x86"
  for _, root in ipairs { folder, folder .. "/" .. architecture, folder .. "/arch/" .. architecture } do
    local map = files.read(root .. "/mapfile.csv", MAX_FILE_SIZE)
    for _, path in ipairs(map and mapped("\n" .. map, key) or {}) do
      add(entries, root .. "/" .. path, core_pmu, key)
    end
    if map then return entries end
  end
  add(entries, folder, core_pmu, key)
  add(entries, folder .. "/events", core_pmu, key)
  return entries
end

return vendor_lists

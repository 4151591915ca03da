local core = require "lupe.core"
local errors = require "lupe.errors"
local files = require "lupe.files"
local machine = require "lupe.machine"
local paths = require "lupe.paths"

---Gets hwloc's objects: from the machine, from the copy that was saved of it, or from a file.
local loading = {}

local MAX_XML = 256 * 2 ^ 20

---Where this host's topology is saved for later runs.
---@return string?
function loading.saved_path()
  if (os.getenv "LUPE_TOPOLOGY" or "") ~= "" then return os.getenv "LUPE_TOPOLOGY" end
  local folder = paths.state()
  return folder and ("%s/topology-%s.xml"):format(folder, core.system.identity().host)
end

---What must be unchanged for a saved topology to be still true. XML would not alter any of its characters.
---@return string
local function stamp()
  local identity = core.system.identity()
  local facts = {
    identity.host,
    identity.kernel,
    machine.processor().key,
    machine.processor().name,
    machine.read "/sys/devices/system/cpu/online" or "",
    machine.read "/sys/devices/system/node/online" or "",
  }
  return (table.concat(facts, "/"):gsub("[^%w/,.%-]", "_"))
end

local SETS = { " cpuset=", " complete_cpuset=", " nodeset=", " complete_nodeset=" }

---hwloc crashes on an object of its second format that lacks one of its sets.
---@param xml string
---@return string? problem
local function incomplete_object(xml)
  for object in xml:gmatch "<object [^>]*" do
    local kind = object:match ' type="(%w+)"'
    local numbered = kind == "PU" or kind == "NUMANode"
    if numbered and not object:find(" os_index=", 1, true) then
      return ("a %s lacks os_index"):format(kind)
    end
    for _, set in ipairs(object:find("set=", 1, true) and SETS or {}) do
      if not object:find(set, 1, true) then return ("a %s lacks%s"):format(kind or "part", set:sub(1, -2)) end
    end
  end
end

---hwloc's own parser wants the text as hwloc wrote it.
---@param path string
---@return string? xml
---@return string? problem
local function read_xml(path)
  local file = core.system.kind(path)
  if file == "folder" then return nil, "it is a folder" end
  local head = file and file ~= "pipe" and files.read(path, 4096)
  if head and not head:gsub("%z", ""):find "<topology" then return nil, "it is no topology in hwloc's XML" end
  local xml, problem = files.read(path, MAX_XML + 1)
  if not xml then return nil, problem end
  if #xml > MAX_XML then return nil, "it is larger than 256 MiB" end
  if xml:find "^\255\254" or xml:find "^\254\255" then return nil, "it is UTF-16; save it as UTF-8" end
  xml = xml:sub(xml:find("<topology", 1, true) or #xml + 1)
  if xml:find("\r", 1, true) then xml = xml:gsub("\r\n?", "\n") end
  if not xml:sub(-4096):find "</topology>" then return nil, "it is cut short" end
  local version = tonumber(xml:match '^<topology version="(%d+)') or 1
  if version > 2 then
    return nil, "it is in hwloc 3's format; `lstopo --export-xml-flags v2` writes the older one"
  end
  problem = version == 2 and incomplete_object(xml) or nil
  return not problem and xml or nil, problem
end

---@param path string
---@param request lupe.core.TopologyRequest
---@return lupe.core.Objects
local function from_file(path, request)
  local xml, problem = read_xml(path)
  request.xml = xml
  return xml and core.topology.load(request)
    or errors.raise(
      ("cannot read the topology in %s: %s"):format(path, problem or "hwloc rejects it"),
      "`lupe topology --save FILE.xml` and `lstopo FILE.xml` write one."
    )
end

---A saved copy only saves time, so one that is stale or broken is passed over.
---@param path? string
---@return lupe.core.Objects?
local function from_saved_copy(path)
  local xml = path
    and core.system.kind(path) == "file"
    and require("lupe.trust").allows(path)
    and read_xml(path)
  if not xml or not xml:find(('value="%s"'):format(stamp()), 1, true) then return nil end
  local objects = core.topology.load { xml = xml }
  if not objects then return nil end
  local nodes = (machine.read "/proc/self/status" or ""):match "Mems_allowed_list:%s*(%S+)"
  local cpus = require "lupe.cpus"
  local allowed = nodes and cpus.set(cpus.numbers(nodes))
  for _, node in ipairs(objects.NUMANode) do
    node.allowed = not allowed or allowed[node.id] == true
  end
  objects.live = true
  return objects
end

---@param request lupe.core.TopologyRequest
---@return lupe.core.Objects
local function discover(request)
  local variable = machine.substitute()
  if variable == "HWLOC_XMLFILE" then
    return from_file(os.getenv(variable) --[[@as string]], request)
  end
  request.root = not variable and machine.root() or nil
  if request.root and not core.system.kind(request.root .. "/sys") then
    errors.raise(("LUPE_SYSROOT names %s, which holds no sys folder"):format(request.root))
  end
  local objects, problem = core.topology.load(request)
  if not objects then return errors.raise("hwloc cannot read the topology: " .. problem) end
  -- hwloc shows the running machine in place of one that it cannot load.
  if variable and objects.live and not os.getenv "HWLOC_THISSYSTEM" and os.getenv(variable) ~= "/" then
    errors.raise(("hwloc cannot load the machine that %s names: %s"):format(variable, os.getenv(variable)))
  end
  return objects
end

---@param file? string
---@param devices boolean
---@return lupe.core.Objects objects
---@return boolean in_sysfs Whether the system files describe the same machine. They then supply the devices.
function loading.objects(file, devices)
  if file then
    local objects = from_file(file, { devices = devices })
    objects.live = false
    return objects, false
  end
  if machine.substitute() then return discover { devices = devices }, false end
  if machine.root() then return discover {}, true end
  -- LIKWID's variable may name a file of LIKWID's own, so it is read but never written.
  return from_saved_copy(loading.saved_path()) or from_saved_copy(os.getenv "LIKWID_TOPO_FILE") or discover {},
    true
end

---The machine, read afresh, in hwloc's XML.
---@return string
function loading.xml()
  local elsewhere = machine.root() or machine.substitute()
  return discover({ devices = true, stamp = elsewhere and "recorded" or stamp() }).xml
end

return loading

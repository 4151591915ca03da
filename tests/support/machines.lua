-- Machines for LUPE_SYSROOT: recorded ones, and ones that a test builds.
local lfs = require "lfs"
local support = require "support"

local machines = {}

machines.recorded_folder = support.root .. "/../shared/data/machines/"

-- Writes files, given by path, under a root that is new unless one is given.
function machines.tree(files, root)
  root = root or support.folder()
  for path, content in pairs(files) do
    for after in path:gmatch "()/" do
      lfs.mkdir(root .. path:sub(1, after - 1))
    end
    local file = assert(io.open(root .. path, "wb"))
    file:write(content, "\n")
    file:close()
  end
  return root
end

local function mask(ids)
  local sum = 0
  for _, id in ipairs(ids) do
    sum = sum + 2 ^ id
  end
  return ("%08x"):format(sum)
end

local function add_cache(files, folder, level, size, ids)
  local values = {
    level = level,
    type = level == 1 and "Data" or "Unified",
    size = size .. "K",
    coherency_line_size = 64,
    number_of_sets = size * 2,
    ways_of_associativity = 8,
    physical_line_partition = 1,
    shared_cpu_map = mask(ids),
  }
  for name, value in pairs(values) do
    files[("%s/cache/index%d/%s"):format(folder, level - 1, name)] = value
  end
end

-- A node's meminfo from sizes in MiB.
function machines.meminfo(node, sizes)
  local lines = {}
  for name, size in pairs(sizes) do
    lines[#lines + 1] = ("Node %d %s: %d kB"):format(node, name, size * 1024)
  end
  return table.concat(lines, "\n")
end

-- Two sockets of two cores with two threads, numbered as on x86, and a node for each socket. Node 2 is memory
-- alone. `changes` replaces files, or removes them with false.
function machines.two_sockets(changes)
  local files = {
    ["/proc/cpuinfo"] = "processor : 0\nvendor_id : GenuineIntel\ncpu family : 6\nmodel : 85\n"
      .. "model name : Test CPU\nstepping : 4\n",
    ["/sys/devices/system/cpu/online"] = "0-7",
    ["/sys/devices/system/cpu/present"] = "0-7",
    ["/sys/devices/system/node/online"] = "0-2",
  }
  local sockets = { [0] = { 0, 1, 4, 5 }, { 2, 3, 6, 7 }, {} }
  for id = 0, 7 do
    local folder, core = "/sys/devices/system/cpu/cpu" .. id, id % 4
    local socket, siblings = math.floor(core / 2), { core, core + 4 }
    files[folder .. "/topology/core_id"], files[folder .. "/topology/physical_package_id"] = core % 2, socket
    files[folder .. "/topology/core_cpus"] = mask(siblings)
    files[folder .. "/topology/package_cpus"] = mask(sockets[socket])
    add_cache(files, folder, 1, 32, siblings)
    add_cache(files, folder, 2, 1024, siblings)
    add_cache(files, folder, 3, 8192, sockets[socket])
  end
  for node, distances in pairs { [0] = "10 21 14", "21 10 24", "14 24 10" } do
    local folder = "/sys/devices/system/node/node" .. node
    files[folder .. "/cpumap"], files[folder .. "/cpulist"] =
      mask(sockets[node]), table.concat(sockets[node], ",")
    files[folder .. "/distance"] = distances
    files[folder .. "/meminfo"] =
      machines.meminfo(node, { MemTotal = 4096, MemFree = 1024, FilePages = 2048, ["Inactive(file)"] = 2048 })
  end
  for path, content in pairs(changes or {}) do
    files[path] = content or nil
  end
  return machines.tree(files)
end

-- The variables that load a recorded machine, by its name in expected.json.
function machines.recorded(name)
  local path = machines.recorded_folder .. name
  if name:find "^xml/" then return { HWLOC_XMLFILE = path } end
  local root = support.folder()
  assert(support.run({
    "tar",
    "-xf",
    path,
    "-C",
    root,
    "--strip-components=1",
    "--no-same-owner",
    "--no-same-permissions",
  }).status == 0)
  if name:find "^sysfs/" then return { LUPE_SYSROOT = root, HWLOC_DUMPED_HWDATA_DIR = "/var/run/hwloc" } end
  return { HWLOC_CPUID_PATH = root }
end

return machines

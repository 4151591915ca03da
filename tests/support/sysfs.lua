-- Gives the two-socket machine of support.machines sensors and settings, and runs Lupe on it.
-- CPU n + 4 shares the core of CPU n.
local lfs = require "lfs"
local machines = require "support.machines"
local support = require "support"

local sysfs = { CPU = "/sys/devices/system/cpu/" }

local Tree = {}
Tree.__index = Tree

-- Writes files, named from `folder` on.
function Tree:put(folder, contents)
  for name, content in pairs(contents) do
    machines.tree({ [folder .. name] = content }, self.root)
  end
  return self
end

function Tree:get(path) return ((support.read(self.root .. path) or ""):gsub("\n$", "")) end

-- Every setting's value by its path, to compare before and after.
function Tree:snapshot()
  local values = {}
  local function visit(folder)
    for name in lfs.dir(self.root .. folder) do
      local path = folder .. name
      local mode = name:sub(1, 1) ~= "." and lfs.symlinkattributes(self.root .. path, "mode")
      if mode == "directory" and path ~= "/run" and name ~= "topology" and not name:find "^cache" then
        visit(path .. "/")
      elseif mode == "file" and name == "msr" then
        values[path] = self:register(path:match "%d+", 0x1A4) .. self:register(path:match "%d+", 0xC0000108)
      elseif mode == "file" then
        values[path] = self:get(path):match "%[(.-)%]" or self:get(path)
      end
    end
  end
  visit "/"
  return values
end

function Tree:options(more)
  local options = more or {}
  options.env = options.env or {}
  options.env.LUPE_SYSROOT = self.root
  return options
end

local function split(words) return type(words) == "table" and words or support.words(words) end

-- Runs `lupe WORDS`, a list or a string to split at spaces.
function Tree:lupe(words, options) return support.lupe(split(words), self:options(options)) end

-- The same, but it must succeed. Returns what it printed.
function Tree:ok(words, options)
  local run = self:lupe(words, options)
  assert(run.status == 0, run.err)
  return run.out, run
end

function Tree:json(words, options) return require("lupe.json").decode((self:ok(words, options))) end

-- It must fail with these words, and change and print nothing.
function Tree:refuses(words, message, options)
  local before = self:snapshot()
  local run = self:lupe(words, options)
  assert(run.status ~= 0 and run.out == "", "expected a refusal:\n" .. run.out)
  support.contains(run.err, message)
  require("luassert").same(before, self:snapshot())
  return run
end

function Tree:likwid(tool, words, options)
  local link = support.root .. "/build/lib/lupe/likwid/bin/likwid-" .. tool
  return support.run({ link, unpack(split(words)) }, self:options(options))
end

function Tree:as_user(words, options)
  local argv, prefix = support.ordinary_user()
  argv[#argv + 1] = prefix .. "/bin/lupe"
  table.move(split(words), 1, #split(words), #argv + 1, argv)
  return support.run(argv, self:options(options))
end

-- Reads a register as 16 hexadecimal digits, or writes it. A sparse file stands for the device.
function Tree:register(cpu, number, digits)
  local path = ("%s/dev/cpu/%d/msr"):format(self.root, cpu)
  if digits and not lfs.attributes(path) then self:put(("/dev/cpu/%d/"):format(cpu), { msr = "" }) end
  local file = assert(io.open(path, "r+b"))
  file:seek("set", number)
  if digits then
    file:write((digits:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)):reverse())
  end
  local bytes = not digits and file:read(8) or ""
  file:close()
  return (bytes:reverse():gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local DRIVERS = {
  intel_pstate = {
    base_frequency = 2000000,
    scaling_governor = "powersave",
    scaling_available_governors = "performance powersave",
    energy_performance_preference = "balance_performance",
    energy_performance_available_preferences = "default performance balance_performance balance_power power ",
  },
  ["amd-pstate-epp"] = {
    boost = 1,
    scaling_governor = "powersave",
    scaling_available_governors = "performance powersave",
    energy_performance_preference = "balance_power",
    energy_performance_available_preferences = "default performance balance_performance balance_power power ",
  },
  ["acpi-cpufreq"] = { scaling_available_frequencies = "3000000 2399000 2000000 1500000 1000000 " },
  cppc_cpufreq = { energy_performance_preference_val = 128 },
}

function sysfs.policy(cpu) return ("%scpufreq/policy%d/"):format(sysfs.CPU, cpu) end

-- Gives each CPU a policy of this driver, from 1 to 3 GHz.
function Tree:cpufreq(driver, count)
  for cpu = 0, (count or 8) - 1 do
    self:put(sysfs.policy(cpu), {
      affected_cpus = cpu,
      scaling_driver = driver,
      scaling_governor = "schedutil",
      scaling_available_governors = "userspace performance schedutil ",
      cpuinfo_min_freq = 1000000,
      cpuinfo_max_freq = 3000000,
      scaling_min_freq = 1000000,
      scaling_max_freq = 3000000,
      scaling_cur_freq = 1500000,
    })
    self:put(sysfs.policy(cpu), DRIVERS[driver])
  end
  return self:put(
    sysfs.CPU,
    driver == "intel_pstate" and { ["intel_pstate/no_turbo"] = 0 } or { ["cpufreq/boost"] = 1 }
  )
end

-- `processor` is such as "GenuineIntel 6 143".
function sysfs.machine(processor)
  local vendor, family, model = (processor or "GenuineIntel 6 143"):match "(%a+) (%d+) (%d+)"
  local files = {
    ["/proc/cpuinfo"] = ("processor : 0\nvendor_id : %s\ncpu family : %s\nmodel : %s"):format(
      vendor,
      family,
      model
    ),
    ["/proc/sys/kernel/random/boot_id"] = "first",
  }
  for cpu = 0, 7 do
    files[("%scpu%d/topology/thread_siblings_list"):format(sysfs.CPU, cpu)] = cpu % 4 .. "," .. cpu % 4 + 4
  end
  return setmetatable({ root = machines.two_sockets(files) }, Tree)
end

local RECORDED = machines.recorded_folder .. "sysfs/"

-- The names of the recorded machines, which may be absent.
function sysfs.recorded_names()
  local names = {}
  for _, file in ipairs(require("lupe.files").list(RECORDED)) do
    names[#names + 1] = file:match "^(.*)%.tar%.bz2$"
  end
  return names
end

-- A copy of a recorded machine.
function sysfs.recorded(name)
  local root = machines.recorded("sysfs/" .. name .. ".tar.bz2").LUPE_SYSROOT
  support.run { "chmod", "-R", "u+w", root }
  return setmetatable({ root = root }, Tree)
end

return sysfs

local ceilings = require "lupe.roofline.ceilings"
local core = require "lupe.core"
local errors = require "lupe.errors"
local hot_loops = require "lupe.roofline.loops"
local placement = require "lupe.roofline.placement"
local text = require "lupe.text"

---The roofline model. Calling the module measures the ceilings, and places a command under them if one is given.
---@class lupe.roofline
---@overload fun(options?: lupe.RooflineOptions): lupe.Roofline
local roofline = {}

---@class lupe.CeilingOptions
---@field cpus? lupe.CpuList The cores to measure, and to pin the command to. The default is all, with no pinning.
---@field refresh? boolean Measure the ceilings even if they are cached.
---@field seconds? number The time for each kernel.
---@field progress? boolean Show it on standard error.

---@class lupe.RooflineOptions : lupe.CeilingOptions
---@field run? (string|number)[] The command. It is counted, and runs natively for its time.
---@field loops? integer How many of the hottest loops to place. The default is 5.
---@field ceilings? lupe.Ceilings Use these.
---@field source? string Force a source.
---@field env? table As in `lupe.measure`, like `stdin`, `stdout`, `stderr`, `quiet` and `wrapper`.

---`print` shows it as the tool does.
---@class lupe.Roofline
---@field ceilings lupe.Ceilings
---@field points lupe.RooflinePoint[] The program, its marker regions, and its hottest loops.
---@field traffic_source? string What gave the traffic beyond the first cache.
---@field command? string[]
---@field exit? integer
---@field machine table<string, string>
local Roofline = {}
Roofline.__index = Roofline

function Roofline:__tostring() return (require("lupe.roofline.views").txt(self):gsub("\n$", "")) end

---Writes it in the format that the file's suffix names: .txt, .csv, .json, .html or .svg.
---@param path string
function Roofline:save(path)
  require("lupe.formats").output({ output = path }, require "lupe.roofline.views")(self)
end

---Places work that was measured in another way.
---@param point lupe.RooflinePoint With `name`, `counts`, `time` and `cores`.
---@return lupe.RooflinePoint point
function Roofline:add(point)
  point.cores = math.min(point.cores or 1, #self.ceilings.cpus)
  table.insert(self.points, placement.place(point, self.ceilings))
  return point
end

local OF_COMMAND = {
  run = "table|string",
  cpus = "string|number|table",
  source = "string",
  env = "table",
  stdin = "string",
  stdout = "string",
  stderr = "string",
  quiet = "boolean",
  wrapper = "boolean",
}
local KEYS =
  { refresh = "boolean", seconds = "number", progress = "boolean", loops = "number", ceilings = "table" }
for key, kind in pairs(OF_COMMAND) do
  KEYS[key] = kind
end
local LOOPS = 5

---FLOPs and the first cache's traffic choose the source. The rest is counted wherever that costs no further run.
---@return lupe.Group
local function group()
  local metrics = {}
  local function want(name)
    metrics[#metrics + 1] = { name .. " counted", function(c) return c[name] end }
  end
  for _, level in ipairs(text.keys(placement.traffic)) do
    for _, name in ipairs(placement.traffic[level]) do
      want(name)
    end
  end
  for _, precision in ipairs { "dp", "sp" } do
    for _, width in ipairs { "scalar", "128", "256", "512" } do
      want(("fp_%s_%s"):format(precision, width))
    end
  end
  want "cpu_time"
  want "user_time"
  local counts = { "flops_dp", "flops_sp", "load_bytes", "store_bytes" }
  return require "lupe.group" { name = "ROOFLINE", counts = counts, metrics = metrics }
end

---@param options lupe.RooflineOptions
---@param request table
---@return table request
local function with_command(options, request)
  for key in pairs(OF_COMMAND) do
    request[key] = request[key] or options[key]
  end
  return request
end

---Where even the native run could not stand beside the first, no other can.
---@param measured lupe.Result
---@return boolean
local function can_repeat(measured) return measured.results[1].time_source == "native" end

---While markers hold the CPU's counters, the whole program has none. A further run supplies what they would give.
---@param measured lupe.Result
---@param options lupe.RooflineOptions
---@param input_start? integer
local function add_hardware_counts(measured, options, input_start)
  local hardware, names = require("lupe.sources").find "hardware", {}
  local context = { source = "hardware", cpus = options.cpus and require "lupe.cpus"(options.cpus) }
  for _, name in ipairs(text.keys(measured.missing)) do
    names[#names + 1] = require("lupe.quantities")[name] and hardware.offers(name, context) and name or nil
  end
  if
    not names[1]
    or measured.exit > 128
    or not can_repeat(measured)
    or (options.source or "hardware"):lower() ~= "hardware"
  then
    return
  end
  if input_start then core.system.seek(0, input_start) end
  local again =
    require "lupe.measure"(with_command(options, { table.concat(names, ",") .. ",", source = "hardware" }))
  for _, name in ipairs(again.exit == measured.exit and names or {}) do
    measured.counts[name], measured.quality[name] = again.counts[name], again.quality[name]
  end
end

---@param options lupe.RooflineOptions
---@return lupe.Profile
local function measure(options)
  local request = with_command(options, { group(), native_time = true, markers = "optional" })
  local input_start = core.system.seek(0)
  local can_profile = options.source ~= "hardware"
    and require("lupe.sources").find("exact").offers("instructions", {})
  local measured = require(can_profile and options.loops ~= 0 and "lupe.profile" or "lupe.measure")(request)
  add_hardware_counts(measured, options, input_start)
  return measured
end

---Adds the traffic between the caches from a further run, under the model, where nothing else gives it.
---@param measured lupe.Profile
---@param options lupe.RooflineOptions
local function add_modelled_traffic(measured, options)
  local request =
    with_command(options, { "l2_bytes,l3_bytes,mem_bytes", markers = "optional", source = "model" })
  local modelled = require(measured.loops and "lupe.profile" or "lupe.measure")(request)
  if modelled.exit ~= measured.exit then return end
  local function join(part, other)
    for _, name in ipairs(other and { "l2_bytes", "l3_bytes", "mem_bytes" } or {}) do
      part.counts[name] = part.counts[name] or other.counts[name]
    end
  end
  local function key_of(loop) return loop.library .. loop.address end
  local loops = {}
  for _, loop in ipairs(modelled.loops or {}) do
    loops[key_of(loop)] = loop
  end
  for _, loop in ipairs(measured.loops or {}) do
    join(loop, loops[key_of(loop)])
  end
  for name, region in pairs(measured.regions or {}) do
    join(region, (modelled.regions or {})[name])
  end
  join(measured, modelled)
  measured.sources.mem_bytes = "model"
end

---Whether the model is the only source of memory traffic here, and the program has a place to put it.
---@param measured lupe.Result
---@param options lupe.RooflineOptions
---@return boolean
local function needs_model(measured, options)
  if options.source or measured.counts.mem_bytes or measured.exit ~= 0 or not can_repeat(measured) then
    return false
  end
  if (measured.counts.flops_dp or 0) + (measured.counts.flops_sp or 0) == 0 then return false end
  local possible, planned = pcall(require("lupe.plan").make, { require("lupe.group").find "MEM" }, {})
  return possible and planned.translator ~= nil
end

---How many cores were at work side by side.
---@param measured lupe.Result
---@return integer
local function cores_used(measured)
  local cpu_time = measured.time and measured.counts.cpu_time
  return cpu_time and hot_loops.cores(cpu_time, measured.time) or math.max(1, #measured.columns)
end

---@param self lupe.Roofline
---@param measured lupe.Profile
---@param most integer
local function add_points(self, measured, most)
  local native = measured.results[1].time_source == "native"
  local mixed = (measured.quality.flops_dp or {}).substitute and (measured.quality.flops_sp or {}).substitute
  local function add(kind, name, part)
    local time = native and part.time or nil
    if mixed then part.counts.flops_sp = nil end -- one event stands for both, and must count once
    return self:add { kind = kind, name = name, counts = part.counts, time = time, cores = cores_used(part) }
  end
  local program = add("program", measured.command[1]:match "[^/]*$", measured)
  local flaw = (measured.quality.flops_dp or {}).incomplete
  if flaw then program.verdict = ("%s Its counts are incomplete: %s."):format(program.verdict, flaw) end
  if mixed then
    program.verdict = program.verdict
      .. " This CPU counts all precisions together, so the roofs are those of double."
  end
  for _, name in ipairs(text.keys(measured.regions or {})) do
    local point = add("region", "region " .. name, measured.regions[name])
    for _, warning in ipairs(measured.regions[name].results[1].warnings or {}) do
      point.verdict = ("%s It %s."):format(point.verdict, warning)
    end
  end
  if not (native and measured.loops) then return end
  for _, point in ipairs(hot_loops.points(measured, most, #self.ceilings.cpus)) do
    self:add(point)
  end
end

---Gives stored ceilings and points the methods of a roofline.
---@param figures table
---@return lupe.Roofline
function roofline.of(figures) return setmetatable(figures, Roofline) end

---Measures the ceilings, unless they are cached, and places a command, its regions and its hottest loops.
---
---```lua skip: it takes seconds
---local r = lupe.roofline { run = { "./a.out" } }
---print(r.points[1].bound, r.points[1].share, r.ceilings.bandwidths[1].one.rate)
---```
---@param options? lupe.RooflineOptions
---@return lupe.Roofline
function roofline.run(options)
  options = options or {}
  errors.check_keys("lupe.roofline", options, KEYS)
  if options[1] then
    errors.raise("lupe.roofline takes no list", 'Give the command as run = { "./a.out" }.')
  end
  local loops = options.loops or LOOPS
  if loops < 0 or loops % 1 ~= 0 then errors.raise "the number of loops must be a whole one, from 0" end
  local words = type(options.run) == "string" and { options.run } or options.run
  if words then
    require("lupe.command").resolve(words --[[@as string[] ]], options.env)
  end -- fails before the wait
  local limits = options.ceilings or ceilings.get(options)
  local self =
    setmetatable({ ceilings = limits, points = {}, machine = require("lupe.machine").describe() }, Roofline)
  if not words then return self end
  local input_start = core.system.seek(0)
  local measured = measure(options)
  if needs_model(measured, options) then
    if input_start then core.system.seek(0, input_start) end
    add_modelled_traffic(measured, options)
  end
  self.traffic_source = measured.sources.mem_bytes
  self.command, self.exit = measured.command, measured.exit
  add_points(self, measured, loops)
  return self
end

return setmetatable(roofline --[[@as table]], { __call = function(_, ...) return roofline.run(...) end }) --[[@as lupe.roofline]]

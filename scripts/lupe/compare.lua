local analysis = require "lupe.compare.analysis"
local errors = require "lupe.errors"
local subjects = require "lupe.compare.subjects"

---@class lupe.CompareOptions
---@field [integer] string|(string|number)[]|lupe.Result|lupe.Comparison What to compare, the baseline first: a command
---as a list of words or as one string, a result, or the name of a `.json` file that holds one.
---@field groups? (string|lupe.Group)[] Add their counts and metrics to the times and faults.
---@field names? string[] For the report, in the same order.
---@field warmup? integer Runs of each command that are not counted (1).
---@field runs? integer Make exactly this many runs of each command.
---@field min_runs? integer (3)
---@field max_runs? integer (10,000)
---@field seconds? number The time budget; 3 s a command by default.
---@field precision? number Stop when each interval is within this share of its ratio (0.01).
---@field confidence? number The chance that no verdict of a comparison is a false alarm (0.95).
---@field fail_above? table<string, number> By name, the share by which a value may exceed the baseline's.
---@field fail_below? table<string, number> The share by which it may fall short.
---@field prepare? string|(string|number)[] A command to run before each run, which is not measured.
---@field shell? boolean Have `sh -c` read the commands that are strings.
---@field show_output? boolean Let the commands write to Lupe's streams, in place of /dev/null.
---@field progress? boolean Show it on standard error; by default if that is a terminal.
---@field source? string As for lupe.measure, and so are the keys below.
---@field native_time? boolean
---@field cpus? lupe.CpuList
---@field env? table<string, string|number|false>
---@field stdin? string
---@field quiet? boolean
---@field wrapper? boolean Give what was gathered when Ctrl-C ends the runs, and raise no error.

---@class lupe.Comparison
---@field format integer
---@field machine table<string, string>
---@field commands lupe.Compared[]
---@field names string[] The counts and metrics, in the order of the report.
---@field confidence number
---@field stopped? "precision"|"budget"|"runs"|"failures"|"interrupted" Why the runs ended.
---@field gates lupe.Gate[]
---@field notices string[]
---@field exit integer 1 if a gate failed, 2 if a run did, 128 plus the signal that ended the runs, or 0.
local Comparison = {}
Comparison.__index = Comparison

local KEYS = {
  groups = "table",
  names = "table",
  warmup = "number",
  runs = "number",
  min_runs = "number",
  max_runs = "number",
  seconds = "number",
  precision = "number",
  confidence = "number",
  fail_above = "table",
  fail_below = "table",
  prepare = "string|table",
  shell = "boolean",
  show_output = "boolean",
  progress = "boolean",
  source = "string",
  native_time = "boolean",
  cpus = "string|number|table",
  env = "table",
  stdin = "string",
  quiet = "boolean",
  wrapper = "boolean",
}
local GATE_FAILED, RUN_FAILED, MOST_RUNS = 1, 2, 1e6

function Comparison:__tostring() return (require("lupe.compare.formats").txt(self):gsub("\n$", "")) end

---Writes the comparison in the format that the file's suffix names: .txt, .csv, .json, .md or .html.
---@param path string
function Comparison:save(path)
  if type(path) ~= "string" then
    errors.raise("save takes the name of a file", 'Write comparison:save "FILE.json".')
  end
  require("lupe.formats").output({ output = path }, require "lupe.compare.formats")(self)
end

---@param options lupe.CompareOptions
local function check(options)
  errors.check_keys("lupe.compare", options, KEYS)
  if #options == 0 then
    errors.raise("there is nothing to compare", 'An example is lupe.compare { "ls", "ls -l" }.')
  end
  for key, least in pairs { warmup = 0, runs = 1, min_runs = 2, max_runs = 1 } do
    local count = options[key] or least
    if count % 1 ~= 0 or count < least or count > MOST_RUNS then
      errors.raise(("%s must be a whole number from %d to %d"):format(key, least, MOST_RUNS))
    end
  end
  if options.runs and (options.min_runs or options.max_runs or options.seconds or options.precision) then
    errors.raise "a fixed number of runs excludes a least or greatest one, a budget and a precision"
  end
  if (options.min_runs or 1) > (options.max_runs or MOST_RUNS) then
    errors.raise "the least number of runs is above the greatest"
  end
  local confidence, precision = options.confidence or 0.95, options.precision or 1
  if not (confidence >= 0.5 and confidence <= 0.9999) then
    errors.raise "the confidence must be from 50% to 99.99%"
  end
  if precision ~= precision or precision < 0 then errors.raise "the precision cannot be negative" end
end

---Runs commands in turn until their ratios are known well enough, or compares stored results.
---
---```lua
---local c = lupe.compare { "sleep 0.01", { "sleep", 0.02 }, runs = 5 }
---local time = c.commands[2].metrics.time
---print(time.mean, time.ratio, time.low, time.high, time.verdict)
---```
---@param options lupe.CompareOptions
---@return lupe.Comparison
local function compare(options)
  check(options)
  local self = { format = 1, machine = require("lupe.machine").describe(), notices = {} }
  self.commands, self.confidence = subjects.of(options), options.confidence or 0.95
  self.gates = analysis.gates(options, self.commands)
  local alpha, signal = 1 - self.confidence, nil
  for _, subject in ipairs(self.commands) do
    if not subject.file and not self.stopped then
      self.stopped, alpha, signal = require "lupe.compare.rounds"(self, options)
    end
  end
  analysis.conclude(self, alpha)
  self.exit = 0
  for _, subject in ipairs(self.commands) do
    if subject.failures[1] then self.exit = RUN_FAILED end
  end
  for _, gate in ipairs(self.gates) do
    if not gate.passed then self.exit = GATE_FAILED end
  end
  if signal and not options.wrapper then require("lupe.command").obey(signal) end
  self.exit = signal and 128 + signal or self.exit
  return setmetatable(self, Comparison)
end

return compare

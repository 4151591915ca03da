local errors = require "lupe.errors"
local files = require "lupe.files"
local paths = require "lupe.paths"

---The formats of a result. Each is one module, lupe/formats/SUFFIX.lua, that returns a lupe.Format.
local formats = {}

---@alias lupe.Format fun(result: lupe.Result): string

---The options that choose a tool's output, for its table of options.
---@type table<"output"|"csv"|"json", lupe.Option>
formats.options = {
  output = { "-o --output", value = "FILE", help = "Write the report to a .txt, .csv, .json or .html file" },
  csv = { "-O --csv", help = "Print CSV" },
  json = { "--json", help = "Print JSON" },
}

---Under a LIKWID name, the module whose renderers, by suffix, come before the tool's own.
---@type string?
formats.layout = nil

---The renderers of a result that has a layout of its own, as a profile has.
---@param result lupe.Result|lupe.Diagnosis|lupe.Profile|lupe.Tree|lupe.Comparison|lupe.BenchResult
---@return table<string, fun(value: any, options?: table): string>?
function formats.own(result)
  if result.findings then return require "lupe.diagnose.formats" end
  if result.commands and result.gates then return require "lupe.compare.formats" end
  if not result.results and (result.test or result.ceilings) then
    return require(result.test and "lupe.bench.views" or "lupe.roofline.views")
  end
  if result.processes and result.timeline then return require "lupe.tree.formats" end
  return result.loops and result.summary and require "lupe.profile.formats"
end

---A result as text in some format.
---@param result lupe.Result
---@param suffix string
---@return string
function formats.render(result, suffix)
  return ((formats.own(result) or {})[suffix] or require("lupe.formats." .. suffix))(result)
end

---@param path string
---@param known? table<string, any> The default is the formats of a result.
---@return string?
local function suffix_of(path, known)
  local suffix = path:match "[^/]%.(%w+)$"
  if not suffix then return nil end
  suffix = suffix:lower()
  if
    known and known[suffix]
    or not known and files.exists(("%s/formats/%s.lua"):format(paths.library, suffix))
  then
    return suffix
  end
  local suffixes = {}
  for i, name in ipairs(known and require("lupe.text").keys(known) or files.list(paths.library .. "/formats")) do
    suffixes[i] = "." .. name:gsub("%.lua$", "")
  end
  errors.raise(
    ("cannot tell a format from the name %s"):format(path),
    "End it in one of " .. table.concat(suffixes, ", ") .. "."
  )
end

---@param ... string
---@return string
local function first_variable(...)
  for _, name in ipairs { ... } do
    local value = os.getenv(name)
    if value and value ~= "" then return value end
  end
  return "X"
end

---Fills in the placeholders of a file's name: %h host, %p process, %j batch job, %r MPI rank and %% a percent sign.
---@param path string
---@return string
function formats.fill_in(path)
  if not path:find "%%" then return path end
  local identity = require("lupe.core").system.identity()
  local values = {
    h = identity.host:match "^[^.]*",
    p = identity.pid,
    j = first_variable("PBS_JOBID", "SLURM_JOB_ID", "SLURM_JOBID", "LOADL_STEP_ID", "LSB_JOBID"),
    r = first_variable("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "SLURM_PROCID"),
    ["%"] = "%",
  }
  return (
    path:gsub("%%(.)", function(letter) return values[letter] and tostring(values[letter]):gsub("/", "_") end)
  )
end

---Checks where a report is to go, before any work starts, and gives the function that delivers it.
---If the file fails after all, the report is printed, so that the measurement is not lost.
---@param options { output?: string, csv?: boolean, json?: boolean, format?: string } `format` overrules the name.
---@param renderers? table<string, fun(value: any, options: table, spill: fun(piece: string.buffer)): string> By suffix, for a
---report that is not a result. A long one may hand its text to `spill` as it goes, and return the rest.
---@return fun(value: any)
function formats.output(options, renderers)
  if options.csv and options.json then errors.raise "-O and --json exclude each other" end
  local path, asked = options.output, options.csv and "csv" or options.json and "json"
  local suffix = options.format or path and suffix_of(path, renderers) or asked or "txt"
  if asked and asked ~= suffix then
    errors.raise(
      ("%s asks for another format than the name %s"):format(options.csv and "-O" or "--json", path)
    )
  end
  if path then files.check_writable(path) end
  return function(value)
    local foreign, own = formats.layout and require(formats.layout)[suffix], renderers and renderers[suffix]
    local function produce(write)
      write(
        foreign and foreign(value, options)
          or own and own(value, options, write)
          or formats.render(value, suffix)
      )
    end
    if path then return files.write_or_print(path, produce) end
    produce(function(piece) io.stdout:write(piece) end)
  end
end

return formats

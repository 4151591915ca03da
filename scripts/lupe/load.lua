local errors = require "lupe.errors"
local files = require "lupe.files"
local json = require "lupe.json"
local result = require "lupe.result"
local text = require "lupe.text"

---A check raises what is wrong with a value. The checks around it put the way to that value in front.
---@alias lupe.ValueCheck fun(value: any)

---@param kind type
---@return lupe.ValueCheck
local function a(kind)
  local word = kind == "table" and "an object or a list" or "a " .. kind
  return function(value)
    if type(value) ~= kind or value == json.null then error({ path = "", expected = word }) end
  end
end

local a_number, a_string, a_table = a "number", a "string", a "table"

---@param check lupe.ValueCheck
---@param value any
---@param key string|integer
local function descend(check, value, key)
  local ok, fault = pcall(check, value)
  if ok then return end
  ---@cast fault table
  fault.path = (type(key) == "number" and ("[%d]"):format(key - 1) or "." .. key) .. fault.path
  error(fault)
end

---@param key_type "string"|"number"
---@param check lupe.ValueCheck
---@return lupe.ValueCheck
local function collection(key_type, check)
  return function(value)
    if
      type(value) ~= "table"
      or value == json.null
      or type(next(value) or key_type == "number" and 1 or "") ~= key_type
    then
      error { path = "", expected = key_type == "number" and "a list" or "an object" }
    end
    for key, item in pairs(value) do
      if check ~= a_number or type(item) ~= "number" then descend(check, item, key) end
    end
  end
end

---@param required table<string, lupe.ValueCheck>
---@param optional table<string, lupe.ValueCheck> Other keys are kept as they are.
---@return lupe.ValueCheck
local function record(required, optional)
  return function(value)
    a_table(value)
    for key, check in pairs(required) do
      descend(check, value[key], key)
    end
    for key, item in pairs(value) do
      if optional[key] then descend(optional[key], item, key) end
    end
  end
end

---Rates are marked by this word, so one that is unknown would pass them off as native.
---@type lupe.ValueCheck
local function a_time_source(value)
  if value ~= "native" and value ~= "translated" and value ~= "modelled" then
    error { path = "", expected = '"native", "translated" or "modelled"' }
  end
end

local numbers, strings, names =
  collection("string", a_number), collection("string", a_string), collection("number", a_string)
local marks = record({}, { running_share = a_number, error = a_number })
local column = record({ counts = numbers }, {
  metrics = numbers,
  time = a_number,
  calls = a_number,
  cpu = a_number,
  pid = a_number,
  tid = a_number,
  rank = a_number,
  host = a_string,
  quality = collection("string", marks),
})
local entry = record({ group = a_string, total = column }, {
  region = a_string,
  parent = a_string,
  warnings = names,
  events = strings,
  time_source = a_time_source,
  count_names = names,
  metric_names = names,
  formulas = strings,
  reads = collection("string", names),
  sources = strings,
  missing = strings,
  missing_in_columns = strings,
  remedies = strings,
  columns = collection("number", column),
  ranks = collection("number", column),
})
local list_of_numbers = collection("number", a_number)
local ranks = collection("number", record({ rank = a_number, host = a_string }, { exit = a_number }))
local document = record({ machine = record({}, { cpu = a_string, cpu_name = a_string, host = a_string }) }, {
  job = record({ size = a_number, hosts = a_number, ranks = ranks, lost = list_of_numbers }, {}),
  mpi = record(
    { rank = a_number },
    { size = a_number, cpus = list_of_numbers, shared = collection("string", list_of_numbers) }
  ),
  results = collection("number", entry),
  command = names,
  notices = names,
  exit = a_number,
})

---Made on demand, since few results are profiles.
---@return lupe.ValueCheck
local function a_profile()
  local function fields(number_keys, string_keys, checks)
    for check, keys in pairs { [a_number] = number_keys, [a_string] = string_keys } do
      for key in keys:gmatch "%S+" do
        checks[key] = check
      end
    end
    return checks
  end
  local function entries(number_keys, string_keys)
    local required =
      fields("flops bytes vector_bits " .. number_keys, "name " .. string_keys, { counts = numbers })
    local optional = "time time_share flop_per_byte line calls entries iterations trips"
    return collection("number", record(required, fields(optional, "path file inlined_from", {})))
  end
  local hot = collection("number", record({ id = a_number }, {}))
  local times =
    fields("program_time kernel_time translator_time loop_share vectorized_share vector_share", "missing", {})
  return record({
    summary = record({ count_names = names, samples = a_number, hot_scalar_loops = hot }, times),
    libraries = entries("", ""),
    functions = entries("id", "library"),
    inlined = entries("", "function_name"),
    loops = entries("", "function_name address"),
    lines = entries("function_id", "function_name"),
  }, {})
end

---@param keys string
---@param checks table<string, lupe.ValueCheck>
---@return table<string, lupe.ValueCheck>
local function with_numbers(keys, checks)
  for key in keys:gmatch "%S+" do
    checks[key] = a_number
  end
  return checks
end

---@return lupe.ValueCheck
local function a_comparison()
  local value = record(
    with_numbers("runs mean median min max", {}),
    with_numbers("deviation ratio low high", { verdict = a_string })
  )
  local command = record({
    name = a_string,
    runs = collection("number", function(run)
      numbers(run)
      descend(a_number, run.round, "round")
    end),
    failures = collection("number", record(with_numbers("round exit", {}), {})),
    names = names,
    sources = strings,
    missing = strings,
    remarks = strings,
    metrics = collection("string", value),
  }, { command = names, env = strings, file = a_string, machine = strings, baseline = a_number })
  local gate = record(
    with_numbers("limit command", { name = a_string, side = a_string }),
    { change = a_number, reason = a_string }
  )
  return record({
    commands = collection("number", command),
    gates = collection("number", gate),
    names = names,
    notices = names,
    confidence = a_number,
  }, {})
end

---@return lupe.ValueCheck
local function a_diagnosis()
  local texts =
    { title = a_string, ["function"] = a_string, library = a_string, evidence = a_string, advice = a_string }
  local finding = record(with_numbers("cost", texts), { file = a_string, line = a_number })
  local top_down = record(with_numbers("frontend bad_speculation backend retiring", {}), {})
  return record(
    { findings = collection("number", finding), command = names, exit = a_number },
    { top_down = top_down }
  )
end

---@return lupe.ValueCheck
local function a_tree()
  local usage = "finish elapsed utime stime minflt majflt peak_memory "
  local thread = record(with_numbers("tid start", { name = a_string }), with_numbers(usage, {}))
  local of_groups = { counts = numbers, metrics = numbers, quality = collection("string", marks) }
  local total =
    record(with_numbers("processes tasks", {}), with_numbers(usage .. "on_core on_cpu", of_groups))
  local process = record(
    with_numbers("id pid ppid start threads", { name = a_string, argv = names, total = total }),
    with_numbers(
      usage .. "parent exit signal",
      { note = a_string, thread_list = collection("number", thread) }
    )
  )
  local values = collection("number", function(value) -- a gap is null in the file, and false in Lua
    if value ~= json.null then a_number(value) end
  end)
  local function series(key, required)
    required[key] = values
    return collection("number", function(value)
      record(required, {})(value)
      for i, item in ipairs(value[key]) do
        value[key][i] = item ~= json.null and item
      end
    end)
  end
  local timeline = record({
    at = collection("number", a_number),
    cpus = series("busy", { cpu = a_number }),
    metrics = series("values", { name = a_string }),
  }, {})
  return record({
    processes = function(list)
      collection("number", process)(list)
      if not list[1] then error { path = "", expected = "a list of at least one process" } end
    end,
    cpus = collection("number", a_number),
    timeline = timeline,
    missing_in_processes = strings,
  }, {})
end

---Fills in the keys that only make a report nicer, which another writer of the format may leave out.
---@param stored table
local function complete(stored)
  for _, key in ipairs {
    "formulas",
    "reads",
    "sources",
    "missing",
    "missing_in_columns",
    "remedies",
    "columns",
  } do
    stored[key] = stored[key] or {}
  end
  for _, rank in ipairs(stored.ranks or {}) do
    rank.metrics = rank.metrics or {}
  end
  for index = 0, #stored.columns do
    local values = stored.columns[index] or stored.total
    values.metrics = values.metrics or {}
  end
  local metrics = {}
  for name in pairs(stored.missing) do
    metrics[name] = not require("lupe.quantities")[name] or nil
  end
  for name in pairs(stored.total.metrics) do
    metrics[name] = true
  end
  for label, source in pairs(stored.formulas) do
    if not stored.reads[label] then
      stored.reads[label] = {}
      for name in source:gmatch "%f[%w]c%.([%w_]+)" do
        table.insert(stored.reads[label], name)
      end
    end
  end
  stored.time_source = stored.time_source or "native"
  stored.count_names = stored.count_names or text.keys(stored.total.counts)
  stored.metric_names = stored.metric_names or text.keys(metrics)
end

---@param path string
---@return table
local function decode(path)
  -- A large file of another kind is refused by its first bytes. A pipe can be read only once.
  local regular = require("lupe.core").system.kind(path) ~= "pipe"
  local source, problem = files.read(path, regular and 4096 or nil)
  if not source then return errors.raise(("cannot read %s: %s"):format(path, problem)) end
  if source:sub(1, 4):find "%z" then errors.raise(("%s is not UTF-8 text"):format(path)) end
  local first = source:gsub("^\239\187\191", ""):match "%S"
  if first ~= "{" then
    local hint = 'A result is stored by `-o FILE.json` or result:save "FILE.json".'
    errors.raise(
      path .. (first and " is not a result of Lupe's: it holds no JSON object" or " is empty"),
      hint
    )
  end
  local value, fault = json.decode(regular and files.read(path) or source)
  if fault then
    local line, what = fault:match "^line (%d+): (.*)"
    local kind = what:find "too early" and "the file is truncated" or "this is not valid JSON"
    errors.raise(("%s: %s"):format(kind, what), nil, { where = path .. ":" .. line })
  end
  return value
end

---A stored benchmark or roofline. Each test has keys of its own, so the check is that every format can be made.
---@param path string
---@param stored table
---@return any
local function revive(path, stored)
  for _, render in pairs(assert(require("lupe.formats").own(stored))) do
    if not pcall(render, stored) then
      errors.raise(("%s is not a valid result: a key is missing or has the wrong type"):format(path))
    end
  end
  return require(stored.test and "lupe.bench" or "lupe.roofline").of(stored)
end

---Reads a stored result back, with every digit of its counts.
---
---```lua
---lupe.measure({ "OS", run = { "true" } }):save "run.json"
---print(lupe.load("run.json").counts.page_faults)
---```
---@param path string A file that `-o FILE.json` or `save` wrote.
---@param source? string Its text, if that has been read already.
---@param benchmarks? boolean Also take what `lupe bench` and `lupe roofline` wrote.
---@return lupe.Result
local function load(path, source, benchmarks)
  if type(path) ~= "string" then errors.raise "lupe.load takes the name of a file" end
  local stored = source and assert(json.decode(source)) or decode(path)
  if type(stored.format) ~= "number" then
    errors.raise(("%s is JSON, but not a result of Lupe's: it has no format number"):format(path))
  elseif stored.format ~= 1 then
    errors.raise(("%s has format %s, and this Lupe reads format 1"):format(path, stored.format))
  end
  if not stored.results and (stored.test or stored.ceilings) then
    if benchmarks then return revive(path, stored) end
    errors.raise(
      ("%s holds a benchmark or a roofline, not a measurement"):format(path),
      "`lupe report` reads it."
    )
  end
  if stored.results == nil and stored.commands == nil then
    errors.raise(
      ("%s holds no measurement"):format(path),
      "The JSON of `lupe topology`, `pin`, `doctor`, `powermeter` and their like is for scripts: lupe.json.decode reads it."
    )
  end
  local ok, fault = pcall(document, stored)
  if ok and require("lupe.formats").own(stored) then
    ok, fault = pcall(
      (
        stored.findings and a_diagnosis
        or stored.gates and a_comparison
        or stored.processes and a_tree
        or a_profile
      )(),
      stored
    )
  end
  if not ok then
    ---@cast fault table
    errors.raise(
      ("%s is not a valid result: %s must be %s"):format(
        path,
        text.printable(fault.path:sub(2)),
        fault.expected
      )
    )
  end
  stored.results = stored.results or {}
  for _, member in ipairs(stored.results) do
    complete(member)
  end
  return result.new(stored)
end

return load

local errors = require "lupe.errors"
local files = require "lupe.files"
local machine = require "lupe.machine"
local paths = require "lupe.paths"
local text = require "lupe.text"
local trace = require "lupe.bench.trace"

---Finds kernels by name: a family from a `kernels` folder, then the suffixes of one of its forms.
local kernels = {}

---What a kernel's file returns.
---@class lupe.bench.Description
---@field summary? string
---@field streams string[] The names of its arrays.
---@field body fun(k: table, form: lupe.bench.Form) What it does with one element.
---@field stride? integer Bytes from one access to the next, if they are not neighbours.
---@field unroll? integer
---@field fill? number What the arrays start with. The default is 1.

---@class lupe.bench.Kernel : lupe.bench.Source
---@field name string
---@field summary string
---@field type "double"|"single"|"int"
---@field element integer Its bytes.
---@field fill number
---@field streams integer
---@field step integer The bytes of each stream that one pass of the loop covers.
---@field stride? integer
---@field alignment integer
---@field loads number For each update.
---@field stores number
---@field pass table<string, number> Of one pass: flops, bytes, load_bytes, store_bytes, updates, instructions, uops.
---@field pass_instructions? integer
---@field repeat_instructions? integer Outside the passes, for each iteration.
---@field sets? integer Independent sets of carried values.
---@field unavailable? string Why this CPU cannot run it.

local KEYS = {
  summary = "string",
  streams = "table",
  body = "function",
  stride = "number",
  unroll = "number",
  fill = "number",
}
local ARCHITECTURES = { x64 = "x86-64", arm64 = "AArch64" }
local WIDTH_NAMES = { scalar = "scalar", sse = "SSE", avx = "AVX", avx512 = "AVX-512", neon = "NEON" }
local MAX_STREAMS, MAX_UNROLL = 8, 32

---@type string?
local flags

---The first of some flags of /proc/cpuinfo that the CPU lacks, as a reason.
---@param needs string[]
---@return string?
function kernels.lacking(needs)
  if not flags then
    local info = files.read(machine.path "/proc/cpuinfo", 8192) or ""
    flags = (info:match "\nflags%s*:([^\n]*)" or info:match "\nFeatures%s*:([^\n]*)" or "") .. " "
  end
  for _, flag in ipairs(needs) do
    if not flags:find(" " .. flag .. " ", 1, true) then return "this CPU lacks " .. flag end
  end
end

---The module that spells code for this processor.
---@param architecture? string
---@return table
function kernels.instruction_set(architecture)
  architecture = architecture or jit.arch
  if not ARCHITECTURES[architecture] then errors.raise "kernels exist for x86-64 and AArch64 only" end
  return require("lupe.bench." .. architecture)
end

---@param description any
---@param path? string
---@return lupe.bench.Description
local function checked(description, path)
  local function locate(word) return path and require("lupe.code").locate(path, word) end
  local function refuse(key, cause) errors.raise(cause, nil, { where = locate(key) }) end
  errors.check_keys("a kernel", description, KEYS, locate)
  if not description.body then refuse("return", "a kernel needs a function 'body'") end
  local streams, seen = description.streams or {}, { sum = true }
  if #streams < 1 or #streams > MAX_STREAMS then
    refuse("streams", ("'streams' must name 1 to %d arrays"):format(MAX_STREAMS))
  end
  for _, name in ipairs(streams) do
    if type(name) ~= "string" or seen[name] then
      refuse("streams", "each stream needs a name of its own in quotes, other than 'sum'")
    end
    seen[name] = true
  end
  local unroll = description.unroll or 1
  if unroll % 1 ~= 0 or unroll < 1 or unroll > MAX_UNROLL then
    refuse("unroll", ("'unroll' must be a whole number from 1 to %d"):format(MAX_UNROLL))
  end
  return description
end

---@param path string
---@return lupe.bench.Description
local function read_description(path) return checked(paths.compile(path)(), path) end

---@param description lupe.bench.Description
---@param form lupe.bench.Form
---@return lupe.bench.Trace? traced Only if the form is one of its own.
local function trace_if_distinct(description, form)
  if description.stride and (form.width ~= "scalar" or form.non_temporal) then return nil end
  local traced = trace.of(description, form)
  if not traced.loads[1] and not traced.stores[1] and traced.flops == 0 then
    errors.raise "the kernel's body neither loads, stores nor computes"
  end
  local streams_loads = form.architecture == "x64" and traced.flops == 0
  if form.fma and not traced.fusable or form.non_temporal and not (traced.stores[1] or streams_loads) then
    return nil
  end
  if form.non_temporal and not traced.stores[1] and form.width == "scalar" then
    form.bytes = 16 -- the narrowest non-temporal load
  end
  return traced
end

---Every form of a description.
---@param family string
---@param description lupe.bench.Description
---@param architecture string
---@return { name: string, summary: string, unavailable?: string, form: lupe.bench.Form }[]
local function forms_of(family, description, architecture)
  local set, list = kernels.instruction_set(architecture), {}
  for _, width in ipairs { { "scalar" }, unpack(set.widths) } do
    for choice = 0, 7 do
      local single, non_temporal, fma = choice >= 4, choice % 4 >= 2, choice % 2 == 1
      local form = { architecture = architecture, width = width[1], fma = fma, non_temporal = non_temporal }
      form.type, form.element = single and "single" or "double", single and 4 or 8
      form.bytes = width[2] or form.element
      local traced = trace_if_distinct(description, form)
      list[#list + 1] = traced
        and {
          name = family
            .. (single and "_sp" or "")
            .. (non_temporal and "_mem" or "")
            .. (width[2] and "_" .. width[1] or "")
            .. (fma and "_fma" or ""),
          summary = ("%s; %s precision, %s%s%s"):format(
            description.summary or family,
            form.type,
            WIDTH_NAMES[form.bytes == 16 and not width[2] and "sse" or width[1]],
            fma and ", FMA" or "",
            non_temporal and ", non-temporal" or ""
          ),
          unavailable = architecture ~= jit.arch and "it is for " .. ARCHITECTURES[architecture]
            or kernels.lacking(set.needs(form, traced)),
          form = form,
        }
    end
  end
  return list
end

---The .ptt files by name: those of the `kernels` folders, then those of LIKWID's folder.
---@param current_folder? boolean Also those here, first.
---@return table<string, string>
local function ptt_files(current_folder)
  local folders, found, home = paths.folders "kernels", {}, os.getenv "HOME"
  folders[#folders + 1] = home and home .. "/.likwid/bench/x86-64"
  if current_folder then table.insert(folders, 1, ".") end
  for _, folder in ipairs(folders) do
    for _, entry in ipairs(files.list(folder)) do
      local name = entry:match "^([^.].*)%.ptt$"
      local path = folder .. "/" .. entry
      if name and not found[name] and paths.usable(path, "kernels") then found[name] = path end
    end
  end
  return found
end

---@class lupe.bench.Search
---@field architecture? string Another than this machine's.
---@field current_folder? boolean Look for NAME.ptt there too, as LIKWID does.
---@field stride? integer

---Every kernel, by name. One that cannot run or does not load has the reason in `unavailable`.
---@param search? lupe.bench.Search
---@return { name: string, summary: string, unavailable?: string }[]
function kernels.list(search)
  search = search or {}
  local by_name, list = {}, {}
  local function add(name, load)
    local loaded, entries = pcall(load)
    for _, entry in
      ipairs(loaded and entries or { { name = name, summary = "?", unavailable = errors.cause(entries) } })
    do
      by_name[entry.name] = by_name[entry.name]
        or { name = entry.name, summary = entry.summary, unavailable = entry.unavailable }
    end
  end
  local families, places = paths.list "kernels"
  for _, name in ipairs(families) do
    add(
      name,
      function() return forms_of(name, read_description(places[name]), search.architecture or jit.arch) end
    )
  end
  for name, path in pairs(ptt_files(search.current_folder)) do
    add(name, function() return { require("lupe.bench.ptt").read(path) } end)
  end
  for i, name in ipairs(text.keys(by_name)) do
    list[i] = by_name[name]
  end
  return list
end

---@param family string
---@param description lupe.bench.Description
---@param name string
---@param search lupe.bench.Search
---@return lupe.bench.Kernel?
local function compile(family, description, name, search)
  local own = search.architecture or jit.arch
  for _, architecture in ipairs { own, own == "x64" and "arm64" or "x64" } do
    for _, entry in ipairs(forms_of(family, description, architecture)) do
      if entry.name == name then
        local kernel = require("lupe.bench.compiler").compile(description, entry.form, search.stride)
        kernel.name, kernel.summary, kernel.unavailable = name, entry.summary, entry.unavailable
        return kernel
      end
    end
  end
end

---@param name string
---@param search lupe.bench.Search
---@return lupe.bench.Kernel?
local function find_described(name, search)
  local family = name
  while family do
    local path = paths.find("kernels", family)
    local kernel = path and compile(family, read_description(path), name, search)
    if kernel then return kernel end
    family = family:match "^(.+)_%w+$"
  end
end

---Refuses suffixes that make none of a description's forms.
---@param family string
---@param description lupe.bench.Description
---@param suffixes string
---@param search lupe.bench.Search
---@return any
local function no_such_form(family, description, suffixes, search)
  local offered = {}
  for _, entry in ipairs(forms_of("", description, search.architecture or jit.arch)) do
    offered[entry.name] = true
  end
  local hint = "The suffixes come in this order: sp, mem, a width (sse, avx, avx512 or neon), fma."
  if description.stride then
    hint = "A kernel with a stride is scalar, and has no non-temporal form."
  elseif suffixes:find "_fma" and not offered._fma then
    hint = "Its body adds nothing to a product, so there is no multiply-add."
  elseif suffixes:find "_mem" and not offered._mem then
    hint = "Its body stores nothing, so there is no non-temporal form."
  end
  return errors.raise(("the kernel %s has no form '%s'"):format(family, suffixes:sub(2)), hint)
end

---Finds a kernel, whether or not this CPU can run it.
---@param wanted string|lupe.bench.Description A name, the path of a .lua or .ptt file, or a description.
---@param form? string Suffixes, such as "avx_fma".
---@param search? lupe.bench.Search
---@return lupe.bench.Kernel
function kernels.find(wanted, form, search)
  search = search or {}
  local suffixes = form and "_" .. form:lower():gsub("^_", "") or ""
  if type(wanted) == "table" or tostring(wanted):lower():find "%.lua$" then
    local family = type(wanted) == "string" and wanted:match "([^/]*)%.%a+$" or "kernel"
    local description = type(wanted) == "string" and read_description(wanted)
      or checked(wanted --[[@as table]])
    return compile(family, description, family .. suffixes, search)
      or no_such_form(family, description, suffixes, search)
  end
  ---@cast wanted string
  local name = wanted .. suffixes
  local kernel = find_described(name, search) or find_described(name:lower(), search)
  if kernel then return kernel end
  local path = wanted:lower():find "%.ptt$" and wanted or ptt_files(search.current_folder)[name]
  if path and (search.stride or form) then errors.raise "a .ptt kernel has one form and one stride" end
  if path then return require("lupe.bench.ptt").read(path) end
  if files.exists(name .. ".ptt") then
    errors.raise(
      ("unknown kernel '%s'"):format(name),
      ("Write ./%s.ptt for the file in this folder."):format(name)
    )
  end
  local family, rest = name:lower():match "^([^_]+)(_.+)$"
  local described = family and paths.find("kernels", family)
  if described then no_such_form(family, read_description(described), rest, search) end
  local names = {}
  for i, entry in ipairs(kernels.list(search)) do
    names[i] = entry.name
  end
  return errors.unknown("kernel", name, names, { otherwise = "`lupe bench -a` lists the kernels." })
end

return kernels

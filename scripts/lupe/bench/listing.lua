local text = require "lupe.text"

---What `lupe bench` lists. LIKWID's clients parse these, so both names print them alike.
local listing = {}

local TYPES = { double = "Double precision float", single = "Single precision float", int = "Integer" }
local PROPERTIES = {
  { "Number of streams", "streams" },
  { "Loop stride", "loop_elements" },
  { "Data Type", "type" },
  { "Flops per element", "flops" },
  { "Bytes per element", "bytes" },
  { "Load bytes per element", "load_bytes" },
  { "Store bytes per element", "store_bytes" },
  { "Load Ops", "loads" },
  { "Store Ops", "stores" },
  { "Constant instructions", "other_instructions" },
  { "Loop instructions", "loop_instructions" },
  { "Loop micro Ops (μOPs)", "loop_uops" },
}

---@param entry { summary: string, unavailable?: string }
---@return string
local function summary_of(entry)
  return text.printable(
    entry.summary .. (entry.unavailable and (" [cannot run: %s]"):format(entry.unavailable) or "")
  )
end

---@param kernels table[]
---@param tests table<string, string>
---@return string
function listing.kernels(kernels, tests)
  local lines = {}
  for i, entry in ipairs(kernels) do
    lines[i] = ("%s - %s\n"):format(text.printable(entry.name), summary_of(entry))
  end
  for _, name in ipairs(text.keys(tests)) do
    lines[#lines + 1] = ("%s - %s\n"):format(name, tests[name])
  end
  return table.concat(lines)
end

---@param kernel table<string, any>
---@return string
function listing.properties(kernel)
  local lines = { "Name: " .. text.printable(kernel.name), "Description: " .. summary_of(kernel) }
  for _, property in ipairs(PROPERTIES) do
    local value = kernel[property[2]]
    lines[#lines + 1] = value and ("%s: %s"):format(property[1], TYPES[value] or text.number(value))
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param delimiter? string
---@return string
function listing.domains(delimiter)
  local all = require("lupe.domains").all()
  local lines = { ("Number of Domains %d\n"):format(#all) }
  for index, domain in ipairs(all) do
    local members = table.concat(domain.compact, delimiter or " ")
    lines[index + 1] = ("Domain %d:\n\tTag %s: %s\n"):format(index - 1, domain.name, members)
  end
  return table.concat(lines)
end

return listing

local core = require "lupe.core"
local errors = require "lupe.errors"
local measure = require "lupe.measure"
local text = require "lupe.text"

---Checks this machine's counters against kernels whose work is known.
local validation = {}

---One quantity of one kernel. The counts are for one round of the kernel.
---@class lupe.ValidatedCount
---@field kernel string
---@field quantity string
---@field cpu integer
---@field known number
---@field exact? number
---@field hardware? number
---@field ok? boolean Whether the sources that have a count agree with the known one. Missing if none has.
---@field note? string Why the hardware has no count, or what it counts instead.

---@class lupe.Validation
---@field comparisons lupe.ValidatedCount[]
---@field validated integer How many of them have a count from the hardware.
---@field failed integer

local ROUNDS = 2e6
local TOLERANCE = 0.01 -- interrupts add a little to most hardware counts
local UNSUPPORTED = 77

---What a round of each kernel of runtime/known does. The zeros catch an event that counts too much.
local KERNELS = {
  { "integer", instructions = 10, branches = 1 },
  { "load", loads = 8, stores = 0 },
  { "store", stores = 8, loads = 0 },
  { "dp_scalar", flops_dp = 8, flops_sp = 0 },
  { "sp_scalar", flops_sp = 8, flops_dp = 0 },
  { "dp_128", flops_dp = 16 },
  { "sp_128", flops_sp = 32 },
  { "dp_256_fma", flops_dp = 64 },
  { "sp_256_fma", flops_sp = 128 },
  { "dp_512_fma", flops_dp = 128 },
  { "sp_512_fma", flops_sp = 256 },
}

local function program() return core.prefix .. "/lib/lupe/lupe-known" end

---The count of one round. The difference of a long and a short run leaves out the program's start.
---@param kernel string
---@param quantity string
---@param source string
---@param cpu integer
---@return number? count
---@return string? note
---@return boolean? substitute
local function count_round(kernel, quantity, source, cpu)
  local counts, marks = {}, nil
  for i, rounds in ipairs { 1, 1 + ROUNDS } do
    local request = { { counts = { quantity } }, source = source, cpus = cpu, quiet = true }
    request.run = { program(), kernel, rounds }
    local ok, result = pcall(measure, request)
    local problem = result --[[@as lupe.Error]]
    if not ok and (not errors.is(problem) or problem.status) then error(problem, 0) end
    if not ok then return nil, (problem.cause:gsub("^.-: ", "")) end
    counts[i], marks = result.counts[quantity], result.quality[quantity]
    -- A short run may end before an event has had its turn.
    if not counts[i] and i == 2 then return nil, result.missing[quantity] end
  end
  local substitute = marks and marks.substitute
  return (counts[2] - (counts[1] or 0)) / ROUNDS,
    substitute and "a substitute: " .. substitute,
    substitute ~= nil
end

---@param kernel table
---@param quantity string
---@param cpu integer
---@return lupe.ValidatedCount?
local function compare(kernel, quantity, cpu)
  local known = kernel[quantity]
  local hardware, note, substitute = count_round(kernel[1], quantity, "hardware", cpu)
  if substitute and known == 0 then return nil end -- it is known to count the other kind too
  local exact = count_round(kernel[1], quantity, "exact", cpu)
  local function agrees(count, tolerance)
    return not count or math.abs(count - known) <= tolerance * math.max(known, 1)
  end
  local comparison = { kernel = kernel[1], quantity = quantity, cpu = cpu, known = known, note = note }
  comparison.exact, comparison.hardware = exact, hardware
  if exact or hardware then comparison.ok = agrees(exact, 1e-4) and agrees(hardware, TOLERANCE) end
  return comparison
end

---One CPU of each kind of core, among those that this process may use.
---@return integer[]
local function one_of_each_kind()
  local allowed, chosen = require("lupe.pin").allowed(), {}
  local may_use = require("lupe.cpus").set(allowed)
  for _, unit in ipairs(require("lupe.pmu").find "cpu") do
    local first
    for _, cpu in ipairs(unit.cpus or allowed) do
      first = first or may_use[cpu] and cpu
    end
    chosen[#chosen + 1] = first or nil
  end
  return chosen[1] and chosen or { allowed[1] }
end

---Runs each kernel under the `hardware` and `exact` sources, on each kind of core. It takes a few seconds.
---@return lupe.Validation
function validation.run()
  local command, self = require "lupe.command", { comparisons = {}, validated = 0, failed = 0 }
  for _, cpu in ipairs(one_of_each_kind()) do
    for _, kernel in ipairs(KERNELS) do
      local names = {}
      for name in pairs(kernel) do
        names[#names + 1] = name ~= 1 and name or nil
      end
      table.sort(names, function(a, b) return kernel[a] > kernel[b] end)
      local supported = command.run(command.resolve { program(), kernel[1], 1 }).status ~= UNSUPPORTED
      for _, name in ipairs(supported and names or {}) do
        table.insert(self.comparisons, (compare(kernel, name, cpu)))
      end
    end
  end
  for _, comparison in ipairs(self.comparisons) do
    self.validated = self.validated + (comparison.hardware and 1 or 0)
    self.failed = self.failed + (comparison.ok == false and 1 or 0)
  end
  return self
end

---A validation as a table, with a verdict.
---@param self lupe.Validation
---@return string
function validation.text(self)
  local rows, notes = { align = "llrrrrll" }, {}
  rows.header = { "Kernel", "Count a round", "CPU", "Known", "Exact", "Hardware", "Verdict", "" }
  for i, row in ipairs(self.comparisons) do
    if row.note and not notes[row.note] then
      notes[#notes + 1] = ("[%d] %s.\n"):format(#notes + 1, (row.note:gsub("^%l", string.upper)))
      notes[row.note] = "[" .. #notes .. "]"
    end
    local function cell(count) return text.number(count and math.floor(count * 1e4 + 0.5) / 1e4) end
    rows[i] =
      { row.kernel, row.quantity, tostring(row.cpu), cell(row.known), cell(row.exact), cell(row.hardware) }
    rows[i][7], rows[i][8] =
      row.ok and "agrees" or row.ok == false and "DIFFERS" or "-", notes[row.note] or ""
  end
  local verdict = self.failed > 0
      and ("%d of %d counts differ from the known work."):format(self.failed, #rows)
    or self.validated == 0 and "No hardware counter could be checked."
    or ("All %d hardware counts are within %g%% of the known work."):format(self.validated, 100 * TOLERANCE)
  return ("%s\n%s%s\n"):format(require("lupe.tables").text(rows), table.concat(notes), verdict)
end

---A validation as a JSON document.
---@param self lupe.Validation
---@return string
function validation.json(self)
  local json, list = require "lupe.json", {}
  for i, row in ipairs(self.comparisons) do
    list[i] = json.object(row, { "kernel", "quantity", "cpu", "known", "exact", "hardware", "ok", "note" })
  end
  local document = { format = 1, machine = require("lupe.machine").describe(), comparisons = list }
  document.validated, document.failed = self.validated, self.failed
  return json.encode(json.object(document, { "format", "machine", "validated", "failed", "comparisons" }))
end

return validation

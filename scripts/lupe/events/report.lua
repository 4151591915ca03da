local families = require "lupe.families"
local json = require "lupe.json"
local machine = require "lupe.machine"
local pmu = require "lupe.pmu"
local tables = require "lupe.tables"
local text = require "lupe.text"

---What `lupe perfctr` prints for -e, -E and -i.
local report = {}

local ORDER = { event = "1", umask = "2" }
local LIKWID_COUNTERS = {
  uncore_imc = "MBOX",
  uncore_cha = "CBOX",
  uncore_cbox = "CBOX",
  amd_l3 = "CPMC",
  amd_df = "DFC",
  amd_umc = "UMC",
}

---Terms as perf writes them.
---@param terms table<string, integer>
---@return string
function report.terms(terms)
  local names = text.keys(terms)
  table.sort(names, function(a, b) return (ORDER[a] or a) < (ORDER[b] or b) end)
  for i, name in ipairs(names) do
    names[i] = (terms[name] < 10 and not ORDER[name] and "%s=%d" or "%s=0x%02x"):format(name, terms[name])
  end
  return table.concat(names, ",")
end

---@param means table<string, number>
---@return string
local function meaning(means)
  local parts = text.keys(means)
  for i, name in ipairs(parts) do
    parts[i] = (means[name] == 1 and "" or means[name] .. " * ") .. name
  end
  return "= " .. table.concat(parts, " + ")
end

---@param list lupe.ListedEvent[]
---@return string
local function likwid_events(list, word)
  local lines = word and { ("Found %d event(s) with search key %s:"):format(#list, text.printable(word)) }
  if not lines then
    local count = families.kinds()[1].family.counters or 0
    lines = { ("This architecture has %d counters."):format(count), "Counter tags(name, type<, options>):" }
    for number = 0, count - 1 do
      lines[#lines + 1] = ("PMC%d, Core-local general purpose counters, EDGEDETECT|THRESHOLD|INVERT|KERNEL"):format(
        number
      )
    end
    lines[#lines + 1] = ("\n\n\nThis architecture has %d events."):format(#list)
    lines[#lines + 1] = "Event tags (tag, id, umask, counters<, options>):"
  end
  for _, event in ipairs(list) do
    local terms = event.terms or {}
    lines[#lines + 1] = ("%s, 0x%X, 0x%X, %s"):format(
      text.printable(require("lupe.events.spelling").normal(event.name)),
      terms.event or terms.config or 0,
      terms.umask or 0,
      LIKWID_COUNTERS[event.pmu] or (event.pmu or ""):find "^uncore_" and event.pmu or "PMC"
    )
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param options { search?: string, json?: boolean, csv?: boolean }
---@param likwid? boolean
---@return string
local function events(options, likwid)
  local list = require "lupe.events"(options.search)
  if options.json then
    for i, event in ipairs(list) do
      list[i] = json.in_one_line(json.object(event, { "name", "pmu", "terms", "origin" }))
    end
    return json.encode { events = list }
  end
  if likwid then return likwid_events(list, options.search) end
  if #list == 0 then
    local cause = ("no event's name holds '%s'"):format(text.printable(options.search or ""))
    require("lupe.errors").raise(cause, "LUPE_EVENTS adds the vendor's full list.")
  end
  if #pmu.find "cpu" == 0 then
    require("lupe.errors").notice(
      pmu.absence("cpu").reason .. "; other sources answer the events marked with ="
    )
  end
  local rows = { header = { "Event", "PMU", "Terms", "From", "Meaning" } }
  for i, event in ipairs(list) do
    local about = event.means and meaning(event.means) or event.description or ""
    local terms = event.terms and report.terms(event.terms) or "-"
    rows[i] =
      { event.name, event.pmu or "-", terms, event.origin, options.csv and about or text.shorten(about, 70) }
  end
  return options.csv and tables.csv(rows) or tables.text(rows)
end

---The kernel's PMUs by class, with the number of each.
---@return string
local function pmu_classes()
  local counts = {}
  for _, name in ipairs(pmu.names()) do
    counts[pmu.class(name)] = (counts[pmu.class(name)] or 0) + 1
  end
  local names = text.keys(counts)
  for i, name in ipairs(names) do
    names[i] = counts[name] > 1 and ("%s (%d)"):format(name, counts[name]) or name
  end
  return table.concat(names, ", ")
end

---@param options { json?: boolean }
---@param likwid? boolean
---@return string
local function info(options, likwid)
  local processor, family, clock = machine.processor(), families.find(), machine.nominal_clock()
  local vendor, number, model, stepping = processor.key:match "^(%a+)%-(%d+)%-(%x+)%-(%x+)$"
  local facts = {
    { "CPU name", processor.name },
    { "CPU type", family.name },
    { "CPU clock", clock and ("%.2f GHz"):format(clock / 1e9) },
    { "CPU family", tonumber(number) },
    { "CPU model", model and tonumber(model, 16) },
    { "CPU vendor", vendor },
    { "CPU short", families.likwid_name() or family.id },
    { "CPU stepping", stepping and tonumber(stepping, 16) },
    { "CPU key", processor.key },
    { "Family file", family.id },
    { "Core PMU", pmu.find("cpu")[1] and "yes" or "none: " .. pmu.absence("cpu").reason },
    { "General counters", pmu.find("cpu")[1] and families.kinds()[1].family.counters },
    { "PMUs", pmu_classes() },
    { "Paranoid level", machine.number "/proc/sys/kernel/perf_event_paranoid" },
  }
  local lines, object, order = {}, {}, {}
  for i, fact in ipairs(facts) do
    order[i] = fact[1]:lower():gsub(" ", "_")
    object[order[i]] = fact[2]
    lines[#lines + 1] = fact[2]
      and (likwid and "%s\t%s\n" or "%-18s%s\n"):format(fact[1] .. ":", text.printable(tostring(fact[2])))
  end
  if options.json then return json.encode(json.object(object, order)) end
  local rule = likwid and require("lupe.likwid").dashes .. "\n" or ""
  return rule .. table.concat(lines) .. rule
end

---@param options { info?: boolean, search?: string, json?: boolean, csv?: boolean }
---@param likwid? boolean In LIKWID's layout.
---@return string
function report.of(options, likwid) return (options.info and info or events)(options, likwid) end

return report

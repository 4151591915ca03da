-- What the terminal and the page show of a profile.
local names = require "lupe.profile.names"
local text = require "lupe.text"

local sheets = {}

local NEGLIGIBLE = 0.001 -- of the instructions and of the FLOPs, for an entry that no sample hit
local FEW_SAMPLES = 100

---@param share? number
---@return string
local function percent(share) return share and ("%.1f%%"):format(100 * share) or "-" end

---@param count? number
---@return string
local function rounded(count)
  if not count then return "-" end
  if count < 1e4 then return count % 1 == 0 and ("%d"):format(count) or ("%.1f"):format(count) end
  local step = math.min(math.floor(math.log10(count * 1.0005) / 3), 6)
  return ("%#.4g%s"):format(count / 1000 ^ step, ("kMGTPE"):sub(step, step)):gsub("%.(%a)", "%1") .. ""
end

---@param entry lupe.ProfileEntry
---@return string
local function width_of(entry)
  if entry.vector_bits == 0 then return entry.flops > 0 and "scalar" or "-" end
  return (entry.flops > 0 and "%d" or "%d data"):format(entry.vector_bits)
end

---@param entry lupe.ProfileFunction|lupe.ProfilePart
---@return string?
local function source_of(entry)
  return entry.file and entry.line and names.base(entry.file) .. ":" .. entry.line
end

---@param loop lupe.ProfileLoop
local function holder_of(loop)
  return loop.inlined_from and loop.inlined_from .. " in " .. loop.function_name or loop.function_name
end

---How each list is shown: the figures that only it has, and two columns of names.
local LAYOUTS = {
  libraries = { "Libraries", headings = { "Library", "Path" }, function(e) return e.name, e.path or "" end },
  functions = {
    "Functions",
    figures = { Calls = "calls" },
    headings = { "Library", "Function" },
    function(e) return e.library, e.name end,
  },
  inlined = {
    "Inlined functions",
    headings = { "Within", "Inlined function" },
    function(e) return e.function_name, e.name end,
  },
  loops = {
    "Loops, each without its inner loops",
    figures = { Entries = "entries", Trips = "trips" },
    headings = { "Loop", "Function" },
    function(e) return source_of(e) or e.address, holder_of(e) end,
  },
  lines = {
    "Lines",
    headings = { "Line", "Function" },
    -- Without debug information a line is a whole loop or function, which the other lists show.
    is_new = source_of,
    function(e) return source_of(e) or e.name:match "0x%x+$" or e.name, e.function_name end,
  },
}

---The lists that can be shown, in their order.
sheets.lists = { "libraries", "functions", "inlined", "loops", "lines" }

---@class lupe.ProfileSheet : lupe.Table
---@field title string
---@field [integer] string[] The last two cells are names.

---The counts that further groups asked for.
---@param profile lupe.Profile
---@return string[]
local function further_counts(profile)
  local list, own = {}, profile.results[1] and profile.results[1].total.counts or {}
  for _, name in ipairs(profile.summary.count_names) do
    list[#list + 1] = not own[name] and name or nil
  end
  return list
end

---@param profile lupe.Profile
---@param title string
---@param layout table
---@param entries lupe.ProfileEntry[]
---@return lupe.ProfileSheet
local function sheet_of(profile, title, layout, entries)
  local header = { "Time", "Instructions", "FLOPs", "Bytes", "FLOP/byte", "Vector" }
  local further, own = further_counts(profile), text.keys(layout.figures or {})
  for _, more in ipairs { own, further, layout.headings } do
    table.move(more, 1, #more, #header + 1, header)
  end
  local sheet = { title = title, header = header, align = ("r"):rep(#header - 2) .. "ll" }
  for i, entry in ipairs(entries) do
    local ratio = entry.flop_per_byte and entry.flops > 0 and ("%.3g"):format(entry.flop_per_byte)
    local row = { percent(entry.time_share), rounded(entry.counts.instructions), rounded(entry.flops) }
    row[4], row[5], row[6] =
      rounded(entry.bytes), ratio or entry.flop_per_byte and "0" or "-", width_of(entry)
    for _, heading in ipairs(own) do
      row[#row + 1] = rounded(entry[layout.figures[heading]])
    end
    for _, name in ipairs(further) do
      row[#row + 1] = rounded(entry.counts[name])
    end
    sheet[i], row[#header - 1], row[#header] = row, layout[2](entry)
  end
  return sheet
end

---@param profile lupe.Profile
---@return number
local function total_flops(profile)
  local flops = 0
  for _, library in ipairs(profile.libraries) do
    flops = flops + library.flops
  end
  return flops
end

---@class lupe.ProfileView
---@field top? integer The most rows of a list. When it is given, entries with next to no work are shown too.
---@field by? string[] The lists to show.

---The tables of a profile, without those that would be empty.
---@param profile lupe.Profile
---@param view lupe.ProfileView
---@param usual_rows integer
---@return lupe.ProfileSheet[]
function sheets.tables(profile, view, usual_rows)
  local key = profile.summary.ranked_by
  local all, scalar, most = {}, {}, view.top or usual_rows
  local few, flops = NEGLIGIBLE * (profile.counts.instructions or 0), total_flops(profile)
  for _, list in ipairs(view.by or sheets.lists) do
    local shown, layout = {}, LAYOUTS[list]
    for _, entry in ipairs(profile[list]) do
      if #shown == most then break end
      local matters = (entry.time or 0) > 0
        or (entry.counts.instructions or 0) > few
        or key ~= nil and entry.counts[key] > NEGLIGIBLE * profile.counts[key]
        or entry.flops > NEGLIGIBLE * flops
      local is_new = view.by or not layout.is_new or layout.is_new(entry)
      shown[#shown + 1] = is_new and (view.top or matters) and entry or nil
    end
    local part = #shown < #profile[list] and (" (%d of %d)"):format(#shown, #profile[list]) or ""
    all[#all + 1] = shown[1] and sheet_of(profile, layout[1] .. part, layout, shown)
  end
  for i, hot in ipairs(not view.by and profile.summary.hot_scalar_loops or {}) do
    scalar[i] = i <= most and profile.loops[hot.id] or nil
  end
  if scalar[1] then
    table.insert(all, 1, sheet_of(profile, "Hot loops that are not vectorized", LAYOUTS.loops, scalar))
  end
  return all
end

---The summary, as pairs of a label and a sentence.
---@param profile lupe.Profile
---@return [string, string][]
function sheets.summary(profile)
  local summary, counts, facts = profile.summary, profile.counts, {}
  local function add(label, format, ...) facts[#facts + 1] = { label, format:format(...) } end
  local vectors = summary.vector_share and (" (%s in vectors)"):format(percent(summary.vector_share)) or ""
  local bytes = (counts.load_bytes or 0) + (counts.store_bytes or 0)
  local work = "%s instructions, %s FLOPs%s, %s bytes loaded and stored"
  add("Work", work, rounded(counts.instructions), rounded(total_flops(profile)), vectors, rounded(bytes))
  if profile.time then add("Elapsed", "%.3f s, %s", profile.time, profile.results[1].time_source) end
  if summary.program_time and summary.kernel_time and summary.translator_time then
    local times = "%.3f s in the program (%s), %.3f s in system calls, %.3f s in the translator"
    add(
      "CPU time",
      times,
      summary.program_time,
      text.counted(summary.samples, "sample"),
      summary.kernel_time,
      summary.translator_time
    )
  end
  if summary.loop_share and summary.vectorized_share then
    local shares = "%s of the time is in vectorized loops, %s in other loops, %s outside loops"
    local vectorized, loops = summary.vectorized_share, summary.loop_share
    add("Loops", shares, percent(vectorized), percent(loops - vectorized), percent(1 - loops))
  end
  return facts
end

---What a reader must know to trust the figures.
---@param profile lupe.Profile
---@return string[] sentences
function sheets.caveats(profile)
  local summary, list = profile.summary, {}
  if summary.missing then
    list[1] = ("Time is missing: %s. The order is that of %s."):format(
      summary.missing,
      summary.ranked_by or "the instructions"
    )
    list[2] = profile.sources.instructions == "model"
        and "Misses and the traffic between caches come from a model."
      or nil
  else
    local rough = ("With only %s, a share may be off by %.0f points: a longer run gives more."):format(
      text.counted(summary.samples, "sample"),
      100 / math.sqrt(math.max(summary.samples, 1))
    )
    list[1] = "Counts are exact, and leave out called functions. Time is sampled in the translated run."
    list[2] = summary.samples < FEW_SAMPLES and rough or nil
  end
  local quality = profile.results[1]
    and require("lupe.notes").quality(profile.results[1].total, "instructions")
  list[#list + 1] = quality and ("The counts are %s."):format(quality)
  return list
end

return sheets

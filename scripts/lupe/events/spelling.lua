---The ways to write an event: perf's `pmu/term=value/` and `name:u`, Intel's `EVENT.MASK:c1`, libpfm's
---`table::EVENT:MASK:c=1`, and LIKWID's `EVENT:COUNTER:OPTION`.
local spelling = {}

---@class lupe.Spelling
---@field base? string The name to look up. Raw terms have none.
---@field pmu? string The PMU, or class of PMUs, that it names.
---@field table? string The libpfm table that it names.
---@field counter? string LIKWID's counter.
---@field terms table<string, integer> They replace those of the event.
---@field modes? "user"|"kernel"|"both"
---@field label? string From perf's `name=`.

local MAX_LENGTH = 1000
local FLAGS = { edge = true, inv = true, any = true, pc = true, in_tx = true, in_tx_cp = true }
local SHORT = { c = "cmask", e = "edge", i = "inv", t = "any", u = "umask" }
local COUNTERS = { "^[CU]?PMC%d+$", "^FIXC%d$", "^TM[AP]%d$", "^PWR%d+$", "^DFC%d+$", "^[AMP]PERF$" }
local BOX_COUNTERS = { "^%u%w-%d+C%d+$", "^%u%w-FIX%d*$", "^%u+BOX%d+$", "^PCU%d$" }
local LIKWID_OPTIONS = {
  EDGEDETECT = "edge",
  INVERT = "inv",
  THRESHOLD = "cmask",
  ANYTHREAD = "any",
  IN_TRANS = "in_tx",
  IN_TRANS_ABORTED = "in_tx_cp",
  OCC_EDGEDETECT = "occ_edge",
  OCC_INVERT = "occ_invert",
  OCCUPANCY = "occ_sel",
  CONFIG = "event",
  UMASK = "umask",
  STATE = "filter_state",
  OPCODE = "filter_opc",
  NID = "filter_nid",
  TID = "filter_tid",
}

---A name as it is compared: letter case, and the marks between its words, make no difference.
---@param name string
---@return string
function spelling.normal(name) return (name:upper():gsub("[.:-]", "_")) end

---Whether a word names one of LIKWID's counters, such as PMC0 or MBOX2C1.
---@param word string
---@return boolean
function spelling.is_counter(word)
  for _, pattern in ipairs(COUNTERS) do
    if word:upper():find(pattern) then return true end
  end
  for _, pattern in ipairs(BOX_COUNTERS) do
    if word:find(pattern) then return true end
  end
  return false
end

---@param terms table<string, integer>
---@param term string
---@param text string A decimal number, or a hexadecimal one after 0x.
---@return string? problem
local function set_term(terms, term, text)
  local hex = text:match "^0[xX]0*(%x+)$"
  if hex and #hex > 8 and #hex <= 16 and term:find "^config[12]?$" then
    terms[term], terms[term .. "_high"] = tonumber("0x" .. hex:sub(-8)), tonumber("0x" .. hex:sub(1, -9))
    return nil
  end
  local value = (hex or text:find "^%d+$") and tonumber(text)
  if not value then return ("the value of %s, '%s', is not a number"):format(term, text) end
  if value >= 2 ^ 53 then return ("the value of %s is too large"):format(term) end
  terms[term] = value
end

---Reads perf's list of terms, as in "event=0x3c,edge". The first word without a value may name an event.
---@param list string
---@param into lupe.Spelling
---@return string? problem
function spelling.read_terms(list, into)
  for item in list:gmatch "[^,]+" do
    local term, value = item:match "^%s*([%w_]+)%s*=%s*(.-)%s*$"
    local word = item:match "^%s*([%w_.-]+)%s*$"
    if term == "name" then
      into.label = value:match "^'(.*)'$" or value
    elseif term and term ~= "period" then
      local problem = set_term(into.terms, term:lower(), value)
      if problem then return problem end
    elseif word and word:find "^r%x+$" then
      local problem = set_term(into.terms, "config", "0x" .. word:sub(2))
      if problem then return problem end
    elseif word and (into.base or FLAGS[word]) then
      into.terms[word] = 1
    elseif word then
      into.base = word
    elseif not term then
      return ("'%s' is no term"):format(item)
    end
  end
end

---Reads perf's modifiers. Precision matters only to sampling.
---@param word string
---@param into lupe.Spelling
---@return boolean
local function read_modes(word, into)
  word = ({ SUP = "k", USER = "u" })[word] or word
  if not word:find "^[ukp]+$" then return false end
  local user = word:find "u" or into.modes == "user" or into.modes == "both"
  local kernel = word:find "k" or into.modes == "kernel" or into.modes == "both"
  into.modes = user and kernel and "both" or kernel and "kernel" or user and "user" or nil
  return true
end

---@param word string
---@param into lupe.Spelling
---@return string? problem
local function read_likwid_option(word, into)
  local option, value = word:upper():match "^([^=]*)=?(.*)$"
  local hex = value == "" and "1" or "0x" .. value:gsub("^0X", "")
  if option == "KERNEL" then
    into.modes = "both"
  elseif (option == "MATCH0" or option == "MATCH1") and into.counter:find "^PMC" then
    -- The two halves of an off-core response: the request, and above it the response.
    local before = into.terms.offcore_rsp or 0
    local problem = set_term(into.terms, "offcore_rsp", hex)
    if problem then return problem end
    into.terms.offcore_rsp = before + into.terms.offcore_rsp * (option == "MATCH1" and 0x10000 or 1)
  elseif LIKWID_OPTIONS[option] then
    return set_term(into.terms, LIKWID_OPTIONS[option], hex)
  else
    return ("Lupe does not know the option %s"):format(option)
  end
end

---A modifier, or else one more part of the name, as libpfm writes a unit mask.
---@param word string
---@param into lupe.Spelling
---@return string? problem
local function read_suffix(word, into)
  if read_modes(word, into) then return nil end
  local term, value = word:match "^([%w_]+)=(.*)$"
  if not term then
    term, value = word:match "^([ceiu])(%d[%xx]*)$"
  end
  if (term == "u" or term == "k") and word:find "=[01]$" then
    read_modes(value == "1" and term or "", into)
  elseif term then
    return set_term(into.terms, SHORT[term] or term:lower(), value)
  elseif FLAGS[word] or word:find "^[eit]$" then
    into.terms[SHORT[word] or word] = 1
  elseif into.base and word:find "^[%w_.]+$" then
    into.base = into.base .. ":" .. word
  else
    return ("'%s' is no modifier"):format(word)
  end
end

---@param text string
---@param into lupe.Spelling
---@return string? problem
local function read_colons(text, into)
  local base, rest = text:match "^([%w_.-]+)(.*)$"
  if not base or rest ~= "" and not rest:find "^:" then return "it does not start with a name" end
  local raw = base:match "^r(%x%x+)$"
  into.base = not raw and base or nil
  local problem = raw and set_term(into.terms, "config", "0x" .. raw)
  local counter = rest:match "^:([^:]*)"
  if counter and not into.table and spelling.is_counter(counter) then
    into.counter, rest = counter:upper(), rest:sub(#counter + 2)
  end
  for word in rest:gmatch ":([^:]*)" do
    problem = problem or (into.counter and read_likwid_option or read_suffix)(word, into)
  end
  return problem
end

---Takes an event's spelling apart.
---@param text string
---@return lupe.Spelling?
---@return string? problem
function spelling.parse(text)
  if #text > MAX_LENGTH then return nil, ("it is longer than %d characters"):format(MAX_LENGTH) end
  local spelled = { terms = {} }
  local problem
  local unit, list, modes = text:gsub("^([%w_]-)_?%*/", "%1/"):match "^([%w_.-]+)/([^/]*)/:?(%a*)$"
  if unit then
    -- perf also takes terms after an event's name, as in L1D.REPLACEMENT/cmask=1/.
    spelled[unit:find "[%u.-]" and "base" or "pmu"] = unit
    problem = spelling.read_terms(list, spelled)
    if modes ~= "" and not read_modes(modes, spelled) then problem = ("'%s' is no modifier"):format(modes) end
    if not spelled.base and not next(spelled.terms) then problem = problem or "it has no terms" end
  elseif text:find "/" then
    problem = "terms go between two slashes, as in cpu/event=0x3c/"
  else
    spelled.table = text:match "^([%w_]+)::"
    problem = read_colons(spelled.table and text:sub(#spelled.table + 3) or text, spelled)
  end
  return not problem and spelled or nil, problem
end

---The events of a list. A comma between slashes belongs to its event, and perf's braces only hand their
---modifier to each member.
---@param list string
---@return string[]
function spelling.split(list)
  local words = {}
  local shielded = list
    :gsub("/[^/]*/", function(terms) return (terms:gsub("%s", ""):gsub(",", "\0")) end)
    :gsub(
      "{([^{}]*)}(:%a+)",
      function(members, modifier) return (members:gsub("[^,%s]+", "%0" .. modifier)) end
    )
    :gsub("[{}]", "")
  for word in shielded:gmatch "[^,%s]+" do
    words[#words + 1] = word:gsub("%z", ",")
  end
  return words
end

return spelling

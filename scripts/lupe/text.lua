---Small jobs on words and numbers that every report shares.
local text = {}

local FORMATS = { d = "%d", [".4e"] = "%.4e", [".6f"] = "%.6f", [".4f"] = "%.4f" }
local POWERS_OF_TEN = { [0] = 1 }
for power = 1, 22 do -- a double holds these exactly
  POWERS_OF_TEN[power] = 10 * POWERS_OF_TEN[power - 1]
end

---A table's keys, sorted.
---@generic K
---@param map table<K, any>
---@return K[]
function text.keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    if type(a) == "number" and type(b) == "number" then return a < b end
    return tostring(a) < tostring(b)
  end)
  return keys
end

---Edits that turn one word into the other; swapping two neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local older, previous = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] =
        math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], older[j - 2] + 1)
      end
    end
    older, previous = previous, row
  end
  return previous[#b]
end

---The candidate that the word most likely misspells, if any.
---@param word string
---@param candidates string[]
---@return string?
function text.nearest(word, candidates)
  if #word > 200 then return nil end
  word = word:lower()
  local best, least = nil, math.floor(#word:gsub("^%-+", "") / 3) + 1
  for _, candidate in ipairs(candidates) do
    local edits = distance(word, candidate:lower())
    if #word >= 3 and candidate:lower():find(word, 1, true) == 1 then edits = math.min(edits, 1.5) end
    if edits < least then
      best, least = candidate, edits
    end
  end
  return best
end

---The end of the format in which people read a number best, such as `.4f`.
---@param value number
---@return string
function text.conversion(value)
  local size = value < 0 and -value or value
  if value % 1 == 0 and size < 2 ^ 63 then return "d" end
  return size < 1e-4 and ".4e" or size < 0.1 and ".6f" or size < 1e15 and ".4f" or ".4e"
end

---A number for people: a whole one with every digit, another with a few decimals, and a missing one as `-`.
---@param value number?
---@return string
function text.number(value) return value and FORMATS[text.conversion(value)]:format(value) or "-" end

---The format in which a finite number reads back as the same value.
---@param value number
---@return string
function text.exact_format(value)
  local size = math.abs(value)
  if value % 1 == 0 and size < 2 ^ 63 then return "%d" end
  if size < 1e-6 or size >= 1e14 then
    return tonumber(("%.15g"):format(value)) == value and "%.15g" or "%.17g"
  end
  -- Both numbers of this division are exact, so it rounds as reading the digits would, and makes no string.
  local scale = POWERS_OF_TEN[15 - math.floor(math.log10(size))]
  if size * scale >= 1e15 then scale = scale / 10 end
  return math.floor(size * scale + 0.5) / scale == size and "%.15g" or "%.17g"
end

---A finite number for programs: text that reads back as the same value.
---@param value number
---@return string
function text.exact_number(value) return text.exact_format(value):format(value) end

---A size for people, such as 1.25 MiB.
---@param bytes number
---@return string
function text.bytes(bytes)
  local units, unit = { "B", "KiB", "MiB", "GiB", "TiB" }, 1
  while bytes >= 1024 and unit < #units do
    bytes, unit = bytes / 1024, unit + 1
  end
  return ("%.4g %s"):format(bytes, units[unit])
end

---A number with its noun, such as "2 cores".
---@param number integer
---@param noun string In the singular.
---@return string
function text.counted(number, noun) return ("%d %s%s"):format(number, noun, number == 1 and "" or "s") end

---Shows control characters as escapes, so that a name cannot steer the terminal.
---@param word string
---@return string
function text.printable(word)
  local function escape(character) return ("\\x%02x"):format(character:byte(-1)) end
  return (word:gsub("%c", escape):gsub("\194[\128-\159]", escape))
end

---The number of characters in UTF-8 text.
---@param word string
---@return integer
function text.width(word)
  if not word:find "[\128-\255]" then return #word end
  return #word:gsub("[\128-\191]", "")
end

-- The first and last character of each range, and the columns that one of them takes.
local ODD_WIDTHS = {
  { "\u{300}", "\u{36f}", 0 },
  { "\u{1100}", "\u{115f}", 2 },
  { "\u{200b}", "\u{200f}", 0 },
  { "\u{2e80}", "\u{a4cf}", 2 },
  { "\u{ac00}", "\u{d7a3}", 2 },
  { "\u{f900}", "\u{faff}", 2 },
  { "\u{fe00}", "\u{fe0f}", 0 },
  { "\u{ff01}", "\u{ff60}", 2 },
  { "\u{1f300}", "\u{1faff}", 2 },
  { "\u{20000}", "\u{3fffd}", 2 },
}

---The columns that UTF-8 text takes in a terminal, where an East Asian character takes two and an accent none.
---@param word string
---@return integer
function text.columns(word)
  local columns = text.width(word)
  if columns == #word then return columns end
  for character in word:gmatch "[\204-\244][\128-\191]+" do
    for _, range in ipairs(ODD_WIDTHS) do
      if character < range[1] then break end
      if character <= range[2] then columns = columns + range[3] - 1 end
    end
  end
  return columns
end

local UTF8 = {
  "^[\194-\223][\128-\191]",
  "^\224[\160-\191][\128-\191]",
  "^[\225-\236\238\239][\128-\191][\128-\191]",
  "^\237[\128-\159][\128-\191]",
  "^\240[\144-\191][\128-\191][\128-\191]",
  "^[\241-\243][\128-\191][\128-\191][\128-\191]",
  "^\244[\128-\143][\128-\191][\128-\191]",
}

---Replaces each byte that is not UTF-8. File names and arguments may hold such, but JSON and XML must not.
---@param word string
---@param replacement string
---@return string
function text.valid_utf8(word, replacement)
  return (
    word:gsub("[\128-\255][\128-\191]*", function(bytes)
      for _, pattern in ipairs(UTF8) do
        local character = bytes:match(pattern)
        if character then return character .. replacement:rep(#bytes - #character) end
      end
      return replacement:rep(#bytes)
    end)
  )
end

---Cuts text to at most `width` characters, the last of them an ellipsis.
---@param word string
---@param width integer
---@return string
function text.shorten(word, width)
  if text.width(word) <= width then return word end
  local next_character, last = word:gmatch "[^\128-\191][\128-\191]*()", 1
  for _ = 2, width do
    last = next_character() --[[@as integer]]
  end
  return word:sub(1, last - 1) .. "…"
end

---An argument vector as it would be typed.
---@param argv string[]
---@return string
function text.command_line(argv)
  local words = {}
  for i, word in ipairs(argv) do
    words[i] = word:find "^[%w%-_./:=,@+%%]+$" and word or "'" .. word:gsub("'", "'\\''") .. "'"
  end
  return text.printable(table.concat(words, " "))
end

---Breaks a paragraph into lines of at most `width`, and puts `indent` before each but the first.
---@param paragraph string
---@param width integer
---@param indent string
---@return string
function text.wrap(paragraph, width, indent)
  local parts, used = {}, #indent
  for word in paragraph:gmatch "%S+" do
    local gap = #parts == 0 and "" or used + 1 + #word > width and "\n" .. indent or " "
    used = (gap:find "\n" and #indent or used + #gap) + #word
    parts[#parts + 1] = gap .. word
  end
  return table.concat(parts)
end

---Text as editors save it, without the byte-order mark, and with plain line ends and spaces.
---@param saved string
---@return string
function text.plain(saved) return (saved:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"):gsub("\194\160", " ")) end

return text

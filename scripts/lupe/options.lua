local errors = require "lupe.errors"

---Command lines, read from a tool's table of options. One dash and two mean the same, a value is the next word
---or follows `=`, and flags do not bundle.
local options = {}

---@class lupe.Option
---@field [1] string Its spellings, such as "-g --group". The last names its key, with `_` for `-`.
---@field help? string Without it the option is accepted but not listed.
---@field value? string What its value is called, such as FILE. Without it the option is a flag.
---@field many? boolean It may be repeated, and gives a list.
---@field key? string
---@field convert? fun(word: string): any, string? Gives the value, or nil and what was expected.

---@type lupe.Option[]
options.common = {
  { "-h --help", help = "Show this help" },
  { "-v --version", help = "Show the version" },
}

local SECONDS = { us = 1e-6, ms = 1e-3, s = 1, m = 60, min = 60, h = 3600 }

---A `convert` for a span of time with its unit, such as 500ms.
---@param word string
---@return number? seconds
---@return string? expected
function options.duration(word)
  local amount, unit = word:lower():match "^([%d.]+) ?(%l+)$"
  local seconds = (tonumber(amount) or 0) * (SECONDS[unit] or 0)
  if seconds > 0 and seconds < 1e9 then return seconds end
  return nil, "a time with its unit (us, ms, s, min or h), such as 2s"
end

---A `convert` for a number of bytes with its unit. kB, MB, GB and TB are powers of 1000; KiB or K, and so on, of 1024.
---@param word string
---@return number? bytes
---@return string? expected
function options.size(word)
  local amount, prefix, rest = word:lower():match "^([%d.]+) ?([kmgt]?)(i?b?)$"
  local power = prefix and prefix ~= "" and ("kmgt"):find(prefix) or 0
  local bytes = math.floor((tonumber(amount) or 0) * (rest == "b" and 1000 or 1024) ^ power)
  if bytes >= 1 and bytes < 2 ^ 53 and (power > 0 or rest == "b") then return bytes end
  return nil, "a size with its unit, such as 500MB or 8GiB"
end

---A `convert` for 0, 1, 2 and so on.
---@param word string
---@return integer? number
---@return string? expected
function options.whole(word) return tonumber(word:match "^%d+$"), "a whole number" end

---A `convert` for a process id.
---@param word string
---@return integer? pid
---@return string? expected
function options.pid(word) return tonumber(word:match "^[1-9]%d*$"), "the number of a process" end

---@param option lupe.Option
---@return string
local function key_of(option) return option.key or (option[1]:match("%-%-?(%S+)$"):gsub("%-", "_")) end

---@param word string
---@param specs lupe.Option[]
---@param name string
local function unknown(word, specs, name)
  local spellings = {}
  for _, list in ipairs { specs, options.common } do
    for _, option in ipairs(list) do
      for spelling in option[1]:gmatch "%S+" do
        spellings[#spellings + 1] = spelling
        if option.value and #spelling == 2 and word:sub(1, 2) == spelling and word:find "^%-.[^%l]" then
          errors.raise(("unknown option '%s'"):format(word), ("Write %s %s."):format(spelling, word:sub(3)))
        end
      end
    end
  end
  errors.unknown("option", word, spellings, { otherwise = ("`%s --help` lists the options."):format(name) })
end

---@param values table
---@param option lupe.Option
---@param flag string
---@param word string
local function store(values, option, flag, word)
  local key, value = key_of(option), word
  if option.convert then
    local expected
    value, expected = option.convert(word)
    if value == nil then
      errors.raise(("%s takes %s, not '%s'"):format(flag, expected or option.value, word))
    end
  end
  if option.many then
    values[key] = values[key] or {}
    table.insert(values[key], value)
  elseif values[key] ~= nil and values[key] ~= value then
    errors.raise(("%s is given twice"):format(flag))
  else
    values[key] = value
  end
end

---@param tool lupe.Tool
---@return string
local function usage_of(tool) return ("Usage: %s %s"):format(tool.command, tool.usage or "[OPTIONS]") end

---Raises an error about a tool's operands, with its usage as the hint.
---@param tool lupe.Tool
---@param cause string
function options.refuse(tool, cause) errors.raise(cause, usage_of(tool)) end

---A tool's options by each spelling, without its dashes.
---@param tool lupe.Tool
---@return table<string, lupe.Option>
function options.by_name(tool)
  local by_name = {}
  for _, list in ipairs { options.common, tool.options or {} } do
    for _, option in ipairs(list) do
      for name in option[1]:gmatch "%-%-?(%S+)" do
        by_name[name] = option
      end
    end
  end
  return by_name
end

---Splits a command line into options and operands.
---@param tool lupe.Tool For a wrapper, options end at the first operand. For any tool they end at `--`.
---@param words string[]
---@return table<string, any> values
---@return string[] operands
function options.parse(tool, words)
  local by_name, values, operands = options.by_name(tool), {}, {}
  local at = 1
  while words[at] and words[at] ~= "--" do
    local flag, name, rest = words[at]:match "^(%-%-?([^=]+))(.*)$"
    local option = by_name[name]
    if not flag then
      if tool.wrapper then break end
      operands[#operands + 1] = words[at]
    elseif not option then
      unknown(flag, tool.options or {}, tool.command)
    elseif not option.value then
      if rest ~= "" then errors.raise(("%s takes no value"):format(flag)) end
      values[key_of(option)] = true
    else
      if rest == "" then at = at + 1 end
      if not words[at] then errors.raise(("%s needs a value: %s %s"):format(flag, flag, option.value)) end
      store(values, option, flag, rest == "" and words[at] or rest:sub(2))
    end
    at = at + 1
  end
  table.move(words, words[at] == "--" and at + 1 or at, #words, #operands + 1, operands)
  return values, operands
end

---Refuses operands, for a tool that takes none.
---@param operands string[]
function options.no_operands(operands)
  if operands[1] then
    errors.raise(("unexpected word '%s'"):format(operands[1]), "`--help` lists the options.")
  end
end

---The options that a tool's help lists, the common ones last.
---@param tool lupe.Tool
---@return lupe.Option[]
function options.listed(tool)
  local listed, by_name = {}, options.by_name(tool)
  for _, option in ipairs(tool.options or {}) do
    listed[#listed + 1] = option.help and option or nil
  end
  for _, option in ipairs(options.common) do
    local left = {} -- the tool may use -v or -h for something else
    for spelling, name in option[1]:gmatch "(%-%-?(%S+))" do
      left[#left + 1] = by_name[name] == option and spelling or nil
    end
    listed[#listed + 1] = left[1] and { table.concat(left, " "), help = option.help }
  end
  return listed
end

---A tool's help.
---@param tool lupe.Tool
---@return string
function options.help(tool)
  local text = require "lupe.text"
  local listed, width = {}, 0
  for i, option in ipairs(options.listed(tool)) do
    local head = option[1]:gsub(" ", ", ") .. (option.value and " " .. option.value or "")
    listed[i], width = { head, option.help }, math.max(width, #head)
  end
  local lines = { usage_of(tool), "" }
  lines[#lines + 1] = text.wrap((tool.summary or tool.command) .. ". " .. (tool.description or ""), 100, "")
  lines[#lines + 1] = "\nOptions:"
  for _, entry in ipairs(listed) do
    local padding = (" "):rep(width - #entry[1])
    lines[#lines + 1] = ("  %s%s  %s"):format(
      entry[1],
      padding,
      text.wrap(entry[2], 100, (" "):rep(width + 4))
    )
  end
  lines[#lines + 1] = tool.examples and "\nExamples:"
  for _, example in ipairs(tool.examples or {}) do
    lines[#lines + 1] = ("  %s\n      %s"):format(example[1], text.wrap(example[2], 100, "      "))
  end
  return table.concat(lines, "\n") .. "\n"
end

return options

local options = require "lupe.options"
local paths = require "lupe.paths"
local tools = require "lupe.tools"

---Each a word, with or without what it means.
---@alias lupe.Choices string[][]

---@param names string[]
---@return lupe.Choices
local function undescribed(names)
  local choices = {}
  for i, name in ipairs(names) do
    choices[i] = { name }
  end
  return choices
end

---@param tool lupe.Tool
---@return lupe.Choices
local function spellings(tool)
  local choices = {}
  for _, option in ipairs(options.listed(tool)) do
    for spelling in option[1]:gmatch "%S+" do
      choices[#choices + 1] = { spelling, option.help }
    end
  end
  return choices
end

---@param option lupe.Option
---@param word string
---@return string kind
---@return lupe.Choices?
local function values(option, word)
  if option.value == "GROUP" and not word:find "^[~.]?%.?/" then
    return "words", undescribed(require("lupe.group").names())
  elseif option[1] == "--source" then
    local choices = {}
    for _, source in ipairs(require("lupe.sources").all()) do
      choices[#choices + 1] = not source.part_of and { source.name, source.summary } or nil
    end
    return "words", choices
  end
  return (option.value == "FILE" or option.value == "GROUP") and "files" or "words"
end

---@param tool lupe.Tool
---@param words string[]
---@param at integer Where the tool's own words start.
---@return string kind
---@return lupe.Choices?
local function complete(tool, words, at)
  local by_name, is_launcher, last = options.by_name(tool), tool.command == "lupe", words[#words]
  while at < #words and words[at] ~= "--" do
    local option = by_name[words[at]:match "^%-%-?([^=]+)$"]
    if option and option.value and at + 1 == #words then return values(option, last) end
    if not words[at]:find "^%-" and tool.wrapper then break end
    at = at + (option and option.value and 2 or 1)
  end
  if at == #words and last:find "^%-" then return "words", spellings(tool) end
  if is_launcher and at == #words and not last:find "[./]" then return "words", tools.summaries() end
  if is_launcher and at < #words and paths.find("apps", words[at]) then
    return complete(tools.load(words[at]), words, at + 1)
  end
  if is_launcher or not tool.wrapper then return "files" end
  return "command " .. (words[at] == "--" and at + 1 or at)
end

---Answers the shells' completion scripts. The first line is `files`, `words`, or `command N` if a command starts
---at word N. Each further line is a word that fits, and after a tab what it means.
---@param ... string The words after `lupe`, up to the one being typed.
return function(...)
  local words = { ... }
  local kind, choices = complete(require "lupe.usage", words, 1)
  print(kind)
  for _, choice in ipairs(choices or {}) do
    if choice[1]:sub(1, #words[#words]) == words[#words] then print(table.concat(choice, "\t")) end
  end
end

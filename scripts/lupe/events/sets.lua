local errors = require "lupe.errors"
local paths = require "lupe.paths"
local quantities = require "lupe.quantities"
local spelling = require "lupe.events.spelling"

---Groups that are written as a list of quantities and events, or as LIKWID's EVENTSET.
local sets = {}

local MAX_EVENTS = 1000

---Whether a word that names no group is meant as an event. A mistyped group or quantity is not.
---@param word string
---@param listed? boolean It stands among others, where no group may.
---@return boolean
function sets.is_event(word, listed)
  if word:find "[:/.]" or listed and word:find "[%u-]" or require("lupe.events.synonyms").parts(word) then
    return true
  end
  return require("lupe.events").resolve(word) ~= nil
end

---The definition of a group of these counts. An event goes by its plain name, unless that would be ambiguous.
---@param words string[]
---@return lupe.GroupDefinition
---@return table<string, string> names By word.
function sets.definition(words)
  if #words > MAX_EVENTS then
    errors.raise(("a group may have %d events, not %d"):format(MAX_EVENTS, #words))
  end
  local definition, names, uses = { counts = {}, events = {} }, {}, { time = 1 }
  for _, word in ipairs(words) do
    local spelled, problem = spelling.parse(word)
    if not spelled and not word:find ":%u" then
      errors.raise(("cannot read the event '%s': %s"):format(word, problem))
    end
    if not names[word] then
      names[word] = spelled and (spelled.label or spelled.counter and spelled.base) or word
      uses[names[word]] = (uses[names[word]] or 0) + 1
    end
  end
  for _, word in ipairs(words) do
    if uses[names[word]] ~= 1 or quantities[names[word]] then names[word] = word end
    -- LIKWID lists MERGE to reserve the second counter of a pair, which the kernel does by itself.
    if not word:find "^MERGE:" then
      table.insert(definition.counts, names[word])
      definition.events[names[word]] = not quantities[word] and sets.is_event(word, true) and word or nil
    end
  end
  return definition, names
end

---The definition of a group of quantities and events joined by commas.
---@param list string
---@return lupe.GroupDefinition
function sets.of_list(list)
  local words = spelling.split(list)
  for _, word in ipairs(words) do
    if paths.find("groups", word) then
      errors.raise(("'%s' is a group, not a quantity"):format(word), "Give each group by itself.")
    end
  end
  return (sets.definition(words))
end

return sets

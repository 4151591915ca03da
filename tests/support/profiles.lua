-- What the specs of profiles share.
local cjson = require "cjson"
local support = require "support"

local profiles = {}

function profiles.program(name) return support.root .. "/build/tests/profile/" .. name end

-- The number of the line in tests/profile/FILE that ends with this comment.
function profiles.line(file, comment)
  local source = support.read(support.root .. "/tests/profile/" .. file)
  local at = assert(source:find("[/!] " .. comment .. "\n"), comment)
  return select(2, source:sub(1, at):gsub("\n", "")) + 1
end

-- Whatever a profile is of, its libraries, functions and lines each add up to the totals of the run.
local function check_sums(profile)
  for _, list in ipairs { "libraries", "functions", "lines" } do
    for _, name in ipairs(profile.summary.count_names) do
      local sum, total = 0, nil
      for _, entry in ipairs(profile[list]) do
        sum = sum + entry.counts[name]
      end
      for _, group in ipairs(profile.results) do
        total = total or group.total.counts[name]
      end
      assert(sum == total, ("%s of the %s: %d, not %d"):format(name, list, sum, total))
    end
  end
end

-- Runs `lupe profile -o FILE.json ARGUMENTS`. Returns the decoded document, the run, and the file.
function profiles.take(arguments, options)
  local file = support.folder() .. "/profile.json"
  local run = support.lupe({ "profile", "-o", file, unpack(arguments) }, options)
  local profile = cjson.decode((assert(support.read(file), run.err)))
  check_sums(profile)
  return profile, run, file
end

-- The entries that have all these values.
function profiles.all(list, wanted)
  local found = {}
  for _, entry in ipairs(list) do
    local fits = true
    for key, value in pairs(wanted) do
      fits = fits and entry[key] == value
    end
    found[#found + 1] = fits and entry or nil
  end
  return found
end

function profiles.one(list, wanted)
  local found = profiles.all(list, wanted)
  if #found ~= 1 then error(("%d entries have %s"):format(#found, cjson.encode(wanted)), 2) end
  return found[1]
end

return profiles

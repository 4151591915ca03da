local errors = require "lupe.errors"
local json = require "lupe.json"
local paths = require "lupe.paths"
local text = require "lupe.text"

---What this machine can measure and set, and what disturbs timings on it. Calling the module examines it.
---@class lupe.doctor
---@overload fun(names?: string[]): lupe.Findings
local doctor = {}

---@class lupe.Finding
---@field area "measure"|"set"|"noise"
---@field subject string A few words, such as "Hardware counters".
---@field ok boolean It can be measured or set; for noise, it does not disturb.
---@field detail string What was found, or why not, as a clause without a full stop.
---@field remedy? string A sentence with the exact command in backquotes, where there is one.
---@field check? string Set by Lupe: the name of the check's file.

---@alias lupe.Findings lupe.Finding[]
---@alias lupe.Check fun(): lupe.Finding[]

local AREAS = {
  { "measure", "What can be measured", "yes", "no" },
  { "set", "What can be set", "yes", "no" },
  { "noise", "What disturbs timings", "quiet", "noisy" },
}
local KEYS = { area = "string", subject = "string", ok = "boolean", detail = "string", remedy = "string" }
local WIDTH = 110

---@param path string
---@return lupe.Finding[]
local function run_check(path)
  local findings = paths.compile(path)()()
  for _, finding in ipairs(findings) do
    errors.check_keys("a finding", finding, KEYS, function() return path end)
    local known = finding.area == "measure" or finding.area == "set" or finding.area == "noise"
    if not (known and finding.subject and finding.detail and finding.ok ~= nil) then
      errors.raise(
        "a finding needs subject, ok, detail, and measure, set or noise as area",
        nil,
        { where = path }
      )
    end
  end
  return findings
end

---The findings as text, by area.
---@param findings lupe.Findings
---@return string
function doctor.text(findings)
  local width, parts = 0, {}
  for _, finding in ipairs(findings) do
    width = math.max(width, text.width(text.printable(finding.subject)))
  end
  local indent = (" "):rep(width + 11)
  local function paragraph(words) -- a command stays on one line, so that it can be copied
    local joined = text.printable(words):gsub("`.-`", function(command) return (command:gsub(" ", "\1")) end)
    return (text.wrap(joined, WIDTH, indent):gsub("\1", " "))
  end
  for _, area in ipairs(AREAS) do
    local lines = { area[2] }
    for _, finding in ipairs(findings) do
      if finding.area == area[1] then
        local subject = text.printable(finding.subject)
        subject = subject .. (" "):rep(width - text.width(subject))
        lines[#lines + 1] = ("  %-5s  %s  %s"):format(
          area[finding.ok and 3 or 4],
          subject,
          paragraph(finding.detail)
        )
        lines[#lines + 1] = finding.remedy and indent .. paragraph(finding.remedy)
      end
    end
    parts[#parts + 1] = lines[2] and table.concat(lines, "\n") .. "\n"
  end
  return table.concat(parts, "\n")
end

---The findings as a JSON document.
---@param findings lupe.Findings
---@return string
function doctor.json(findings)
  local list = {}
  for i, finding in ipairs(findings) do
    list[i] = json.object(finding, { "check", "area", "subject", "ok", "detail", "remedy" })
  end
  local document = { format = 1, machine = require("lupe.machine").describe(), findings = list }
  return json.encode(json.object(document, { "format", "machine", "findings" }))
end

local Findings = { __tostring = function(findings) return doctor.text(findings):sub(1, -2) end }

---Runs the checks: the files of the `checks` folders. One that fails is a finding, and hides no other.
---
---```lua
---for _, finding in ipairs(lupe.doctor()) do
---  if not finding.ok then print(finding.subject, finding.detail) end
---end
---```
---@param names? string[] Only these checks.
---@return lupe.Findings
function doctor.examine(names)
  if names ~= nil and type(names) ~= "table" then
    errors.raise(("lupe.doctor takes a list of checks, not a %s"):format(type(names)))
  end
  local all, files = paths.list "checks"
  local findings = {}
  for _, name in ipairs(names or all) do
    local ok, found = pcall(run_check, files[name] or errors.unknown("check", name, all))
    if not ok then
      local detail = "the check failed: " .. errors.cause(found)
      local remedy = errors.is(found) and (found --[[@as lupe.Error]]).hint or nil
      found = { { area = "measure", subject = name, ok = false, detail = detail, remedy = remedy } }
    end
    for _, finding in ipairs(found) do
      finding.check, findings[#findings + 1] = name, finding
    end
  end
  return setmetatable(findings, Findings)
end

return setmetatable(doctor --[[@as table]], { __call = function(_, ...) return doctor.examine(...) end }) --[[@as lupe.doctor]]

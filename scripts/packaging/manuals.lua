-- Writes a man page for lupe and for each tool, from their option tables, into the folder that is named.
local lupe = require "lupe"
local options = require "lupe.options"
local tools = require "lupe.tools"

---Text that roff prints as it is.
---@param text string
---@return string
local function plain(text)
  local escapes = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["^"] = "\\(ha", ["~"] = "\\(ti" }
  return "\\&" .. text:gsub("%s+", " "):gsub("[\\'^~-]", escapes):gsub("`(.-)`", "\\fB%1\\fR")
end

---@param name string
---@param tool lupe.Tool
---@param related [string, string][] Each a page and what it is about.
---@return string
local function page(name, tool, related)
  local lines = { ('.TH %s 1 "" "Lupe %s"\n.nh\n.ad l'):format(name:upper(), lupe.core.version) }
  local function section(title, text) lines[#lines + 1] = ".SH " .. title .. (text and "\n" .. text or "") end
  local function entry(term, text) lines[#lines + 1] = ".TP\n" .. term .. "\n" .. plain(text) end
  local summary = assert(tool.summary or tool.command)
  section("NAME", name .. " \\- " .. plain(summary):sub(3))
  section("SYNOPSIS", ("\\fB%s\\fR %s"):format(tool.command, plain(tool.usage or "[OPTIONS]")))
  section("DESCRIPTION", plain(summary .. ". " .. (tool.description or "")))
  section "OPTIONS"
  for _, option in ipairs(options.listed(tool)) do
    local value = option.value and " \\fI" .. plain(option.value) .. "\\fR" or ""
    entry("\\fB" .. plain(option[1]):gsub(" ", "\\fR, \\fB") .. "\\fR" .. value, option.help)
  end
  if tool.examples then section "EXAMPLES" end
  for _, example in ipairs(tool.examples or {}) do
    entry("\\fB" .. plain(example[1]) .. "\\fR", example[2])
  end
  section "SEE ALSO"
  for _, other in ipairs(related) do
    entry(("\\fB%s\\fR(1)"):format(plain(other[1])), other[2])
  end
  lines[#lines + 1] = ".PP\nThe manual is in \\fIshare/doc/lupe\\fR, where Lupe is installed.\n"
  return table.concat(lines, "\n")
end

local folder, launcher, pages = ..., require "lupe.usage", {}
for i, row in ipairs(tools.summaries()) do
  pages[i] = { "lupe-" .. row[1], row[2] }
  local text = page(pages[i][1], tools.load(row[1]), { { "lupe", launcher.summary } })
  lupe.files.write(("%s/%s.1"):format(folder, pages[i][1]), text)
end
lupe.files.write(folder .. "/lupe.1", page("lupe", launcher, pages))

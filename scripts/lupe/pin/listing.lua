local cpus = require "lupe.cpus"
local json = require "lupe.json"
local tables = require "lupe.tables"

---What `lupe pin -p` prints, by suffix: a resolved CPU list, or every domain.
local listing = {}

---@alias lupe.Listing { cpus?: integer[], domains: lupe.Domain[] }

---@param domains lupe.Domain[]
---@return lupe.Table
local function rows_of(domains)
  local rows = { header = { "Domain", "CPUs", "DOMAIN:0,1,...", "E:DOMAIN:n" } }
  for i, domain in ipairs(domains) do
    rows[i] = { domain.name, #domain.compact, cpus.format(domain.cores_first), cpus.format(domain.compact) }
  end
  return rows
end

---@param shown lupe.Listing
---@param options table<string, any>
---@return string
function listing.txt(shown, options)
  if shown.cpus then return table.concat(shown.cpus, options.delimiter or ",") .. "\n" end
  return tables.text(rows_of(shown.domains))
end

---@param shown lupe.Listing
---@return string
function listing.csv(shown)
  return shown.cpus and tables.csv_line(shown.cpus) or tables.csv(rows_of(shown.domains))
end

---@param shown lupe.Listing
---@return string
function listing.json(shown)
  if shown.cpus then return json.encode(json.object({ format = 1, cpus = shown.cpus }, { "format" })) end
  local domains = {}
  for i, domain in ipairs(shown.domains) do
    domains[i] = json.object(domain, { "name" })
  end
  return json.encode(json.object({ format = 1, domains = domains }, { "format" }))
end

return listing

-- likwid-pin's list of domains. All else that it prints is as Lupe's.

---@param shown lupe.Listing|lupe.PinnedRun
---@param options { print?: boolean, delimiter?: string }
---@return string
local function txt(shown, options)
  if not options.print then
    return require("lupe.pin.placement").views.txt(shown --[[@as lupe.PinnedRun]])
  end
  if shown.cpus then
    return require("lupe.pin.listing").txt(shown --[[@as lupe.Listing]], options)
  end
  local parts = {}
  for i, domain in ipairs(shown.domains) do
    parts[i] = ("Domain %s:\n\t%s\n\n"):format(
      domain.name,
      table.concat(domain.compact, options.delimiter or ",")
    )
  end
  return table.concat(parts)
end

return { txt = txt }

local lupe = require "lupe"

---A name for the page beside the result. It replaces only an earlier page of Lupe's.
---@param source string
---@return string
local function page_beside(source)
  local path = source:gsub("%.[Jj][Ss][Oo][Nn]$", "") .. ".html"
  if lupe.files.exists(path) and lupe.files.read(path, #lupe.markup.signature) ~= lupe.markup.signature then
    lupe.errors.raise(("%s exists, and Lupe did not write it"):format(path), "Name the page with -o.")
  end
  return path
end

---@type lupe.Tool
return {
  summary = "Make one self-contained page of tables and plots from a stored result",
  description = [[Without -o the page goes to standard output or, if that is a terminal, to RESULT.html.
    The results of an MPI job's ranks are merged into one, and that page is job.html.]],
  usage = "[OPTIONS] RESULT.json...",
  options = { lupe.formats.options.output, lupe.formats.options.csv, lupe.formats.options.json },
  examples = {
    { "lupe perfctr -g FLOPS_DP -o run.json ./a.out; lupe report run.json", "Write run.html." },
    { "lupe report run.json -o run.txt", "Get the terminal's tables back." },
    { "lupe report out_*.json -o job.txt", "Merge what `mpirun lupe perfctr -o out_%r.json` wrote." },
  },
  main = function(options, files, tool)
    if #files == 0 then lupe.options.refuse(tool, "name a stored result") end
    local result = files[2] and lupe.mpi.merge(files) or require "lupe.load"(files[1], nil, true)
    if options.output or options.csv or options.json then
      lupe.formats.output(options, lupe.formats.own(result))(result)
    elseif lupe.files.output_is_terminal() then
      local path = page_beside(files[2] and (files[1]:match "^.*/" or "") .. "job" or files[1])
      result:save(path)
      print(path)
    else
      io.stdout:write(lupe.formats.render(result, "html"))
    end
    return 0
  end,
}

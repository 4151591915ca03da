local lupe = require "lupe"

local function seconds(word)
  return tonumber(word) or lupe.options.duration(word), "seconds, or a time such as 50ms"
end
local function number(word) return tonumber(word), "a number" end
local function bytes(word)
  local count = tonumber(word) or lupe.options.size(word)
  return count and count >= 1 and count or nil, "bytes, such as 64 or 4KiB"
end
local function list(word)
  local values = {}
  for value in word:gmatch "[^,]+" do
    values[#values + 1] = value:match "^%s*(.-)%s*$"
  end
  return values
end

local function list_only(options, search, likwid)
  local listing = require "lupe.bench.listing"
  if options.printdomains then return listing.domains(options.delim) end
  local value = options.all and lupe.bench.kernels(search) or lupe.bench.describe(options.list, search)
  if options.json then return lupe.json.encode(value) end
  return options.all and listing.kernels(value, likwid and {} or lupe.bench.tests)
    or listing.properties(value)
end

---@type lupe.Tool
return {
  summary = "Measure this machine's bandwidth, FLOP rate and latencies",
  description = [[TEST is a kernel, a kernel's .lua or .ptt file, or one of latency, core_to_core, access and timers.
    Without a size, a kernel runs once in each level of memory.]],
  usage = "[OPTIONS] TEST",
  options = {
    { "-t --test", value = "TEST", help = "The same as the operand" },
    {
      "-w -W --Workgroup --workgroup",
      value = "GROUP",
      many = true,
      help = "DOMAIN:SIZE[:THREADS[:CHUNK:STRIDE]][-STREAM:DOMAIN[:OFFSET],...]; repeatable",
    },
    { "--size", value = "SIZE", help = "The data of all streams and threads, such as 1.5MB or 16KiB" },
    { "-C --pin --cpus", value = "LIST", help = "Run a thread on each of these CPUs" },
    { "--threads", value = "N", convert = number, help = "Run so many threads, one a core first" },
    { "--stride", value = "BYTES", convert = bytes, help = "The distance from one access to the next" },
    { "--form", value = "SUFFIXES", help = "The form of a kernel's file, such as sp_avx_fma" },
    { "--sweep", value = "AXIS", help = "Vary the size, threads or stride, and plot the result" },
    { "--values", value = "LIST", convert = list, help = "The points of the sweep, such as 16KiB,1MB" },
    { "-e --snippet", value = "CODE", help = "Time these instructions, joined by semicolons" },
    {
      "-s --runtime",
      value = "TIME",
      convert = seconds,
      help = "Measure each figure for at least this long",
    },
    { "-i --iters", value = "N", convert = number, help = "Make exactly so many iterations on each thread" },
    { "--force", help = "Let threads share CPUs" },
    { "-a --all", help = "List the kernels and tests" },
    { "-l --list", value = "KERNEL", help = "Show a kernel's properties" },
    { "-p --printdomains", help = "List the domains" },
    { "-d --delimiter --delim", value = "TEXT", help = "Put this between a domain's CPUs" },
    { "-f --tempdir", value = "FOLDER" }, -- LIKWID's scripts pass it; the assembler works in memory
    { "--asmout", value = "FILE", help = "Write the kernel's assembly" },
    { "-q --quiet", help = "Show no progress" },
    {
      "-o --output",
      value = "FILE",
      help = "Write the report to a .txt, .csv, .json, .html or .svg file; for likwid-bench, the assembly",
    },
    lupe.formats.options.csv,
    lupe.formats.options.json,
  },
  examples = {
    { "lupe bench triad_avx_fma", "Bandwidth in each cache and in memory." },
    { "lupe bench -t copy -w S0:1GB:4-0:S0,1:S1", "Four threads, with the source on the other socket." },
    { "lupe bench latency --sweep size -o latency.html", "Load latency by size, with the plateaus." },
    { "lupe bench -e 'imul rax, rbx'", "An instruction's latency and throughput." },
  },
  main = function(options, operands, tool)
    local test = options.test or table.remove(operands, 1)
    lupe.options.no_operands(operands)
    local search = { form = options.form, stride = options.stride, current_folder = tool.likwid }
    if options.all or options.list or options.printdomains then
      if options.csv or options.output and not tool.likwid then
        lupe.errors.raise "a list is printed as text, or with --json"
      end
      io.stdout:write(list_only(options, search, tool.likwid))
      return
    end
    if tool.likwid and options.output then
      options.asmout, options.output = options.output, nil
    end
    local deliver = lupe.formats.output(options, require "lupe.bench.views")
    if options.asmout and test then
      lupe.files.write(options.asmout, select(2, lupe.bench.describe(test, search)))
    end
    local likwid_default = tool.likwid and options.workgroup and not options.sweep and not options.iters and 1
    deliver(lupe.bench {
      test,
      snippet = options.snippet,
      form = options.form,
      size = options.size,
      cpus = options.cpus,
      threads = options.threads,
      workgroups = options.workgroup,
      stride = options.stride,
      sweep = options.sweep,
      values = options.values,
      seconds = not (tool.likwid and options.iters) and (options.runtime or likwid_default) or nil,
      iterations = options.iters,
      force = options.force,
      progress = not options.quiet,
      current_folder = tool.likwid,
    })
  end,
}

local assembler = require "lupe.bench.assembler"
local kernels = require "lupe.bench.kernels"
local progress = require "lupe.progress"
local timing = require "lupe.bench.timing"

---Loads and stores per cycle from the first cache, by width and alignment.
local access = {}

local ACCESSES, LINE, PAGE = 48, 64, 4096 -- 48 divides evenly among two, three or four ports

---@alias lupe.bench.Width { name: string, bytes: integer, load: string, store: string, needs?: string[] }

---@param name string
---@param bytes integer
---@param move string
---@param register string
---@param needs? string[]
---@return lupe.bench.Width
local function x64_width(name, bytes, move, register, needs)
  local load, store =
    ("%s %s, [r8 + %%d]"):format(move, register), ("%s [r8 + %%d], %s"):format(move, register)
  return { name = name, bytes = bytes, load = load, store = store, needs = needs }
end

---@param name string
---@param bytes integer
---@param register string
---@return lupe.bench.Width
local function arm64_width(name, bytes, register)
  return {
    name = name,
    bytes = bytes,
    load = "ldur " .. register .. ", %s",
    store = "stur " .. register .. ", %s",
  }
end

local WIDTHS = {
  x64 = {
    x64_width("32-bit integer", 4, "mov", "eax"),
    x64_width("64-bit integer", 8, "mov", "rax"),
    x64_width("64-bit float", 8, "movsd", "xmm0"),
    x64_width("128-bit", 16, "movups", "xmm0"),
    x64_width("256-bit", 32, "vmovups", "ymm0", { "avx" }),
    x64_width("512-bit", 64, "vmovups", "zmm0", { "avx512f" }),
  },
  arm64 = {
    arm64_width("32-bit integer", 4, "w2"),
    arm64_width("64-bit integer", 8, "x2"),
    arm64_width("64-bit float", 8, "d0"),
    arm64_width("128-bit", 16, "q0"),
  },
}

---The offset of the i-th access, from 0, for each alignment.
---@type { name: string, offset: fun(i: integer, bytes: integer): integer? }[]
access.alignments = {
  { name = "aligned", offset = function(i, bytes) return i * bytes end },
  {
    name = "unaligned",
    offset = function(i, bytes)
      local per_line = LINE / bytes - 1
      return per_line > 0 and math.floor(i / per_line) * LINE + i % per_line * bytes + 1 or nil
    end,
  },
  { name = "across lines", offset = function(i, bytes) return (i + 1) * LINE - bytes / 2 end },
  { name = "across pages", offset = function(i, bytes) return (i % 3 + 1) * PAGE - bytes / 2 end },
}

---A routine whose argument is the address of four pages.
---@param architecture string
---@param format string
---@param offsets integer[]
---@return string
local function assembly_of(architecture, format, offsets)
  local setup, body, bases = {}, {}, {}
  for i, offset in ipairs(offsets) do
    if architecture == "arm64" then -- unscaled displacements reach 256 bytes either way
      local base = math.floor((offset + 256) / 512) * 512
      if not bases[base] then
        bases[base] = "x" .. 9 + #setup
        setup[#setup + 1] = ("mov %s, %d; add %s, %s, x8"):format(bases[base], base, bases[base], bases[base])
      end
      body[i] = format:format(("[%s, %d]"):format(bases[base], offset - base))
    else
      body[i] = format:format(offset)
    end
  end
  local frame = architecture == "arm64"
      and "ldr x8, [x0]\n%s\n.p2align 6\n1:\n%s\nsubs x1, x1, 1\nb.ne 1b\n%smov w0, 0\nret\n"
    or ".intel_syntax noprefix\nmov r8, [rdi]\n%s\n.p2align 6\n1:\n%s\ndec rsi\njnz 1b\n%sxor eax, eax\nret\n"
  return frame:format(
    table.concat(setup, "\n"),
    table.concat(body, "\n"),
    format:find "^v" and "vzeroupper\n" or ""
  )
end

---Every case: its row of the result, its assembly, and the CPU flags that it needs.
---@param architecture string
---@return { row: table, assembly: string, needs: string[] }[]
function access.cases(architecture)
  kernels.instruction_set(architecture)
  local cases = {}
  for _, kind in ipairs { "load", "store" } do
    for _, width in ipairs(WIDTHS[architecture]) do
      for _, alignment in ipairs(access.alignments) do
        local offsets = {}
        for i = 1, ACCESSES do
          offsets[i] = alignment.offset(i - 1, width.bytes)
        end
        cases[#cases + 1] = offsets[1]
          and {
            row = { access = kind, width = width.name, bytes = width.bytes, alignment = alignment.name },
            assembly = assembly_of(architecture, width[kind], offsets),
            needs = width.needs or {},
          }
      end
    end
  end
  return cases
end

---@param cpu integer
---@param effort lupe.bench.Effort
---@return lupe.BenchResult
function access.run(cpu, effort)
  local cases, rows = access.cases(jit.arch), {}
  timing.with({ cpu }, function(session)
    local data = session:map(4 * PAGE)
    session:assign(
      function() return { data, 4 * PAGE, routine = require("lupe.core").team.routines.fill_int } end
    )
    session:run {}
    for index, case in ipairs(cases) do
      local row = case.row
      rows[index], row.missing = row, kernels.lacking(case.needs)
      if not row.missing then
        local job = { data, routine = session:keep(assembler.load(case)) }
        local timed = session:time(job, { seconds = effort.seconds, iterations = effort.iterations })
        row.per_cycle = timed.clock and ACCESSES / (timed.median * timed.clock)
        timing.annotate(row, timed)
      end
      progress.part(effort.progress, index, #cases)(1)
    end
  end)
  return { cpus = { cpu }, rows = rows }
end

return access

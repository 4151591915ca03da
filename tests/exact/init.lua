-- What the specs of the exact source share: building small programs, and counting them.
local cjson = require "cjson"
local support = require "support"

local exact = {}

exact.KINDS = { "instructions", "branches", "conditional_branches", "calls", "system_calls" }
for kind in ("loads stores load_bytes store_bytes flops_dp flops_sp flops_dp_masked_off"):gmatch "%S+" do
  table.insert(exact.KINDS, kind)
end

local folder, made = support.folder(), 0

local function new_file(suffix)
  made = made + 1
  return ("%s/file%d%s"):format(folder, made, suffix)
end

function exact.program(name) return support.root .. "/build/tests/exact/" .. name end

function exact.cpu_has(flag) return support.read("/proc/cpuinfo"):find(" " .. flag .. "%s") ~= nil end

function exact.installed(program) return support.run({ "sh", "-c", 'command -v "$0"', program }).status == 0 end

-- Builds one source text with a compiler's argument vector, and returns the program's path.
function exact.compile(text, suffix, compiler)
  local program = new_file ""
  local argv = { compiler[1], "-o", program, support.write(program .. suffix, text), unpack(compiler, 2) }
  local run = support.run(argv, { timeout = 300 })
  assert(run.status == 0, run.err)
  return program
end

-- `sys NAME, ARGUMENT...` is one instruction for each argument, and two more.
local PRELUDE = [[
#include <sys/syscall.h>
.intel_syntax noprefix
.macro argument register, value
.ifnb \value
  mov \register, \value
.endif
.endm
.macro system number, a, b, c, d, e, f
  argument rdi, \a; argument rsi, \b; argument rdx, \c; argument r10, \d; argument r8, \e; argument r9, \f
  mov eax, \number
  syscall
.endm
#define sys(name, ...) system SYS_##name, ##__VA_ARGS__
.section .note.GNU-stack, "", @progbits
.text
.globl _start
_start:
]]

-- A program without libc, from assembly code in Intel's syntax.
function exact.assemble(text, flags)
  return exact.compile(PRELUDE .. text .. "\n", ".S", { "gcc", "-nostdlib", unpack(flags or { "-static" }) })
end

local groups = {}

-- A group file that counts these quantities and no others.
function exact.group(kinds)
  local list = '"' .. table.concat(kinds, '", "') .. '"'
  local text =
    'return { summary = "test", counts = { %s }, metrics = { { "n", function(c) return c.%s end } } }'
  groups[list] = groups[list] or support.write(new_file ".lua", text:format(list, kinds[1]))
  return groups[list]
end

-- Where a crash may leave its core file.
local function in_scratch(options)
  return setmetatable({ cwd = options and options.cwd or folder }, { __index = options })
end

-- Runs a command translated. Options are those of support.lupe, `kinds`, and `model` to run that too. Returns the run, which has
-- `result`, `counts` and `threads` too unless Lupe refused.
function exact.attempt(argv, options)
  options = in_scratch(options)
  local file = new_file ".json"
  local kinds = options.kinds or exact.KINDS
  local group =
    exact.group(options.model and { "mem_bytes", "dtlb_misses", "branch_misses", unpack(kinds) } or kinds)
  local source = options.model and "model" or "exact"
  local run =
    support.lupe({ "perfctr", "--source", source, "-g", group, "-o", file, "--", unpack(argv) }, options)
  local text = support.read(file)
  os.remove(file)
  if text then
    run.result = cjson.decode(text).results[1]
    run.counts, run.threads = run.result.total.counts, run.result.columns
  end
  return run
end

function exact.run(argv, options)
  local run = exact.attempt(argv, options)
  assert(run.counts, ("status %d: %s"):format(run.status, run.err))
  return run
end

-- One quantity of each thread, in the order in which they started.
function exact.each(run, kind)
  local list = {}
  for i, thread in ipairs(run.threads) do
    list[i] = thread.counts[kind]
  end
  return list
end

-- Runs a command natively and translated, and demands the same output and status. Returns the latter run.
function exact.same(argv, options)
  local assert = require "luassert"
  local native, run = support.run(argv, in_scratch(options)), exact.run(argv, options)
  assert.equal(native.out, run.out, run.err)
  assert.equal(native.status, run.status, run.err)
  assert.equal(options and options.status or 0, native.status, native.err)
  return run
end

-- Plays a scene of a program in tests/exact, as `same` does. `flops` is the total, or a sorted list by
-- thread, or nil for what the scene reports.
function exact.scene(words, flops, options)
  local argv = { exact.program(words[1]), unpack(words, 2) }
  local run = exact.same(argv, options)
  local counted = type(flops) == "table" and exact.each(run, "flops_dp") or run.counts.flops_dp
  if type(flops) == "table" then table.sort(counted) end
  require("luassert").same(flops or tonumber(run.err:match "flops (%d+)"), counted)
  require("luassert").is_nil(run.result.total.quality, run.err)
  return run
end

return exact
